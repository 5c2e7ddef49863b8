//! The operator's API. It sees every caller's tasks, so it has a listener of its own.

mod dead_letters;
mod erase;
mod query;
mod reply;

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get};
use http::StatusCode;

use crate::engine::Engine;
use reply::Problem;

#[derive(Clone)]
struct Admin {
    engine: Engine,
    /// Held while a dead letter is replayed or discarded, so that each is dealt with once.
    settling: Arc<tokio::sync::Mutex<()>>,
}

pub(crate) fn router(engine: Engine) -> Router {
    let letter = get(dead_letters::get).post(dead_letters::replay).delete(dead_letters::discard);
    Router::new()
        .route("/api/dead-letters", get(dead_letters::list))
        .route("/api/dead-letters/groups", get(dead_letters::groups))
        .route("/api/dead-letters/{id}", letter)
        .route("/api/tasks", delete(erase::caller))
        .route("/api/tasks/{id}", delete(erase::task))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the path takes another method")
        })
        .fallback(async || Problem::not_found("the admin API has no such path"))
        .with_state(Admin { engine, settling: Arc::default() })
}

/// Runs `work` to its end, even if the operator hangs up.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T, Problem> {
    tokio::spawn(work)
        .await
        .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the request was cut short"))
}
