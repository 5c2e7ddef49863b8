//! What MCP and the chat API share. Each turns its request into A2A 1.0 calls on the one [`Service`], so they have the
//! same authorization, limits, audit and metrics as the A2A bindings.

pub(super) mod input;
pub(super) mod text;

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use http::request::Parts;
use parking_lot::Mutex;

use super::context::{BridgeOptions, CallContext};
use super::service::CallOutput;
use super::{Service, reply};
use crate::access::{Admission, Identity};
use crate::budget::Reservation;
use crate::engine::{Answer, Caller, StoredIn, TaskName, TaskStream};
use crate::files::InlineFiles;
use crate::protocol::*;
use crate::task::{Owner, TaskId};
use crate::telemetry::Api;

/// Makes A2A calls on behalf of one MCP or chat request, with that request's caller and headers.
pub(super) struct Bridge {
    pub service: Arc<Service>,
    pub headers: HeaderMap,
    context: CallContext,
    inline_files: InlineFiles,
    /// The memory reservation of the latest answer, from which the reply is built.
    reservation: Mutex<Reservation>,
}

/// A message for an agent.
pub(super) struct BridgedMessage {
    pub message: Message,
    pub task_name: Option<TaskName>,
    pub stored_in: StoredIn,
}

impl Bridge {
    pub(super) fn new(
        service: &Arc<Service>,
        head: &Parts,
        admission: Admission,
        api: Api,
        inline_files: InlineFiles,
    ) -> Result<Self> {
        // `Last-Event-ID` does not apply to the A2A calls that a bridge makes.
        let context =
            CallContext { resume_after: None, ..CallContext::read(head, admission, None, api, Dialect::V1)? };
        Ok(Self {
            service: service.clone(),
            headers: head.headers.clone(),
            context,
            inline_files,
            reservation: Mutex::default(),
        })
    }

    pub(super) fn admission(&self) -> &Admission {
        &self.context.admission
    }

    /// A hasher for `purpose` that gives each caller different results. Anonymous callers are told apart by their
    /// addresses.
    pub(super) fn hasher(&self, purpose: &str) -> blake3::Hasher {
        let Identity { name, address, .. } = &*self.admission().identity;
        Owner { agent: address.clone().unwrap_or_default(), caller: name.clone() }.hasher(purpose)
    }

    /// The caller, for internal look-ups in the engine that should not count as calls by the client.
    pub(super) fn caller(&self, agent: Arc<str>) -> Caller {
        let Identity { name, address, .. } = &*self.admission().identity;
        Caller { address: address.clone(), ..Caller::new(Owner { agent, caller: name.clone() }) }
    }

    /// The agent of one of the caller's tasks.
    pub(super) async fn agent_of(&self, task: &str) -> Result<Arc<str>> {
        let head =
            self.service.engine.store().head(TaskId::parse(task).ok_or_else(Error::task_not_found)?).await?;
        let head = head.filter(|head| head.owner.caller == self.admission().identity.name);
        Ok(head.ok_or_else(Error::task_not_found)?.owner.agent)
    }

    /// Sends a message, and waits for the end of the turn unless `return_immediately` is set.
    pub(super) async fn send(
        &self,
        agent: &str,
        outgoing: BridgedMessage,
        return_immediately: bool,
    ) -> Result<Update> {
        let configuration = Some(SendMessageConfiguration { return_immediately, ..Default::default() });
        let request =
            SendMessageRequest { message: Some(outgoing.message), configuration, ..Default::default() };
        match self
            .call(agent, Request::SendMessage(request), Some(outgoing.stored_in), outgoing.task_name)
            .await?
            .value
        {
            CallOutput::One(Response::Sent(SendMessageResponse { payload: Some(sent) })) => Ok(sent.into()),
            _ => unreachable!("a send gives a task or a message"),
        }
    }

    /// Sends a message and streams its turn. The task that opens the stream has no history.
    pub(super) async fn stream(&self, agent: &str, outgoing: BridgedMessage) -> Result<Answer<TaskStream>> {
        let configuration = Some(SendMessageConfiguration { history_length: Some(0), ..Default::default() });
        let request =
            SendMessageRequest { message: Some(outgoing.message), configuration, ..Default::default() };
        let request = Request::SendStreamingMessage(request);
        Ok(self.call(agent, request, Some(outgoing.stored_in), outgoing.task_name).await?.map(into_stream))
    }

    pub(super) async fn subscribe(&self, agent: &str, task: &str) -> Result<TaskStream> {
        let request =
            Request::SubscribeToTask(SubscribeToTaskRequest { id: task.to_owned(), ..Default::default() });
        Ok(into_stream(self.call(agent, request, None, None).await?.value))
    }

    pub(super) async fn get(&self, agent: &str, task: &str) -> Result<Task> {
        let request = Request::GetTask(GetTaskRequest { id: task.to_owned(), ..Default::default() });
        Ok(into_task(self.call(agent, request, None, None).await?.value))
    }

    pub(super) async fn cancel(&self, agent: &str, task: &str) -> Result<Task> {
        let request = Request::CancelTask(CancelTaskRequest { id: task.to_owned(), ..Default::default() });
        Ok(into_task(self.call(agent, request, None, None).await?.value))
    }

    /// Cancels the task of a client that has closed its connection. It does nothing during shutdown, when a load
    /// balancer may have closed the connection instead.
    pub(super) async fn cancel_abandoned(&self, agent: &str, task: TaskId) {
        if !self.service.leaving.is_cancelled()
            && let Err(error) = self.cancel(agent, &task.to_string()).await
        {
            tracing::debug!(%task, %error, "a task whose client has left was not canceled");
        }
    }

    /// Keeps the memory reservation of the data from which the reply is built.
    pub(super) fn keep(&self, reservation: Reservation) {
        *self.reservation.lock() = reservation;
    }

    /// Makes the bytes of the reply count against the memory budget until they have been written.
    pub(super) fn holding(&self, bytes: Bytes) -> Bytes {
        reply::holding(bytes, &self.reservation.lock())
    }

    async fn call(
        &self,
        agent: &str,
        request: Request,
        stored_in: Option<StoredIn>,
        task_name: Option<TaskName>,
    ) -> Result<Answer<CallOutput>> {
        let bridged = Some(Box::new(BridgeOptions { inline_files: self.inline_files, stored_in, task_name }));
        let context = CallContext { agent: Some(agent.to_owned()), bridged, ..self.context.clone() };
        // Release the previous call's memory first, or this call could wait for memory that its own request holds.
        self.reservation.lock().try_resize(0);
        let answer = self.service.call(context, &self.headers, request.into(), None).await?;
        if let CallOutput::One(_) = answer.value {
            self.keep(answer.reservation.clone());
        }
        Ok(answer)
    }
}

fn into_task(outcome: CallOutput) -> Task {
    let CallOutput::One(Response::Task(task)) = outcome else {
        unreachable!("a get or a cancel gives a task")
    };
    task
}

fn into_stream(outcome: CallOutput) -> TaskStream {
    let CallOutput::Stream(items) = outcome else { unreachable!("a streaming call gives a stream") };
    items
}
