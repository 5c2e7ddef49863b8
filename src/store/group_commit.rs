//! Group commit: decides which of the waiting writes share a transaction, and when it starts.
//!
//! A commit costs as much CPU as several whole calls, so larger groups are cheaper. But waiting must not add
//! latency, so a group grows only while the gateway has other work to do, or while it holds only tokens. With a
//! fixed delay instead, the median latency at 8 connections was 4.9 ms and not 1.5 ms.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout_at};

/// The longest that a write waits for others to join it.
const MAX_GROUP_DELAY: Duration = Duration::from_millis(2);

/// A group of at least this many writes shows that more will soon come.
const BUSY: usize = 4;

/// After this many yields with no new write, the runtime is taken to be idle. One is too few, since a request
/// passes through two tokio tasks before it writes.
const QUIET_TURNS: usize = 2;

pub(super) trait Groupable {
    /// About how many bytes it adds to its transaction.
    fn size(&self) -> usize;

    /// False for the tokens of an answer that is under way. They come many milliseconds apart, so a delay of 2 ms goes unnoticed.
    fn is_urgent(&self) -> bool;
}

/// The limits of a group. It ends with the write that reaches either one.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub writes: usize,
    pub bytes: usize,
}

pub(super) struct WriteSender<W>(Arc<Queue<W>>);

pub(super) struct Groups<W> {
    queue: Arc<Queue<W>>,
    /// When the last group was taken, if that had at least [`BUSY`] writes.
    busy_at: Option<Instant>,
}

struct Queue<W> {
    bounds: Bounds,
    /// `None` once the [`Groups`] has been dropped.
    waiting: Mutex<Option<WaitingWrites<W>>>,
    has_changed: Notify,
}

struct WaitingWrites<W> {
    writes: VecDeque<W>,
    bytes: usize,
    urgent: usize,
    /// When the queue last went from empty to non-empty.
    since: Instant,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Urgency {
    Nothing,
    CanWait,
    Urgent,
    Full,
}

pub(super) fn channel<W>(bounds: Bounds) -> (WriteSender<W>, Groups<W>) {
    let waiting = Mutex::new(Some(WaitingWrites {
        writes: VecDeque::new(),
        bytes: 0,
        urgent: 0,
        since: Instant::now(),
    }));
    let queue = Arc::new(Queue { bounds, waiting, has_changed: Notify::new() });
    (WriteSender(queue.clone()), Groups { queue, busy_at: None })
}

impl<W: Groupable> WriteSender<W> {
    /// Queues a write. It is dropped if the [`Groups`] is gone.
    pub(super) fn send(&self, write: W) {
        let Queue { bounds, waiting, has_changed } = &*self.0;
        if let Some(waiting) = &mut *waiting.lock() {
            let before = waiting.need(*bounds);
            if before == Urgency::Nothing {
                waiting.since = Instant::now();
            }
            waiting.bytes += write.size();
            waiting.urgent += usize::from(write.is_urgent());
            waiting.writes.push_back(write);
            if waiting.need(*bounds) != before {
                has_changed.notify_one();
            }
        }
    }
}

impl<W: Groupable> Groups<W> {
    /// Waits for the next group, which is never empty. It is safe to cancel.
    pub(super) async fn next(&mut self) -> Vec<W> {
        self.until(Urgency::CanWait).await;
        let deadline =
            self.queue.waiting.lock().as_ref().map_or_else(Instant::now, |it| it.since) + MAX_GROUP_DELAY;
        if let Some(busy_at) = self.busy_at.filter(|at| at.elapsed() < MAX_GROUP_DELAY) {
            let _ = timeout_at(busy_at + MAX_GROUP_DELAY, self.until(Urgency::Urgent)).await;
        }
        let mut quiet_turns = 0;
        while let (count, Urgency::Urgent | Urgency::CanWait) = self.status()
            && quiet_turns < QUIET_TURNS
            && Instant::now() < deadline
        {
            yield_now().await;
            quiet_turns = if self.status().0 == count { quiet_turns + 1 } else { 0 };
        }
        let group = self.take(self.queue.bounds);
        self.busy_at = (group.len() >= BUSY).then(Instant::now);
        group
    }

    pub(super) fn take_all(&self) -> Vec<W> {
        self.take(Bounds { writes: usize::MAX, bytes: usize::MAX })
    }

    fn take(&self, bounds: Bounds) -> Vec<W> {
        let Some(waiting) = &mut *self.queue.waiting.lock() else { return Vec::new() };
        let (mut group, mut bytes) = (Vec::with_capacity(waiting.writes.len().min(bounds.writes)), 0);
        while group.len() < bounds.writes
            && bytes < bounds.bytes
            && let Some(write) = waiting.writes.pop_front()
        {
            bytes += write.size();
            waiting.urgent -= usize::from(write.is_urgent());
            group.push(write);
        }
        waiting.bytes -= bytes;
        group
    }

    async fn until(&self, need: Urgency) {
        while self.status().1 < need {
            self.queue.has_changed.notified().await;
        }
    }

    fn status(&self) -> (usize, Urgency) {
        let waiting = self.queue.waiting.lock();
        waiting.as_ref().map_or((0, Urgency::Nothing), |it| (it.writes.len(), it.need(self.queue.bounds)))
    }
}

impl<W> WaitingWrites<W> {
    fn need(&self, bounds: Bounds) -> Urgency {
        if self.writes.len() >= bounds.writes || self.bytes >= bounds.bytes {
            Urgency::Full
        } else if self.urgent > 0 {
            Urgency::Urgent
        } else if self.writes.is_empty() {
            Urgency::Nothing
        } else {
            Urgency::CanWait
        }
    }
}

impl<W> Drop for Groups<W> {
    fn drop(&mut self) {
        // Drop the writes outside the lock, since dropping one runs its callback.
        let unwritten = self.queue.waiting.lock().take();
        drop(unwritten);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Kind {
        Token,
        Call,
    }

    impl Groupable for Kind {
        fn size(&self) -> usize {
            10
        }

        fn is_urgent(&self) -> bool {
            *self == Self::Call
        }
    }

    const BOUNDS: Bounds = Bounds { writes: 100, bytes: 200 };

    /// The size of the next group, and how many milliseconds it waited.
    async fn timed(groups: &mut Groups<Kind>) -> (usize, u128) {
        let start = Instant::now();
        (groups.next().await.len(), start.elapsed().as_millis())
    }

    #[tokio::test(start_paused = true)]
    async fn only_tokens_wait_and_only_after_a_busy_commit() {
        let (sender, mut groups) = channel(BOUNDS);
        for (kind, count, waits) in [
            (Kind::Token, 1, 0),
            (Kind::Token, 4, 0),
            (Kind::Token, 4, 2),
            (Kind::Call, 4, 0),
            (Kind::Token, 20, 0),
        ] {
            (0..count).for_each(|_| sender.send(kind));
            assert_eq!(timed(&mut groups).await, (count, waits), "{count} of {kind:?}");
        }
        sender.send(Kind::Token);
        let call = async {
            sleep(Duration::from_millis(1)).await;
            sender.send(Kind::Call);
        };
        assert_eq!(tokio::join!(timed(&mut groups), call).0, (2, 1), "a call ends the wait");
    }

    #[tokio::test(start_paused = true)]
    async fn a_group_grows_while_other_tasks_have_work_and_up_to_its_bounds() {
        let (sender, mut groups) = channel(BOUNDS);
        tokio::spawn(async move {
            for _ in 0..30 {
                sender.send(Kind::Call);
                yield_now().await;
            }
        });
        assert_eq!([timed(&mut groups).await, timed(&mut groups).await], [(20, 0), (10, 0)]);
    }
}
