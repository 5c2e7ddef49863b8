//! How much callers and agents may have going at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Caller, Engine, Hosted, unavailable};
use crate::protocol::{Error, ErrorKind, Result};

/// What each caller may have at once, with all agents together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Tasks that are being worked on. One that waits for input costs nothing, and does not count.
    pub open_tasks: usize,
    pub streams: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { open_tasks: 10_000, streams: 10_000 }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Account {
    CallerTasks(Arc<str>),
    CallerStreams(Arc<str>),
    AgentTasks(Arc<str>),
}

#[derive(Default)]
pub(super) struct Quotas {
    counts: Arc<Mutex<HashMap<Account, usize>>>,
    /// By agent. They outlive a reload.
    gates: Mutex<HashMap<Arc<str>, Gate>>,
}

/// A number of calls, and the semaphore that was made for it.
type Gate = (usize, Arc<Semaphore>);

/// One of something that is counted, until it is dropped.
pub(super) struct Permit {
    counts: Arc<Mutex<HashMap<Account, usize>>>,
    account: Account,
    memory: Option<Arc<dyn Send + Sync>>,
}

/// An open task's share of its caller's and its agent's quota.
pub(super) type TaskPermits = [Option<Permit>; 2];

impl Quotas {
    fn take(&self, account: Account, limit: usize) -> Option<Permit> {
        let mut counts = self.counts.lock();
        let count = counts.get(&account).copied().unwrap_or(0);
        (count < limit).then(|| {
            counts.insert(account.clone(), count + 1);
            Permit { counts: self.counts.clone(), account, memory: None }
        })
    }

    /// Counts a task that is already open, whatever the limits.
    pub(super) fn count_task(&self, caller: &Arc<str>, hosted: &Hosted) -> TaskPermits {
        let of_agent = hosted.policy.concurrency.map(|_| Account::AgentTasks(hosted.name.clone()));
        [Some(Account::CallerTasks(caller.clone())), of_agent].map(|account| self.take(account?, usize::MAX))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.counts.lock().entry(self.account.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

impl Engine {
    pub(super) fn permit_task(&self, caller: &Caller, hosted: &Hosted) -> Result<TaskPermits> {
        let (quotas, limit) = (&self.0.quotas, self.settings().limits.open_tasks);
        let of_caller = quotas.take(Account::CallerTasks(caller.account().clone()), self.share(limit));
        let mut of_caller = of_caller.ok_or_else(|| exhausted(limit, "open tasks"))?;
        of_caller.memory = caller.memory.clone();
        let of_agent = hosted.policy.concurrency.map(|calls| {
            let room = self.share(calls.get()).saturating_add(self.share(hosted.policy.queue));
            let permit = quotas.take(Account::AgentTasks(hosted.name.clone()), room);
            permit.ok_or_else(|| unavailable("the agent is busy and its queue is full; try again"))
        });
        Ok([Some(of_caller), of_agent.transpose()?])
    }

    pub(super) fn permit_stream(&self, caller: &Caller) -> Result<Permit> {
        let limit = self.settings().limits.streams;
        let permit = self.0.quotas.take(Account::CallerStreams(caller.account().clone()), self.share(limit));
        permit.ok_or_else(|| exhausted(limit, "open streams"))
    }

    /// What a turn must pass before it goes to an agent that limits its calls.
    pub(super) fn gate(&self, hosted: &Hosted) -> Option<Arc<Semaphore>> {
        let calls = self.share(hosted.policy.concurrency?.get()).min(Semaphore::MAX_PERMITS);
        let mut gates = self.0.quotas.gates.lock();
        let kept = gates.remove(&hosted.name).filter(|(made_for, _)| *made_for == calls);
        let (_, gate) = kept.unwrap_or_else(|| (calls, Arc::new(Semaphore::new(calls))));
        gates.insert(hosted.name.clone(), (calls, gate.clone()));
        Some(gate)
    }

    /// This node's part of a limit. A load balancer spreads requests, so no node has to ask the others.
    fn share(&self, limit: usize) -> usize {
        limit.div_ceil(self.nodes())
    }
}

fn exhausted(limit: usize, what: &str) -> Error {
    let message = format!("you have reached the limit of {limit} {what}; try again when one has ended");
    Error { retry_after: Some(Duration::from_secs(1)), ..Error::new(ErrorKind::RateLimited, message) }
}
