//! The forms in which A2A is written as JSON. Each is a set of pure conversions to and from the 1.0 model.

use serde::{Deserialize, Serialize};

use super::{Operation, Request, Response, Result, Task, Update, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Dialect {
    #[default]
    #[serde(rename = "1.0")]
    V1,
}

impl Dialect {
    /// Reads a client's params or body.
    pub(crate) fn read_request(self, operation: Operation, params: &str) -> Result<Request> {
        Request::read(operation, params)
    }

    /// Appends the params or body for an agent.
    pub(crate) fn write_request(self, out: &mut Vec<u8>, request: &Request) {
        json::write(out, request);
    }

    /// Appends a result or a stream event for a client.
    pub(crate) fn write_response(self, out: &mut Vec<u8>, response: &Response) {
        json::write(out, response);
    }

    /// Reads an agent's answer to a send, or one event of its stream. `None` if it is none of the four kinds.
    pub(crate) fn read_update(self, result: &str) -> Result<Option<Update>> {
        Ok(json::read::<super::StreamResponse>(result)?.payload)
    }

    /// Reads an agent's answer to a get or a cancel.
    pub(crate) fn read_task(self, result: &str) -> Result<Task> {
        json::read(result)
    }
}
