//! Why a call to an agent failed, and who is told how much of that.

use std::fmt;
use std::time::Duration;

use crate::protocol::{Error, ErrorKind, MessageOutcome, OriginalError};

/// Why a call to an agent failed. The variant decides whether a message may be sent again.
///
/// | variants | the message | and then |
/// |---|---|---|
/// | `Undelivered`, `Throttled` | did not reach the agent | it stays queued, or its waiting client is told |
/// | `Refused`, `Credentials` | was turned down before any work | its client is told, and may retry |
/// | `Failed`, `Broken`, `Invalid`, `Blocked` | may have run | it is not sent again, and becomes a dead letter |
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// The call provably had no effect, because the agent is away.
    #[error("{reason}")]
    Undelivered {
        /// What was tried, and what came of it.
        reason: Cause,
        /// How long the agent asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The call provably had no effect, because it was over the agent's rate limit.
    #[error("{reason}")]
    Throttled {
        /// What was tried, and what came of it.
        reason: Cause,
        /// How long the agent asked us to wait.
        retry_after: Option<Duration>,
    },
    /// The agent answered with an error, and did no work.
    #[error(transparent)]
    Refused(Error),
    /// The agent refused the gateway's credentials, or those that it forwarded.
    #[error("{0}")]
    Credentials(Cause),
    /// The agent answered with an error, and may have done some or all of the work.
    #[error(transparent)]
    Failed(Error),
    /// The call may have arrived, but its answer did not, or not whole.
    #[error("{0}")]
    Broken(Cause),
    /// The answer was not A2A, or was over a limit.
    #[error("{0}")]
    Invalid(Cause),
    /// A filter did not let the answer through.
    #[error("{0}")]
    Blocked(Cause),
}

/// An error about the request is a refusal. One about the agent itself may have come after the work.
impl From<Error> for AgentError {
    fn from(error: Error) -> Self {
        use ErrorKind::{DeadlineExceeded, Internal, InvalidAgentResponse, Unavailable};
        match error.kind {
            Internal | InvalidAgentResponse | Unavailable | DeadlineExceeded => Self::Failed(error),
            _ => Self::Refused(error),
        }
    }
}

impl AgentError {
    pub(crate) fn unsupported(what: &str) -> Self {
        Error::new(ErrorKind::UnsupportedOperation, format!("the agent does not support {what}")).into()
    }

    pub(crate) fn undelivered(reason: impl Into<Cause>) -> Self {
        Self::Undelivered { reason: reason.into(), retry_after: None }
    }

    pub(crate) fn outcome(&self) -> MessageOutcome {
        match self {
            Self::Undelivered { .. } | Self::Throttled { .. } => MessageOutcome::NotDelivered,
            Self::Refused(_) | Self::Credentials(_) => MessageOutcome::Refused,
            Self::Failed(_) | Self::Broken(_) | Self::Invalid(_) | Self::Blocked(_) => {
                MessageOutcome::Unknown
            }
        }
    }

    pub(crate) fn is_not_delivered(&self) -> bool {
        self.outcome() == MessageOutcome::NotDelivered
    }

    /// The kind of error with which the agent refused the call, if it did.
    pub(crate) fn refusal(&self) -> Option<ErrorKind> {
        if let Self::Refused(error) = self { Some(error.kind) } else { None }
    }

    /// Whether it asks the caller for another credential.
    pub(crate) fn is_callers_401(&self) -> bool {
        matches!(self, Self::Credentials(cause) if cause.original().is_some_and(|it| it.http_status == Some(401)))
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Undelivered { retry_after, .. } | Self::Throttled { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// What a client is told. The gateway's own credentials are not the client's to fix, so only a refusal of the
    /// caller's is a 401 or a 403.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Refused(error) | Self::Failed(error) => error,
            Self::Undelivered { reason, retry_after } | Self::Throttled { reason, retry_after } => {
                let retry_after = retry_after.or(Error::unavailable("").retry_after);
                Error { retry_after, ..reason.into_error(ErrorKind::Unavailable) }
            }
            Self::Credentials(cause) => match cause.original().and_then(|it| it.http_status) {
                Some(401) => cause.into_error(ErrorKind::Unauthenticated),
                Some(_) => cause.into_error(ErrorKind::PermissionDenied),
                None => cause.into_error(ErrorKind::Internal),
            },
            Self::Broken(cause) => cause.into_error(ErrorKind::Unavailable),
            Self::Invalid(cause) => cause.into_error(ErrorKind::InvalidAgentResponse),
            Self::Blocked(cause) => cause.into_error(ErrorKind::ContentBlocked),
        }
    }

    pub(crate) fn cause(&self) -> Cause {
        match self {
            Self::Refused(error) | Self::Failed(error) => error.clone().into(),
            Self::Undelivered { reason: cause, .. }
            | Self::Throttled { reason: cause, .. }
            | Self::Credentials(cause)
            | Self::Broken(cause)
            | Self::Invalid(cause)
            | Self::Blocked(cause) => cause.clone(),
        }
    }

    /// The same error in other words.
    pub(crate) fn reworded(mut self, reword: impl FnOnce(Cause) -> Cause) -> Self {
        let reworded = reword(self.cause());
        match &mut self {
            Self::Refused(error) | Self::Failed(error) => {
                (error.message, error.original) = (reworded.for_callers, reworded.original);
            }
            Self::Undelivered { reason: cause, .. }
            | Self::Throttled { reason: cause, .. }
            | Self::Credentials(cause)
            | Self::Broken(cause)
            | Self::Invalid(cause)
            | Self::Blocked(cause) => *cause = reworded,
        }
        self
    }
}

/// What went wrong. A text converts into one that everybody may read, and it displays as operators read it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    for_callers: String,
    for_operators: String,
    /// What the agent's own error had besides its words.
    original: Option<Box<OriginalError>>,
    /// Why the agent says that it refuses credentials, for whoever gave them. A gateway's callers never get it.
    reason_for_denial: Option<Box<str>>,
}

impl Cause {
    /// Errors and tasks carry the first text. Logs and dead letters get the second, which may name addresses.
    pub fn new(for_callers: impl Into<String>, for_operators: impl Into<String>) -> Self {
        Self { for_callers: for_callers.into(), for_operators: for_operators.into(), ..Self::default() }
    }

    pub(crate) fn for_callers(&self) -> &str {
        &self.for_callers
    }

    /// Changes all texts alike.
    pub(crate) fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self::new(change(&self.for_callers), change(&self.for_operators))
            .with_original(self.original.clone())
            .with_reason_for_denial(self.reason_for_denial().map(change))
    }

    pub(crate) fn with_reason_for_denial(self, reason: Option<String>) -> Self {
        Self { reason_for_denial: reason.filter(|it| !it.is_empty()).map(Into::into), ..self }
    }

    pub(crate) fn reason_for_denial(&self) -> Option<&str> {
        self.reason_for_denial.as_deref()
    }

    pub(crate) fn for_operators_as(self, for_operators: String) -> Self {
        Self { for_operators, ..self }
    }

    pub(crate) fn with_original(self, original: Option<Box<OriginalError>>) -> Self {
        Self { original, ..self }
    }

    pub(crate) fn original(&self) -> Option<&OriginalError> {
        self.original.as_deref()
    }

    fn into_error(self, kind: ErrorKind) -> Error {
        Error::of_agent(kind, &self.for_callers, self.original)
    }
}

impl From<Error> for Cause {
    fn from(error: Error) -> Self {
        Self::from(error.message).with_original(error.original)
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
