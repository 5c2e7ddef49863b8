//! Counts what callers and agents have going at once, and refuses what is over their limits.

mod start_gate;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::agents::HostedAgent;
use crate::protocol::{Error, ErrorKind, Result};
pub(crate) use start_gate::StartGate;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Counter {
    CallerTasks(Arc<str>),
    CallerStreams(Arc<str>),
    AgentTasks(Arc<str>),
}

#[derive(Clone, Default)]
pub(crate) struct Quotas(Arc<Mutex<HashMap<Counter, usize>>>);

/// One of something that is counted, until it is dropped.
pub(crate) struct Permit {
    quotas: Quotas,
    counter: Counter,
}

/// What a task holds while it has an open turn.
pub struct TurnPermit {
    _of_caller: Permit,
    _of_agent: Option<Permit>,
}

/// This node's part of a limit. A load balancer spreads requests, so no node has to ask the others.
pub(crate) fn share(limit: usize, nodes: usize) -> usize {
    limit.div_ceil(nodes)
}

impl Quotas {
    pub(crate) fn permit_turn(
        &self,
        account: &Arc<str>,
        hosted: &HostedAgent,
        limit: usize,
        nodes: usize,
    ) -> Result<TurnPermit> {
        let (of_caller, count) = self.add(Counter::CallerTasks(account.clone()));
        if count > share(limit, nodes) {
            return Err(over_limit(limit, "open tasks"));
        }
        let of_agent = hosted.policy.concurrency.map(|concurrency| {
            let (permit, count) = self.add(Counter::AgentTasks(hosted.name.clone()));
            let room = share(concurrency.get(), nodes).saturating_add(share(hosted.policy.queue, nodes));
            let is_full = || Error::unavailable("the agent is busy and its queue is full; try again");
            (count <= room).then_some(permit).ok_or_else(is_full)
        });
        Ok(TurnPermit { _of_caller: of_caller, _of_agent: of_agent.transpose()? })
    }

    /// Counts a turn that is already open, whatever the limits.
    pub(crate) fn count_turn(&self, account: &Arc<str>, hosted: &HostedAgent) -> TurnPermit {
        TurnPermit {
            _of_caller: self.add(Counter::CallerTasks(account.clone())).0,
            _of_agent: hosted
                .policy
                .concurrency
                .map(|_| self.add(Counter::AgentTasks(hosted.name.clone())).0),
        }
    }

    pub(crate) fn permit_stream(&self, account: &Arc<str>, limit: usize, nodes: usize) -> Result<Permit> {
        let (permit, count) = self.add(Counter::CallerStreams(account.clone()));
        (count <= share(limit, nodes)).then_some(permit).ok_or_else(|| over_limit(limit, "open streams"))
    }

    /// Also returns the count with this one.
    fn add(&self, counter: Counter) -> (Permit, usize) {
        let count = *self.0.lock().entry(counter.clone()).and_modify(|count| *count += 1).or_insert(1);
        (Permit { quotas: self.clone(), counter }, count)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.quotas.0.lock().entry(self.counter.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

fn over_limit(limit: usize, what: &str) -> Error {
    let message = format!("you have reached the limit of {limit} {what}; try again when one has ended");
    Error { kind: ErrorKind::RateLimited, ..Error::unavailable(message) }
}
