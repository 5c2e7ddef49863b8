//! Keeps an agent that hangs or panics from leaving its task without a runner.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::timeout;

use super::agent::Updates;
use super::error::AgentError;
use crate::protocol::Update;

/// How long an agent may take over a call that waits for no work. A send has the whole turn's timeout.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn limited<T>(call: impl Future<Output = Result<T, AgentError>>) -> Result<T, AgentError> {
    limited_to(CALL_TIMEOUT, call).await
}

pub(crate) async fn limited_to<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, AgentError>>,
) -> Result<T, AgentError> {
    let late = |_| AgentError::Broken(format!("the agent did not answer within {limit:?}").into());
    timeout(limit, catch_panic(call)).await.map_err(late)?
}

pub(crate) async fn catch_panic<T>(
    call: impl Future<Output = Result<T, AgentError>>,
) -> Result<T, AgentError> {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|_| Err(panicked()))
}

pub(crate) fn catch_panic_in(updates: Updates) -> impl Stream<Item = Result<Update, AgentError>> {
    AssertUnwindSafe(updates).catch_unwind().map(|item| item.unwrap_or_else(|_| Err(panicked())))
}

fn panicked() -> AgentError {
    AgentError::Invalid("the agent's code panicked".into())
}
