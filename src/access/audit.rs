//! The audit log: who did what to which task. Text that a client chose is quoted and escaped.

use std::net::IpAddr;
use std::sync::Arc;

use super::{Pass, Peer};
use crate::protocol::Error;

/// A client can send anything as an id, and the log must not grow by its size.
const ID_LENGTH: usize = 64;

/// One call's line. It is written when this is dropped, so a client cannot avoid it by hanging up.
pub(crate) struct Audit {
    caller: Arc<str>,
    address: IpAddr,
    agent: Arc<str>,
    operation: String,
    task: String,
    outcome: &'static str,
}

impl Audit {
    /// `None` where there is only one caller, or the log is off.
    pub(crate) fn begin(pass: &Pass, agent: &Arc<str>, operation: &str, task: &str) -> Option<Self> {
        if pass.rules.is_local() || !tracing::enabled!(target: "audit", tracing::Level::INFO) {
            return None;
        }
        Some(Self {
            caller: pass.identity.name.clone(),
            address: pass.peer.address,
            agent: agent.clone(),
            operation: operation.to_owned(),
            task: task[..task.floor_char_boundary(ID_LENGTH)].to_owned(),
            outcome: "ABANDONED",
        })
    }

    /// Ends the call: with the id of the task in its result, if there is one, or with its error.
    pub(crate) fn end(mut self, outcome: Result<&str, &Error>) {
        self.outcome = outcome.map_or_else(|error| error.kind.codes().reason, |_| "OK");
        if let Ok(task) = outcome
            && !task.is_empty()
        {
            task.clone_into(&mut self.task);
        }
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        let Self { caller, address, agent, operation, task, outcome } = self;
        tracing::info!(target: "audit", ?caller, %address, %agent, %operation, ?task, %outcome);
    }
}

pub(super) fn failed_login(peer: &Peer, error: &Error) {
    tracing::info!(target: "audit", address = %peer.address, outcome = %error.kind.codes().reason, why = ?error.message);
}
