//! Decides whether a request is a child of the task that it names.

use std::sync::Arc;

use http::HeaderMap;

use crate::engine::{Caller, Engine, OpenTurn};
use crate::protocol::{Error, ErrorKind, Result, SendMessageRequest};
use crate::store::{END_OF_QUEUE, TreeRefusal};
use crate::task::{Ancestor, Lineage, PARENT_FIELD, ParentReference, TaskId, User};

/// The task that a request names as its parent, where the caller is that task's agent.
struct Parent {
    /// The lineage that a child of this task would have.
    lineage: Arc<Lineage>,
    /// Whether its agent has ended it. A task that the gateway cut short does not count, or an agent that has not
    /// noticed yet could go on making unlinked calls.
    has_ended: bool,
}

/// The lineage of the task that `request` opens, if its `headers` name a task that the caller is working on. A call of an
/// extension's method has no such request.
pub(crate) async fn child_lineage(
    engine: &Engine,
    caller: &Caller,
    headers: &HeaderMap,
    request: Option<&SendMessageRequest>,
    depth_limit: usize,
) -> Result<Option<Arc<Lineage>>> {
    let Some(reference) = ParentReference::read(headers, engine.storage().id().await?)? else {
        return Ok(None);
    };
    let Some(Parent { lineage, has_ended }) = find_parent(engine, caller, reference.task()).await? else {
        check_not_erased(engine, caller, reference).await?;
        // The same error for an unknown task and for someone else's, so that it does not reveal which exist.
        let problem =
            "names no task that this caller is working on; its agent's `calls_as` must name the caller";
        return no_link(reference, problem);
    };
    match request {
        Some(request) if has_ended => {
            let as_child = Caller { lineage: Some(lineage.clone()), ..caller.clone() };
            if !engine.is_retry(&as_child, request.clone()).await? {
                check_not_in_users_context(engine, &as_child, request).await?;
                return no_link(reference, ENDED);
            }
        }
        None if has_ended => return no_link(reference, ENDED),
        // The store checks the ancestors as it opens the task.
        Some(_) => {}
        None => check_ancestors(engine, &lineage, &caller.owner.agent).await?,
    }
    check_limits(engine, &lineage, &caller.owner.agent, depth_limit)?;
    Ok(Some(lineage))
}

/// The user of the task that `headers` name, if the caller is that task's agent. Nothing else is checked.
pub(crate) async fn linked_user(
    engine: &Engine,
    caller: &Caller,
    headers: &HeaderMap,
) -> Result<Option<Arc<str>>> {
    let Ok(Some(reference)) = ParentReference::read(headers, engine.storage().id().await?) else {
        return Ok(None);
    };
    Ok(find_parent(engine, caller, reference.task()).await?.map(|parent| parent.lineage.user.name.clone()))
}

const ENDED: &str = "names a task that has ended";

fn no_link<T>(reference: ParentReference, problem: &str) -> Result<Option<T>> {
    match reference {
        ParentReference::InHeader(_) => Err(Error::invalid(PARENT_FIELD, problem)),
        ParentReference::InTraceState(parent) => {
            tracing::debug!(%parent, problem, "a parent in tracestate was ignored");
            Ok(None)
        }
    }
}

async fn find_parent(engine: &Engine, caller: &Caller, task: TaskId) -> Result<Option<Parent>> {
    let (OpenTurn { owner, lineage }, has_ended) = match engine.open_turns.find(task) {
        Some(turn) => (turn, false),
        None => {
            let Some(head) = engine.store().head(task).await? else { return Ok(None) };
            let has_ended = !head.is_unfinished();
            (OpenTurn { owner: head.owner, lineage: head.lineage }, has_ended)
        }
    };
    if !engine.policy(&owner.agent).has_caller_name(&caller.owner.caller) {
        return Ok(None);
    }
    let of_root = || Lineage { user: User::named(owner.caller), ancestors: Vec::new() };
    let mut lineage = lineage.map_or_else(of_root, Arc::unwrap_or_clone);
    lineage.ancestors.push(Ancestor { task, agent: owner.agent, called_as: caller.owner.caller.clone() });
    Ok(Some(Parent { lineage: lineage.into(), has_ended }))
}

/// Refuses an agent's call for an erased task. If the link were just ignored, the call would store the user's data
/// again, where erasing that user would not find it.
async fn check_not_erased(engine: &Engine, caller: &Caller, reference: ParentReference) -> Result<()> {
    let is_agent = || engine.agents().iter().any(|agent| agent.policy.has_caller_name(&caller.owner.caller));
    if let ParentReference::InTraceState(task) = reference
        && engine.store().trees().was_erased_unfinished(task).await?
        && is_agent()
    {
        return Err(Error::new(ErrorKind::DelegationRefused, TreeRefusal::ParentGone.to_string()));
    }
    Ok(())
}

/// Refuses a message to a user's context whose parent has ended. If the link were just ignored, the message would
/// go to a context that all of the caller's users share.
async fn check_not_in_users_context(
    engine: &Engine,
    as_child: &Caller,
    request: &SendMessageRequest,
) -> Result<()> {
    let (owner, user) = (&as_child.owner, as_child.user());
    if let Some(context) =
        request.message.as_ref().map(|message| &message.context_id).filter(|id| !id.is_empty())
        && *user != owner.caller
        && engine.store().context(owner, user, context, END_OF_QUEUE).await?.is_some()
    {
        return Err(Error::invalid(
            "message.contextId",
            "was opened for a user, and the task that this call is for has ended",
        ));
    }
    Ok(())
}

async fn check_ancestors(engine: &Engine, lineage: &Lineage, agent: &str) -> Result<()> {
    for ancestor in &lineage.ancestors {
        if engine.store().head(ancestor.task).await?.is_some_and(|head| head.delegation_closed) {
            return Err(lineage.refusal(agent, TreeRefusal::Closed));
        }
    }
    Ok(())
}

fn check_limits(engine: &Engine, lineage: &Lineage, agent: &Arc<str>, depth_limit: usize) -> Result<()> {
    let is_loop = lineage.ancestors.iter().any(|ancestor| ancestor.agent == *agent);
    let reason = if lineage.ancestors.len() > depth_limit {
        format!("the call is over the limit of {depth_limit} levels in `limits.delegation_depth`")
    } else if is_loop && engine.policy(agent).concurrency.is_some() {
        // Refuse even if a slot is free now, since enough concurrent loops would hold all slots and deadlock.
        format!("the agent {agent} has a `concurrency` limit, so a loop through it could wait for itself")
    } else {
        return Ok(());
    };
    Err(lineage.refusal(agent, reason))
}
