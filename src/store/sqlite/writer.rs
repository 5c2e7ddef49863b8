//! The one thread that writes, as the rest of the store sees it.

use std::io;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use super::committer::{Batch, Committer};
use super::readers;
use crate::store::{Append, Result, StoreError};

pub(super) struct Writer {
    orders: mpsc::Sender<Order>,
    thread: Option<JoinHandle<()>>,
}

pub(super) enum Order {
    Write(Box<dyn Job>),
    /// A read that depends on the backlog.
    Read(readers::Job),
    Stop,
}

impl Writer {
    pub(super) fn start(committer: Committer) -> io::Result<Self> {
        let (orders, queue) = mpsc::channel();
        let thread =
            thread::Builder::new().name("store-writer".into()).spawn(move || committer.run(&queue))?;
        Ok(Self { orders, thread: Some(thread) })
    }

    pub(super) async fn append(&self, append: Append) -> Result<()> {
        self.submit(append.row.bytes.len(), move |batch| batch.append(&append)).await?
    }

    /// Any other change, which finds the indexes up to date.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        mut change: impl FnMut(&mut Batch) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(0, move |batch| batch.catch_up().and_then(|()| change(batch))).await
    }

    /// Starts a read once the indexes hold every append so far.
    pub(super) fn index_before(&self, read: readers::Job) {
        // If the thread has stopped, the read is dropped, and says so.
        let _ = self.orders.send(Order::Read(read));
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
        let (reply, answer) = oneshot::channel();
        let _ = self.orders.send(Order::Write(Box::new(Write { change, size, value: None, reply })));
        answer.await.map_err(|_| StoreError::Unavailable("its writer has stopped".into()))?
    }
}

impl Drop for Writer {
    /// Waits, so that the file is closed and free for the next gateway.
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Stop);
        self.thread.take().map(JoinHandle::join);
    }
}

pub(super) trait Job: Send {
    fn size(&self) -> usize;

    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()>;

    fn answer(self: Box<Self>, commit: Result<()>);
}

struct Write<F, T> {
    change: F,
    size: usize,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut Batch) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn size(&self) -> usize {
        self.size
    }

    fn apply(&mut self, batch: &mut Batch) -> rusqlite::Result<()> {
        self.value = Some((self.change)(batch)?);
        Ok(())
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        let Self { value, reply, .. } = *self;
        if let Some(answer) = commit.map(|()| value).transpose() {
            let _ = reply.send(answer);
        }
    }
}
