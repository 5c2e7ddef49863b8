//! Counts and traces one call from a client.

use std::sync::Arc;

use futures_util::{Stream, StreamExt};
use http::HeaderMap;
use prometheus::IntGauge;

use super::Telemetry;
use super::agent::AgentMeters;
use super::trace::{Span, SpanKind};
use crate::protocol::{Binding, Dialect, Error, Operation};
use crate::task::Owner;

const BINDINGS: [&str; 5] = ["jsonrpc", "rest", "grpc", "mcp", "chat"];
const VERSIONS: [&str; 4] = ["1.0", "0.3", "0.1", "plain"];

/// How many combinations of operation, binding and version there are.
pub(super) const KINDS_OF_CALL: usize = Operation::ALL.len() * BINDINGS.len() * VERSIONS.len();

/// How many callers are named in labels. An identity provider can make up any number.
const NAMED_CALLERS: usize = 100;

const OK: &str = "OK";

/// The code of a call whose client left before its answer.
const ABANDONED: &str = "ABANDONED";

/// What a client speaks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    A2a(Binding),
    Mcp,
    Chat,
}

#[derive(Clone, Copy)]
pub(crate) struct RequestFacts {
    pub operation: Operation,
    pub api: Api,
    pub dialect: Dialect,
}

impl RequestFacts {
    fn binding(self) -> usize {
        match self.api {
            Api::A2a(Binding::JsonRpc) => 0,
            Api::A2a(Binding::Rest) => 1,
            Api::A2a(Binding::Grpc) => 2,
            Api::Mcp => 3,
            Api::Chat => 4,
        }
    }

    fn version(self) -> usize {
        match self.dialect {
            Dialect::V1 => 0,
            Dialect::V03 | Dialect::V03Proto => 1,
            Dialect::V01 => 2,
            Dialect::Plain => 3,
        }
    }

    fn kind(self) -> usize {
        (self.operation as usize * BINDINGS.len() + self.binding()) * VERSIONS.len() + self.version()
    }

    fn labels<'a>(self, agent: &'a str, code: &'a str) -> [&'a str; 5] {
        [agent, self.operation.name(), BINDINGS[self.binding()], VERSIONS[self.version()], code]
    }
}

/// A call under way. It is counted when it is dropped, however it came to that.
pub(crate) struct RequestWatch<'a> {
    telemetry: &'a Telemetry,
    facts: RequestFacts,
    /// `None` until the call is known to be for a real agent.
    agent: Option<Arc<AgentMeters>>,
    /// Who called, if it was in a version before 1.0.
    legacy_owner: Option<Owner>,
    code: &'static str,
    span: Option<Box<Span>>,
}

/// Lives as long as a client's stream.
struct StreamWatch {
    open: Option<IntGauge>,
    _span: Option<Box<Span>>,
}

impl Telemetry {
    pub(crate) fn watch_request(&self, facts: RequestFacts) -> RequestWatch<'_> {
        RequestWatch { telemetry: self, facts, agent: None, legacy_owner: None, code: ABANDONED, span: None }
    }

    /// A request was turned away before it was read.
    pub(crate) fn refused(&self, error: &Error) {
        self.metrics.refusals.with_label_values(&[error.kind.codes().reason]).inc();
        self.count_request(error.kind.codes().reason);
    }

    fn count_request(&self, code: &str) {
        self.traffic.0.count(|tally| {
            tally.requests += 1;
            tally.errors += u64::from(code != OK && code != ABANDONED);
        });
    }

    fn caller_label<'a>(&self, caller: &'a str) -> &'a str {
        if caller.is_empty() {
            return "(anonymous)";
        }
        if !self.named_callers.read().contains(caller) {
            let mut named = self.named_callers.write();
            if named.len() >= NAMED_CALLERS {
                return "(other)";
            }
            named.insert(caller.to_owned());
        }
        caller
    }
}

impl RequestWatch<'_> {
    pub(crate) fn addressed(&mut self, agent: &Arc<str>) {
        self.agent = Some(self.telemetry.agent(agent));
    }

    /// The call goes to the engine. If it is traced, `headers` now name its span as the parent.
    pub(crate) fn admitted(&mut self, owner: &Owner, headers: &mut HeaderMap) {
        let Self { telemetry, facts, .. } = *self;
        let [_, operation, binding, ..] = facts.labels(&owner.agent, OK);
        self.legacy_owner = (facts.dialect != Dialect::V1).then(|| owner.clone());
        self.span = telemetry.tracer.as_ref().and_then(|it| it.start(operation, SpanKind::Server, headers));
        if let Some(span) = &mut self.span {
            span.set_owner(owner);
            span.set("a2a.binding", binding);
        }
    }

    /// The call is in another dialect than it seemed to be.
    pub(crate) fn turned_out(&mut self, dialect: Dialect) {
        self.facts.dialect = dialect;
    }

    pub(crate) fn succeeded(&mut self) {
        self.code = OK;
    }

    pub(crate) fn failed(&mut self, error: &Error) {
        let codes = error.kind.codes();
        self.code = codes.reason;
        if let Some(span) = self.span.as_mut().filter(|_| codes.http.is_server_error()) {
            span.fail(codes.reason);
        }
    }

    /// The answer is a stream, which counts as open, and keeps the span open, until it is dropped.
    pub(crate) fn streamed<S: Stream>(mut self, stream: S) -> impl Stream<Item = S::Item> + use<S> {
        let open = self.agent.as_ref().map(|agent| agent.open_streams.clone()).inspect(IntGauge::inc);
        let watch = StreamWatch { open, _span: self.take_span() };
        stream.inspect(move |_| _ = &watch)
    }

    fn take_span(&mut self) -> Option<Box<Span>> {
        let mut span = self.span.take()?;
        span.set("a2a.version", VERSIONS[self.facts.version()]);
        span.set("a2a.code", self.code);
        Some(span)
    }
}

impl Drop for RequestWatch<'_> {
    fn drop(&mut self) {
        if let Some(Owner { agent, caller }) = &self.legacy_owner {
            let labels = [&**agent, self.telemetry.caller_label(caller), VERSIONS[self.facts.version()]];
            self.telemetry.metrics.legacy_requests.with_label_values(&labels).inc();
        }
        let name = self.agent.as_ref().map_or("", |agent| &agent.name);
        let look_up =
            || self.telemetry.metrics.requests.with_label_values(&self.facts.labels(name, self.code));
        match &self.agent {
            Some(agent) if self.code == OK => agent.answered[self.facts.kind()].get_or_init(look_up).inc(),
            _ => look_up().inc(),
        }
        self.telemetry.count_request(self.code);
        drop(self.take_span());
    }
}

impl Drop for StreamWatch {
    fn drop(&mut self) {
        self.open.iter().for_each(IntGauge::dec);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_callers_get_a_label() {
        let telemetry = Telemetry::default();
        for name in (0..NAMED_CALLERS).map(|number| number.to_string()) {
            assert_eq!(telemetry.caller_label(&name), name);
        }
        assert_eq!(
            ["7", "late", ""].map(|name| telemetry.caller_label(name)),
            ["7", "(other)", "(anonymous)"]
        );
    }
}
