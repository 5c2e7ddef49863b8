//! A request that has been authenticated, and which agents its caller may use.

use std::sync::Arc;

use http::HeaderName;

use super::{AccessRules, AgentAccess, Allow, Identity, Peer, credentials};
use crate::protocol::{Error, ErrorKind, Result};
use crate::task::Lineage;

/// Proof that a request has been authenticated and is within its rate, with the rules that applied to it. Only
/// [`Access::admit`](super::Access::admit) makes one. It does not yet mean that the caller may use a given agent:
/// [`may_use`](Self::may_use) checks that.
#[derive(Clone)]
pub(crate) struct Admission {
    pub identity: Arc<Identity>,
    /// The header that authenticated the caller, if one did.
    pub login_header: Option<HeaderName>,
    pub rules: Arc<AccessRules>,
    pub(super) peer: Peer,
}

impl Admission {
    /// Whether the caller may use the agent, for itself or for some user. Only a caller that `is_agent` can call on
    /// behalf of another user.
    pub(crate) fn may_use(
        &self,
        agent: &str,
        access: &AgentAccess,
        is_agent: impl FnOnce(&str) -> bool,
    ) -> bool {
        let Identity { name, entitlements, only_agent, .. } = &*self.identity;
        let admits = |list: Option<&Allow>| list.is_none_or(|list| list.admits(name, entitlements));
        only_agent.as_ref().is_none_or(|only| only == agent)
            && admits(access.allow.as_ref())
            && (admits(access.allow_users.as_ref()) || is_agent(name))
    }

    /// Whether the request's bearer token is one of the gateway's own keys.
    pub(crate) fn has_key_as_bearer(&self, headers: &http::HeaderMap) -> bool {
        credentials::authorization(headers, "Bearer")
            .is_some_and(|token| self.rules.credentials.is_key(token))
    }

    /// Checks `allow_users` for a task with this lineage.
    pub(crate) fn authorize_user(
        &self,
        agent: &str,
        access: &AgentAccess,
        lineage: Option<&Lineage>,
    ) -> Result<()> {
        let Some(allowed) = &access.allow_users else { return Ok(()) };
        let Identity { name, entitlements, .. } = &*self.identity;
        let message = match lineage.and_then(Lineage::as_child).map(|lineage| &lineage.user) {
            Some(user) if allowed.admits(&user.name, &user.entitlements) => return Ok(()),
            Some(user) => format!("the user {:?} may not use the agent {agent}", user.name),
            None if allowed.admits(name, entitlements) => return Ok(()),
            None => format!(
                "the caller {name:?} may use the agent {agent} only for a user: send A2A-Parent-Task with the open task that the call is for"
            ),
        };
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    /// The error for a caller that may not use the agent.
    pub(crate) fn refusal(&self, agent: &str) -> Error {
        if self.identity.address.is_some() {
            Error::new(ErrorKind::Unauthenticated, format!("the agent {agent} needs credentials"))
        } else {
            let mut message = format!("the caller {:?} may not use the agent {agent}", self.identity.name);
            if self.identity.has_unlisted_groups {
                message.push_str("; its groups are not known, since it has too many for its token to list");
            }
            Error::new(ErrorKind::PermissionDenied, message)
        }
    }
}
