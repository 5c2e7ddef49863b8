//! Gets hold of an A2A 0.1 agent's task before its send is answered, which is only when the turn has ended.
//!
//! There the sender names the task. So while a send is slow, the task is read by that name, and opens the answer as
//! it would with any other agent. From then on it can be canceled, and found again after a restart.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::sleep;

use super::failure::Failure;
use super::route::{Answer, Route};
use crate::agents::Call;
use crate::protocol::{
    AgentCall, Dialect, GetTaskRequest, Operation, Request, SendMessageRequest, Task, Update,
};

/// The pauses before the reads. The first is well within the time that a cancel waits.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) async fn send(
    route: &Arc<Route>,
    send: SendMessageRequest,
    call: &Call,
) -> Result<Answer, Failure> {
    let mut request = Request::SendMessage(send);
    if !request.task_id().is_empty() {
        return route.call(&mut request, call).await;
    }
    let session = AgentCall::new(Dialect::V01, &mut request).into_session();
    let id = request.task_id().to_owned();
    let (own_route, own_call) = (route.clone(), call.clone());
    let mut sending = async move { own_route.call(&mut request, &own_call).await }.boxed();
    let mut task = tokio::select! {
        biased;
        answer = &mut sending => return answer,
        Some(task) = working_task(route, id, call) => task,
    };
    if task.context_id.is_empty() {
        task.context_id = session.unwrap_or_default();
    }
    let route = route.clone();
    let rest = sending.map(move |answer| match answer {
        Ok(Answer { first, rest, .. }) => stream::iter([Ok(first)]).chain(rest).boxed(),
        Err(failure) => stream::iter([Err(route.late_failure(failure, Operation::SendMessage))]).boxed(),
    });
    Ok(Answer { first: Update::Task(task), rest: rest.flatten_stream().boxed(), extensions: Vec::new() })
}

/// Reads until the agent shows that it works on the task. `None` if it cannot be asked.
async fn working_task(route: &Arc<Route>, id: String, call: &Call) -> Option<Task> {
    let mut request = Request::GetTask(GetTaskRequest { id: id.clone(), ..Default::default() });
    let mut pause = FIRST_PAUSE;
    loop {
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
        match route.call(&mut request, call).await.map(|answer| answer.first) {
            Ok(Update::Task(task)) if task.id == id && !task.state().ends_turn() => return Some(task),
            Err(failure) if failure.is_unknown_call() => return None,
            _ => {}
        }
    }
}
