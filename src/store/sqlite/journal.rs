//! The [journal](crate::store::journal) in SQLite. A read that depends on a tail has it settled first.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bytes::Bytes;
use prost::Message;
use rusqlite::{Error, Result};
use uuid::Uuid;

use super::space::Purpose;
use super::sql::{Sql, value};
use super::stale::{TailChange, TailTopics, TopicHash};
use super::transaction::{NewEntry, WriteTransaction};
use crate::store::journal::{EntryId, Tail};
use crate::store::rows::RecordRun;
use crate::store::{self, Increment, StoreError};
use crate::task::TaskId;

/// An entry's content is a series of these, each after its length.
#[derive(Message)]
struct Item {
    #[prost(bytes = "vec", tag = "1")]
    task: Vec<u8>,
    #[prost(uint64, tag = "2")]
    position: u64,
    #[prost(int64, optional, tag = "3")]
    updated: Option<i64>,
    #[prost(bytes = "vec", tag = "4")]
    row: Vec<u8>,
}

impl WriteTransaction<'_> {
    pub(super) fn extend(&mut self, increment: &Increment) -> Result<store::Result<()>> {
        let Increment { task, events, updated } = increment;
        if let Err(full) = self.space.spend(events.size(), Purpose::RunningTask) {
            return Ok(Err(full));
        }
        let entry = self
            .entry
            .get_or_insert_with(|| NewEntry { id: self.journal.new_entry(), content: Vec::new() })
            .id;
        if !self.journal.tails.contains_key(task) {
            let at_log_end = self.at_log_end(*task)?;
            let Some(fields) = at_log_end.fields.filter(|_| at_log_end.end.position == events.after) else {
                return Ok(Err(StoreError::Fenced));
            };
            if at_log_end.hooked {
                // Skip the journal, since notifying the task's webhooks would settle each increment anyway.
                self.append_increment(increment)?;
                self.catch_up()?;
                return self.mark_due(*task).map(Ok);
            }
            let topics = self.stale.topics_of_tail(*task, &fields.context);
            self.journal.tails.insert(*task, Tail::new(*task, events.after, entry, topics));
            self.tail_changes.push(TailChange::Began(topics));
        }
        let tail = self.journal.tails.get_mut(task).filter(|tail| tail.is_followed_by(increment));
        let Some((tail, entry)) = tail.zip(self.entry.as_mut()) else { return Ok(Err(StoreError::Fenced)) };
        tail.add(increment);
        let item =
            Item { task: task.0.into(), position: events.end, updated: *updated, row: events.to_row() };
        item.encode_length_delimited(&mut entry.content).expect("a Vec takes any write");
        Ok(Ok(()))
    }

    pub(super) fn write_entry(&mut self) -> Result<()> {
        match self.entry.take().filter(|entry| !entry.content.is_empty()) {
            Some(entry) => {
                self.db.run("INSERT INTO journal VALUES (?, ?)", (entry.id, entry.content)).map(drop)
            }
            None => Ok(()),
        }
    }

    pub(super) fn settle_task(&mut self, task: TaskId) -> Result<()> {
        let tail = self.journal.tails.remove(&task);
        self.settle(tail)
    }

    pub(super) fn settle_topics(&mut self, topics: &[TopicHash]) -> Result<()> {
        if topics.is_empty() {
            return Ok(());
        }
        let is_wanted = |_: &_, tail: &mut Tail<TailTopics>| tail.extra.iter().any(|it| topics.contains(it));
        let tails: Vec<_> = self.journal.tails.extract_if(is_wanted).map(|(_, tail)| tail).collect();
        self.settle(tails)
    }

    /// Settles the oldest tails, and deletes the entries that none needs any more. Returns the id that they were below.
    pub(super) fn sweep_journal(&mut self) -> Result<EntryId> {
        let (below, tails) = self.journal.sweep();
        self.settle(tails)?;
        self.db.run("DELETE FROM journal WHERE id < ?", [below]).map(|_| below)
    }

    pub(super) fn empty_journal(&mut self) -> Result<()> {
        self.entry = None;
        let tails = std::mem::take(&mut self.journal.tails);
        self.settle(tails.into_values())?;
        self.db.run("DELETE FROM journal", []).map(drop)
    }

    /// Settles the tails that a crash or a failed commit has left only in the file.
    pub(super) fn recover_journal(&mut self) -> Result<()> {
        let (db, mut tails) = (self.db, HashMap::<TaskId, Tail>::new());
        for content in
            db.prepare_cached("SELECT content FROM journal ORDER BY id")?.query_map([], value::<Vec<u8>>)?
        {
            let mut content = Bytes::from(content?);
            while !content.is_empty() {
                let increment = read_item(&mut content).ok_or_else(damaged)?;
                let tail = match tails.entry(increment.task) {
                    Entry::Occupied(tail) => tail.into_mut(),
                    Entry::Vacant(vacant) => vacant.insert(Tail::new(
                        increment.task,
                        self.at_log_end(increment.task)?.end.position,
                        0,
                        (),
                    )),
                };
                // Any other increment was settled earlier, or belongs to an erased task.
                if tail.is_followed_by(&increment) {
                    tail.add(&increment);
                }
            }
        }
        self.tail_changes.push(TailChange::AllEnded);
        tails.values().try_for_each(|tail| self.append_increment(&tail.joined))?;
        // Even a `DELETE` that removes nothing would take the file's write lock.
        if tails.is_empty() { Ok(()) } else { self.empty_journal() }
    }

    fn settle(&mut self, tails: impl IntoIterator<Item = Tail<TailTopics>>) -> Result<()> {
        tails.into_iter().try_for_each(|Tail { joined, extra: topics, .. }| {
            self.tail_changes.push(TailChange::Ended(topics));
            self.append_increment(&joined)
        })
    }
}

fn read_item(content: &mut Bytes) -> Option<Increment> {
    let Item { task, position, updated, row } = Item::decode_length_delimited(content).ok()?;
    Some(Increment {
        task: TaskId(Uuid::from_slice(&task).ok()?),
        events: RecordRun::of_row(row.into(), position).ok()?,
        updated,
    })
}

fn damaged() -> Error {
    Error::FromSqlConversionFailure(0, rusqlite::types::Type::Blob, "the journal cannot be decoded".into())
}
