//! Long conversations between their turns, so that one more turn need not read all those before it.
//!
//! Nothing depends on this: what is not here, or is out of date, is read from the store.

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::machine::Ledger;
use crate::store::Head;
use crate::task::{Fold, Position, TaskId};

/// A log of fewer events is read in less time than a turn takes anyway.
const LONG: Position = 16;

/// In the logs' weight. A ledger takes about twice that.
const CAPACITY: u64 = 16 << 20;

pub(super) struct Resting(Mutex<Cache<TaskId, Box<Ledger>, ByWeight>>);

struct ByWeight;

impl Weighter<TaskId, Box<Ledger>> for ByWeight {
    fn weight(&self, _: &TaskId, ledger: &Box<Ledger>) -> u64 {
        ledger.weight as u64
    }
}

impl Default for Resting {
    fn default() -> Self {
        Self(Mutex::new(Cache::with_weighter(CAPACITY, ByWeight)))
    }
}

impl Resting {
    /// All of the ledger's log must be stored.
    pub(super) fn keep(&self, ledger: Ledger) {
        if ledger.position() >= LONG && ledger.task.state().is_interrupted() {
            self.0.lock().insert(ledger.id, Box::new(ledger));
        }
    }

    /// The ledger of the log that ends at `head`.
    pub(super) fn take(&self, head: &Head) -> Option<Ledger> {
        let (_, ledger) = self.0.lock().remove(&head.id)?;
        (ledger.head() == *head).then_some(*ledger)
    }

    /// The task as of `head`.
    pub(super) fn fold(&self, head: &Head) -> Option<Fold> {
        self.0.lock().get(&head.id).filter(|ledger| ledger.head() == *head).map(|ledger| ledger.task.clone())
    }

    pub(super) fn forget(&self, task: TaskId) {
        self.0.lock().remove(&task);
    }
}
