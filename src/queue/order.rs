//! Waits for other tasks: those whose messages are ahead in the context, and those that a message refers to.
//!
//! The order comes from the store, so it holds across restarts and nodes.

use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt};
use tokio::time::{Instant, sleep, timeout};

use super::ticket::QueueTicket;
use super::waiting::WaitReason;
use crate::agents::AgentError;
use crate::store::{self, ContextSummary, StoreError};
use crate::task::{Link, TaskId};

/// How often the store is read again although nothing was heard: for a waiting client, and otherwise.
const AWAITED_RECHECK: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_secs(10);

/// How long a waiting client's message waits for an earlier one, unless `concurrency` explains the delay. Also
/// how long any message waits for the agent's ids of the tasks that it refers to.
const OTHER_TASK_TIMEOUT: Duration = Duration::from_secs(30);

/// Waits until no message of the context is ahead, and the agent's id for the context is known or never will be.
/// Updates the ticket's link. `context` is what the store said a moment ago, if it was asked.
pub(super) async fn wait_for_context(
    ticket: &mut QueueTicket,
    mut context: Option<ContextSummary>,
) -> Result<(), AgentError> {
    let sent = ticket.entry.sent.clone();
    let (context_id, place) = (&sent.message.context_id, (sent.at, ticket.task));
    let lacks_link = ticket.link.context_id.is_empty() && !sent.opens_context;
    let (mut listener, started) = (None, Instant::now());
    loop {
        let ContextSummary { link, first_active, queued_ahead } = match context.take() {
            Some(context) => context,
            None => read(ticket, || {
                ticket.host.store().context(&ticket.owner, ticket.call.user(), context_id, place)
            })
            .await?
            .unwrap_or_default(),
        };
        // An anonymous caller's context may share its id with another's, but not its id at the agent.
        if let Some(link) = link
            .filter(|it| ticket.entry.is_first() && (lacks_link || it.context_id == ticket.link.context_id))
        {
            ticket.link = link;
        }
        let will_link = first_active.filter(|first| lacks_link && *first < ticket.task);
        let Some(ahead) = queued_ahead.map(|(_, task)| task).or(will_link) else { break };
        if ticket.is_awaited() {
            check_that_queue_moves(ticket, queued_ahead.is_some() && started.elapsed() >= OTHER_TASK_TIMEOUT)
                .await?;
        }
        if ticket.call.has_own_credentials && listener.as_ref().is_none_or(|(watched, _)| *watched != ahead) {
            ticket.host.clone().offer_headers(ahead, ticket.call.headers.clone());
        }
        next_change(ticket, &mut listener, ahead, WaitReason::EarlierMessage).await;
    }
    if lacks_link && ticket.link.context_id.is_empty() {
        // The agent never named the context, so the gateway's id serves both sides.
        ticket.link = Link { context_id: context_id.clone(), ..Link::default() };
    }
    Ok(())
}

/// The tasks that the message refers to, each with the agent's id. Any other id never reaches the agent.
pub(super) async fn wait_for_references(ticket: &QueueTicket) -> Result<Vec<(TaskId, String)>, AgentError> {
    let (mut references, mut listener, started) = (Vec::new(), None, Instant::now());
    for task in ticket.entry.sent.message.reference_task_ids.iter().filter_map(|id| TaskId::parse(id)) {
        while let Some(head) =
            read(ticket, || ticket.host.store().head(task)).await?.filter(|it| it.owner == ticket.owner)
        {
            if !head.link.task_id.is_empty() {
                references.push((task, head.link.task_id));
            } else if !ticket.hosted.agent.keeps_tasks() {
                references.push((task, task.to_string()));
            } else if head.active && started.elapsed() < OTHER_TASK_TIMEOUT {
                next_change(ticket, &mut listener, task, WaitReason::ReferencedTask).await;
                continue;
            }
            break;
        }
    }
    Ok(references)
}

/// A waiting client is told as soon as it is clear that the messages ahead of its own are not leaving.
async fn check_that_queue_moves(ticket: &QueueTicket, is_overdue: bool) -> Result<(), AgentError> {
    for pacer in ticket.queue.pacers(ticket.destination()).iter().filter(|pacer| pacer.is_paused()) {
        if let Err(error @ AgentError::Undelivered { .. }) = ticket.probe().await {
            return Err(error);
        }
        pacer.probe_now()?;
    }
    match is_overdue && ticket.hosted.policy.concurrency.is_none() {
        true => Err(AgentError::undelivered("an earlier message of this context is still queued; try again")),
        false => Ok(()),
    }
}

/// Returns when `task` may have changed since the store was last read.
async fn next_change(
    ticket: &QueueTicket,
    listener: &mut Option<(TaskId, BoxStream<'static, ()>)>,
    task: TaskId,
    reason: WaitReason,
) {
    let recheck = if ticket.is_awaited() { AWAITED_RECHECK } else { RECHECK };
    match listener {
        Some((watched, changes)) if *watched == task => {
            let _ = ticket.queue.waiting.during(ticket.task, reason, timeout(recheck, changes.next())).await;
        }
        // It may have changed before we listened, so the store is read once more.
        _ => match ticket.host.changes(task) {
            Some(changes) => *listener = Some((task, changes)),
            None => sleep(recheck).await,
        },
    }
}

/// A queued message waits for the store to come back. A waiting client does not.
async fn read<T, F: Future<Output = store::Result<T>>>(
    ticket: &QueueTicket,
    query: impl Fn() -> F,
) -> Result<T, AgentError> {
    loop {
        match query().await {
            Err(StoreError::Unavailable(_)) if !ticket.is_awaited() => sleep(AWAITED_RECHECK).await,
            result => {
                return result
                    .map_err(|error| AgentError::undelivered(crate::protocol::Error::from(error).message));
            }
        }
    }
}
