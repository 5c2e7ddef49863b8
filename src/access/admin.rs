//! Who may use the admin listener: the `[admin]` table's credentials, and the operators that they stand for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::credentials::authorization;
use super::error::CredentialError;
use super::identity::Label;
use super::roles::{AgentPattern, Operator, Role, RoleGrant};
use super::secret_hash::{SecretHash, digest};
use super::settings::written_digest;
use super::tokens::{Login, OidcSettings};
use super::{Allow, HostPolicy, Secret, ServerTls};
use crate::net::Proxy;
use crate::protocol::{Error, ErrorKind, Result};

/// The operator name for `admin.token`, and for the token that the gateway generates.
pub(crate) const ADMIN: &str = "admin";

#[derive(Clone, Default)]
pub(crate) struct AdminSettings {
    pub token: Option<Secret>,
    pub users: Vec<AdminUser>,
    pub oidc: Option<OidcSettings>,
    pub tls: Option<Arc<ServerTls>>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenUser")]
#[schemars(with = "WrittenUser")]
pub(crate) struct AdminUser {
    name: Label,
    grant: RoleGrant,
    proof: LoginMethod,
}

#[derive(Clone)]
enum LoginMethod {
    Token(SecretHash),
    /// An OIDC login by someone who matches one of these entries.
    Oidc(Allow),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `name`, a `role` and a `token`")]
struct WrittenUser {
    /// Its name in the audit log.
    name: Label,
    /// What it may do: `viewer`, `support` or `operator`.
    role: Role,
    /// Its bearer token. Give this, `sha256` or `allow`.
    token: Option<Secret>,
    /// The token's hash, in hex.
    sha256: Option<String>,
    /// The people of `[admin.oidc]` who get this role, as in an agent's `allow`.
    #[schemars(with = "Option<Vec<String>>")]
    allow: Option<Allow>,
    /// The agents that the role is for. A name may end in `*`. Otherwise all.
    #[schemars(with = "Option<Vec<String>>")]
    agents: Option<Vec<AgentPattern>>,
}

#[derive(Default)]
pub(crate) struct AdminRules {
    pub host_policy: HostPolicy,
    pub tls: Option<Arc<ServerTls>>,
    pub login: Option<Login>,
    by_token: HashMap<SecretHash, Arc<Operator>>,
    by_oidc: Vec<(Allow, RoleGrant)>,
}

impl TryFrom<WrittenUser> for AdminUser {
    type Error = &'static str;

    fn try_from(
        WrittenUser { name, role, token, sha256, allow, agents }: WrittenUser,
    ) -> Result<Self, Self::Error> {
        let proof = match (written_digest(token, sha256)?, allow) {
            (Some(digest), None) => LoginMethod::Token(digest),
            (None, Some(allow)) => LoginMethod::Oidc(allow),
            _ => return Err("a user needs one of `token`, `sha256` and `allow`"),
        };
        if agents.as_ref().is_some_and(Vec::is_empty) {
            return Err("`agents` is empty; leave it out for all agents");
        }
        Ok(Self { name, grant: RoleGrant { role, agents }, proof })
    }
}

impl AdminSettings {
    pub(crate) fn has_credentials(&self) -> bool {
        self.token.is_some() || !self.users.is_empty()
    }
}

impl AdminRules {
    pub(crate) fn new(
        host_policy: HostPolicy,
        settings: &AdminSettings,
        proxy: &Proxy,
    ) -> Result<Self, String> {
        let login = settings.oidc.clone().map(|oidc| Login::new(oidc, proxy)).transpose()?;
        let host_policy =
            host_policy.behind_proxy(login.as_ref().and_then(|login| login.redirect_url()?.parse().ok()));
        let mut rules = Self { host_policy, tls: settings.tls.clone(), login, ..Self::default() };
        let mut names = HashSet::new();
        if let Some(token) = &settings.token {
            rules.by_token.insert(digest(token.0.as_bytes()), Operator::unrestricted(ADMIN).into());
            names.insert(ADMIN);
        }
        for AdminUser { name: Label(name), grant, proof } in &settings.users {
            if !names.insert(name) {
                return Err(format!(
                    "two users are named {name:?}, so the audit log could not tell them apart"
                ));
            }
            match proof {
                LoginMethod::Token(token) => {
                    let operator = Operator { name: name.as_str().into(), grants: vec![grant.clone()] };
                    if let Some(other) = rules.by_token.insert(*token, operator.into()) {
                        return Err(format!("the users {:?} and {name:?} have the same token", other.name));
                    }
                }
                LoginMethod::Oidc(allow) => {
                    let login = rules
                        .login
                        .as_ref()
                        .ok_or_else(|| format!("the user {name:?} has `allow`, which needs [admin.oidc]"))?;
                    if let Some((entry, why)) = login.useless_entries(allow).pop() {
                        return Err(format!(
                            "the user {name:?}: {entry:?} in `allow` can never match: {why}"
                        ));
                    }
                    rules.by_oidc.push((allow.clone(), grant.clone()));
                }
            }
        }
        if rules.login.is_some() && rules.by_oidc.is_empty() {
            return Err("[admin.oidc] lets nobody in: add an [[admin.users]] with `allow`".to_owned());
        }
        Ok(rules)
    }

    pub(crate) fn has_credentials(&self) -> bool {
        !self.by_token.is_empty() || !self.by_oidc.is_empty()
    }

    pub(crate) async fn operator_with(&self, token: &[u8]) -> Result<Arc<Operator>> {
        if let Some(operator) = self.by_token.get(&digest(token)) {
            return Ok(operator.clone());
        }
        let refused = |why: &dyn ToString| Error::new(ErrorKind::Unauthenticated, why.to_string());
        let login = self.login.as_ref().ok_or_else(|| refused(&"that is not an admin token"))?;
        let person = login.verify(token).await.map_err(|failure| match failure {
            CredentialError::Unreachable => Error::unavailable(failure.to_string()),
            _ => refused(&failure),
        })?;
        let admitted =
            self.by_oidc.iter().filter(|(allow, _)| allow.admits(&person.name, &person.entitlements));
        Ok(Operator { name: person.name.clone(), grants: admitted.map(|(_, grant)| grant.clone()).collect() }
            .into())
    }
}

/// The bearer token, or else the password of Basic authentication, which a browser prompts for by itself.
pub(crate) fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let password = || {
        let login = base64_simd::STANDARD.decode_to_vec(authorization(headers, "Basic")?).ok()?;
        login.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec)
    };
    authorization(headers, "Bearer").map(<[u8]>::to_vec).or_else(password)
}
