//! Everything that an agent or a proxy may answer in place of a result.

use std::time::Duration;

use tonic::Code;

use crate::engine::tests::seeds::one_in;
use crate::protocol::{Binding, Error, ErrorKind};

#[derive(Clone, Debug)]
pub(super) enum BadAnswer {
    Status { status: u16, body: &'static str, has_retry_after: bool },
    A2a(Error),
    Grpc(Code),
    Garbage,
    Disconnect,
}

impl BadAnswer {
    pub fn status(status: u16, body: &'static str) -> Self {
        Self::Status { status, body, has_retry_after: false }
    }

    pub fn any(binding: Binding) -> Self {
        match fastrand::u8(0..10) {
            0..3 => {
                let usual =
                    fastrand::choice([302, 400, 401, 404, 408, 424, 429, 499, 500, 501, 502, 503, 503, 504]);
                let status = usual.filter(|_| !one_in(4)).unwrap_or_else(|| fastrand::u16(300..600));
                Self::Status {
                    status,
                    body: fastrand::choice(["", "<html>"]).unwrap(),
                    has_retry_after: one_in(4),
                }
            }
            3..6 if binding == Binding::Grpc => Self::Grpc(Code::from_i32(fastrand::i32(1..17))),
            3..8 => {
                let error = Error::new(*fastrand::choice(ErrorKind::ALL).unwrap(), "staged");
                Self::A2a(Error { retry_after: one_in(4).then_some(Duration::from_secs(1)), ..error })
            }
            8 => Self::Garbage,
            _ => Self::Disconnect,
        }
    }

    /// One that does not deny that the agent has the method, the task or the caller's credentials.
    pub fn any_temporary() -> Self {
        let status = fastrand::choice([429, 500, 502, 503, 504]).unwrap();
        if one_in(4) { Self::Disconnect } else { Self::status(status, "") }
    }

    /// Whether docs/guarantees.md takes it as proof that no work was done, when it comes before any event. It is
    /// written out again here, so that a mistake in the gateway's own table shows.
    pub fn denies_work(&self, binding: Binding, method_may_be_missing: bool) -> bool {
        use ErrorKind::*;
        match self {
            Self::Status { status: 408 | 424 | 499, .. } => false,
            Self::Status { status: 503, has_retry_after, .. } => *has_retry_after,
            Self::Status { status, .. } => matches!(status, 301 | 307 | 308 | 400..500),
            Self::A2a(error) => match error.kind {
                Unavailable => error.retry_after.is_some(),
                UnsupportedOperation => method_may_be_missing,
                // On HTTP+JSON these come with the status 400.
                TaskNotCancelable => binding == Binding::Rest,
                Internal
                | InvalidAgentResponse
                | DeadlineExceeded
                | MethodNotFound
                | PushNotificationNotSupported
                | ExtendedAgentCardNotConfigured => false,
                _ => true,
            },
            Self::Grpc(Code::FailedPrecondition) => method_may_be_missing,
            Self::Grpc(code) => {
                matches!(
                    code,
                    Code::InvalidArgument | Code::NotFound | Code::Unauthenticated | Code::PermissionDenied
                )
            }
            Self::Garbage | Self::Disconnect => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Proxy {
    Nginx,
    Envoy,
    Traefik,
    CloudRun,
}

impl Proxy {
    pub const ALL: [Self; 4] = [Self::Nginx, Self::Envoy, Self::Traefik, Self::CloudRun];

    pub fn without_agent(self) -> BadAnswer {
        match self {
            Self::Nginx => BadAnswer::status(502, "<center>nginx</center>"),
            Self::Envoy => BadAnswer::status(503, "no healthy upstream"),
            Self::Traefik => BadAnswer::status(404, "404 page not found"),
            Self::CloudRun => BadAnswer::status(503, "Service Unavailable"),
        }
    }

    /// When the agent's connection breaks before it has answered.
    pub fn after_a_break(self) -> BadAnswer {
        const RESET: &str =
            "upstream connect error or disconnect/reset before headers. reset reason: connection termination";
        match self {
            Self::Nginx | Self::CloudRun => self.without_agent(),
            Self::Envoy => BadAnswer::status(503, RESET),
            Self::Traefik => BadAnswer::status(502, "Bad Gateway"),
        }
    }
}
