//! An agent that says exactly what a test tells it to, for behaviour that no sound agent shows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::agents::{Agent, AgentError, Call, Reply};
use crate::protocol::*;

pub(super) enum Line {
    Say(Update),
    Fail(AgentError),
    Pause(u64),
    /// From here on, this is what reading the task gives.
    Become(Task),
}

pub(super) fn say(update: impl Into<Update>) -> Line {
    Line::Say(update.into())
}

pub(super) fn task(state: TaskState) -> Task {
    let (id, context_id) = ("theirs".into(), "their-context".into());
    Task { id, context_id, status: Some(TaskStatus::new(state)), ..Task::default() }
}

pub(super) fn opens(state: TaskState) -> Line {
    say(Update::Task(task(state)))
}

pub(super) fn state(state: TaskState) -> Line {
    say(TaskStatus::new(state))
}

pub(super) fn artifact(text: &str) -> Artifact {
    Artifact::named("out", vec![Part::text(text)])
}

/// A turn that completes with the artifact "ok".
pub(super) fn done() -> Vec<Line> {
    vec![opens(TaskState::Submitted), say(artifact("ok")), state(TaskState::Completed)]
}

/// A turn that asks for input.
pub(super) fn asks() -> Vec<Line> {
    vec![opens(TaskState::Submitted), say(TaskStatus::saying(TaskState::InputRequired, "which?"))]
}

#[derive(Default)]
pub(super) struct Scripted {
    turns: Mutex<VecDeque<Vec<Line>>>,
    pub snapshot: Arc<Mutex<Option<Task>>>,
    pub requests: Mutex<Vec<(SendMessageRequest, Call)>>,
    pub cancels: Mutex<Vec<String>>,
    /// What the next reads fail with.
    pub read_faults: Mutex<Vec<AgentError>>,
    pub subscription: Mutex<Vec<Update>>,
    has_no_tasks: bool,
}

impl Scripted {
    /// Answers each message with the next list of lines.
    pub fn new(turns: impl IntoIterator<Item = Vec<Line>>) -> Arc<Self> {
        Arc::new(Self { turns: Mutex::new(turns.into_iter().collect()), ..Self::default() })
    }

    pub fn without_tasks(turns: impl IntoIterator<Item = Vec<Line>>) -> Arc<Self> {
        Arc::new(Self { has_no_tasks: true, ..Arc::into_inner(Self::new(turns)).unwrap() })
    }

    pub fn message(&self, index: usize) -> Message {
        self.requests.lock()[index].0.message.clone().unwrap()
    }
}

#[async_trait]
impl Agent for Scripted {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(Arc::default())
    }

    async fn send(&self, request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        self.requests.lock().push((request, call));
        let (lines, snapshot) = (self.turns.lock().pop_front().unwrap(), self.snapshot.clone());
        Ok(Reply::stream(stream::iter(lines).filter_map(move |line| {
            let snapshot = snapshot.clone();
            async move {
                match line {
                    Line::Say(update) => return Some(Ok(update)),
                    Line::Fail(error) => return Some(Err(error)),
                    Line::Pause(seconds) => sleep(Duration::from_secs(seconds)).await,
                    Line::Become(task) => *snapshot.lock() = Some(task),
                }
                None
            }
        })))
    }

    fn keeps_tasks(&self) -> bool {
        !self.has_no_tasks
    }

    async fn get_task(&self, _: String, _: Call) -> Result<Task, AgentError> {
        self.read_faults.lock().pop().map_or(Ok(()), Err)?;
        Ok(self.snapshot.lock().clone().ok_or_else(Error::task_not_found)?)
    }

    async fn subscribe(&self, _: String, _: Call) -> Result<Reply, AgentError> {
        Ok(Reply::of(std::mem::take(&mut *self.subscription.lock())))
    }

    async fn cancel(&self, id: String, _: Option<Struct>, _: Call) -> Result<Task, AgentError> {
        self.cancels.lock().push(id);
        Err(Error::new(ErrorKind::TaskNotCancelable, "too busy").into())
    }
}
