//! The async interface to the writer's thread.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::committer::Committer;
use super::job::{Job, Pending, WriterCommand};
use super::readers;
use super::stale::TopicHash;
use super::transaction::WriteTransaction;
use crate::store::completion::writer_has_stopped;
use crate::store::group_commit::{self, Bounds, Groups};
use crate::store::{Append, Completion, Increment, Result};

/// These limits bound how long the first write of a transaction waits for the last.
const GROUP: Bounds = Bounds { writes: 1024, bytes: 2 << 20 };

pub(super) struct Writer {
    writes: group_commit::WriteSender<Job>,
    commands: mpsc::Sender<WriterCommand>,
    thread: Option<JoinHandle<()>>,
    _grouping: AbortOnDropHandle<()>,
}

impl Writer {
    pub(super) fn start(committer: Committer) -> io::Result<Self> {
        let ((commands, queue), (writes, groups)) = (mpsc::channel(), group_commit::channel(GROUP));
        let thread =
            thread::Builder::new().name("store-writer".into()).spawn(move || committer.run(&queue))?;
        let _grouping = AbortOnDropHandle::new(tokio::spawn(commit_groups(groups, commands.clone())));
        Ok(Self { writes, commands, thread: Some(thread), _grouping })
    }

    pub(super) async fn append(&self, append: Append) -> Result<()> {
        let (size, is_urgent) = (append.row.bytes.len(), append.is_urgent());
        self.commit(size, is_urgent, move |batch| batch.append(&append)).await.flatten()
    }

    pub(super) fn extend(&self, increment: Arc<Increment>, done: Completion) {
        let (size, change) =
            (increment.events.size(), move |batch: &mut WriteTransaction| batch.extend(&increment));
        self.enqueue(size, false, change, |result| done.report(result.flatten()));
    }

    /// Runs `change` after indexing the backlog.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut WriteTransaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(0, move |batch| batch.catch_up().and_then(|()| change(batch))).await
    }

    /// Starts a read once the indexes hold every append so far, and the tails with these topics.
    pub(super) fn index_before(&self, read: readers::ReadJob, topics: Vec<TopicHash>) {
        // If the thread has stopped, the read is dropped, which reports an error to its caller.
        let _ = self.commands.send(WriterCommand::Read(read, topics));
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
        change: impl FnMut(&mut WriteTransaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.commit(size, true, change).await
    }

    async fn commit<T: Send + 'static>(
        &self,
        size: usize,
        is_urgent: bool,
        change: impl FnMut(&mut WriteTransaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = oneshot::channel();
        self.enqueue(size, is_urgent, change, |result| _ = sender.send(result));
        result.await.map_err(|_| writer_has_stopped())?
    }

    fn enqueue<T: Send + 'static>(
        &self,
        size: usize,
        is_urgent: bool,
        change: impl FnMut(&mut WriteTransaction) -> rusqlite::Result<T> + Send + 'static,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        self.writes.send(Job { size, is_urgent, change: Box::new(Pending { change, outcome: None, reply }) });
    }
}

/// Passes groups to the writer's thread, and delivers their results. Doing that here means that the thread wakes
/// the runtime only once for each commit.
async fn commit_groups(mut groups: Groups<Job>, commands: mpsc::Sender<WriterCommand>) {
    loop {
        let (reply, committed) = oneshot::channel();
        let _ = commands.send(WriterCommand::Commit(groups.next().await, reply));
        committed.await.into_iter().flatten().for_each(|job| job.change.answer());
    }
}

impl Drop for Writer {
    /// Waits, so that the file is closed and free for the next gateway.
    fn drop(&mut self) {
        let _ = self.commands.send(WriterCommand::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}
