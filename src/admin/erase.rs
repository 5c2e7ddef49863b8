//! Erasing tasks on request.

use axum::Extension;
use axum::extract::State;
use http::StatusCode;
use serde_json::json;

use super::guard::Permit;
use super::query::{Id, Query};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::protocol::Error;
use crate::store::{Head, Selection};
use crate::task::TaskId;

const LEADS_ELSEWHERE: &str =
    "has tasks of other agents below it, so only an operator of those too can erase it";

pub(super) async fn task(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    Id(id): Id,
) -> Reply {
    let task = TaskId::parse(&id).ok_or_else(Error::task_not_found)?;
    match admin.engine.store().head(task).await? {
        Some(head) => {
            permit.check_task(task, &head.owner, || Error::task_not_found().into())?;
            if !may_erase_tree(&admin, &permit, &head).await? {
                return Err(Problem::new(StatusCode::FORBIDDEN, format!("that task {LEADS_ELSEWHERE}")));
            }
        }
        None if permit.covers_all() => {}
        None => return Err(Error::task_not_found().into()),
    }
    match erase(admin, permit, Selection::Task(task)).await? {
        0 => Err(Error::task_not_found().into()),
        erased => Ok(Json(json!({"erased": erased}))),
    }
}

/// The nameless caller has to be asked for in so many words, since an unset shell variable is empty too.
pub(super) async fn caller(
    State(admin): State<Admin>,
    Extension(permit): Extension<Permit>,
    mut query: Query,
) -> Reply {
    let named = (query.take("caller")?, query.take("anonymous")?);
    query.finish()?;
    let caller = match named {
        (Some(caller), None | Some(false)) => caller,
        (None, Some(true)) => String::new(),
        _ => return Err(Problem::invalid("caller", "give either a caller's name or anonymous=true")),
    };
    permit.note_caller(&caller);
    // curl drops all from a `#` on, so a token's name may arrive as that of its issuer.
    let nothing = format!(
        "nothing was erased: no task of your agents has exactly the caller or user {caller:?}; in a URL, write # as %23"
    );
    let (erased, left) = match permit.covers_all() {
        true => (erase(admin, permit, Selection::Caller(caller)).await?, 0),
        false => to_the_end(async move { erase_within(&admin, &permit, &caller).await }).await??,
    };
    Ok(Json(match (erased, left) {
        (0, 0) => json!({"erased": 0, "note": nothing}),
        (_, 0) => json!({"erased": erased}),
        _ => {
            json!({"erased": erased, "left": left, "note": format!("each task that is left {LEADS_ELSEWHERE}")})
        }
    }))
}

/// For an operator of some agents. Gives how many of the caller's tasks were erased, and how many are left.
async fn erase_within(admin: &Admin, permit: &Permit, caller: &str) -> Result<(usize, usize), Problem> {
    let (mut erased, mut left) = (0, 0);
    for head in admin.tasks_of_caller(permit, caller).await? {
        match may_erase_tree(admin, permit, &head).await? {
            true => erased += admin.engine.erase(Selection::Task(head.id)).await?,
            false => left += 1,
        }
    }
    permit.note_erased(erased);
    Ok((erased, left))
}

/// A task is erased together with those below it.
async fn may_erase_tree(admin: &Admin, permit: &Permit, head: &Head) -> Result<bool, Problem> {
    if permit.covers_all() {
        return Ok(true);
    }
    let below = admin.engine.store().trees().descendants(&head.path()).await?;
    Ok(below.iter().all(|head| permit.covers(&head.owner.agent)))
}

async fn erase(admin: Admin, permit: Permit, selection: Selection) -> Result<usize, Problem> {
    let erased = to_the_end(async move {
        let erased = admin.engine.erase(selection).await;
        erased.inspect(|tasks| permit.note_erased(*tasks))
    });
    Ok(erased.await??)
}
