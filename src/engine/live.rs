//! The tasks that are in memory: those that have a runner or a reader right now.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc};

use super::runner::Command;
use super::shutting_down;
use crate::protocol::{Error, Result};
use crate::task::{Event, Position, TaskId};

/// Appends that a reader may fall behind by before it has to catch up from the store.
const BACKLOG: usize = 8;

pub(super) type Mailbox = mpsc::UnboundedReceiver<Command>;

/// What a task's readers are told.
#[derive(Clone)]
pub(super) enum Notice {
    /// These events are now stored after that position.
    Stored { after: Position, events: Arc<[Event]> },
    /// Nothing more will come, for this reason.
    Ended(Arc<Error>),
}

#[derive(Default)]
pub(super) struct Live(Mutex<Table>);

#[derive(Default)]
struct Table {
    slots: HashMap<TaskId, Slot>,
    is_stopping: bool,
}

struct Slot {
    notices: broadcast::Sender<Notice>,
    runner: Option<mpsc::UnboundedSender<Command>>,
    /// How far the store is known to have the log. `None` until a new task's first append is through.
    known: Option<Position>,
}

/// What a new runner needs to be its task's one writer.
pub(super) struct Post {
    pub mailbox: Mailbox,
    pub notices: broadcast::Sender<Notice>,
}

impl Table {
    fn slot(&mut self, task: TaskId, is_new: bool) -> Result<&mut Slot> {
        if self.is_stopping {
            return Err(shutting_down());
        }
        let vacant =
            || Slot { notices: broadcast::Sender::new(BACKLOG), runner: None, known: (!is_new).then_some(0) };
        Ok(self.slots.entry(task).or_insert_with(vacant))
    }

    fn tidy(&mut self, task: TaskId) {
        if let Entry::Occupied(slot) = self.slots.entry(task)
            && slot.get().runner.is_none()
            && slot.get().notices.receiver_count() == 0
        {
            slot.remove();
        }
    }
}

impl Live {
    /// Hands `command` to the task's runner. If it has none, the caller must start one on the returned post.
    pub(super) fn command(&self, task: TaskId, command: Command) -> Result<Option<Post>> {
        let mut table = self.0.lock();
        let slot = table.slot(task, false)?;
        let command = match &slot.runner {
            Some(runner) => match runner.send(command) {
                Ok(()) => return Ok(None),
                Err(unsent) => unsent.0,
            },
            None => command,
        };
        let (runner, mailbox) = mpsc::unbounded_channel();
        let _ = runner.send(command);
        slot.runner = Some(runner);
        Ok(Some(Post { mailbox, notices: slot.notices.clone() }))
    }

    /// Lets a runner go, unless a command has come in the meantime.
    pub(super) fn retire(&self, task: TaskId, mailbox: &Mailbox) -> bool {
        let mut table = self.0.lock();
        if !mailbox.is_empty() {
            return false;
        }
        if let Some(slot) = table.slots.get_mut(&task) {
            slot.runner = None;
        }
        table.tidy(task);
        true
    }

    /// Call [`Self::leave`] after dropping the receiver.
    pub(super) fn listen(&self, task: TaskId, is_new: bool) -> Result<broadcast::Receiver<Notice>> {
        Ok(self.0.lock().slot(task, is_new)?.notices.subscribe())
    }

    pub(super) fn leave(&self, task: TaskId) {
        self.0.lock().tidy(task);
    }

    pub(super) fn mark_started(&self, task: TaskId) {
        if let Some(slot) = self.0.lock().slots.get_mut(&task) {
            slot.known = Some(0);
        }
    }

    pub(super) fn started_tasks(&self) -> Vec<TaskId> {
        self.0.lock().slots.iter().filter(|(_, slot)| slot.known.is_some()).map(|(task, _)| *task).collect()
    }

    /// Sends readers to the store if the log there reaches further than they have read.
    pub(super) fn hint(&self, task: TaskId, end: Position) {
        if let Some(slot) = self.0.lock().slots.get_mut(&task).filter(|slot| slot.known < Some(end)) {
            slot.known = Some(end);
            let _ = slot.notices.send(Notice::Stored { after: end, events: Arc::default() });
        }
    }

    /// Tells an erased task's runner and readers, if it has any.
    pub(super) fn forget(&self, task: TaskId) {
        if let Some(slot) = self.0.lock().slots.get(&task) {
            let _ = slot.notices.send(Notice::Ended(Arc::new(Error::task_not_found())));
            slot.tell_runner(Command::Abandon);
        }
    }

    /// From here on no runner or reader starts.
    pub(super) fn stop_runners(&self) {
        let mut table = self.0.lock();
        table.is_stopping = true;
        table.slots.values().for_each(|slot| slot.tell_runner(Command::Stop));
    }

    pub(super) fn end_readers(&self) {
        let notice = Notice::Ended(Arc::new(shutting_down()));
        for slot in self.0.lock().slots.values() {
            let _ = slot.notices.send(notice.clone());
        }
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().slots.is_empty()
    }
}

impl Slot {
    fn tell_runner(&self, command: Command) {
        if let Some(runner) = &self.runner {
            let _ = runner.send(command);
        }
    }
}
