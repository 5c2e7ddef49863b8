//! What happened to a call. A wrong "it never left" would run a message twice.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

use crate::agents::{AgentError, Cause};
use crate::net;
use crate::protocol::{Error, ErrorKind};

/// What happened, whatever the operation.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    /// No connection could be made.
    #[error("{0}")]
    Unreachable(Cause),
    /// The request provably did not run, because its connection was closing. Another connection may take it.
    #[error("the connection closed before the request was sent ({0})")]
    Unsent(String),
    /// The agent turned the request away for now.
    #[error("{words}")]
    Busy { words: Cause, retry_after: Option<Duration> },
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
            Self::Unsent(cause)
        } else if net::causes(&error).any(shows_other_protocol) {
            let advice = "check the port and the binding";
            AgentError::Invalid(format!("the answer is in another protocol ({cause}): {advice}").into())
                .into()
        } else if error.connect_info().is_none() {
            // It failed in HTTP's own handshake, before the request was given a connection.
            Self::Unsent(cause)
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
        Self::Unreachable(Cause::new(step, format!("{step} ({}): {advice}", net::root_cause(error))))
    }

    pub(super) fn cut(error: &(dyn std::error::Error + 'static)) -> Self {
        AgentError::Broken(format!("the connection broke ({})", net::root_cause(error)).into()).into()
    }

    /// Envoy, and so most service meshes, also says "unavailable" when the agent's connection broke under a request.
    /// Only its `explanation` tells that from a request which it never passed on.
    pub(super) fn unless_cut_at_proxy(self, explanation: &str) -> Self {
        const NEVER_PASSED_ON: [&str; 4] =
            ["connection failure", "connection timeout", "overflow", "refused"];
        let Some((_, rest)) = explanation.split_once("reset reason: ") else { return self };
        let reason = rest.split([',', '.']).next().unwrap_or_default();
        if NEVER_PASSED_ON.iter().any(|harmless| reason.contains(harmless)) {
            return self;
        }
        AgentError::Broken(format!("the connection broke behind a proxy ({reason:.40})").into()).into()
    }

    /// A proxy's words and a redirect may name addresses, so they are for operators alone.
    pub(super) fn cause(&self) -> Cause {
        match self {
            Self::Unreachable(cause) | Self::Busy { words: cause, .. } => cause.clone(),
            Self::Agent(error) => error.cause(),
            Self::Misdirected(words) => Cause::new("a redirect that is not followed", words),
            Self::Status { status, .. } if status.as_u16() > 501 => {
                Cause::new(format!("HTTP {status}"), self.to_string())
            }
            Self::Status { .. } | Self::Unsent(_) | Self::Unauthenticated(_) => self.to_string().into(),
        }
    }

    /// The failure that `status` means whatever the body says, if any.
    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let words = format!("HTTP {status}");
        match status.as_u16() {
            401 => Some(Self::Unauthenticated(words)),
            403 => Some(AgentError::Credentials(words.into()).into()),
            429 | 503 => Some(Self::Busy { words: words.into(), retry_after: net::retry_after(headers) }),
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
