//! One message's way through the queue.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::sleep;

use super::order;
use super::ticket::QueueTicket;
use super::waiting::WaitReason;
use crate::agents::{AgentError, HostedAgent};
use crate::net::Backoff;
use crate::store::ContextSummary;
use crate::task::{Link, TaskId};

/// Before a message with an unknown outcome goes to an idempotent agent again.
const REPEAT_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };

/// What a message leaves the queue with.
pub struct Release {
    pub hosted: Arc<HostedAgent>,
    /// What the agent calls the message's context, and where that lives.
    pub link: Link,
    /// The tasks that it refers to, each with the agent's id.
    pub references: Vec<(TaskId, String)>,
    /// To be held for as long as the agent works on the turn.
    pub slot: Option<OwnedSemaphorePermit>,
}

/// Waits until the message may be sent. It fails only for a waiting client's message, which is then dropped.
/// `context` is what the store said of the message's context a moment ago, if it was asked.
pub async fn wait(mut ticket: QueueTicket, context: Option<ContextSummary>) -> Result<Release, AgentError> {
    if ticket.is_awaited() {
        ticket.check_not_paused()?;
    }
    if ticket.entry.repeats > 0 {
        sleep(REPEAT_BACKOFF.delay(ticket.entry.repeats, fastrand::f64())).await;
    }
    order::wait_for_context(&mut ticket, context).await?;
    let references = order::wait_for_references(&ticket).await?;
    let pacers = || if ticket.is_awaited() { Vec::new() } else { ticket.queue.pacers(ticket.destination()) };
    loop {
        match ticket.check_not_paused() {
            Err(error) if ticket.is_awaited() => return Err(error),
            // The backlog then waits as in an outage: in order, and to be released gradually.
            Err(_) => ticket
                .queue
                .note_not_delivered(ticket.destination(), &AgentError::undelivered("it is paused")),
            Ok(()) => {}
        }
        for pacer in pacers() {
            let pace = pacer.wait((ticket.queued_at, ticket.task), || ticket.probe());
            ticket.queue.waiting.during(ticket.task, WaitReason::Agent, pace).await;
        }
        // Last, so that a message which cannot leave holds no slot that another could use.
        let slot = take_slot(&ticket).await;
        // The agent may have gone away or been paused during that wait.
        let may_be_away = slot.is_some() && pacers().iter().any(|pacer| pacer.is_paused());
        if !may_be_away && ticket.check_not_paused().is_ok() {
            return Ok(Release { hosted: ticket.current_agent(), link: ticket.link, references, slot });
        }
    }
}

async fn take_slot(ticket: &QueueTicket) -> Option<OwnedSemaphorePermit> {
    let hosted = ticket.needs_slot.then(|| ticket.current_agent())?;
    let slots = ticket.queue.slots(&hosted.policy, ticket.host.store().nodes())?;
    let slot = ticket.host.resumed().then(|()| slots.take());
    ticket.queue.waiting.during(ticket.task, WaitReason::Concurrency, slot).await
}
