//! One way to call an agent: a binding, a version and an address.

use std::fmt;
use std::sync::Arc;

use futures_util::stream::{BoxStream, StreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Uri};
use url::{Position, Url};

use super::address::shown;
use super::failure::Failure;
use super::miss::Miss;
use super::peer::{Peer, uri};
use super::{grpc, json};
use crate::agents::{AgentError, Call, Cause};
use crate::protocol::{Binding, Dialect, Operation, Request, Update, headers};

/// A call's results as a binding reads them. A failure is the last of them.
pub(super) type Results = BoxStream<'static, Result<Update, Failure>>;

/// What a card and the settings say of one route.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Target {
    pub binding: Binding,
    pub dialect: Dialect,
    pub url: Url,
    pub tenant: String,
}

pub(super) struct Route {
    pub target: Target,
    pub peer: Arc<Peer>,
    pub uri: Uri,
    pub paths: json::Paths,
    headers: HeaderMap,
}

/// An answer whose first result has come, so it is known that the agent took the call.
pub(super) struct Answer {
    pub first: Update,
    pub rest: BoxStream<'static, Result<Update, AgentError>>,
    pub extensions: Vec<String>,
}

impl Route {
    pub(super) fn new(target: Target, peer: Arc<Peer>) -> Result<Self, Failure> {
        let mut headers = peer.fixed.headers.clone();
        headers.entry(headers::VERSION).or_insert(HeaderValue::from_static(target.dialect.version()));
        // hyper would format this for every call. Over TLS the connection may be HTTP/2, which has no such header.
        if target.binding != Binding::Grpc
            && target.url.scheme() == "http"
            && let Ok(host) = HeaderValue::from_str(&target.url[Position::BeforeHost..Position::AfterPort])
        {
            headers.entry(HOST).or_insert(host);
        }
        Ok(Self { uri: uri(target.url.as_str())?, paths: json::Paths::new(&target)?, target, peer, headers })
    }

    pub(super) async fn call(
        self: &Arc<Self>,
        request: &mut Request,
        call: &Call,
    ) -> Result<Answer, Failure> {
        request.tenant_mut().clone_from(&self.target.tenant);
        let mut is_repeat = false;
        let (extensions, mut results) = loop {
            let opened = match self.target.binding {
                // Boxed, or every call would carry the large state of tonic's futures.
                Binding::Grpc => Box::pin(grpc::call(self, request, call)).await,
                Binding::JsonRpc | Binding::Rest => json::call(self, request, call).await,
            };
            match opened {
                // Servers retire HTTP/2 connections as a routine, and hyper does not repeat what that turns away.
                Err(Failure::Unsent(_)) if !is_repeat => is_repeat = true,
                opened => break opened?,
            }
        };
        let silent = || AgentError::Broken("the answer ended before it held a result".into());
        let first = results.next().await.ok_or_else(silent)??;
        let (route, operation) = (self.clone(), request.operation());
        let rest =
            results.map(move |result| result.map_err(|failure| route.late_failure(failure, operation)));
        Ok(Answer { first, rest: rest.boxed(), extensions })
    }

    /// After a first result the call has had its effect, whatever a later error claims.
    pub(super) fn late_failure(self: &Arc<Self>, failure: Failure, operation: Operation) -> AgentError {
        let failure = match failure {
            Failure::Agent(AgentError::Invalid(_)) => failure,
            Failure::Agent(AgentError::Refused(_)) if !failure.is_unknown_call() => failure,
            _ => AgentError::Broken(failure.cause()).into(),
        };
        Miss { failure, operation, route: self.clone() }.into()
    }

    /// Only operators learn the route.
    pub(super) fn calling(&self, cause: &Cause) -> Cause {
        let for_callers = format!("calling the agent: {}", cause.for_callers());
        Cause::new(for_callers, format!("calling the agent ({self}): {cause}"))
    }

    pub(super) fn headers(&self, call: &Call) -> HeaderMap {
        let mut headers = self.headers.clone();
        if !call.headers.is_empty() {
            // Each name replaces the fixed header of that name.
            headers.extend(call.headers.clone());
        }
        headers::write_extensions(&mut headers, self.target.dialect, &call.extensions);
        headers
    }

    /// Strict agents want exactly these values.
    pub(super) fn json_headers(&self, call: &Call, is_streaming: bool, has_body: bool) -> HeaderMap {
        const JSON: HeaderValue = HeaderValue::from_static("application/json");
        let mut headers = self.headers(call);
        headers
            .insert(ACCEPT, if is_streaming { HeaderValue::from_static("text/event-stream") } else { JSON });
        if has_body {
            headers.entry(CONTENT_TYPE).or_insert(JSON);
        }
        headers
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Target { binding, dialect, url, .. } = &self.target;
        let version = if *dialect == Dialect::V01 { "0.1" } else { dialect.version() };
        write!(f, "{binding} {version} at {}", shown(url))
    }
}
