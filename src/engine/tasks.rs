//! The operations on tasks that exist: get, subscribe and cancel, and an operator's.

use std::time::Duration;

use http::HeaderMap;
use tokio::time::timeout;

use super::caller::Caller;
use super::command::{Receipt, Requester, TaskRequest};
use super::handle::Engine;
use super::reader::LogReader;
use super::stream::{self, TaskStream, Until};
use crate::protocol::*;
use crate::store::Head;
use crate::task::Event;

/// How long an operator's request waits to hear from another node what its task waits for.
const OTHER_NODE_TIMEOUT: Duration = Duration::from_secs(1);

impl Engine {
    pub(crate) async fn get_task(&self, caller: &Caller, request: GetTaskRequest) -> Result<Task> {
        let history = validate::history_length("historyLength", request.history_length)?;
        let head = self.owned_task(caller, "id", &request.id).await?;
        let head = self.refreshed(head, &caller.headers).await?;
        let fold =
            LogReader::stored(self, head.id, caller.reservation.clone()).fold_to(head.position).await?;
        let (size, mut task) = (fold.size().memory, fold.into_task(history));
        self.presenter(caller, head.id).present(&mut task, head.position, size).await?;
        Ok(task)
    }

    /// Opens with the task as it is, or as the subscriber last saw it, and goes on to its end.
    pub(crate) async fn subscribe(
        &self,
        caller: &Caller,
        request: SubscribeToTaskRequest,
    ) -> Result<TaskStream> {
        let head = self.owned_task(caller, "id", &request.id).await?;
        let start = match caller.resume_after {
            Some(seen) if seen > head.position => {
                return Err(Error::invalid("Last-Event-ID", "is past the task's last event"));
            }
            Some(seen) => seen.max(1),
            None if head.state.is_terminal() => {
                let advice = "the task has ended; get it, or subscribe with Last-Event-ID to replay it";
                return Err(Error::new(ErrorKind::UnsupportedOperation, advice));
            }
            None => head.position,
        };
        let permit = self.permit_stream(caller)?;
        let mut reader = LogReader::following(self, head.id, 0, caller.reservation.clone())?;
        let fold = reader.fold_to(start).await?;
        let items =
            stream::follow(fold.into(), reader, self.presenter(caller, head.id), usize::MAX, Until::TaskEnds);
        Ok(stream::holding(self.refreshing(items, head.id, caller.headers.clone()), permit))
    }

    /// The task comes back still open if its agent is slow to stop; the cancel is stored all the same.
    pub(crate) async fn cancel_task(&self, caller: &Caller, request: CancelTaskRequest) -> Result<Task> {
        let head = self.owned_task(caller, "id", &request.id).await?;
        if head.state.is_terminal() {
            return Err(already_ended(head.state));
        }
        self.request(&head, TaskRequest::Cancel(request.metadata), Requester::local(caller.headers.clone()))
            .await?;
        let task = self.get_task(caller, GetTaskRequest { id: request.id, ..Default::default() }).await?;
        match task.state() {
            state if state.is_terminal() && state != TaskState::Canceled => Err(already_ended(state)),
            _ => Ok(task),
        }
    }

    /// Whether the client that opened the caller's task [had JSON-RPC's shapes](crate::task::ClientMessage::has_rpc_shapes).
    pub(crate) async fn has_rpc_shapes(&self, caller: &Caller, id: &str) -> Result<bool> {
        let head = self.owned_task(caller, "id", id).await?;
        Ok(
            matches!(LogReader::stored(self, head.id, caller.reservation.clone()).next().await?, Event::Received(sent) if sent.has_rpc_shapes),
        )
    }

    /// Returns once the cancel is stored, or the task has ended.
    pub(crate) async fn cancel_by_ancestor(&self, head: &Head) -> Result<()> {
        self.request(head, TaskRequest::CancelByAncestor, Requester::local(HeaderMap::new())).await.map(drop)
    }

    /// Ends a task as failed, whatever its agent does. The agent is asked once to cancel it.
    pub(crate) async fn force_failure(&self, head: &Head, reason: String) -> Result<()> {
        if head.state.is_terminal() {
            return Err(already_ended(head.state));
        }
        self.request(head, TaskRequest::Fail(reason), Requester::local(HeaderMap::new())).await.map(drop)
    }

    /// What keeps a task from moving on, in words for an operator. In a cluster the exact reason is known only to
    /// the node that holds the task, which is asked if `ask_other_nodes`.
    pub(crate) async fn waiting_for(&self, head: &Head, ask_other_nodes: bool) -> Option<String> {
        let mut reason = self.queue(&head.owner.agent).waiting.reason(head.id).filter(|_| head.active);
        if reason.is_none() && head.active && ask_other_nodes && self.store().cluster().is_some() {
            let asking = self.request(head, TaskRequest::Resume, Requester::local(HeaderMap::new()));
            if let Ok(Ok(Receipt::Running(at_holder))) = timeout(OTHER_NODE_TIMEOUT, asking).await {
                reason = at_holder;
            }
        }
        match (reason, head.state) {
            (Some(reason), _) => Some(reason.describe(&self.hosted(&head.owner.agent).ok()?.policy)),
            _ if head.queued_since.is_some() => Some("the agent to take its message".to_owned()),
            (_, TaskState::InputRequired) => Some("input from its caller".to_owned()),
            (_, TaskState::AuthRequired) => Some("its caller to authenticate".to_owned()),
            _ => None,
        }
    }
}

fn already_ended(state: TaskState) -> Error {
    Error::new(ErrorKind::TaskNotCancelable, format!("the task has already ended as {}", state.as_str_name()))
}
