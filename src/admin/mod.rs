//! The operator's API, console and metrics. The API sees every caller's tasks, so it has a listener of its own.

mod agents;
mod body;
mod cluster;
mod console;
mod content;
mod dead_letters;
mod erase;
mod guard;
mod health;
mod keys;
mod made_token;
mod markdown;
mod metrics;
mod observed;
mod playground;
mod query;
mod quotas;
mod registration;
mod reply;
mod routes;
mod search;
mod sign_in;
mod tasks;
mod traffic;
mod tree;
mod usage;

use std::sync::Arc;

use axum::Router;
use http::StatusCode;

use crate::access::Access;
use crate::bindings::Service;
use crate::engine::Engine;
use crate::registry::Registry;
use guard::Permit;
use reply::Problem;

pub(crate) use cluster::share_figures;
pub(crate) use guard::audit_refusal;
pub(crate) use made_token::{
    CHALLENGE_HEADER, MadeToken, PROOF_HEADER, TOKEN_FILE, TOKEN_FILE_HEADER, token_proof,
};

#[derive(Clone)]
struct Admin {
    engine: Engine,
    access: Arc<Access>,
    service: Arc<Service>,
    registry: Arc<Registry>,
    made_token: Arc<MadeToken>,
    checks: Arc<health::Checks>,
    letters_in_use: dead_letters::LettersInUse,
}

pub(crate) fn router(
    engine: Engine,
    access: Arc<Access>,
    service: Arc<Service>,
    registry: Arc<Registry>,
    made_token: Arc<MadeToken>,
) -> Router {
    let (checks, letters_in_use) = Default::default();
    routes::router(Admin { engine, access, service, registry, made_token, checks, letters_in_use })
}

impl Admin {
    /// The agents to search: the one that is `wanted`, or else all, as far as the permit covers them. `None` stands for all.
    async fn agents_to_search(
        &self,
        permit: &Permit,
        wanted: Option<String>,
    ) -> Result<Vec<Option<String>>, Problem> {
        match wanted {
            Some(agent) => permit.check_agent(&agent).map(|()| vec![Some(agent)]),
            None if permit.covers_all() => Ok(vec![None]),
            None => {
                let all = self.engine.store().agents().await?;
                Ok(all.into_iter().filter(|agent| permit.covers(agent)).map(Some).collect())
            }
        }
    }
}

/// Runs `work` to its end, even if the operator hangs up.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T, Problem> {
    tokio::spawn(work)
        .await
        .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the request was cut short"))
}
