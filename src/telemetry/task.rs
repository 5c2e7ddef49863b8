//! Measures, traces and logs a task by what reaches its log.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use http::HeaderMap;

use super::Telemetry;
use super::agent::AgentMeters;
use super::trace::{Span, SpanKind};
use crate::agents::url_of_endpoint;
use crate::protocol::TaskState;
use crate::protocol::trace_context::{TraceId, TraceParent};
use crate::store::Append;
use crate::task::{ClientMessage, Event, FailureKind, Millis, elapsed};

/// Lives as long as a task's runner.
pub(crate) struct TaskWatch {
    telemetry: Arc<Telemetry>,
    agent: Arc<AgentMeters>,
    /// Runs from the arrival of the message that opened the turn.
    turn: Option<Stopwatch>,
    /// The same for a message that has come, and is not stored yet.
    unstored_message: Option<Stopwatch>,
    awaits_answer: bool,
    /// The endpoint at which the last message failed, if it did. The task's log names only one that has answered.
    pub failed_at: Option<String>,
    trace: Option<TraceId>,
    span: Option<Box<Span>>,
}

/// Measures from a message's arrival. The log has that in whole milliseconds, which is too coarse for a quick turn.
#[derive(Clone, Copy)]
struct Stopwatch {
    started: Instant,
    /// How long ago the message had arrived by then.
    head_start: Duration,
}

impl Stopwatch {
    fn since(arrival: Millis) -> Self {
        Self {
            started: Instant::now(),
            head_start: elapsed(arrival, jiff::Timestamp::now().as_millisecond()),
        }
    }

    fn seconds(self) -> f64 {
        (self.head_start + self.started.elapsed()).as_secs_f64()
    }
}

impl Telemetry {
    /// `turn_began` is for a task that is taken up in the middle of a turn.
    pub(crate) fn watch_task(self: &Arc<Self>, agent: &Arc<str>, turn_began: Option<Millis>) -> TaskWatch {
        let agent = self.agent(agent);
        agent.running_tasks.inc();
        TaskWatch {
            telemetry: self.clone(),
            agent,
            turn: turn_began.map(Stopwatch::since),
            unstored_message: None,
            awaits_answer: false,
            failed_at: None,
            trace: None,
            span: None,
        }
    }
}

impl TaskWatch {
    /// A message has come, or its turn is taken up again. If it is traced, `headers` now name its turn's span as the
    /// agent's parent.
    pub(crate) fn trace_turn(&mut self, message: &ClientMessage, headers: &mut HeaderMap) {
        self.unstored_message = self.turn.is_none().then(|| Stopwatch::since(message.at));
        message.continue_trace(headers);
        self.discard_unused_span();
        if let (None, Some(tracer)) = (&self.span, &self.telemetry.tracer) {
            self.span = tracer.start(format!("invoke_agent {}", self.agent.name), SpanKind::Client, headers);
        }
        self.trace = TraceParent::read(headers).map(|parent| parent.trace);
    }

    pub(crate) fn store_failed(&self) {
        self.telemetry.metrics.commit_failures.inc();
    }

    pub(crate) fn committed(&self, took: Duration) {
        self.telemetry.metrics.commit.observe(took.as_secs_f64());
    }

    /// An append became durable at `now`.
    pub(crate) fn stored(&mut self, append: &Append, now: Millis) {
        if let Some(failure) = &append.failure {
            let (task, agent, kind) = (append.head.id, &*self.agent.name, failure.kind.name());
            self.telemetry.metrics.dead_letters.with_label_values(&[agent, &kind]).inc();
            let trace = self.trace.map(tracing::field::display);
            tracing::warn!(%task, trace, agent, kind, "a task failed and is now a dead letter");
        }
        for event in append.events.iter() {
            match event {
                Event::Received(message) if self.turn.is_none() => {
                    let turn = self.unstored_message.take().unwrap_or_else(|| Stopwatch::since(message.at));
                    (self.turn, self.awaits_answer) = (Some(turn), true);
                }
                // A task that ends before its agent has answered accepts its message by itself.
                Event::Accepted { .. } if append.failure.is_some() && append.head.link.task_id.is_empty() => {
                }
                Event::Accepted { .. } | Event::Replied { .. } if self.awaits_answer => {
                    self.awaits_answer = false;
                    if let Some(seconds) = self.turn.map(Stopwatch::seconds) {
                        self.agent.first_event.observe(seconds);
                        self.telemetry.traffic.0.count(|tally| tally.first_event.record(seconds));
                    }
                }
                // A refused follow-up leaves its task waiting, with no status to tell of it.
                Event::Refused { received: 2.., .. }
                    if self.awaits_answer && append.head.state.is_interrupted() =>
                {
                    self.end_turn(TaskState::Rejected, append, now);
                }
                Event::Status(change) => self.end_turn(change.status.state(), append, now),
                _ => {}
            }
        }
    }

    /// A retry, or a message that the task did not take, began no turn.
    fn discard_unused_span(&mut self) {
        if let Some(mut span) = self.span.take_if(|_| self.turn.is_none()) {
            span.discard();
        }
    }

    fn end_turn(&mut self, state: TaskState, Append { head, failure, .. }: &Append, now: Millis) {
        let Some(outcome) = self.agent.count_outcome(state) else { return };
        match (state, failure.as_ref().map(|failure| failure.kind)) {
            // The replica's own health covers outages and credentials, and the rest say nothing of the agent.
            (
                TaskState::Failed,
                None | Some(FailureKind::Credentials | FailureKind::Forced | FailureKind::AgentRemoved),
            ) => {}
            (TaskState::Failed, Some(_)) => _ = self.agent.failures_in_a_row.fetch_add(1, Relaxed),
            (TaskState::Canceled, _) => {}
            _ => self.agent.failures_in_a_row.store(0, Relaxed),
        }
        let seconds =
            self.turn.map(Stopwatch::seconds).inspect(|seconds| self.agent.duration.observe(*seconds));
        self.telemetry.traffic.0.count(|tally| tally.count_turn(state, seconds));
        self.agent.last_turn.store(now, Relaxed);
        let failed_at = self.failed_at.take();
        // Until the agent has answered, the link names the replica of the context, which may not have had this message.
        let has_answered = !head.link.task_id.is_empty() || state == TaskState::Completed;
        let endpoint = failed_at.as_deref().or(has_answered.then_some(&*head.link.endpoint));
        if let Some(endpoint) = endpoint.filter(|endpoint| !endpoint.is_empty()) {
            self.agent.count_at(&self.telemetry.metrics, url_of_endpoint(endpoint), state, seconds);
        }
        (self.turn, self.awaits_answer) = (None, false);
        let trace = self.trace.map(tracing::field::display);
        tracing::debug!(task = %head.id, trace, agent = &*self.agent.name, outcome, seconds, "a turn ended");

        let Some(mut span) = self.span.take() else { return };
        span.set_owner(&head.owner);
        span.set("gen_ai.operation.name", "invoke_agent");
        span.set("gen_ai.conversation.id", &head.context_id);
        span.set("a2a.task.id", head.id);
        span.set("a2a.task.agent_id", &head.link.task_id);
        span.set("a2a.task.outcome", outcome);
        if state == TaskState::Failed {
            // The reason is left out, since an agent's words may quote the message.
            span.fail(&failure.as_ref().map_or(outcome.to_owned(), |failure| failure.kind.name()));
        }
    }
}

impl Drop for TaskWatch {
    fn drop(&mut self) {
        self.discard_unused_span();
        self.agent.running_tasks.dec();
    }
}
