//! The operations on tasks that exist: get, list, subscribe and cancel, and an operator's.

use std::time::Duration;

use base64_simd::URL_SAFE_NO_PAD;
use http::HeaderMap;
use tokio::time::timeout;
use uuid::Uuid;

use super::caller::Caller;
use super::command::{Receipt, Requester, TaskRequest};
use super::context;
use super::handle::Engine;
use super::reader::LogReader;
use super::stream::{self, TaskStream, Until};
use crate::protocol::*;
use crate::store::{Detail, Head, ListQuery};
use crate::task::{Event, FIRST_MESSAGE, Fold, Millis, TaskId};

const DEFAULT_PAGE_SIZE: i32 = 50;

/// How long an operator's request waits to hear from another node what its task waits for.
const OTHER_NODE_TIMEOUT: Duration = Duration::from_secs(1);

impl Engine {
    pub(crate) async fn get_task(&self, caller: &Caller, request: GetTaskRequest) -> Result<Task> {
        let history = validate::history_length("historyLength", request.history_length)?;
        let head = self.owned_task(caller, "id", &request.id).await?;
        let head = self.refreshed(head, &caller.headers).await?;
        Ok(LogReader::stored(self, head.id).fold_to(head.position).await?.into_task(history))
    }

    pub(crate) async fn list_tasks(
        &self,
        caller: &Caller,
        request: ListTasksRequest,
    ) -> Result<ListTasksResponse> {
        self.hosted(&caller.owner.agent)?;
        validate::list(&request)?;
        if caller.address.is_some() && !context::is_ours(&caller.owner, &request.context_id) {
            let rule = "without credentials, only a context that the gateway handed out can be listed";
            return Err(Error::invalid("contextId", rule));
        }
        let history = validate::history_length("historyLength", request.history_length)?;
        let detail = if request.include_artifacts() { Detail::Whole } else { Detail::Outline };
        let page_size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        let query = ListQuery {
            owner: caller.owner.clone(),
            state: Some(request.status()).filter(|state| *state != TaskState::Unspecified),
            with_unlisted: false,
            updated_since: request.status_timestamp_after.map(Timestamp::as_millis),
            below: read_page_token(&request.page_token)?,
            context_id: Some(request.context_id).filter(|id| !id.is_empty()),
            // One more tells whether another page follows.
            limit: page_size as usize + 1,
        };
        let page = self.store().list(query).await?;

        let heads = &page.heads[..page.heads.len().min(page_size as usize)];
        let (tasks, shown) = self.listed_tasks(heads, detail, history).await?;
        let next_page_token =
            if shown < page.heads.len() { page_token(&page.heads[shown - 1]) } else { String::new() };
        Ok(ListTasksResponse {
            tasks,
            next_page_token,
            page_size,
            total_size: page.total.try_into().unwrap_or(i32::MAX),
        })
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
        let mut reader = LogReader::following(self, head.id, 0)?;
        let fold = reader.fold_to(start).await?;
        let items = stream::follow(fold, reader, usize::MAX, Until::TaskEnds);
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
            matches!(LogReader::stored(self, head.id).next().await?, Event::Received(sent) if sent.has_rpc_shapes),
        )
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

    /// The tasks of the first few `heads`, and how many of those that settles: some may have been erased.
    async fn listed_tasks(
        &self,
        heads: &[Head],
        detail: Detail,
        history: usize,
    ) -> Result<(Vec<Task>, usize)> {
        let (mut tasks, mut weight, mut settled, mut fold) = (Vec::new(), 0, 0, Fold::default());
        while settled < heads.len() {
            let mut logs: Vec<_> = heads[settled..].iter().map(|head| (head.id, 0)).collect();
            logs[0].1 = fold.position();
            for events in self.store().read_many(logs, detail).await? {
                let end = heads[settled].position;
                for event in events.iter().take((end - fold.position()) as usize) {
                    match event {
                        Event::Artifact(_) | Event::Replied { received: FIRST_MESSAGE, .. }
                            if detail == Detail::Outline =>
                        {
                            fold.skip();
                        }
                        event => fold.apply(event),
                    }
                }
                let is_erased = events.is_empty();
                if !is_erased && fold.position() < end {
                    break;
                }
                let task = std::mem::take(&mut fold).into_task(history);
                if !is_erased {
                    weight += prost::Message::encoded_len(&task);
                    tasks.push(task);
                }
                settled += 1;
                // A page of large tasks ends early, as the specification allows, so that a client can read it.
                if weight >= limits::MESSAGE_SIZE / 2 {
                    return Ok((tasks, settled));
                }
            }
        }
        Ok((tasks, settled))
    }
}

fn already_ended(state: TaskState) -> Error {
    Error::new(ErrorKind::TaskNotCancelable, format!("the task has already ended as {}", state.as_str_name()))
}

/// A token is only a place in the order. The owner comes from the request, so it opens nothing else.
pub(crate) fn page_token(last: &Head) -> String {
    URL_SAFE_NO_PAD.encode_to_string([&last.updated.to_be_bytes()[..], last.id.0.as_bytes()].concat())
}

pub(crate) fn read_page_token(token: &str) -> Result<Option<(Millis, TaskId)>> {
    let read = || {
        let bytes = URL_SAFE_NO_PAD.decode_to_vec(token).ok()?;
        let (updated, id) = bytes.split_first_chunk()?;
        Some((Millis::from_be_bytes(*updated), TaskId(Uuid::from_slice(id).ok()?)))
    };
    let invalid = || Error::invalid("pageToken", "is not a nextPageToken of this gateway");
    (!token.is_empty()).then(|| read().ok_or_else(invalid)).transpose()
}
