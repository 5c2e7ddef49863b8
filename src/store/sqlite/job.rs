//! What is sent to the writer's thread.

use tokio::sync::oneshot;

use super::readers;
use super::stale::TopicHash;
use super::transaction::WriteTransaction;
use crate::store::{Result, StoreError, group_commit};

pub(super) enum WriterCommand {
    /// The jobs come back with their outcomes.
    Commit(Vec<Job>, oneshot::Sender<Vec<Job>>),
    /// A read that depends on the backlog, and on the tails with these topics.
    Read(readers::ReadJob, Vec<TopicHash>),
    Stop,
}

pub(super) struct Job {
    pub size: usize,
    pub is_urgent: bool,
    pub change: Box<dyn JobWork>,
}

impl group_commit::Groupable for Job {
    fn size(&self) -> usize {
        self.size
    }

    fn is_urgent(&self) -> bool {
        self.is_urgent
    }
}

pub(super) trait JobWork: Send {
    fn apply(&mut self, batch: &mut WriteTransaction) -> rusqlite::Result<()>;

    /// Replaces the result of `apply`, because the transaction has failed.
    fn fail(&mut self, error: StoreError);

    fn answer(self: Box<Self>);
}

pub(super) struct Pending<F, T, R> {
    pub change: F,
    pub outcome: Option<Result<T>>,
    pub reply: R,
}

impl<F, T: Send, R> JobWork for Pending<F, T, R>
where
    F: FnMut(&mut WriteTransaction) -> rusqlite::Result<T> + Send,
    R: FnOnce(Result<T>) + Send,
{
    fn apply(&mut self, batch: &mut WriteTransaction) -> rusqlite::Result<()> {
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
