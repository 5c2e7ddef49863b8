//! What a runner holds.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, broadcast, oneshot};
use tokio::time::Instant;

use super::calls::AgentCalls;
use super::credentials::CallerHeaders;
use super::references::TaskReferences;
use super::stream_check::StreamCheck;
use super::writer::LogWriter;
use crate::agents::{HostedAgent, Notes};
use crate::engine::command::{Receipt, RunnerReply};
use crate::engine::handle::Engine;
use crate::engine::live::LogNotice;
use crate::engine::machine::Machine;
use crate::engine::open_turns::OpenTurnEntry;
use crate::files::Fetcher;
use crate::protocol::Result;
use crate::queue::{AgentQueue, WaitListEntry};
use crate::quota::TurnPermit;
use crate::store::ContextSummary;
use crate::task::{Millis, Position, TaskRecord};

pub(super) struct Runner {
    pub engine: Engine,
    pub hosted: Arc<HostedAgent>,
    pub queue: Arc<AgentQueue>,
    pub machine: Machine,
    pub writer: LogWriter,
    pub calls: AgentCalls,
    pub headers: CallerHeaders,
    pub notes: Notes,
    pub references: TaskReferences,
    pub fetcher: Fetcher,
    /// What the store said of the context when the next message arrived, if that is still fresh.
    pub known_context: Option<ContextSummary>,
    /// Clients that wait for the machine to answer their cancel.
    pub cancel_clients: Vec<oneshot::Sender<RunnerReply>>,
    /// Clients that wait while the agent's task is read for them.
    pub refresh_clients: Vec<oneshot::Sender<RunnerReply>>,
    pub held_replies: Vec<HeldReply>,
    pub resources: TurnResources,
    /// Set while a call waits for the caller's forwarded headers.
    pub credentials_wait: Option<WaitListEntry>,
    /// Until then a turn's first events are not written, so that a quick agent's whole answer takes one sync.
    pub gather_until: Option<Instant>,
    /// When a send last failed. A message that goes back to the queue then lets the others pass.
    pub last_undelivered: Millis,
    /// Set when the agent's task is to be canceled as soon as the log is stored.
    pub must_cancel_at_agent: bool,
    /// Set once the gateway is handing its tasks over.
    pub handover: Option<StreamCheck>,
}

/// A reply that is given once the log is stored up to `position`.
pub(super) struct HeldReply {
    pub position: Position,
    pub result: Result<Receipt>,
    pub client: oneshot::Sender<RunnerReply>,
}

/// What an open turn holds of the things that are limited.
#[derive(Default)]
pub(super) struct TurnResources {
    pub permit: Option<TurnPermit>,
    /// One of the agent's `concurrency` slots.
    pub slot: Option<OwnedSemaphorePermit>,
    /// Set while the agent may delegate.
    pub open_turn: Option<OpenTurnEntry>,
    pub memory: Vec<Arc<dyn Send + Sync>>,
}

/// Why a runner ended.
pub(super) enum Exit {
    /// All is stored, and nothing will happen until a client asks for it.
    Idle,
    Erased,
    /// The task is open, and some other runner is to go on with it.
    HandedOver,
    /// The stored log is not the one in memory.
    Fenced,
}

impl Runner {
    /// For a task whose log is stored as far as `record`.
    pub(super) fn new(
        engine: &Engine,
        hosted: Arc<HostedAgent>,
        record: TaskRecord,
        notices: broadcast::Sender<LogNotice>,
    ) -> Box<Self> {
        let reservation = engine.storage().budget.reservation_for_work(&record.owner.caller);
        Box::new(Self {
            engine: engine.clone(),
            queue: engine.queue(&hosted.name),
            notes: Notes::new(record.link.session.clone(), reservation.clone()),
            writer: LogWriter::new(engine, &record, notices, reservation),
            machine: Machine::new(hosted.policy.clone(), record, engine.both_clocks(), fastrand::u64(..)),
            hosted,
            calls: AgentCalls::default(),
            headers: CallerHeaders::default(),
            references: TaskReferences::default(),
            fetcher: Fetcher::default(),
            known_context: None,
            cancel_clients: Vec::new(),
            refresh_clients: Vec::new(),
            held_replies: Vec::new(),
            resources: TurnResources::default(),
            credentials_wait: None,
            gather_until: None,
            last_undelivered: 0,
            must_cancel_at_agent: false,
            handover: engine.stages.handing_over.is_cancelled().then_some(StreamCheck::NotAsked),
        })
    }

    pub(super) fn record(&self) -> &TaskRecord {
        self.machine.record()
    }

    pub(super) fn is_all_stored(&self) -> bool {
        self.writer.stored() == self.record().position()
    }

    /// Replies once all that the machine has recorded so far is stored.
    pub(super) fn reply_when_stored(
        &mut self,
        client: oneshot::Sender<RunnerReply>,
        result: Result<Receipt>,
    ) {
        self.held_replies.push(HeldReply { position: self.record().position(), result, client });
    }

    pub(super) fn answer_cancels(&mut self, result: &Result<()>) {
        for client in std::mem::take(&mut self.cancel_clients) {
            self.reply_when_stored(client, result.clone().map(|()| Receipt::Done));
        }
    }
}
