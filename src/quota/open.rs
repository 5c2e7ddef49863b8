//! Counts the open tasks and streams of callers and agents, and refuses those over their limits.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;

use super::rules::Account;
use crate::agents::HostedAgent;
use crate::protocol::{Error, ErrorKind, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
enum OpenCounter {
    CallerTasks(Arc<str>),
    CallerStreams(Arc<str>),
    AgentTasks(Arc<str>),
    QuotaTasks(Arc<str>),
}

#[derive(Clone, Default)]
pub(crate) struct OpenCounts(Arc<Mutex<HashMap<OpenCounter, usize>>>);

/// Counts one open task or stream until it is dropped.
pub(crate) struct OpenPermit {
    counts: OpenCounts,
    counter: OpenCounter,
}

/// What a task holds while it has an open turn.
pub struct TurnPermit {
    _of_caller: OpenPermit,
    _of_agent: Option<OpenPermit>,
    _of_quotas: Box<[OpenPermit]>,
}

/// This node's part of a limit. A load balancer spreads requests, so no node has to ask the others.
pub(crate) fn share(limit: usize, nodes: usize) -> usize {
    limit.div_ceil(nodes)
}

impl OpenCounts {
    pub(crate) fn permit_turn(
        &self,
        account: &Arc<str>,
        quotas: &[Account],
        hosted: &HostedAgent,
        limit: usize,
        nodes: usize,
    ) -> Result<TurnPermit> {
        let (of_caller, count) = self.add(OpenCounter::CallerTasks(account.clone()));
        if count > share(limit, nodes) {
            return Err(over_limit(limit, "open tasks"));
        }
        let of_agent = hosted.policy.concurrency.map(|concurrency| {
            let (permit, count) = self.add(OpenCounter::AgentTasks(hosted.name.clone()));
            let capacity = share(concurrency.get(), nodes).saturating_add(share(hosted.policy.queue, nodes));
            let is_full = || Error::unavailable("the agent is busy and its queue is full; try again");
            (count <= capacity).then_some(permit).ok_or_else(is_full)
        });
        let of_quotas = quotas.iter().filter_map(|quota| {
            let limit = quota.quota.settings.open_tasks?;
            let (permit, count) = self.add(OpenCounter::QuotaTasks(quota.name.clone()));
            let refusal =
                || try_later(format!("{}; try again when one has ended", quota.used_up(limit, "open tasks")));
            Some((count <= share(limit, nodes)).then_some(permit).ok_or_else(refusal))
        });
        Ok(TurnPermit {
            _of_caller: of_caller,
            _of_agent: of_agent.transpose()?,
            _of_quotas: of_quotas.collect::<Result<_>>()?,
        })
    }

    /// Counts a turn that is already open, whatever the limits.
    pub(crate) fn count_turn(
        &self,
        account: &Arc<str>,
        quotas: &[Account],
        hosted: &HostedAgent,
    ) -> TurnPermit {
        TurnPermit {
            _of_quotas: quotas
                .iter()
                .map(|quota| self.add(OpenCounter::QuotaTasks(quota.name.clone())).0)
                .collect(),
            _of_caller: self.add(OpenCounter::CallerTasks(account.clone())).0,
            _of_agent: hosted
                .policy
                .concurrency
                .map(|_| self.add(OpenCounter::AgentTasks(hosted.name.clone())).0),
        }
    }

    pub(crate) fn permit_stream(&self, account: &Arc<str>, limit: usize, nodes: usize) -> Result<OpenPermit> {
        let (permit, count) = self.add(OpenCounter::CallerStreams(account.clone()));
        (count <= share(limit, nodes)).then_some(permit).ok_or_else(|| over_limit(limit, "open streams"))
    }

    /// Increments a counter, and also returns its new value.
    fn add(&self, counter: OpenCounter) -> (OpenPermit, usize) {
        let count = *self.0.lock().entry(counter.clone()).and_modify(|count| *count += 1).or_insert(1);
        (OpenPermit { counts: self.clone(), counter }, count)
    }
}

impl Drop for OpenPermit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.counts.0.lock().entry(self.counter.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

fn over_limit(limit: usize, what: &str) -> Error {
    try_later(format!("you have reached the limit of {limit} {what}; try again when one has ended"))
}

fn try_later(message: String) -> Error {
    Error { kind: ErrorKind::RateLimited, ..Error::unavailable(message) }
}
