//! An [`Error`] on each binding's wire: written exactly, read leniently.

use std::collections::HashMap;
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic_types::{ErrorDetails, StatusExt};

use super::{Error, ErrorKind, headers};

const DOMAIN: &str = "a2a-protocol.org";

impl Error {
    /// The `error` member of a JSON-RPC response.
    pub(crate) fn to_json_rpc(&self) -> ErrorObjectOwned {
        ErrorObject::owned(self.kind.codes().json_rpc, &self.message, Some(self.details()))
    }

    /// The body of an HTTP+JSON response.
    pub(crate) fn to_rest(&self) -> Value {
        let codes = self.kind.codes();
        let status = screaming_snake_case(&format!("{:?}", codes.grpc));
        let (code, details) = (codes.http.as_u16(), self.details());
        json!({"error": {"code": code, "status": status, "message": self.message, "details": details}})
    }

    /// The error that a gRPC status names by its `ErrorInfo`, if it has one that we know.
    pub(crate) fn from_status(status: &tonic::Status) -> Option<Self> {
        let kind = ErrorKind::from_reason(&status.get_details_error_info()?.reason)?;
        Some(Self::new(kind, status.message()))
    }

    /// The response headers that go with the error, on every binding.
    pub(crate) fn headers(&self) -> HeaderMap {
        let outcome =
            self.outcome.map(|outcome| (headers::OUTCOME, HeaderValue::from_static(outcome.name())));
        outcome.into_iter().collect()
    }

    fn details(&self) -> Vec<Value> {
        let of_type = |name: &str| format!("type.googleapis.com/google.rpc.{name}");
        let mut info =
            json!({"@type": of_type("ErrorInfo"), "reason": self.kind.codes().reason, "domain": DOMAIN});
        if let Some(outcome) = self.outcome {
            info["metadata"] = json!({"outcome": outcome});
        }
        let violation = self.field.as_ref().map(|field| {
            let violations = json!([{"field": field, "description": self.message}]);
            json!({"@type": of_type("BadRequest"), "fieldViolations": violations})
        });
        let retry = self.retry_after.map(|delay| {
            json!({"@type": of_type("RetryInfo"), "retryDelay": format!("{:.3}s", delay.as_secs_f64())})
        });
        [Some(info), violation, retry].into_iter().flatten().collect()
    }
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        let codes = error.kind.codes();
        let metadata = error.outcome.map(|outcome| ("outcome".to_owned(), outcome.name().to_owned()));
        let mut details = ErrorDetails::with_error_info(codes.reason, DOMAIN, HashMap::from_iter(metadata));
        if let Some(field) = &error.field {
            details.add_bad_request_violation(field, &error.message);
        }
        if error.retry_after.is_some() {
            details.set_retry_info(error.retry_after);
        }
        Self::with_error_details(codes.grpc, error.message, details)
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
    /// The kind that it names: by `ErrorInfo`, since versions disagree on statuses, else by JSON-RPC code.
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
