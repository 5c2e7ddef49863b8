//! What callers have used: each day's messages, outcomes, time and bytes. It outlasts the tasks.
//!
//! A node adds it up in memory, and writes it once a second.

mod meter;
mod report;

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use uuid::Uuid;

use crate::store::{self, Consumer, DAY, Day, Store, Totals, UsageRow};
use crate::task::Millis;
pub(crate) use meter::Meter;
pub(crate) use report::{Breakdown, UsageReport};

/// A crash loses what was counted in this time.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);

const ROWS_AT_ONCE: usize = 500;

#[derive(Default)]
pub(crate) struct Usage {
    unwritten: Mutex<HashMap<(Day, Consumer), Totals>>,
    has_unwritten: Notify,
    /// Held by whoever writes.
    writing: tokio::sync::Mutex<Writing>,
}

#[derive(Default)]
struct Writing {
    /// The batches that the store has not acknowledged yet. Each is retried under the same id.
    batches: Vec<(Uuid, Vec<UsageRow>)>,
    /// The last day on which the store had no expired usage left.
    cleaned_on: Day,
}

impl Usage {
    fn add(&self, at: Millis, consumer: Consumer, totals: Totals) {
        let mut unwritten = self.unwritten.lock();
        if unwritten.is_empty() {
            self.has_unwritten.notify_one();
        }
        *unwritten.entry((at.div_euclid(DAY), consumer)).or_default() += totals;
    }

    /// Returns when it is time to [`write`](Self::write).
    pub(crate) async fn is_due(&self) {
        self.has_unwritten.notified().await;
        sleep(WRITE_INTERVAL).await;
    }

    /// Stores all that this node has counted. After a failure, it is due again.
    pub(crate) async fn write(&self, store: &dyn Store, now: Millis) -> store::Result<()> {
        let write = async {
            let (writing, today) = (&mut *self.writing.lock().await, now.div_euclid(DAY));
            writing.send(store).await?;
            let unwritten = std::mem::take(&mut *self.unwritten.lock());
            let rows: Vec<_> = unwritten
                .into_iter()
                .map(|((day, consumer), totals)| UsageRow { day, consumer, totals })
                .collect();
            writing.batches = rows.chunks(ROWS_AT_ONCE).map(|rows| (Uuid::new_v4(), rows.to_vec())).collect();
            writing.send(store).await?;
            if !rows.is_empty() && writing.cleaned_on != today && !store.counts().forget_old(today).await? {
                writing.cleaned_on = today;
            }
            Ok(())
        };
        write.await.inspect_err(|_| self.has_unwritten.notify_one())
    }
}

impl Writing {
    async fn send(&mut self, store: &dyn Store) -> store::Result<()> {
        while let Some((id, rows)) = self.batches.last() {
            store.counts().add_usage(*id, rows.clone()).await?;
            self.batches.pop();
        }
        Ok(())
    }
}
