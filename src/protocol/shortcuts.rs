//! Constructors and accessors for the generated types.

use uuid::Uuid;

use super::*;

impl TaskState {
    /// Whether the task has ended and cannot continue.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Whether the task waits for its client.
    pub fn is_interrupted(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    /// Whether a blocking send returns in this state: the task has ended, or waits for its client.
    pub fn ends_turn(self) -> bool {
        self.is_terminal() || self.is_interrupted()
    }
}

impl Task {
    /// The state of the task's status.
    pub fn state(&self) -> TaskState {
        self.status.as_ref().map(TaskStatus::state).unwrap_or_default()
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content: Some(content), ..Self::default() }
    }
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// The text, if this is a text part.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Some(Content::Text(text)) => Some(text),
            _ => None,
        }
    }
}

impl Message {
    /// A message with a new id.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { message_id: Uuid::new_v4().to_string(), role: role.into(), parts, ..Self::default() }
    }
}

impl Artifact {
    /// An artifact whose id is its name.
    pub fn named(name: &str, parts: Vec<Part>) -> Self {
        Self { artifact_id: name.to_owned(), name: name.to_owned(), parts, ..Self::default() }
    }
}

impl TaskStatus {
    /// A status that says nothing but its state.
    pub fn new(state: TaskState) -> Self {
        Self { state: state.into(), ..Self::default() }
    }

    /// A status with a text message from the agent.
    pub fn saying(state: TaskState, text: impl Into<String>) -> Self {
        Self { message: Some(Message::new(Role::Agent, vec![Part::text(text)])), ..Self::new(state) }
    }
}

impl From<TaskStatus> for Update {
    fn from(status: TaskStatus) -> Self {
        Self::StatusUpdate(TaskStatusUpdateEvent { status: Some(status), ..Default::default() })
    }
}

impl From<Artifact> for Update {
    fn from(artifact: Artifact) -> Self {
        Self::chunk(artifact, false, true)
    }
}

impl Update {
    /// One piece of an artifact: every piece but the first has `append`.
    pub fn chunk(artifact: Artifact, append: bool, last_chunk: bool) -> Self {
        let artifact = Some(artifact);
        Self::ArtifactUpdate(TaskArtifactUpdateEvent { artifact, append, last_chunk, ..Default::default() })
    }

    /// The task's state, if this update tells it.
    pub fn state(&self) -> Option<TaskState> {
        match self {
            Self::Task(task) => Some(task.state()),
            Self::StatusUpdate(update) => update.status.as_ref().map(TaskStatus::state),
            Self::Message(_) | Self::ArtifactUpdate(_) => None,
        }
    }

    /// The task id and context id that it names; either may be empty.
    pub(crate) fn ids(&self) -> (&str, &str) {
        match self {
            Self::Task(task) => (&task.id, &task.context_id),
            Self::Message(message) => (&message.task_id, &message.context_id),
            Self::StatusUpdate(update) => (&update.task_id, &update.context_id),
            Self::ArtifactUpdate(update) => (&update.task_id, &update.context_id),
        }
    }
}

impl From<Update> for StreamResponse {
    fn from(update: Update) -> Self {
        Self { payload: Some(update) }
    }
}

impl From<send_message_response::Payload> for Update {
    fn from(reply: send_message_response::Payload) -> Self {
        match reply {
            send_message_response::Payload::Task(task) => Self::Task(task),
            send_message_response::Payload::Message(message) => Self::Message(message),
        }
    }
}

impl From<StreamItem> for StreamResponse {
    fn from(item: StreamItem) -> Self {
        item.update.into()
    }
}
