//! Makes concurrent copies of one message be counted one after another.
//!
//! Otherwise the first could use the last of a quota, and the second be refused before the store shows that it is a
//! retry.

use std::collections::HashSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::rules::Account;

/// A retry key, or the id of the task that a follow-up is for.
type AttemptKey = [u8; 16];

#[derive(Default)]
pub(crate) struct AttemptLocks {
    going_on: Mutex<HashSet<AttemptKey>>,
    one_has_ended: Notify,
}

/// Holds a key's lock until it is dropped.
pub(crate) struct AttemptGuard<'a>(&'a AttemptLocks, AttemptKey);

impl AttemptLocks {
    /// Waits until no other attempt holds this key. A message that no quota applies to needs no lock.
    pub(crate) async fn begin(&self, key: AttemptKey, accounts: &[Account]) -> Option<AttemptGuard<'_>> {
        if accounts.is_empty() {
            return None;
        }
        loop {
            let one_has_ended = self.one_has_ended.notified();
            if self.going_on.lock().insert(key) {
                return Some(AttemptGuard(self, key));
            }
            one_has_ended.await;
        }
    }
}

impl Drop for AttemptGuard<'_> {
    fn drop(&mut self) {
        self.0.going_on.lock().remove(&self.1);
        self.0.one_has_ended.notify_waiters();
    }
}
