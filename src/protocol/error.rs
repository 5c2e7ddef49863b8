//! The one error type, and the table of each kind's codes.

use std::fmt;
use std::time::Duration;

use http::StatusCode;
use jsonrpsee::types::error as rpc;
use serde::{Deserialize, Serialize};
use tonic::Code;

use super::{Value, limits, text};

/// The result of a protocol operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error as a client sees it, on any binding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Error {
    /// Determines the code on each binding.
    pub kind: ErrorKind,
    /// The cause and, where there is one, the next step.
    pub message: String,
    /// The path of the request's field at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// When another attempt may succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Duration>,
    /// For an error in answer to a message: what became of the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<MessageOutcome>,
    /// For an agent's own error: its original codes and data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) original: Option<Box<OriginalError>>,
}

/// What became of a message whose send failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageOutcome {
    /// It never reached the agent, so it is safe to send again.
    NotDelivered,
    /// It was turned down before any work began.
    Refused,
    /// It may have run.
    Unknown,
}

impl MessageOutcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NotDelivered => "not_delivered",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

/// The parts of an agent's own error that reach the client as they are.
///
/// The codes are set only where A2A does not define them. One that it defines is given by the error's kind, since
/// versions and bindings spell it differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OriginalError {
    /// JSON-RPC's.
    pub code: Option<i32>,
    pub http_status: Option<u16>,
    pub grpc_code: Option<i32>,
    /// JSON-RPC's `data`, or the `details` of the other bindings.
    pub data: Option<Value>,
    /// The headers that say how to authenticate or pay.
    pub challenge: Vec<(String, String)>,
    /// The body of a 402, which may hold the price.
    pub body: Option<Value>,
}

/// Longer messages of our own are cut, since they can quote a request or an agent's reply.
const MESSAGE_LENGTH: usize = 1000;

impl Error {
    /// An error of `kind` that says `message`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = text::shortened(&message.into(), MESSAGE_LENGTH);
        Self { kind, message, field: None, retry_after: None, outcome: None, original: None }
    }

    /// An error with an agent's own message, which may be as long as a traceback.
    pub(crate) fn of_agent(kind: ErrorKind, message: &str, original: Option<Box<OriginalError>>) -> Self {
        Self { message: text::shortened(message, limits::ERROR_LENGTH), original, ..Self::new(kind, "") }
    }

    /// About how many bytes it takes in memory.
    pub(crate) fn weight(&self) -> usize {
        let values = self.original.iter().flat_map(|it| it.data.iter().chain(&it.body));
        size_of::<Self>() + self.message.len() + values.map(|value| value.as_str().len()).sum::<usize>()
    }

    /// A temporary failure. The client may retry in a second.
    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Self::new(ErrorKind::Unavailable, message) }
    }

    /// Marks the outcome as unknown, and removes the retry hint, which proxies take as proof that nothing ran.
    pub(crate) fn with_unknown_outcome(self) -> Self {
        Self { retry_after: None, outcome: Some(MessageOutcome::Unknown), ..self }
    }

    /// Invalid params: `field` has `problem`.
    pub fn invalid(field: impl Into<String>, problem: impl fmt::Display) -> Self {
        let field = field.into();
        let error = Self::new(ErrorKind::InvalidParams, format!("{field}: {problem}"));
        Self { field: Some(field), ..error }
    }

    /// The error for a task that is missing, expired or someone else's, which are not told apart.
    pub fn task_not_found() -> Self {
        Self::new(ErrorKind::TaskNotFound, "task not found")
    }
}

/// The codes of one kind of error on each binding.
pub(crate) struct Codes {
    /// `ErrorInfo.reason`.
    pub reason: &'static str,
    pub json_rpc: i32,
    pub http: StatusCode,
    pub grpc: Code,
}

/// The first code that JSON-RPC leaves to servers, and the only one that A2A does not use.
const SERVER_ERROR: i32 = -32000;

macro_rules! error_kinds {
    ($($(#[$doc:meta])* $kind:ident = $reason:literal, $json_rpc:expr, $http:ident, $grpc:ident;)*) => {
        /// The specification's errors, then JSON-RPC's, then the gateway's own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$doc])* #[serde(rename = $reason)] $kind,)*
        }

        impl ErrorKind {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn codes(self) -> Codes {
                match self {
                    $(Self::$kind => Codes {
                        reason: $reason,
                        json_rpc: $json_rpc,
                        http: StatusCode::$http,
                        grpc: Code::$grpc,
                    },)*
                }
            }
        }
    };
}

error_kinds! {
    /// No such task, or not the caller's.
    TaskNotFound = "TASK_NOT_FOUND", -32001, NOT_FOUND, NotFound;
    /// The task has ended, or its agent will not stop it.
    TaskNotCancelable = "TASK_NOT_CANCELABLE", -32002, BAD_REQUEST, FailedPrecondition;
    /// There are no webhooks here.
    PushNotificationNotSupported = "PUSH_NOTIFICATION_NOT_SUPPORTED", -32003, BAD_REQUEST, FailedPrecondition;
    /// The operation does not apply to this agent, or to the task in its state.
    UnsupportedOperation = "UNSUPPORTED_OPERATION", -32004, BAD_REQUEST, FailedPrecondition;
    /// A media type that the agent does not take.
    ContentTypeNotSupported = "CONTENT_TYPE_NOT_SUPPORTED", -32005, BAD_REQUEST, InvalidArgument;
    /// The agent's answer was not A2A.
    InvalidAgentResponse = "INVALID_AGENT_RESPONSE", -32006, INTERNAL_SERVER_ERROR, Internal;
    /// The card promises an extended card that does not exist.
    ExtendedAgentCardNotConfigured = "EXTENDED_AGENT_CARD_NOT_CONFIGURED", -32007, BAD_REQUEST, FailedPrecondition;
    /// The client did not ask for an extension that the agent requires.
    ExtensionSupportRequired = "EXTENSION_SUPPORT_REQUIRED", -32008, BAD_REQUEST, FailedPrecondition;
    /// An `A2A-Version` that is not spoken here.
    VersionNotSupported = "VERSION_NOT_SUPPORTED", -32009, BAD_REQUEST, FailedPrecondition;
    /// The body is not JSON.
    Parse = "PARSE_ERROR", rpc::PARSE_ERROR_CODE, BAD_REQUEST, InvalidArgument;
    /// The body is JSON, but not a request.
    InvalidRequest = "INVALID_REQUEST", rpc::INVALID_REQUEST_CODE, BAD_REQUEST, InvalidArgument;
    /// No such method or route.
    MethodNotFound = "METHOD_NOT_FOUND", rpc::METHOD_NOT_FOUND_CODE, NOT_FOUND, Unimplemented;
    /// A field is missing or wrong.
    InvalidParams = "INVALID_PARAMS", rpc::INVALID_PARAMS_CODE, BAD_REQUEST, InvalidArgument;
    /// A fault that the client cannot fix.
    Internal = "INTERNAL_ERROR", rpc::INTERNAL_ERROR_CODE, INTERNAL_SERVER_ERROR, Internal;
    /// The agent or the store is unavailable. A retry with the same `messageId` is safe.
    Unavailable = "UNAVAILABLE", rpc::INTERNAL_ERROR_CODE, SERVICE_UNAVAILABLE, Unavailable;
    /// The client's own deadline passed. Its task runs on.
    DeadlineExceeded = "DEADLINE_EXCEEDED", rpc::INTERNAL_ERROR_CODE, GATEWAY_TIMEOUT, DeadlineExceeded;
    /// The gateway has no agent of that name.
    AgentNotFound = "AGENT_NOT_FOUND", rpc::INVALID_REQUEST_CODE, NOT_FOUND, NotFound;
    /// The caller has not proved who it is.
    Unauthenticated = "UNAUTHENTICATED", SERVER_ERROR, UNAUTHORIZED, Unauthenticated;
    /// The caller may not use this agent, or not from where it is.
    PermissionDenied = "PERMISSION_DENIED", SERVER_ERROR, FORBIDDEN, PermissionDenied;
    /// The agent wants to be paid first. Nothing was done.
    PaymentRequired = "PAYMENT_REQUIRED", SERVER_ERROR, PAYMENT_REQUIRED, FailedPrecondition;
    /// The caller is over one of its limits. Nothing was done.
    RateLimited = "RATE_LIMITED", SERVER_ERROR, TOO_MANY_REQUESTS, ResourceExhausted;
    /// A call from one agent to another would exceed a limit, or serve a task that was canceled. Nothing was done.
    DelegationRefused = "DELEGATION_REFUSED", SERVER_ERROR, BAD_REQUEST, FailedPrecondition;
    /// A filter did not let the content through.
    ContentBlocked = "CONTENT_BLOCKED", SERVER_ERROR, BAD_REQUEST, InvalidArgument;
    /// The request is over the size limit.
    TooLarge = "REQUEST_TOO_LARGE", rpc::INVALID_REQUEST_CODE, PAYLOAD_TOO_LARGE, ResourceExhausted;
}
