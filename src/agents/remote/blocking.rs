//! A send that the agent answers only at the end of the turn, with polls of its task beside it.
//!
//! This needs the task's id in advance, which a follow-up has, and in A2A 0.1 every message. The polls show
//! progress, and let the task be canceled or found again after a restart. Only the reply says that the turn is
//! over, because a poll cannot tell a new question from the old one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::time::sleep;

use super::transport::{Evidence, OpenReply, Route};
use crate::agents::Call;
use crate::net::Backoff;
use crate::protocol::{AgentCall, GetTaskRequest, Request, SendMessageRequest, Task, Update};

const POLLS: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(1) };

type Sending = BoxFuture<'static, Result<OpenReply, Evidence>>;

pub(super) async fn send(
    route: &Arc<Route>,
    send: SendMessageRequest,
    call: &Call,
) -> Result<OpenReply, Evidence> {
    let mut request = Request::SendMessage(send);
    let session = AgentCall::new(route.target.dialect, &mut request).into_session();
    let mut polls = working_snapshots(route.clone(), request.task_id().to_owned(), call.clone());
    let (route, call) = (route.clone(), call.clone());
    let mut sending: Sending = async move { route.open(&mut request, &call).await }.boxed();
    let mut task = tokio::select! {
        biased;
        reply = &mut sending => return reply,
        Some(task) = polls.next() => task,
    };
    if task.context_id.is_empty() {
        task.context_id = session.unwrap_or_default();
    }
    let next = async |state: Option<(Sending, BoxStream<'static, Task>)>| {
        let (mut sending, mut polls) = state?;
        tokio::select! {
            biased;
            reply = &mut sending => Some((match reply {
                Ok(OpenReply { first, rest, .. }) => stream::iter([Ok(first)]).chain(rest).boxed(),
                Err(evidence) => stream::iter([Err(evidence)]).boxed(),
            }, None)),
            Some(task) = polls.next() => Some((stream::iter([Ok(Update::Task(task))]).boxed(), Some((sending, polls)))),
        }
    };
    let rest = stream::unfold(Some((sending, polls)), next).flatten().boxed();
    Ok(OpenReply { first: Update::Task(task), rest, extensions: Vec::new() })
}

/// The agent's task, each time that a poll finds it at work. It ends if the agent cannot be asked.
fn working_snapshots(route: Arc<Route>, id: String, call: Call) -> BoxStream<'static, Task> {
    let next = async |(route, id, call, mut polls): (Arc<Route>, String, Call, u32)| loop {
        polls = polls.saturating_add(1);
        sleep(POLLS.delay(polls, fastrand::f64())).await;
        let mut request = Request::GetTask(GetTaskRequest { id: id.clone(), ..Default::default() });
        match route.open(&mut request, &call).await.map(|reply| reply.first) {
            Ok(Update::Task(task)) if task.id == id && !task.state().ends_turn() => {
                return Some((task, (route, id, call, polls)));
            }
            Err(evidence) if evidence.is_wrong_route() => return None,
            _ => {}
        }
    };
    stream::unfold((route, id, call, 0), next).fuse().boxed()
}
