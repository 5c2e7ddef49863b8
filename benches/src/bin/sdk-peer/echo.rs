//! The executor of the SDK's plain server: it answers a message with its own parts.

use a2a::{A2AError, Artifact, StreamResponse, Task, TaskState, TaskStatus};
use a2a_server::{AgentExecutor, ExecutorContext};

use crate::{Events, only};

pub struct Echo;

impl AgentExecutor for Echo {
    /// One finished task is the cheapest answer that this server takes.
    fn execute(&self, context: ExecutorContext) -> Events {
        let Some(message) = context.message else {
            return only(Err(A2AError::invalid_params("the request has no message")));
        };
        let artifact = Artifact {
            artifact_id: "echo".to_owned(),
            parts: message.parts.clone(),
            name: None,
            description: None,
            metadata: None,
            extensions: None,
        };
        only(Ok(StreamResponse::Task(Task {
            id: context.task_id,
            context_id: context.context_id,
            status: TaskStatus {
                state: TaskState::Completed,
                message: None,
                timestamp: Some(chrono::Utc::now()),
            },
            artifacts: Some(vec![artifact]),
            history: Some(vec![message]),
            metadata: None,
        })))
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        only(Err(A2AError::task_not_cancelable(&context.task_id)))
    }
}
