//! What a failure means for the operation that met it, and how it is put to callers and to operators.

use std::sync::Arc;

use super::failure::Failure;
use super::route::Route;
use crate::agents::{AgentError, Cause};
use crate::protocol::{Binding, Error, ErrorKind, Operation};

pub(super) const CREDENTIALS_REFUSED: &str = "the agent refused the gateway's credentials";
pub(super) const CREDENTIALS_ADVICE: &str =
    "put credentials that it accepts in the agent's `headers`, `oauth` or `forward_headers`";

/// A failure, with the call that met it.
pub(super) struct Miss {
    pub failure: Failure,
    pub operation: Operation,
    pub route: Arc<Route>,
}

impl Miss {
    fn is_send(&self) -> bool {
        matches!(self.operation, Operation::SendMessage | Operation::SendStreamingMessage)
    }

    pub(super) fn is_unknown_send(&self) -> bool {
        self.is_send() && self.failure.is_unknown_call()
    }

    /// What to log, if only the operator can mend it. It never quotes a message.
    pub(super) fn complaint(&self) -> Option<String> {
        let route = &self.route;
        match &self.failure {
            Failure::Unreachable(_)
            | Failure::Misdirected(_)
            | Failure::Unauthenticated(_)
            | Failure::Agent(AgentError::Credentials(_)) => Some(self.cause().to_string()),
            _ if self.is_unknown_send() => Some(format!(
                "the agent ({route}) takes no messages there: check its `endpoint` and `binding`"
            )),
            _ => None,
        }
    }

    fn words(&self) -> Cause {
        self.failure.cause().map(|words| self.route.peer.fixed.secrets.scrub(words))
    }

    fn cause(&self) -> Cause {
        let (route, words) = (&self.route, self.words());
        match self.failure {
            Failure::Unauthenticated(_) | Failure::Agent(AgentError::Credentials(_)) => Cause::new(
                CREDENTIALS_REFUSED,
                format!(
                    "the agent ({route}) refused the gateway's credentials ({words}): {CREDENTIALS_ADVICE}"
                ),
            ),
            _ => route.calling(&words),
        }
    }

    /// Whether the agent may have been moved or replaced.
    pub(super) fn suggests_change(&self) -> bool {
        self.failure.is_unknown_call()
            || !matches!(self.failure, Failure::Busy { .. }) && self.failure.kind().is_none()
    }

    /// The kind of refusal that the failure amounts to for this operation, if it is one.
    fn refusal(&self) -> Option<(ErrorKind, &'static str)> {
        let status = if let Failure::Status { status, .. } = self.failure { status.as_u16() } else { 0 };
        let is_unknown = self.failure.is_unknown_call();
        Some(match (self.operation, status) {
            // Only there does the path name the task. Elsewhere a plain 404 is likelier a proxy's.
            (Operation::GetTask, 404 | 410) if self.route.target.binding == Binding::Rest => {
                (ErrorKind::TaskNotFound, "does not know the task")
            }
            (Operation::GetTask, _) if is_unknown => {
                (ErrorKind::UnsupportedOperation, "cannot be asked for a task")
            }
            (Operation::CancelTask, _) if is_unknown || matches!(status, 400 | 409) => {
                (ErrorKind::TaskNotCancelable, "cannot cancel the task")
            }
            (Operation::SubscribeToTask, _) if is_unknown => {
                (ErrorKind::UnsupportedOperation, "cannot subscribe")
            }
            _ if is_unknown => (ErrorKind::InvalidAgentResponse, "takes no messages where it is called"),
            (_, 413) => (ErrorKind::TooLarge, "refused the request's size"),
            (_, 415) => (ErrorKind::ContentTypeNotSupported, "refused the content"),
            (_, 400..=407 | 409..=498) => (ErrorKind::InvalidParams, "refused the request"),
            _ => return None,
        })
    }
}

impl From<Miss> for AgentError {
    fn from(miss: Miss) -> Self {
        if let Some((kind, meaning)) = miss.refusal() {
            return Error::new(kind, format!("the agent {meaning}: {}", miss.words().for_callers())).into();
        }
        let reason = miss.cause();
        match &miss.failure {
            Failure::Unreachable(_) | Failure::Unsent(_) => Self::Undelivered { reason, retry_after: None },
            Failure::Busy { retry_after, .. } => Self::Undelivered { reason, retry_after: *retry_after },
            Failure::Unauthenticated(_) => Self::Credentials(reason),
            Failure::Status { .. } | Failure::Misdirected(_) => Self::Broken(reason),
            Failure::Agent(own @ Self::Refused(_)) => own.clone().reworded(|_| miss.words()),
            Failure::Agent(error) => error.clone().reworded(|_| reason),
        }
    }
}

/// An error, with what decides where and how its call may be made again.
pub(super) struct Setback {
    pub error: AgentError,
    /// Another token may help.
    pub is_unauthenticated: bool,
    /// The server is there, and turned the call away for now.
    pub is_busy: bool,
}

impl From<Miss> for Setback {
    fn from(miss: Miss) -> Self {
        let is_unauthenticated = matches!(miss.failure, Failure::Unauthenticated(_));
        let is_busy = matches!(miss.failure, Failure::Busy { .. });
        Self { error: miss.into(), is_unauthenticated, is_busy }
    }
}

impl From<AgentError> for Setback {
    fn from(error: AgentError) -> Self {
        Self { error, is_unauthenticated: false, is_busy: false }
    }
}
