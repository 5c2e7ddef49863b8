//! What a request says outside its message. Headers and gRPC metadata are read alike.

use std::borrow::Cow;
use std::time::Duration;

use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::time::Instant;

use crate::access::{self, Admission};
use crate::budget::RequestMemory;
use crate::engine::{Answer, StoredIn, TaskName};
use crate::files::InlineFiles;
use crate::protocol::limits::HEADER_SIZE;
use crate::protocol::{Dialect, Error, ErrorKind, Result, headers};
use crate::task::Position;
use crate::telemetry::Api;

const AGENT: HeaderName = HeaderName::from_static("a2a-agent");
const DEADLINE: HeaderName = HeaderName::from_static("grpc-timeout");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const REPLAYED: HeaderName = HeaderName::from_static("a2a-replayed");

/// All that the service needs to know of a call besides its message: the caller, the agent, and A2A's service
/// parameters.
#[derive(Clone)]
pub(super) struct CallContext {
    /// The authenticated caller. It is required, so that no call can skip authentication.
    pub admission: Admission,
    /// The agent that the path or the metadata names.
    pub agent: Option<String>,
    pub host: Option<String>,
    pub api: Api,
    pub dialect: Dialect,
    /// The task id that a 0.1 client chose.
    pub task_alias: Option<String>,
    pub extensions: Vec<String>,
    pub resume_after: Option<Position>,
    pub deadline: Option<Instant>,
    pub memory: RequestMemory,
    pub bridged: Option<Box<BridgeOptions>>,
}

/// Options that only a [bridge](super::bridge) can set. [`Caller`](crate::engine::Caller) explains each.
#[derive(Clone)]
pub(super) struct BridgeOptions {
    pub inline_files: InlineFiles,
    pub stored_in: Option<StoredIn>,
    pub task_name: Option<TaskName>,
}

impl CallContext {
    pub(super) fn read(
        head: &Parts,
        admission: Admission,
        agent: Option<&str>,
        api: Api,
        dialect: Dialect,
    ) -> Result<Self> {
        // The version header is only validated. The method or route decides which dialect the call is in.
        Dialect::of_version(&version(head))?;
        let headers = &head.headers;
        let position =
            |id: &str| id.parse().map_err(|_| Error::invalid("Last-Event-ID", "is not an event's id"));
        let timeout = text(headers, &DEADLINE).map(grpc_timeout).transpose()?;
        Ok(Self {
            admission,
            agent: agent.or_else(|| text(headers, &AGENT)).map(str::to_owned),
            host: access::host(head).map(str::to_owned),
            api,
            dialect,
            task_alias: None,
            extensions: headers::extensions(headers),
            resume_after: text(headers, &LAST_EVENT_ID).map(position).transpose()?,
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            memory: head.extensions.get().cloned().unwrap_or_default(),
            bridged: None,
        })
    }
}

/// In the extensions of a request whose connection is over the listener's limit.
#[derive(Clone, Copy)]
pub(crate) struct OverConnectionLimit {
    pub limit: usize,
}

/// Refuses a request whose headers are too large, or whose connection is over the listener's limit.
pub(super) fn check_limits(head: &Parts) -> Result<()> {
    if let Some(OverConnectionLimit { limit }) = head.extensions.get() {
        let message = format!("the gateway is at its limit of {limit} connections; try again");
        let retry_after = Some(Duration::from_secs(1));
        return Err(Error { retry_after, ..Error::new(ErrorKind::Unavailable, message) });
    }
    let headers: usize = head.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    if headers + head.uri.path_and_query().map_or(0, |path| path.as_str().len()) > HEADER_SIZE {
        let message = format!("the request's headers are over the limit of {} KiB", HEADER_SIZE >> 10);
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(())
}

/// The `A2A-Version` header, or else the query parameter of that name. Empty if there is neither.
pub(super) fn version(head: &Parts) -> Cow<'_, str> {
    let in_query = || parameter(head, headers::VERSION.as_str());
    text(&head.headers, &headers::VERSION).map(Cow::from).or_else(in_query).unwrap_or_default()
}

/// The query parameter of this name, ignoring letter case.
pub(super) fn parameter<'a>(head: &'a Parts, wanted: &str) -> Option<Cow<'a, str>> {
    let mut query = form_urlencoded::parse(head.uri.query()?.as_bytes());
    query.find_map(|(name, value)| name.eq_ignore_ascii_case(wanted).then_some(value))
}

/// Splits an answer into its value and the response headers for its other facts: a replay, and extensions.
pub(super) fn into_headers<T>(answer: Answer<T>) -> (HeaderMap, T) {
    let mut headers = HeaderMap::new();
    if answer.is_retry {
        headers.insert(REPLAYED, HeaderValue::from_static("true"));
    }
    // Passing 0.3 writes the header under both its old and its new name, whatever version the client speaks.
    headers::write_extensions(&mut headers, Dialect::V03, &answer.extensions);
    (headers, answer.value)
}

/// A header's value, unless that is blank.
pub(super) fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim).filter(|text| !text.is_empty())
}

fn grpc_timeout(text: &str) -> Result<Duration> {
    let invalid = || Error::invalid("grpc-timeout", "must be a number and a unit, such as 500m or 30S");
    let (amount, unit) = text.split_at(text.len() - 1);
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return Err(invalid()),
    };
    Ok(unit * amount.parse::<u32>().map_err(|_| invalid())?)
}
