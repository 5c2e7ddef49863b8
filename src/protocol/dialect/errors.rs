//! Errors in the legacy dialects, where they differ from 1.0's.

use http::StatusCode;
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned};
use serde_json::{Value, json};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};

use crate::protocol::{Dialect, Error, ErrorKind, OriginalError, WireError};

impl Dialect {
    /// The `error` member of a JSON-RPC response.
    pub(crate) fn json_rpc_error(self, error: &Error) -> ErrorObjectOwned {
        if self != Self::V01 {
            return error.to_json_rpc();
        }
        // From -32006 on, 0.1 gives the codes other meanings.
        let kind = match error.kind {
            ErrorKind::InvalidAgentResponse => ErrorKind::Internal,
            ErrorKind::ExtendedAgentCardNotConfigured => ErrorKind::UnsupportedOperation,
            ErrorKind::ExtensionSupportRequired | ErrorKind::VersionNotSupported => ErrorKind::InvalidRequest,
            kind => kind,
        };
        let OriginalError { code, data, .. } = error.original.as_deref().cloned().unwrap_or_default();
        ErrorObject::owned(code.unwrap_or(kind.codes().json_rpc), &error.message, data)
    }

    /// The body of an HTTP+JSON response. Its status is the same in every dialect.
    pub(crate) fn rest_error(self, error: &Error) -> Value {
        if self == Self::V1 {
            return error.to_rest();
        }
        // 0.3 defines no format. Its clients look for the JSON-RPC code, or for the name under `type` or `error`.
        let (code, name) = (error.json_rpc_code(), error.kind.legacy_name());
        let mut body = json!({"code": code, "message": error.message, "type": name, "error": name});
        if let Some(data) = error.original.as_ref().and_then(|it| it.data.as_ref()) {
            body["data"] = json!(data);
        }
        body
    }

    /// The status of a failed gRPC call.
    pub(crate) fn grpc_error(self, error: &Error) -> Status {
        let code = match error.kind {
            ErrorKind::PushNotificationNotSupported
            | ErrorKind::UnsupportedOperation
            | ErrorKind::ExtendedAgentCardNotConfigured
                if self != Self::V1 =>
            {
                Code::Unimplemented
            }
            _ => error.grpc_code(),
        };
        let mut status = match self {
            Self::V1 => error.to_grpc(code, &error.message),
            _ => error.to_grpc(code, &format!("{}: {}", error.kind.legacy_name(), error.message)),
        };
        *status.metadata_mut() = MetadataMap::from_headers(error.headers());
        status
    }

    /// The error that an agent's gRPC status names, if it names one.
    pub(crate) fn read_grpc_error(status: &Status) -> Option<Error> {
        let named = || {
            let (name, message) = status.message().split_once(": ")?;
            let kind = ErrorKind::ALL.iter().find(|kind| kind.legacy_name() == name)?;
            Some(Error::of_agent(*kind, message, None))
        };
        named().or_else(|| Error::from_status(status))
    }

    /// The kind that an agent's error names. Some 0.3 servers tell it only by the HTTP `status`.
    pub(crate) fn error_kind(self, error: &WireError, status: StatusCode) -> Option<ErrorKind> {
        // A missing route is a 404 too, so check the message.
        let is_about_task = || error.message.as_str().is_some_and(|it| it.to_lowercase().starts_with("task"));
        match (self, error.code.as_i64()) {
            (Self::V01, Some(-32006 | -32009)) => Some(ErrorKind::UnsupportedOperation),
            (Self::V01, Some(-32007 | -32008)) => Some(ErrorKind::PermissionDenied),
            (Self::V01, Some(-32010 | -32011)) => Some(ErrorKind::Unavailable),
            (Self::V03Proto, _) if error.message.is_string() => error.kind().or(match status {
                StatusCode::NOT_FOUND if is_about_task() => Some(ErrorKind::TaskNotFound),
                StatusCode::CONFLICT => Some(ErrorKind::TaskNotCancelable),
                StatusCode::UNSUPPORTED_MEDIA_TYPE => Some(ErrorKind::ContentTypeNotSupported),
                StatusCode::UNPROCESSABLE_ENTITY => Some(ErrorKind::InvalidParams),
                StatusCode::NOT_IMPLEMENTED => Some(ErrorKind::UnsupportedOperation),
                _ => None,
            }),
            _ => error.kind(),
        }
    }
}

impl ErrorKind {
    /// The name by which 0.3 knows the error, such as `TaskNotFoundError`.
    fn legacy_name(self) -> String {
        match self {
            Self::Parse => "JSONParseError".to_owned(),
            Self::ExtendedAgentCardNotConfigured => "AuthenticatedExtendedCardNotConfiguredError".to_owned(),
            _ => format!("{self:?}Error"),
        }
    }
}
