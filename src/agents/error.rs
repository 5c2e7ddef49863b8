//! Why a call to an agent failed, and who is told how much of that.

use std::fmt;
use std::time::Duration;

use crate::protocol::{Error, ErrorKind};

/// Why a call to an agent failed. The variant decides whether a message may be sent again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The call provably had no effect: there was no connection, or the agent said 429 or 503.
    #[error("{reason}")]
    Undelivered {
        /// What was tried, and what came of it.
        reason: Cause,
        /// How long the agent asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The agent answered with an A2A error.
    #[error(transparent)]
    Refused(#[from] Error),
    /// The agent refused the gateway's credentials.
    #[error("{0}")]
    Credentials(Cause),
    /// The call may have arrived, but its answer did not, or not whole.
    #[error("{0}")]
    Broken(Cause),
    /// The answer was not A2A, or was over a limit.
    #[error("{0}")]
    Invalid(Cause),
}

impl AgentError {
    pub(super) fn unsupported(what: &str) -> Self {
        Error::new(ErrorKind::UnsupportedOperation, format!("the agent does not support {what}")).into()
    }

    /// What a client is told. The gateway's own credentials are not the client's to mend, so never a 401.
    pub(crate) fn into_error(self) -> Error {
        let (kind, cause, retry_after) = match self {
            Self::Refused(error) => return error,
            Self::Undelivered { reason, retry_after } => (ErrorKind::Unavailable, reason, retry_after),
            Self::Credentials(cause) => (ErrorKind::Internal, cause, None),
            Self::Broken(cause) => (ErrorKind::Unavailable, cause, None),
            Self::Invalid(cause) => (ErrorKind::InvalidAgentResponse, cause, None),
        };
        Error { retry_after, ..Error::new(kind, cause.for_callers()) }
    }

    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Refused(error) => error.message.as_str().into(),
            Self::Undelivered { reason: cause, .. }
            | Self::Credentials(cause)
            | Self::Broken(cause)
            | Self::Invalid(cause) => cause.clone(),
        }
    }

    /// The same error in other words.
    pub(crate) fn reworded(self, reword: impl FnOnce(Cause) -> Cause) -> Self {
        let cause = reword(self.cause());
        match self {
            Self::Refused(error) => Self::Refused(Error { message: cause.for_callers().into(), ..error }),
            Self::Undelivered { retry_after, .. } => Self::Undelivered { reason: cause, retry_after },
            Self::Credentials(_) => Self::Credentials(cause),
            Self::Broken(_) => Self::Broken(cause),
            Self::Invalid(_) => Self::Invalid(cause),
        }
    }
}

/// What went wrong. A text converts into one that everybody may read, and it displays as operators read it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    for_callers: String,
    for_operators: String,
}

impl Cause {
    /// Errors and tasks carry the first text. Logs and dead letters get the second, which may name addresses.
    pub fn new(for_callers: impl Into<String>, for_operators: impl Into<String>) -> Self {
        Self { for_callers: for_callers.into(), for_operators: for_operators.into() }
    }

    pub(crate) fn for_callers(&self) -> &str {
        &self.for_callers
    }

    /// Changes both texts alike.
    pub(crate) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self::new(change(&self.for_callers), change(&self.for_operators))
    }
}

impl From<String> for Cause {
    fn from(text: String) -> Self {
        Self::new(text.clone(), text)
    }
}

impl From<&str> for Cause {
    fn from(text: &str) -> Self {
        Self::new(text, text)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.for_operators)
    }
}
