//! What must be found out before a message can leave: the agent's ids for those in it, and that the agent is there.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::calls::{Outcome, within};
use crate::agents::{Agent, AgentError, Call};
use crate::engine::machine::{Input, Needs, Prepared};
use crate::engine::{Engine, Hosted};
use crate::protocol::Result;
use crate::store::Head;
use crate::task::{Link, Owner, TaskId, Turn};

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a message waits for the tasks that it refers to to get their ids from the agent.
const REFERENCE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn prepare(
    engine: Engine,
    hosted: Arc<Hosted>,
    head: Head,
    turn: Arc<Turn>,
    needs: Needs,
    call: Call,
) -> Outcome {
    let agent = &hosted.agent;
    let prepare = async {
        if needs.probe {
            within(PROBE_TIMEOUT, agent.probe(call)).await?;
        }
        let mut prepared = Prepared::default();
        if needs.context {
            prepared.context = Some(context(&engine, &head).await?);
        }
        let give_up_at = Instant::now() + REFERENCE_TIMEOUT;
        for name in &turn.message.reference_task_ids {
            let Some(task) = TaskId::parse(name) else { continue };
            let theirs = reference(&engine, &**agent, &head.owner, task, give_up_at).await?;
            prepared.references.extend(theirs.map(|theirs| (task, theirs)));
        }
        Ok::<_, AgentError>(prepared)
    };
    let prepared = prepare.await;
    // Last, so that no turn holds a place while it waits for one that needs a place.
    let place = match engine.gate(&hosted).filter(|_| needs.place && prepared.is_ok()) {
        Some(gate) => gate.acquire_owned().await.ok(),
        None => None,
    };
    Outcome { place, ..Input::Prepared(prepared).into() }
}

/// Waits for an earlier task of the context to learn what the agent calls it.
async fn context(engine: &Engine, head: &Head) -> Result<Link> {
    for pause in pauses() {
        let context = engine.store().context(&head.owner, &head.context_id).await?.unwrap_or_default();
        if let Some(link) = context.link {
            return Ok(link);
        }
        if context.first_active.is_none_or(|first| first >= head.id) {
            break;
        }
        sleep(pause).await;
    }
    // The agent never named it, so the gateway's id serves both sides.
    Ok(Link { context_id: head.context_id.clone(), ..Link::default() })
}

/// The agent's id of one of the owner's tasks. Any other id never reaches the agent.
async fn reference(
    engine: &Engine,
    agent: &dyn Agent,
    owner: &Owner,
    task: TaskId,
    give_up_at: Instant,
) -> Result<Option<String>> {
    for pause in pauses() {
        match engine.head_if_owned(owner, task).await? {
            Some(head) if !head.link.task_id.is_empty() => return Ok(Some(head.link.task_id)),
            Some(_) if !agent.keeps_tasks() => return Ok(Some(task.to_string())),
            Some(head) if head.active && Instant::now() < give_up_at => sleep(pause).await,
            _ => break,
        }
    }
    Ok(None)
}

/// The store is asked again and again, since the task waited for may be any runner's.
fn pauses() -> impl Iterator<Item = Duration> {
    let next = |pause: &Duration| Some((*pause * 2).min(Duration::from_secs(1)));
    std::iter::successors(Some(Duration::from_millis(2)), next)
}
