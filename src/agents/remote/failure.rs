//! Why a call failed, and what that means for its operation. A wrong "undelivered" would run a message twice.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, StatusCode};

use super::route::Route;
use crate::agents::AgentError;
use crate::net;
use crate::protocol::{Binding, Error, ErrorKind, Operation};

pub(super) const CREDENTIALS_ADVICE: &str =
    "put credentials that it accepts in the agent's `headers`, `oauth` or `forward_headers`";

/// What happened, whatever the operation.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The request provably never left.
    #[error("{0}")]
    Unreachable(String),
    /// The agent turned the request away for now.
    #[error("{words}")]
    Busy { words: String, retry_after: Option<Duration> },
    /// HTTP 401, or its gRPC equal.
    #[error("{0}")]
    Unauthenticated(String),
    /// A redirect that cannot be followed.
    #[error("{0}")]
    Misdirected(String),
    /// An HTTP status that came with no A2A error.
    #[error("HTTP {status}{}{words}", if words.is_empty() { "" } else { ": " })]
    Status { status: StatusCode, words: String },
    #[error("{0}")]
    Agent(AgentError),
}

impl From<AgentError> for Failure {
    fn from(error: AgentError) -> Self {
        Self::Agent(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Agent(error.into())
    }
}

impl From<hyper_util::client::legacy::Error> for Failure {
    fn from(error: hyper_util::client::legacy::Error) -> Self {
        let cause = net::root_cause(&error);
        if error.is_connect() || net::causes(&error).any(refuses_certificate) {
            Self::unreachable(&error)
        } else if net::causes(&error).any(proves_unsent) {
            Self::Unreachable(format!("the connection closed before the request was sent ({cause})"))
        } else if net::causes(&error).any(shows_other_protocol) {
            let advice = "check the port and the binding";
            AgentError::Invalid(format!("the answer is in another protocol ({cause}): {advice}")).into()
        } else {
            Self::cut(&error)
        }
    }
}

/// hyper "cancels" only a request that it has not begun to write, and HTTP/2 names the streams that it never ran.
fn proves_unsent(cause: &(dyn std::error::Error + 'static)) -> bool {
    let was_not_run = |error: &h2::Error| {
        let is_past_goodbye = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
        error.is_remote() && (is_past_goodbye || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
        || cause.downcast_ref().is_some_and(was_not_run)
}

/// In TLS 1.3 a client learns only after its handshake that the server has refused its certificate.
fn refuses_certificate(cause: &(dyn std::error::Error + 'static)) -> bool {
    use rustls::AlertDescription::*;
    let Some(rustls::Error::AlertReceived(alert)) = cause.downcast_ref() else { return false };
    matches!(
        alert,
        CertificateRequired
            | BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateExpired
            | CertificateUnknown
            | UnknownCA
    )
}

/// Such as gRPC sent to a port that has only HTTP/1, or the reverse.
fn shows_other_protocol(cause: &(dyn std::error::Error + 'static)) -> bool {
    let is_no_frame =
        |error: &h2::Error| error.is_library() && error.reason() == Some(h2::Reason::FRAME_SIZE_ERROR);
    cause.downcast_ref().is_some_and(hyper::Error::is_parse) || cause.downcast_ref().is_some_and(is_no_frame)
}

impl Failure {
    pub(super) fn unreachable(error: &(dyn std::error::Error + 'static)) -> Self {
        let (step, advice) = match net::causes(error).find_map(|cause| cause.downcast_ref()) {
            _ if net::causes(error).any(refuses_certificate) => {
                ("TLS failed", "give the gateway a `cert` and `key` that the agent accepts")
            }
            Some(rustls::Error::InvalidCertificate(_)) => {
                ("TLS failed", "check its certificate, or name its CA in `ca` or SSL_CERT_FILE")
            }
            Some(_) => ("TLS failed", "check that it serves https on that port"),
            None => ("no connection", "check that it is running, and its `url` or `endpoint`"),
        };
        Self::Unreachable(format!("{step} ({}): {advice}", net::root_cause(error)))
    }

    pub(super) fn cut(error: &(dyn std::error::Error + 'static)) -> Self {
        AgentError::Broken(format!("the connection broke ({})", net::root_cause(error))).into()
    }

    /// The failure that `status` means whatever the body says, if any.
    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let words = format!("HTTP {status}");
        match status.as_u16() {
            401 => Some(Self::Unauthenticated(words)),
            403 => Some(AgentError::Credentials(words).into()),
            429 | 503 => Some(Self::Busy { words, retry_after: net::retry_after(headers) }),
            _ => None,
        }
    }

    /// The kind of A2A error that the agent answered with.
    pub(super) fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Agent(AgentError::Refused(error)) => Some(error.kind),
            _ => None,
        }
    }

    /// Whether the agent has no such path, method or version, so that nothing was done.
    pub(super) fn is_unknown_call(&self) -> bool {
        match self {
            Self::Status { status, .. } => matches!(status.as_u16(), 404 | 405 | 501),
            Self::Misdirected(_) => true,
            _ => matches!(self.kind(), Some(ErrorKind::MethodNotFound | ErrorKind::VersionNotSupported)),
        }
    }
}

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

    /// Whether only the operator can mend it. No such failure quotes a message.
    pub(super) fn is_for_operator(&self) -> bool {
        matches!(
            self.failure,
            Failure::Unreachable(_)
                | Failure::Misdirected(_)
                | Failure::Unauthenticated(_)
                | Failure::Agent(AgentError::Credentials(_))
        )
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
            _ if is_unknown => (
                ErrorKind::InvalidAgentResponse,
                "takes no messages there, so check its `endpoint` and `binding`",
            ),
            (_, 413) => (ErrorKind::TooLarge, "refused the request's size"),
            (_, 415) => (ErrorKind::ContentTypeNotSupported, "refused the content"),
            (_, 400..=407 | 409..=498) => (ErrorKind::InvalidParams, "refused the request"),
            _ => return None,
        })
    }
}

impl From<Miss> for AgentError {
    fn from(miss: Miss) -> Self {
        let (route, words) = (&miss.route, miss.route.peer.fixed.secrets.scrub(&miss.failure.to_string()));
        if let Some((kind, meaning)) = miss.refusal() {
            return Error::new(kind, format!("the agent ({route}) {meaning}: {words}")).into();
        }
        let reason = format!("calling the agent ({route}): {words}");
        match miss.failure {
            Failure::Unreachable(_) => Self::Undelivered { reason, retry_after: None },
            Failure::Busy { retry_after, .. } | Failure::Agent(Self::Undelivered { retry_after, .. }) => {
                Self::Undelivered { reason, retry_after }
            }
            Failure::Agent(Self::Refused(error)) => Self::Refused(Error { message: words, ..error }),
            Failure::Unauthenticated(_) | Failure::Agent(Self::Credentials(_)) => Self::Credentials(format!(
                "the agent ({route}) refused the gateway's credentials ({words}): {CREDENTIALS_ADVICE}"
            )),
            Failure::Agent(Self::Invalid(_)) => Self::Invalid(reason),
            Failure::Agent(Self::Broken(_)) | Failure::Status { .. } | Failure::Misdirected(_) => {
                Self::Broken(reason)
            }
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
