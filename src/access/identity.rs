//! Callers' names.
//!
//! A name owns tasks, so two callers must never get the same one. Each source has a shape of its own:
//!
//! | source | name |
//! |---|---|
//! | a configured key | `billing`, with no `:` or `#` |
//! | a token | `ISSUER#SUBJECT`, where the issuer has no `#`, and no `:` unless it is an HTTP URL |
//! | a client's own token, which has no subject | `client:ISSUER#CLIENT_ID` |
//! | a certificate | `cert:NAME` |
//! | nothing | `anonymous` |

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::task::{ANONYMOUS, Entitlements, User};

/// Names are stored with every task, and written to the audit log.
const CALLER_NAME_LENGTH: usize = 512;

/// An authenticated or anonymous caller. The default is the single caller of a gateway without authentication.
#[derive(Debug, Default)]
pub(crate) struct Identity {
    pub name: Arc<str>,
    /// The IP address, set only for an anonymous caller.
    pub address: Option<Arc<str>>,
    pub(super) entitlements: Arc<Entitlements>,
    /// Whether its token says that it has groups, but too many to list.
    pub(super) has_unlisted_groups: bool,
    /// Set for a token that was issued for one agent.
    pub(super) only_agent: Option<String>,
}

impl Identity {
    pub(super) fn of_key(caller: &Label, entitlements: Entitlements) -> Self {
        Self { name: caller.0.as_str().into(), entitlements: entitlements.into(), ..Self::default() }
    }

    pub(super) fn of_token(issuer: &str, subject: &str, entitlements: Entitlements) -> Option<Self> {
        is_name(subject).then(|| Self {
            name: format!("{issuer}#{subject}").into(),
            entitlements: entitlements.into(),
            ..Self::default()
        })
    }

    pub(super) fn of_certificate(name: &str) -> Option<Self> {
        is_name(name).then(|| Self { name: format!("cert:{name}").into(), ..Self::default() })
    }

    pub(super) fn anonymous(address: Arc<str>) -> Self {
        Self { name: ANONYMOUS.into(), address: Some(address), ..Self::default() }
    }

    /// The caller's scopes, roles and groups, or `None` if it has none.
    pub(crate) fn shared_entitlements(&self) -> Option<Arc<Entitlements>> {
        (!self.entitlements.is_empty()).then(|| self.entitlements.clone())
    }

    /// What a root task stores about its caller, for the tasks below it. `None` if that is only the name.
    pub(crate) fn as_user(&self) -> Option<User> {
        let digest = |address: &Arc<str>| {
            let mut bytes = [0; 8];
            blake3::Hasher::new().update(address.as_bytes()).finalize_xof().fill(&mut bytes);
            u64::from_le_bytes(bytes)
        };
        let address = self.address.as_ref().map(digest);
        (!self.entitlements.is_empty() || address.is_some()).then(|| User {
            name: self.name.clone(),
            entitlements: Entitlements::clone(&self.entitlements),
            address,
        })
    }

    /// The key under which limits count this caller: its name, or its address if it is anonymous.
    pub(super) fn account(&self) -> &Arc<str> {
        self.address.as_ref().unwrap_or(&self.name)
    }
}

fn is_name(text: &str) -> bool {
    (1..=CALLER_NAME_LENGTH).contains(&text.len()) && !text.contains(char::is_control)
}

/// A name that the operator gives to a key's caller or to an issuer.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct Label(pub String);

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !is_name(&text) || text.contains([':', '#', '*']) {
            Err(format!("the name {text:?} must be one short line, without `:`, `#` or `*`"))
        } else if text.split('@').next() == Some(ANONYMOUS) {
            Err(format!("the name {text:?} is reserved for callers without credentials"))
        } else {
            Ok(Self(text))
        }
    }
}

/// The whole name of one caller that proves who it is.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct CallerName(pub Arc<str>);

impl TryFrom<String> for CallerName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_pattern = text.ends_with('*')
            || ["scope:", "role:", "group:"].iter().any(|it| text.starts_with(it))
            || text == ANONYMOUS;
        if is_pattern || text.is_empty() || text.contains(char::is_control) {
            return Err(format!(
                "{text:?} must be the name of one caller, such as \"svc-review\" or \"corp#review\""
            ));
        }
        Ok(Self(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_pass_for_another_kind_of_name() {
        for text in ["", "corp#ann", "cert:a", "ip:192.0.2.1", "anonymous", "anonymous@x", "a\nb", "a*"] {
            assert!(Label::try_from(text.to_owned()).is_err(), "{text}");
        }
        assert!(Label::try_from("ann@example.com".to_owned()).is_ok());
    }
}
