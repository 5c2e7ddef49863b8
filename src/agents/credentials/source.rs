//! The [`CredentialSource`] trait: something that issues credentials which expire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use http::{HeaderName, HeaderValue};

use super::secrets::sensitive;
use super::sigv4::{AwsSigner, SESSION_TOKEN};
use crate::agents::{AgentError, Call, Cause};

/// The lifetime of a credential that states none. If it expires sooner, the agent's refusal causes a renewal.
pub(super) const DEFAULT_LIFETIME: Duration = Duration::from_secs(600);

#[async_trait]
pub(super) trait CredentialSource: Send + Sync + 'static {
    /// A credential, and how long it lives.
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError>;
}

#[derive(Clone, PartialEq)]
pub(super) enum Credential {
    Header(HeaderName, HeaderValue),
    Aws(Arc<AwsSigner>),
    /// The call goes without one, for this reason.
    Absent(String),
}

/// Why a provider gave no credential. The text is for operators, and contains no secret.
#[derive(Clone)]
pub(super) enum ProviderError {
    Unavailable {
        why: String,
        retry_after: Option<Duration>,
    },
    /// With OAuth's `error`, if there was one.
    Refused {
        why: String,
        code: String,
    },
}

impl Credential {
    pub(super) fn bearer(header: HeaderName, token: &str) -> Result<Self, ProviderError> {
        let value = sensitive(&format!("Bearer {token}")).filter(|_| !token.is_empty());
        Ok(Self::Header(
            header,
            value.ok_or_else(|| ProviderError::refused("the answer holds no usable token"))?,
        ))
    }

    pub(super) fn add_to(&self, call: &mut Call) {
        match self {
            Self::Header(name, value) => _ = call.headers.insert(name, value.clone()),
            Self::Aws(signer) => {
                // Put it among the call's headers, so that it is scrubbed from errors in which AWS quotes it.
                call.headers.remove(SESSION_TOKEN);
                call.headers.extend(signer.session_token().map(|token| (SESSION_TOKEN, token)));
                call.aws_signer = Some(signer.clone());
            }
            Self::Absent(_) => {}
        }
    }

    pub(super) fn is_in(&self, call: &Call) -> bool {
        match self {
            Self::Header(name, value) => call.headers.get(name) == Some(value),
            Self::Aws(signer) => call.aws_signer.as_ref() == Some(signer),
            Self::Absent(_) => true,
        }
    }
}

impl ProviderError {
    pub(super) fn refused(why: impl Into<String>) -> Self {
        Self::Refused { why: why.into(), code: String::new() }
    }

    /// `what` was being fetched, and `advice` says what to check. Callers are told neither.
    pub(super) fn into_error(self, what: &str, advice: &str) -> AgentError {
        let (Self::Unavailable { why, .. } | Self::Refused { why, .. }) = &self;
        let reason = Cause::new(
            "the gateway could not get a token for the agent",
            format!("getting {what} for the agent: {why}; {advice}"),
        );
        match self {
            Self::Unavailable { retry_after, .. } => AgentError::Undelivered { reason, retry_after },
            Self::Refused { .. } => AgentError::Credentials(reason),
        }
    }
}

/// The remaining lifetime of a credential that expires at `end`.
pub(super) fn lifetime_until(end: Option<SystemTime>) -> Result<Duration, ProviderError> {
    let expired =
        |_| ProviderError::refused("what was given out has expired, or this machine's clock is wrong");
    end.map_or(Ok(DEFAULT_LIFETIME), |end| end.duration_since(SystemTime::now()).map_err(expired))
}
