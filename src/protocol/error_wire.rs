//! Encodes an [`Error`] for each binding, exactly as specified, and reads agents' errors leniently.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned};
use prost::Message as _;
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Code;
use tonic_types::StatusExt;

use super::error_details::{self, ANY_JSON};
use super::{Error, ErrorKind, OriginalError, headers, text};

const DOMAIN: &str = "a2a-protocol.org";

/// A gRPC error is sent in trailers, which clients limit to 8 KiB. Its message is there twice, and both may be
/// escaped or encoded.
const GRPC_MESSAGE_LENGTH: usize = 1000;
const GRPC_DETAILS_SIZE: usize = 2048;

impl Error {
    /// The `error` member of a JSON-RPC response.
    pub(crate) fn to_json_rpc(&self) -> ErrorObjectOwned {
        match self.original.as_deref() {
            // Pass the agent's data on unchanged. Our details do not fit into it, and could make a client misread
            // the agent's own code.
            Some(OriginalError { code, data, .. })
                if code.is_some() || (data.is_some() && self.own_details().is_none()) =>
            {
                ErrorObject::owned(self.json_rpc_code(), &self.message, data.as_ref())
            }
            _ => ErrorObject::owned(self.json_rpc_code(), &self.message, Some(self.details())),
        }
    }

    /// The body of an HTTP+JSON response.
    pub(crate) fn to_rest(&self) -> Value {
        let status = screaming_snake_case(&format!("{:?}", self.grpc_code()));
        let (code, details) = (self.http_status().as_u16(), self.details());
        json!({"error": {"code": code, "status": status, "message": self.message, "details": details}})
    }

    pub(crate) fn to_grpc(&self, code: Code, message: &str) -> tonic::Status {
        let (message, mut bytes_left) = (text::shortened(message, GRPC_MESSAGE_LENGTH), GRPC_DETAILS_SIZE);
        let fits = |detail: &prost_types::Any| {
            bytes_left.checked_sub(detail.encoded_len()).inspect(|left| bytes_left = *left).is_some()
        };
        let details = self.details().iter().filter_map(error_details::to_protobuf).filter(fits).collect();
        let status = tonic_types::pb::Status { code: code.into(), message: message.clone(), details };
        tonic::Status::with_details(code, message, status.encode_to_vec().into())
    }

    /// The error that a gRPC status names by its `ErrorInfo`, if it has one that we know.
    pub(crate) fn from_status(status: &tonic::Status) -> Option<Self> {
        let kind = ErrorKind::from_reason(&status.get_details_error_info()?.reason)?;
        Some(Self::of_agent(kind, status.message(), None))
    }

    pub(crate) fn json_rpc_code(&self) -> i32 {
        self.original.as_ref().and_then(|it| it.code).unwrap_or(self.kind.codes().json_rpc)
    }

    /// The agent's own status, if it used one that A2A does not define.
    pub(crate) fn own_http_status(&self) -> Option<StatusCode> {
        StatusCode::from_u16(self.original.as_ref()?.http_status?).ok()
    }

    pub(crate) fn http_status(&self) -> StatusCode {
        self.own_http_status().unwrap_or(self.kind.codes().http)
    }

    pub(crate) fn grpc_code(&self) -> Code {
        self.original.as_ref().and_then(|it| it.grpc_code).map_or(self.kind.codes().grpc, Code::from)
    }

    /// The response headers that go with the error, on every binding.
    pub(crate) fn headers(&self) -> HeaderMap {
        let outcome =
            self.outcome.map(|outcome| (headers::OUTCOME, HeaderValue::from_static(outcome.name())));
        let header =
            |(name, value): &(String, String)| Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?));
        self.original.iter().flat_map(|it| &it.challenge).filter_map(header).chain(outcome).collect()
    }

    /// The gateway's error details, followed by the agent's. The agent's A2A `ErrorInfo` and `RetryInfo` are merged
    /// or replaced, so that neither appears twice.
    fn details(&self) -> Vec<Value> {
        let of_type = |name: &str| format!("type.googleapis.com/google.rpc.{name}");
        let data = self.original.as_ref().and_then(|it| it.data.as_ref());
        let wrapped = || data.map(|data| json!({"@type": ANY_JSON, "value": data})).into_iter().collect();
        let mut own: Vec<Value> = self.own_details().unwrap_or_else(wrapped);
        let is_a2a =
            |detail: &mut Value| detail["@type"] == of_type("ErrorInfo") && detail["domain"] == DOMAIN;
        let replaced = own.extract_if(.., is_a2a).last();
        let mut metadata = replaced.and_then(|it| it["metadata"].as_object().cloned()).unwrap_or_default();
        metadata.extend(self.outcome.map(|outcome| ("outcome".to_owned(), json!(outcome))));
        let code = self.original.as_ref().and_then(|it| it.code);
        metadata.extend(code.map(|code| ("code".to_owned(), code.to_string().into())));

        let mut info =
            json!({"@type": of_type("ErrorInfo"), "reason": self.kind.codes().reason, "domain": DOMAIN});
        if !metadata.is_empty() {
            info["metadata"] = metadata.into();
        }
        let violation = self.field.as_ref().map(|field| {
            let violations = json!([{"field": field, "description": self.message}]);
            json!({"@type": of_type("BadRequest"), "fieldViolations": violations})
        });
        let retry = self.retry_after.map(|delay| {
            own.retain(|detail| detail["@type"] != of_type("RetryInfo"));
            json!({"@type": of_type("RetryInfo"), "retryDelay": format!("{:.3}s", delay.as_secs_f64())})
        });
        [Some(info), violation, retry].into_iter().flatten().chain(own).collect()
    }

    /// The agent's data, if that is a list of details.
    fn own_details(&self) -> Option<Vec<Value>> {
        let list: Vec<Value> = serde_json::from_str(self.original.as_ref()?.data.as_ref()?.as_str()).ok()?;
        (!list.is_empty() && list.iter().all(|detail| detail["@type"].is_string())).then_some(list)
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        error.to_grpc(error.grpc_code(), &error.message)
    }
}

impl ErrorKind {
    fn from_reason(reason: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.codes().reason == reason)
    }

    /// Where kinds share a code, the first in the table is the general one.
    pub(crate) fn from_json_rpc(code: i64) -> Option<Self> {
        // -32000 says no more than that the server failed.
        Self::ALL.iter().copied().find(|kind| code != -32000 && i64::from(kind.codes().json_rpc) == code)
    }
}

/// An agent's error object, from JSON-RPC or HTTP+JSON, with whichever members it has.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct WireError {
    pub code: Value,
    pub message: Value,
    #[serde(alias = "data")]
    pub details: Value,
}

impl WireError {
    /// The error's kind, by its `ErrorInfo` or else its JSON-RPC code. The HTTP status is not used, since versions
    /// disagree on it.
    pub(crate) fn kind(&self) -> Option<ErrorKind> {
        let mut details = self.details.as_array().into_iter().flatten();
        details
            .find_map(|detail| ErrorKind::from_reason(detail["reason"].as_str()?))
            .or_else(|| ErrorKind::from_json_rpc(self.code.as_i64()?))
    }

    /// The delay in its `RetryInfo`, if it has one.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let delay = self.details.as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
        Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
    }
}

fn screaming_snake_case(camel_case: &str) -> String {
    let mut name = String::new();
    for letter in camel_case.chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_uppercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_survives_every_binding() {
        for &kind in ErrorKind::ALL {
            let error = Error::new(kind, "why");
            let rpc = serde_json::to_value(error.to_json_rpc()).unwrap();
            for object in [&rpc, &error.to_rest()["error"]] {
                assert_eq!(WireError::deserialize(object).unwrap().kind(), Some(kind));
            }
            assert_eq!(Error::from_status(&error.clone().into()), Some(error));
        }
    }

    #[test]
    fn a_rest_error_has_the_status_and_the_field() {
        let body = Error::invalid("message.parts", "is empty").to_rest();
        assert_eq!(
            (&body["error"]["code"], &body["error"]["status"]),
            (&json!(400), &json!("INVALID_ARGUMENT"))
        );
        assert_eq!(body["error"]["details"][1]["fieldViolations"][0]["field"], "message.parts");
    }
}
