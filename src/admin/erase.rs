//! Erasing tasks on request.

use axum::extract::State;
use serde_json::json;

use super::query::{Id, Query};
use super::reply::{Json, Problem, Reply};
use super::{Admin, to_the_end};
use crate::protocol::Error;
use crate::store::Selection;
use crate::task::TaskId;

pub(super) async fn task(State(admin): State<Admin>, Id(id): Id) -> Reply {
    let task = TaskId::parse(&id).ok_or_else(Error::task_not_found)?;
    match erase(admin, Selection::Task(task)).await? {
        0 => Err(Error::task_not_found().into()),
        erased => Ok(Json(json!({"erased": erased}))),
    }
}

/// The nameless caller has to be asked for in so many words, since an unset shell variable is empty too.
pub(super) async fn caller(State(admin): State<Admin>, mut query: Query) -> Reply {
    let named = (query.take("caller")?, query.take("anonymous")?);
    query.finish()?;
    let caller = match named {
        (Some(caller), None | Some(false)) => caller,
        (None, Some(true)) => String::new(),
        _ => return Err(Problem::invalid("caller", "give either a caller's name or anonymous=true")),
    };
    Ok(Json(json!({"erased": erase(admin, Selection::Caller(caller)).await?})))
}

async fn erase(admin: Admin, selection: Selection) -> Result<usize, Problem> {
    let erased = to_the_end(async move {
        let erased = admin.engine.erase(selection).await;
        erased.inspect(|tasks| tracing::info!(tasks, "erased on the operator's request"))
    });
    Ok(erased.await??)
}
