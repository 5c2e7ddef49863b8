//! All that the settings decide about access, as one value.

use std::sync::Arc;

use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderName, HeaderValue};

use super::allow::{Allow, PossibleCallers};
use super::card_signer::CardSigner;
use super::credentials::Authenticator;
use super::settings::KeyPlace;
use super::{AdminRules, AgentAccess, Auth, Cors, HostPolicy, Identity, Limits, Network, Peer, ServerTls};
use crate::net::Proxy;
use crate::protocol::{Error, ErrorKind, Result};
use crate::signing::Signer;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub auth: Auth,
    pub tls: Option<Arc<ServerTls>>,
    pub signer: Option<Arc<Signer>>,
    pub limits: Limits,
    pub cors: Cors,
    pub trusted_proxies: Vec<Network>,
    /// For calls to identity providers.
    pub proxy: Proxy,
    pub takes_registered_keys: bool,
}

/// The access settings in the form that requests are checked against. It is immutable: a reload builds a new one.
pub(crate) struct AccessRules {
    pub tls: Option<Arc<ServerTls>>,
    pub host_policy: HostPolicy,
    pub admin: AdminRules,
    pub limits: Limits,
    pub(super) credentials: Authenticator,
    pub(super) without_credentials: WithoutCredentials,
    pub(super) signer: Option<CardSigner>,
    pub(super) trusted_proxies: Vec<Network>,
}

/// How a request without credentials is treated.
pub(super) enum WithoutCredentials {
    /// No authentication is configured, and only this machine can connect. All requests share this identity.
    Local(Arc<Identity>),
    Anonymous,
    Refused,
}

impl AccessRules {
    /// Fails if the settings are inconsistent, as when two callers have the same key.
    pub(crate) fn new(
        settings: Settings,
        host_policy: HostPolicy,
        admin: AdminRules,
    ) -> Result<Self, String> {
        let Settings { auth, tls, signer, limits, cors, trusted_proxies, proxy, takes_registered_keys } =
            settings;
        let anonymous = auth.anonymous;
        let credentials = Authenticator::new(
            auth,
            takes_registered_keys,
            tls.as_deref().is_some_and(ServerTls::checks_clients),
            host_policy.public_url(),
            &proxy,
        )?;
        let without_credentials = match (anonymous, credentials.exist()) {
            (true, _) => WithoutCredentials::Anonymous,
            (false, true) => WithoutCredentials::Refused,
            (false, false) => WithoutCredentials::Local(Arc::default()),
        };
        let host_policy =
            host_policy.for_clients(cors, matches!(without_credentials, WithoutCredentials::Refused));
        Ok(Self {
            tls,
            host_policy,
            admin,
            limits,
            credentials,
            without_credentials,
            signer: signer.map(CardSigner::new),
            trusted_proxies,
        })
    }

    /// Copies the keys that `earlier` has fetched from identity providers.
    pub(crate) fn inherit(&mut self, earlier: &Self) {
        self.credentials.tokens.inherit(&earlier.credentials.tokens);
    }

    /// Whether callers can prove who they are.
    pub(crate) fn authenticates(&self) -> bool {
        self.credentials.exist()
    }

    /// Whether no authentication is configured, and anonymous access is not either.
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.without_credentials, WithoutCredentials::Local(_))
    }

    /// Whether requests without credentials are accepted.
    pub(crate) fn admits_without_credentials(&self) -> bool {
        !matches!(self.without_credentials, WithoutCredentials::Refused)
    }

    /// The `WWW-Authenticate` header of a 401.
    pub(crate) fn challenge(&self) -> HeaderValue {
        HeaderValue::from_static(if self.credentials.takes_bearer() {
            r#"Bearer realm="a2a""#
        } else {
            r#"MutualTLS realm="a2a""#
        })
    }

    /// The URLs of the token issuers, where people can log in.
    pub(crate) fn issuers(&self) -> Vec<&str> {
        self.credentials.tokens.issuers().collect()
    }

    /// Whether the settings file has a key for this caller.
    pub(crate) fn has_key_of(&self, caller: &str) -> bool {
        self.credentials.callers_with_keys().any(|identity| *identity.name == *caller)
    }

    /// Whether callers' credentials for the gateway may come in this header.
    pub(crate) fn may_hold_credential(&self, header: &HeaderName) -> bool {
        let holds_key = |place: &KeyPlace| match place {
            KeyPlace::Header(name, _) => name == header,
            KeyPlace::Cookie(_) => header == COOKIE,
            KeyPlace::Query(_) => false,
        };
        // The usual headers count even if the settings do not use them now, since a reload may change that.
        header == AUTHORIZATION || header == "x-api-key" || self.credentials.key_places.iter().any(holds_key)
    }

    pub(crate) fn takes_registered_keys(&self) -> bool {
        self.credentials.takes_registered_keys
    }

    /// A warning for each entry of the agent's lists that no caller can match.
    pub(crate) fn useless_entries(&self, access: &AgentAccess, has_registered_keys: bool) -> Vec<String> {
        access
            .lists()
            .flat_map(|(key, list)| self.useless_entries_of(key, list, has_registered_keys))
            .collect()
    }

    pub(crate) fn useless_entries_of(
        &self,
        key: &str,
        list: &Allow,
        has_registered_keys: bool,
    ) -> Vec<String> {
        let callers = PossibleCallers {
            keys: self.credentials.callers_with_keys().collect(),
            has_registered_keys,
            token_prefixes: self.credentials.tokens.name_prefixes(),
            has_certificates: self.credentials.takes_certificates,
            has_anonymous: matches!(self.without_credentials, WithoutCredentials::Anonymous),
        };
        let entries = list.useless_entries(&callers).into_iter();
        entries.map(|(entry, why)| format!("{entry:?} in `{key}` can never match: {why}")).collect()
    }

    /// The curl options that authenticate, with placeholders. Empty if none are needed.
    pub(crate) fn curl_options(&self) -> String {
        let header = self.credentials.key_places.iter().find_map(|place| match place {
            KeyPlace::Header(_, name) => Some(name),
            _ => None,
        });
        match (&self.without_credentials, header) {
            (WithoutCredentials::Local(_) | WithoutCredentials::Anonymous, _) => String::new(),
            (_, Some(name)) => format!(" -H '{name}: YOUR_KEY'"),
            _ if self.credentials.takes_bearer() => " -H 'Authorization: Bearer YOUR_TOKEN'".to_owned(),
            _ => " --cert YOUR_CERT --key YOUR_KEY".to_owned(),
        }
    }

    pub(super) fn identity_without_credentials(&self, peer: &Peer) -> Result<Arc<Identity>> {
        match &self.without_credentials {
            WithoutCredentials::Local(everyone) => Ok(everyone.clone()),
            WithoutCredentials::Anonymous => Ok(Identity::anonymous(peer.account()).into()),
            WithoutCredentials::Refused => Err(Error::new(
                ErrorKind::Unauthenticated,
                "the request has no credentials; the agent card's securitySchemes say which to send",
            )),
        }
    }
}
