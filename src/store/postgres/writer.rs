//! Sends each group of small writes to the database in one statement, so that they share one sync.
//!
//! A write that could delay the others is sent alone, on another connection: one that is large, has files, finds
//! its task locked, or was in a group that the database refused. Tokens bypass the journal if their task has a
//! webhook, or if they come as statuses.
//!
//! The database can settle any tail by itself, so forgetting one here is always safe, and only slower. The unsafe
//! case is the database ending a tail that is still remembered here. `migrations/002/journal.sql` explains what
//! prevents that.

use std::sync::Arc;

use futures_util::future::OptionFuture;
use tokio::time::sleep_until;
use tokio_postgres::Row;

use super::Node;
use super::columns::Columns;
use super::pool::{Pool, StatementError};
use super::statement::{Statement, WriteOutcome};
use crate::store::group_commit::{self, Bounds, Groups, WriteSender};
use crate::store::journal::{EntryId, Tail};
use crate::store::rows::LARGEST_MERGED;
use crate::store::{Append, Completion, Increment, Result, StoreError};
use crate::task::TaskId;

/// These limits bound how long the first write of a statement waits for the last.
pub(super) const GROUP: Bounds = Bounds { writes: 256, bytes: 512 << 10 };

enum LogWrite {
    Append(Box<Append>),
    Increment(Arc<Increment>),
}

pub(super) struct Job {
    write: LogWrite,
    done: Completion,
}

pub(super) async fn append(node: &Node, jobs: &WriteSender<Job>, append: Box<Append>) -> Result<()> {
    if append.row.bytes.len() > LARGEST_MERGED || !append.files.is_empty() {
        // Boxed, so that this rare path does not add to the size of every append's future.
        return Box::pin(write_alone(node, &LogWrite::Append(append))).await;
    }
    Completion::wait_for(|done| jobs.send(Job { write: LogWrite::Append(append), done })).await
}

pub(super) fn extend(jobs: &WriteSender<Job>, increment: Arc<Increment>, done: Completion) {
    jobs.send(Job { write: LogWrite::Increment(increment), done });
}

async fn write_alone(node: &Node, write: &LogWrite) -> Result<()> {
    node.forget_tail(write.task());
    let stamp = node.journal.lock().next_id();
    let mut statement = Statement { is_alone: true, stamp, ..Statement::default() };
    match write {
        LogWrite::Append(append) => statement.appends.push(append),
        LogWrite::Increment(increment) => statement.increments.push((0, increment)),
    }
    let _turn = node.bulk.acquire().await;
    statement.run(&node.pool, node).await?.0.pop().and_then(result_of).unwrap_or(Err(StoreError::Fenced))
}

fn result_of(outcome: WriteOutcome) -> Option<Result<()>> {
    match outcome {
        WriteOutcome::Done(result) => Some(result),
        WriteOutcome::BeganTail => Some(Ok(())),
        WriteOutcome::TryAlone => None,
    }
}

pub(super) struct Writer {
    node: Arc<Node>,
    /// A dedicated pool, so that reads never delay the writer.
    pool: Pool,
    groups: Groups<Job>,
    /// The epoch of this node's journal. Another node changes it when it settles a tail, which invalidates those in memory.
    epoch: Option<i64>,
}

impl Writer {
    pub(super) fn new(node: Arc<Node>, pool: Pool, groups: Groups<Job>) -> Self {
        Self { node, pool, groups, epoch: None }
    }

    /// Sweeps run between groups, so that one never settles a tail that an entry in flight is adding to.
    pub(super) async fn run(mut self) {
        loop {
            let sweep_due = self.node.journal.lock().sweep_due();
            let sweep_time = OptionFuture::from(sweep_due.map(|due| sleep_until(due.into())));
            let outcome = tokio::select! {
                biased;
                Some(()) = sweep_time => self.sweep().await,
                group = self.groups.next() => self.commit(group).await,
            };
            if let Err(StatementError::Server(error)) = outcome {
                // Fail the waiting writes too. Otherwise each group would wait for its own time-out, one after
                // another.
                self.groups.take_all().into_iter().for_each(|job| job.done.report(Err(error.clone())));
            }
        }
    }

    async fn commit(&mut self, mut group: Vec<Job>) -> Result<(), StatementError> {
        // Appends come first, in lock order. One that claims a key is a task's first, so it has no row lock to wait
        // for.
        group.sort_by_key(|job| match &job.write {
            LogWrite::Append(append) => (false, append.claim.map(|claim| claim.key), Some(append.head.id)),
            LogWrite::Increment(_) => (true, None, None),
        });
        let statement = self.plan(&group);
        let (stamp, result) = (statement.stamp, self.run_statement(&statement).await);
        let outcomes = match &result {
            Ok(outcomes) => outcomes.clone(),
            Err(StatementError::Statement(_)) => vec![WriteOutcome::TryAlone; group.len()],
            Err(StatementError::Server(error)) => vec![WriteOutcome::Done(Err(error.clone())); group.len()],
        };
        for (Job { write, done }, outcome) in group.into_iter().zip(outcomes) {
            match (&write, &outcome) {
                (LogWrite::Increment(it), WriteOutcome::BeganTail) => {
                    self.node
                        .journal
                        .lock()
                        .tails
                        .insert(it.task, Tail::new(it.task, it.events.end, stamp, ()));
                }
                (_, WriteOutcome::Done(Ok(()))) => {}
                _ => self.node.forget_tail(write.task()),
            }
            match result_of(outcome) {
                Some(result) => done.report(result),
                None => {
                    let node = self.node.clone();
                    tokio::spawn(async move { done.report(write_alone(&node, &write).await) });
                }
            }
        }
        result.map(drop)
    }

    /// Builds the statement for a group, and updates the tails in memory as if it had succeeded.
    fn plan<'a>(&self, group: &'a [Job]) -> Statement<'a> {
        let (mut journal, mut statement) = (self.node.journal.lock(), Statement::default());
        for (item, Job { write, .. }) in group.iter().enumerate() {
            if let LogWrite::Increment(increment) = write
                && increment.updated.is_none()
                && let Some(tail) =
                    journal.tails.get_mut(&increment.task).filter(|it| it.is_followed_by(increment))
            {
                tail.add(increment);
                statement.in_entry.push((item, increment));
                continue;
            }
            statement.settled.extend(journal.tails.remove(&write.task()));
            match write {
                LogWrite::Append(append) => statement.appends.push(append),
                LogWrite::Increment(increment) => statement.increments.push((item, increment)),
            }
        }
        let stamp =
            if statement.appends.len() < group.len() { journal.new_entry() } else { journal.next_id() };
        Statement { epoch: self.epoch, stamp, ..statement }
    }

    async fn run_statement(
        &mut self,
        statement: &Statement<'_>,
    ) -> Result<Vec<WriteOutcome>, StatementError> {
        let (outcomes, epoch) = statement.run(&self.pool, &self.node).await?;
        if epoch.is_some() && epoch != self.epoch {
            // Another node has ended some of the tails, and it is unknown which. Settle them all: the database
            // skips those that have ended.
            self.epoch = epoch;
            let mut tails = std::mem::take(&mut self.node.journal.lock().tails);
            // Forget these tails instead, since each includes an increment that was refused.
            statement.in_entry.iter().for_each(|(_, increment)| _ = tails.remove(&increment.task));
            let _ = self.settle(tails.into_values().collect()).await;
        }
        Ok(outcomes)
    }

    async fn settle(&self, mut tails: Vec<Tail>) -> Result<(), StatementError> {
        while !tails.is_empty() {
            let settled = tails.split_off(tails.len().saturating_sub(GROUP.writes));
            Statement { settled, ..Statement::default() }.run(&self.pool, &self.node).await?;
        }
        Ok(())
    }

    async fn sweep(&mut self) -> Result<(), StatementError> {
        let swept_to = self.delete_old_entries().await;
        self.node.journal.lock().note_swept(swept_to.as_ref().ok().copied());
        swept_to.map(drop)
    }

    async fn delete_old_entries(&mut self) -> Result<EntryId, StatementError> {
        let (below, tails) = self.node.journal.lock().sweep();
        self.settle(tails).await?;
        let kept = self.pool.try_query("SELECT sweep_journal($1, $2)", &[&self.node.id, &below]).await?;
        let kept = kept
            .first()
            .map(Row::value::<Option<i64>>)
            .transpose()
            .map_err(StatementError::Server)?
            .flatten();
        Ok(kept.map_or(below, |kept| kept.min(below)))
    }
}

impl Node {
    pub(super) fn forget_tail(&self, task: TaskId) {
        self.journal.lock().tails.remove(&task);
    }
}

impl LogWrite {
    fn task(&self) -> TaskId {
        match self {
            Self::Append(append) => append.head.id,
            Self::Increment(increment) => increment.task,
        }
    }
}

impl group_commit::Groupable for Job {
    fn size(&self) -> usize {
        match &self.write {
            LogWrite::Append(append) => append.row.bytes.len(),
            LogWrite::Increment(increment) => increment.events.size(),
        }
    }

    fn is_urgent(&self) -> bool {
        matches!(&self.write, LogWrite::Append(append) if append.is_urgent())
    }
}
