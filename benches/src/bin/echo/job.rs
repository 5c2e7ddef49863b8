//! One task of the agent. It is only a message and its ids: snapshots and events are made on demand,
//! so a burst runs exactly as fast as its reader.

use std::sync::Arc;

use a2a_gateway_bench::{Script, chunk_text};
use a2a_pb::protojson::part::Content;
use a2a_pb::protojson::stream_response::Payload;
use a2a_pb::protojson::{
    Artifact, Message, Part, StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatus,
    TaskStatusUpdateEvent,
};
use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use uuid::Uuid;

pub type Events = BoxStream<'static, StreamResponse>;

pub struct Job {
    message: Message,
    pub script: Script,
    started: DateTime<Utc>,
}

impl Job {
    pub fn new(mut message: Message) -> Self {
        message.task_id = Uuid::new_v4().to_string();
        if message.context_id.is_empty() {
            message.context_id = Uuid::new_v4().to_string();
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
            Script::Hold => return self.working(history_length),
            Script::Echo => self.message.parts.clone(),
            Script::Burst(chunks) => (0..chunks).map(chunk).collect(),
        };
        Task {
            status: Some(self.status(TaskState::Completed)),
            artifacts: vec![artifact(parts)],
            ..self.working(history_length)
        }
    }

    /// The task, its artifact and its completion. A held task's stream stays open after the first.
    pub fn events(self: Arc<Self>, history_length: Option<i32>) -> Events {
        let opening = stream::iter([Payload::Task(self.working(history_length))]);
        let closing = stream::iter([self.completion()]);
        let work = match self.script {
            Script::Hold => stream::pending().boxed(),
            Script::Echo => stream::iter([self.update(self.message.parts.clone(), 0, 1)]).boxed(),
            Script::Burst(chunks) => stream::iter(0..chunks)
                .map(move |position| self.update(vec![chunk(position)], position, chunks))
                .boxed(),
        };
        opening.chain(work).chain(closing).map(|payload| StreamResponse { payload: Some(payload) }).boxed()
    }

    fn working(&self, history_length: Option<i32>) -> Task {
        Task {
            id: self.id().to_owned(),
            context_id: self.message.context_id.clone(),
            status: Some(self.status(TaskState::Working)),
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
        Payload::StatusUpdate(TaskStatusUpdateEvent {
            task_id: self.id().to_owned(),
            context_id: self.message.context_id.clone(),
            status: Some(self.status(TaskState::Completed)),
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

fn chunk(position: usize) -> Part {
    Part { content: Some(Content::Text(chunk_text(position))), ..Part::default() }
}
