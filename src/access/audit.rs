//! The audit log: who did what to which task. Text that a client chose is quoted and escaped.

use std::net::IpAddr;
use std::sync::Arc;

use http::HeaderMap;
use tracing::field::display;

use super::{Admission, Peer};
use crate::engine::StoredIn;
use crate::protocol::Error;
use crate::protocol::trace_context::{TraceId, TraceParent};
use crate::task::{TaskId, trace_of_tree};

/// Task ids are cut to this length, since a client can send an id of any size.
const LOGGED_ID_LENGTH: usize = 64;

/// The audit line of one call. It is written on drop, so a client cannot avoid it by disconnecting.
pub(crate) struct Audit {
    caller: Arc<str>,
    address: IpAddr,
    agent: Arc<str>,
    operation: String,
    task: String,
    outcome: &'static str,
    user: Arc<str>,
    root: Option<TaskId>,
    trace: Option<TraceId>,
    message: Option<MessageFacts>,
}

struct MessageFacts {
    agent_may_delegate: bool,
    /// Gives the task's id even if the client leaves before the answer.
    stored_in: StoredIn,
}

impl Audit {
    /// `None` if the gateway has no authentication, or the audit log is off.
    pub(crate) fn begin(
        admission: &Admission,
        agent: &Arc<str>,
        operation: &str,
        task: &str,
    ) -> Option<Self> {
        if admission.rules.is_local() || !tracing::enabled!(target: "audit", tracing::Level::INFO) {
            return None;
        }
        Some(Self {
            caller: admission.identity.name.clone(),
            address: admission.peer.address,
            agent: agent.clone(),
            operation: operation.to_owned(),
            task: task[..task.floor_char_boundary(LOGGED_ID_LENGTH)].to_owned(),
            outcome: "ABANDONED",
            user: admission.identity.name.clone(),
            root: None,
            trace: None,
            message: None,
        })
    }

    pub(crate) fn note_trace(&mut self, headers: &HeaderMap) {
        self.trace = TraceParent::read(headers).map(|parent| parent.trace);
    }

    pub(crate) fn note_message(&mut self, agent_may_delegate: bool, stored_in: StoredIn) {
        self.message = Some(MessageFacts { agent_may_delegate, stored_in });
    }

    /// Records the user and the root task. With no root, the task in the call's result is taken as the root.
    pub(crate) fn note_tree(&mut self, (user, root): (Arc<str>, Option<TaskId>)) {
        (self.user, self.root) = (user, root);
    }

    /// Ends the call: with the id of the task in its result, if there is one, or with its error.
    pub(crate) fn end(mut self, outcome: Result<&str, &Error>) {
        self.outcome = outcome.map_or_else(|error| error.kind.codes().reason, |_| "OK");
        if let Ok(task) = outcome
            && !task.is_empty()
        {
            task.clone_into(&mut self.task);
            self.root = self.root.or(TaskId::parse(task));
        }
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        let Self { caller, address, agent, operation, task, outcome, user, root, trace, message } = self;
        if let Some(&stored) = message.as_ref().and_then(|it| it.stored_in.get()).filter(|_| task.is_empty())
        {
            (*task, *root) = (stored.to_string(), root.or(Some(stored)));
        }
        // The engine starts this trace for a message that has none, if its task is or may become part of a tree.
        let is_in_tree =
            message.as_ref().is_some_and(|it| it.agent_may_delegate || *root != TaskId::parse(task));
        let trace = trace.or(root.filter(|_| is_in_tree).map(trace_of_tree));
        let (caller, task, user, root, trace) =
            (&**caller, &**task, &**user, root.map(display), trace.map(display));
        tracing::info!(target: "audit", caller, %address, %agent, %operation, task, %outcome, user, root, trace);
    }
}

pub(super) fn failed_login(peer: &Peer, error: &Error) {
    tracing::info!(target: "audit", address = %peer.address, outcome = %error.kind.codes().reason, why = &*error.message);
}
