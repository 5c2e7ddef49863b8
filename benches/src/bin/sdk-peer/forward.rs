//! The forwarding gateway's executor: it passes a message to the agent, and its events back under the peer's ids.

use std::sync::Arc;

use a2a::{A2AError, SendMessageRequest, SendMessageResponse, StreamResponse};
use a2a_client::transport::{ServiceParams, Transport};
use a2a_server::{AgentExecutor, ExecutorContext};
use futures::{StreamExt, TryFutureExt, TryStreamExt};

use crate::{Events, only};

#[derive(Clone)]
pub struct Forward {
    pub agent: Arc<dyn Transport>,
    pub blocking: bool,
}

impl Forward {
    async fn call(self, request: SendMessageRequest) -> Result<Events, A2AError> {
        let params = ServiceParams::from([("A2A-Version".to_owned(), vec!["1.0".to_owned()])]);
        if !self.blocking {
            return self.agent.send_streaming_message(&params, &request).await;
        }
        Ok(only(Ok(match self.agent.send_message(&params, &request).await? {
            SendMessageResponse::Task(task) => StreamResponse::Task(task),
            SendMessageResponse::Message(message) => StreamResponse::Message(message),
        })))
    }
}

impl AgentExecutor for Forward {
    fn execute(&self, context: ExecutorContext) -> Events {
        let ExecutorContext { message, task_id, context_id, metadata, .. } = context;
        let Some(mut message) = message else {
            return only(Err(A2AError::invalid_params("the request has no message")));
        };
        message.task_id = None;
        let request = SendMessageRequest { message, configuration: None, metadata, tenant: None };
        let events = self.clone().call(request).try_flatten_stream();
        events.map_ok(move |event| with_ids(event, &task_id, &context_id)).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> Events {
        only(Err(A2AError::task_not_cancelable(&context.task_id)))
    }
}

fn with_ids(mut event: StreamResponse, task_id: &str, context_id: &str) -> StreamResponse {
    let (task, context) = match &mut event {
        StreamResponse::Task(task) => (&mut task.id, &mut task.context_id),
        StreamResponse::StatusUpdate(update) => (&mut update.task_id, &mut update.context_id),
        StreamResponse::ArtifactUpdate(update) => (&mut update.task_id, &mut update.context_id),
        StreamResponse::Message(_) => return event,
    };
    task_id.clone_into(task);
    context_id.clone_into(context);
    event
}
