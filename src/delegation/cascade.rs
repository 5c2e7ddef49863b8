//! Cancels the open tasks below one that was canceled, timed out or was ended by an operator.
//!
//! The store records such pending work as a *cascade*, and keeps it until every open descendant has its own cancel
//! stored. Repeating it is harmless, so any node runs any cascade that it finds.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::engine::Engine;
use crate::protocol::{ErrorKind, Result};
use crate::store::{Cascade, Head};

/// How often the store is polled for cascades that this node was not told of: those of other nodes, and those whose
/// append was reported as failed. It is also the delay before a failed cascade is retried.
const CASCADE_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Cancels in flight for one cascade. They share commits.
const CONCURRENT_CANCELS: usize = 128;

/// Returns when the engine stops.
pub(crate) async fn run_cascades(engine: Engine) {
    engine.stages.handing_over.run_until_cancelled(run_forever(&engine)).await;
}

async fn run_forever(engine: &Engine) {
    let (mut running, mut started) = (JoinSet::new(), HashSet::new());
    loop {
        while let Some(Ok(ended)) = running.try_join_next() {
            started.remove(&ended);
        }
        let found = engine.store().trees().cascades().await.unwrap_or_default();
        for cascade in found.into_iter().filter(|cascade| started.insert(cascade.clone())) {
            running.spawn(run_to_end(engine.clone(), cascade));
        }
        let _ = timeout(CASCADE_POLL_INTERVAL, engine.has_cascade.notified()).await;
    }
}

async fn run_to_end(engine: Engine, cascade: Cascade) -> Cascade {
    while let Err(error) = run(&engine, &cascade).await {
        tracing::warn!(%error, "a cancel has not reached all tasks below its own yet; the gateway keeps trying");
        sleep(CASCADE_POLL_INTERVAL).await;
    }
    cascade
}

async fn run(engine: &Engine, cascade: &Cascade) -> Result<()> {
    let trees = engine.store().trees();
    let mut open = trees.descendants(&cascade.path).await?;
    open.retain(|head| !head.state.is_terminal());
    // Parents first, so that an agent learns of its own cancel before it sees its child's.
    open.sort_by_key(Head::depth);
    let cancels = stream::iter(open).map(|head| async move { engine.cancel_by_ancestor(&head).await });
    // Try them all before looking at errors, so that one unreachable task does not block the others.
    let outcomes: Vec<_> = cancels.buffer_unordered(CONCURRENT_CANCELS).collect().await;
    // Any other error means that the task is erased or damaged, which no retry changes.
    if let Some(error) =
        outcomes.into_iter().filter_map(Result::err).find(|it| it.kind == ErrorKind::Unavailable)
    {
        return Err(error);
    }
    Ok(trees.end_cascade(cascade).await?)
}
