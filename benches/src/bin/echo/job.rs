//! One task of the agent. It is only a message and its ids: snapshots and events are made on demand,
//! so a burst runs exactly as fast as its reader.

use std::sync::Arc;

use a2a_gateway_bench::{Chunk, PACE, Script};
use a2a_pb::protojson::part::Content;
use a2a_pb::protojson::stream_response::Payload;
use a2a_pb::protojson::{
    Artifact, Message, Part, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent,
};
use chrono::{DateTime, Utc};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::watch;
use tokio::time::interval_at;
use uuid::Uuid;

pub type Events = BoxStream<'static, StreamResponse>;

pub struct Job {
    message: Message,
    pub script: Script,
    started: DateTime<Utc>,
}

impl Job {
    pub fn new(mut message: Message) -> Self {
        for id in [&mut message.task_id, &mut message.context_id] {
            if id.is_empty() {
                *id = Uuid::new_v4().to_string();
            }
        }
        let script = match message.parts.first().and_then(|part| part.content.as_ref()) {
            Some(Content::Text(text)) => Script::from_text(text),
            _ => Script::Echo,
        };
        Self { message, script, started: Utc::now() }
    }

    pub fn id(&self) -> &str {
        &self.message.task_id
    }

    /// About how much memory the job holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + prost::Message::encoded_len(&self.message)
    }

    /// The task once its script has run.
    pub fn snapshot(&self, history_length: Option<i32>) -> Task {
        let parts = match self.script {
            Script::Hold | Script::Paced(_) => return self.working(history_length),
            Script::Ask => return self.in_state(TaskState::InputRequired, history_length),
            Script::Echo => self.message.parts.clone(),
            Script::Burst(chunks) => (0..chunks).map(|position| part(&Chunk::at(position))).collect(),
        };
        Task { artifacts: vec![artifact(parts)], ..self.in_state(TaskState::Completed, history_length) }
    }

    /// The task, its artifact and its completion. A held task's stream stays open after the first.
    pub fn events(self: Arc<Self>, history_length: Option<i32>, go: &watch::Sender<bool>) -> Events {
        let opening = stream::iter([Payload::Task(self.working(history_length))]);
        let closing = stream::iter([self.completion()]);
        let work = match self.script {
            Script::Hold => stream::pending().boxed(),
            Script::Ask => stream::empty().boxed(),
            Script::Paced(chunks) => ticks(go.subscribe())
                .take(chunks)
                .enumerate()
                .map(move |(position, ())| {
                    self.update(vec![part(&Chunk::stamped(position))], position, chunks)
                })
                .boxed(),
            Script::Echo => stream::iter([self.update(self.message.parts.clone(), 0, 1)]).boxed(),
            Script::Burst(chunks) => stream::iter(0..chunks)
                .map(move |position| self.update(vec![part(&Chunk::at(position))], position, chunks))
                .boxed(),
        };
        opening.chain(work).chain(closing).map(|payload| StreamResponse { payload: Some(payload) }).boxed()
    }

    fn working(&self, history_length: Option<i32>) -> Task {
        self.in_state(TaskState::Working, history_length)
    }

    pub fn in_state(&self, state: TaskState, history_length: Option<i32>) -> Task {
        Task {
            id: self.id().to_owned(),
            context_id: self.message.context_id.clone(),
            status: Some(self.status(state)),
            history: if history_length == Some(0) { Vec::new() } else { vec![self.message.clone()] },
            ..Task::default()
        }
    }

    fn update(&self, parts: Vec<Part>, position: usize, chunks: usize) -> Payload {
        Payload::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: self.id().to_owned(),
            context_id: self.message.context_id.clone(),
            artifact: Some(artifact(parts)),
            append: position > 0,
            last_chunk: position + 1 == chunks,
            metadata: None,
        })
    }

    fn completion(&self) -> Payload {
        let state = if self.script == Script::Ask { TaskState::InputRequired } else { TaskState::Completed };
        Payload::StatusUpdate(TaskStatusUpdateEvent {
            task_id: self.id().to_owned(),
            context_id: self.message.context_id.clone(),
            status: Some(self.status(state)),
            metadata: None,
        })
    }

    fn status(&self, state: TaskState) -> TaskStatus {
        TaskStatus { state: state.into(), message: None, timestamp: Some(self.started.into()) }
    }
}

fn artifact(parts: Vec<Part>) -> Artifact {
    Artifact { artifact_id: "echo".to_owned(), parts, ..Artifact::default() }
}

/// Ticks once `go` is set. Each stream has its own phase, so that a server cannot batch more than in life.
fn ticks(mut go: watch::Receiver<bool>) -> impl Stream<Item = ()> {
    let start = async move {
        _ = go.wait_for(|&go| go).await;
        let mut interval = interval_at(tokio::time::Instant::now() + PACE.mul_f64(fastrand::f64()), PACE);
        stream::poll_fn(move |context| interval.poll_tick(context).map(|_| Some(())))
    };
    start.flatten_stream()
}

fn part(chunk: &Chunk) -> Part {
    Part { content: Some(Content::Text(chunk.text())), ..Part::default() }
}
