//! The tasks that are in memory: those that have a runner or a listener right now.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use futures_channel::mpsc;
use futures_util::Stream;
use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError};

use super::command::Command;
use crate::protocol::{Error, Result};
use crate::task::{Event, Position, TaskId};

/// Appends that a listener may fall behind by before it has to catch up from the store.
const NOTICE_BACKLOG: usize = 8;

/// Most runners get one command in their life. Unlike tokio's channel, this one takes memory only for those that it holds.
pub(super) type Mailbox = mpsc::UnboundedReceiver<Command>;

/// What a task's listeners are told.
#[derive(Clone)]
pub(super) enum LogNotice {
    /// These events are now stored after that position.
    Stored { after: Position, events: Arc<[Event]> },
    /// The same for large events. A listener that is slow to come for them, and so would keep them in memory, has to
    /// read the store instead.
    StoredLarge { after: Position, events: Weak<[Event]>, size: usize },
    /// Nothing more will come, for this reason.
    Ended(Arc<Error>),
}

#[derive(Clone, Default)]
pub(super) struct LiveTasks(Arc<Mutex<Registry>>);

#[derive(Default)]
struct Registry {
    tasks: HashMap<TaskId, LiveTask>,
    is_stopping: bool,
}

struct LiveTask {
    notices: broadcast::Sender<LogNotice>,
    runner: Option<mpsc::UnboundedSender<Command>>,
    /// How far the store is known to have the log. `None` until a new task's first append is through.
    known_end: Option<Position>,
}

/// What a new runner needs to be its task's one writer.
pub(super) struct RunnerChannels {
    pub mailbox: Mailbox,
    pub notices: broadcast::Sender<LogNotice>,
}

/// Hears of a task's appends, on whichever node they are made.
pub(super) struct Listener {
    // Fields drop in this order, so the receiver is gone when the task's entry is looked at.
    notices: broadcast::Receiver<LogNotice>,
    _registration: Registration,
}

struct Registration(LiveTasks, TaskId);

impl Registry {
    fn entry(&mut self, task: TaskId, is_new: bool) -> Result<&mut LiveTask> {
        if self.is_stopping {
            return Err(shutting_down());
        }
        let (runner, known_end) = (None, (!is_new).then_some(0));
        let vacant = || LiveTask { notices: broadcast::Sender::new(NOTICE_BACKLOG), runner, known_end };
        Ok(self.tasks.entry(task).or_insert_with(vacant))
    }

    fn remove_if_unused(&mut self, task: TaskId) {
        if let Entry::Occupied(live) = self.tasks.entry(task)
            && live.get().runner.is_none()
            && live.get().notices.receiver_count() == 0
        {
            live.remove();
        }
    }
}

impl LiveTasks {
    /// Gives `command` to the task's runner. If it has none, the caller must start one on the returned channels.
    pub(super) fn send(&self, task: TaskId, command: Command) -> Result<Option<RunnerChannels>> {
        let mut registry = self.0.lock();
        let live = registry.entry(task, false)?;
        let command = match &live.runner {
            Some(runner) => match runner.unbounded_send(command) {
                Ok(()) => return Ok(None),
                Err(unsent) => unsent.into_inner(),
            },
            None => command,
        };
        let (runner, mailbox) = mpsc::unbounded();
        let _ = runner.unbounded_send(command);
        live.runner = Some(runner);
        Ok(Some(RunnerChannels { mailbox, notices: live.notices.clone() }))
    }

    /// Lets a runner end, unless a command has come in the meantime. Returns whether it may.
    pub(super) fn remove_runner(&self, task: TaskId, mailbox: &Mailbox) -> bool {
        let mut registry = self.0.lock();
        if has_commands(mailbox) {
            return false;
        }
        if let Some(live) = registry.tasks.get_mut(&task) {
            live.runner = None;
        }
        registry.remove_if_unused(task);
        true
    }

    /// `is_new` for a task that is not in the store yet.
    pub(super) fn listen(&self, task: TaskId, is_new: bool) -> Result<Listener> {
        let notices = self.0.lock().entry(task, is_new)?.notices.subscribe();
        Ok(Listener { notices, _registration: Registration(self.clone(), task) })
    }

    /// Notes that a new task's first append is through.
    pub(super) fn note_created(&self, task: TaskId) {
        if let Some(live) = self.0.lock().tasks.get_mut(&task) {
            live.known_end = Some(0);
        }
    }

    pub(super) fn stored_tasks(&self) -> Vec<TaskId> {
        self.0
            .lock()
            .tasks
            .iter()
            .filter(|(_, live)| live.known_end.is_some())
            .map(|(task, _)| *task)
            .collect()
    }

    /// Those that are only listened to, such as tasks that wait for input.
    pub(super) fn tasks_without_runner(&self) -> Vec<TaskId> {
        let registry = self.0.lock();
        let idle =
            registry.tasks.iter().filter(|(_, live)| live.known_end.is_some() && live.runner.is_none());
        idle.map(|(task, _)| *task).collect()
    }

    /// Sends listeners to the store if the log there reaches further than they have heard.
    pub(super) fn note_log_end(&self, task: TaskId, end: Position) {
        if let Some(live) = self.0.lock().tasks.get_mut(&task).filter(|live| live.known_end < Some(end)) {
            live.known_end = Some(end);
            let _ = live.notices.send(LogNotice::Stored { after: end, events: Arc::default() });
        }
    }

    /// Tells an erased task's runner and listeners, if it has any.
    pub(super) fn note_erased(&self, task: TaskId) {
        if let Some(live) = self.0.lock().tasks.get(&task) {
            let _ = live.notices.send(LogNotice::Ended(Arc::new(Error::task_not_found())));
            live.tell_runner(Command::Erased);
        }
    }

    /// From here on no runner or listener starts.
    pub(super) fn close(&self) {
        self.0.lock().is_stopping = true;
    }

    pub(super) fn tell_runners_to_stop(&self) {
        self.0.lock().tasks.values().for_each(|live| live.tell_runner(Command::Stop));
    }

    pub(super) fn end_listeners(&self) {
        let notice = LogNotice::Ended(Arc::new(shutting_down()));
        for live in self.0.lock().tasks.values() {
            let _ = live.notices.send(notice.clone());
        }
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().tasks.is_empty()
    }
}

impl LiveTask {
    fn tell_runner(&self, command: Command) {
        if let Some(runner) = &self.runner {
            let _ = runner.unbounded_send(command);
        }
    }
}

impl Listener {
    /// `None` if notices were missed.
    pub(super) async fn next(&mut self) -> Option<LogNotice> {
        match self.notices.recv().await {
            Ok(notice) => Some(notice),
            Err(RecvError::Lagged(_)) => None,
            Err(RecvError::Closed) => Some(LogNotice::Ended(Arc::new(shutting_down()))),
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.0.lock().remove_if_unused(self.1);
    }
}

pub(super) fn has_commands(mailbox: &Mailbox) -> bool {
    mailbox.size_hint().0 > 0
}

pub(super) fn shutting_down() -> Error {
    Error::unavailable("the gateway is shutting down; tasks go on when it is back")
}
