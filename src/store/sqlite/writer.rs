//! The async interface to the writer's thread.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::committer::{Batch, Committer};
use super::readers;
use super::stale::TopicHash;
use crate::store::completion::writer_has_stopped;
use crate::store::group_commit::{self, Bounds, Groups};
use crate::store::{Append, Completion, Increment, Result, StoreError};

/// These limits bound how long the first write of a transaction waits for the last.
const GROUP: Bounds = Bounds { writes: 1024, bytes: 2 << 20 };

pub(super) struct Writer {
    writes: group_commit::Sender<Job>,
    orders: mpsc::Sender<Order>,
    thread: Option<JoinHandle<()>>,
    _grouping: AbortOnDropHandle<()>,
}

pub(super) enum Order {
    /// The jobs come back with their outcomes.
    Commit(Vec<Job>, oneshot::Sender<Vec<Job>>),
    /// A read that depends on the backlog, and on the tails with these topics.
    Read(readers::Job, Vec<TopicHash>),
    Stop,
}

pub(super) struct Job {
    size: usize,
    is_urgent: bool,
    pub change: Box<dyn Change>,
}

impl Writer {
    pub(super) fn start(committer: Committer) -> io::Result<Self> {
        let ((orders, queue), (writes, groups)) = (mpsc::channel(), group_commit::channel(GROUP));
        let thread =
            thread::Builder::new().name("store-writer".into()).spawn(move || committer.run(&queue))?;
        let _grouping = AbortOnDropHandle::new(tokio::spawn(commit_groups(groups, orders.clone())));
        Ok(Self { writes, orders, thread: Some(thread), _grouping })
    }

    pub(super) async fn append(&self, append: Append) -> Result<()> {
        let (size, is_urgent) = (append.row.bytes.len(), append.is_urgent());
        self.commit(size, is_urgent, move |batch| batch.append(&append)).await.flatten()
    }

    pub(super) fn extend(&self, increment: Arc<Increment>, done: Completion) {
        let (size, change) = (increment.events.size(), move |batch: &mut Batch| batch.extend(&increment));
        self.enqueue(size, false, change, |result| done.report(result.flatten()));
    }

    /// Runs `change` after indexing the backlog.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(0, move |batch| batch.catch_up().and_then(|()| change(batch))).await
    }

    /// Starts a read once the indexes hold every append so far, and the tails with these topics.
    pub(super) fn index_before(&self, read: readers::Job, topics: Vec<TopicHash>) {
        // If the thread has stopped, the read is dropped, which reports an error to its caller.
        let _ = self.orders.send(Order::Read(read, topics));
    }

    /// Drops the old copies of pages that the write-ahead log holds, unless another program is reading them.
    pub(super) async fn empty_log(&self) -> Result<()> {
        self.write(|batch| {
            batch.empties_log = true;
            Ok(())
        })
        .await
    }

    /// Returns once `change`, which writes about `size` bytes, is on disk. It may be run more than once.
    pub(super) async fn submit<T: Send + 'static>(
        &self,
        size: usize,
        change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.commit(size, true, change).await
    }

    async fn commit<T: Send + 'static>(
        &self,
        size: usize,
        is_urgent: bool,
        change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = oneshot::channel();
        self.enqueue(size, is_urgent, change, |result| _ = sender.send(result));
        result.await.map_err(|_| writer_has_stopped())?
    }

    fn enqueue<T: Send + 'static>(
        &self,
        size: usize,
        is_urgent: bool,
        change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        self.writes.send(Job { size, is_urgent, change: Box::new(Pending { change, outcome: None, reply }) });
    }
}

/// Passes groups to the writer's thread, and delivers their results. Doing that here means that the thread wakes
/// the runtime only once for each commit.
async fn commit_groups(mut groups: Groups<Job>, orders: mpsc::Sender<Order>) {
    loop {
        let (reply, committed) = oneshot::channel();
        let _ = orders.send(Order::Commit(groups.next().await, reply));
        committed.await.into_iter().flatten().for_each(|job| job.change.answer());
    }
}

impl Drop for Writer {
    /// Waits, so that the file is closed and free for the next gateway.
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

impl group_commit::Groupable for Job {
    fn size(&self) -> usize {
        self.size
    }

    fn is_urgent(&self) -> bool {
        self.is_urgent
    }
}

pub(super) trait Change: Send {
    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()>;

    /// Replaces the result of `apply`, because the transaction has failed.
    fn fail(&mut self, error: StoreError);

    fn answer(self: Box<Self>);
}

struct Pending<F, T, R> {
    change: F,
    outcome: Option<Result<T>>,
    reply: R,
}

impl<F, T: Send, R> Change for Pending<F, T, R>
where
    F: FnMut(&mut Batch) -> rusqlite::Result<T> + Send,
    R: FnOnce(Result<T>) + Send,
{
    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()> {
        self.outcome = Some(Ok((self.change)(batch)?));
        Ok(())
    }

    fn fail(&mut self, error: StoreError) {
        self.outcome = Some(Err(error));
    }

    fn answer(self: Box<Self>) {
        if let Some(outcome) = self.outcome {
            (self.reply)(outcome);
        }
    }
}
