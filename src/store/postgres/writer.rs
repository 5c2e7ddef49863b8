//! Group commit: all the appends that are waiting go to the database in one call, and share one sync.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_postgres::Row;
use uuid::Uuid;

use super::Node;
use super::columns::{Columns, context_key, owner_key, to_json};
use super::connection::Params;
use super::pool::Pool;
use crate::store::packed::Packed;
use crate::store::{Append, Result, StoreError, Webhook, integer};

/// The bounds on a batch, and so on how long its first append waits for its last.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 4 << 20;

/// One array for each field of an `addition`.
const APPEND_ALL: &str = "SELECT * FROM append_all($1, ARRAY(SELECT ROW(a.*)::addition FROM unnest(
    $2::uuid[], $3::uuid[], $4::uuid[], $5::int8[], $6::int8[], $7::int8[], $8::int2[],
    $9::bool[], $10::bool[], $11::bool[],
    $12::bytea[], $13::bytea[], $14::bytea[], $15::bytea[], $16::bytea[], $17::bytea[],
    $18::bytea[], $19::bytea[],
    $20::uuid[], $21::uuid[],
    $22::bytea[], $23::text[], $24::bytea[],
    $25::bytea[], $26::bytea[], $27::uuid[],
    $28::int8[], $29::int8[], $30::text[]) a))";

pub(super) struct Job {
    append: Append,
    events: Packed,
    reply: oneshot::Sender<Result<()>>,
}

pub(super) async fn append(jobs: &mpsc::UnboundedSender<Job>, append: Append) -> Result<()> {
    let (reply, answer) = oneshot::channel();
    // Encoded here, so that the one writer does only what no other task can.
    let _ = jobs.send(Job { events: Packed::new(&append.events), append, reply });
    answer.await.map_err(|_| StoreError::Unavailable("its writer has stopped".into()))?
}

/// `pool` is the writer's own, so that reads never keep it waiting.
pub(super) async fn run(node: Arc<Node>, pool: Pool, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = jobs.recv().await {
        // Tasks that the last commit woke are about to append again.
        tokio::task::yield_now().await;
        let (mut bytes, mut batch) = (first.events.size(), vec![first]);
        while batch.len() < BATCH
            && bytes < BATCH_BYTES
            && let Ok(job) = jobs.try_recv()
        {
            bytes += job.events.size();
            batch.push(job);
        }
        // The order of locks. An append that claims a key is a task's first, and has no row to wait for.
        batch.sort_by_key(|job| (job.append.claim.map(|claim| claim.key), job.append.head.id));

        match commit(&pool, &node, &batch).await {
            Ok(verdicts) => {
                let stored = batch.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
                node.announce_growth(stored.map(|(job, _)| (job.append.head.id, job.append.head.position)));
                batch.into_iter().zip(verdicts).for_each(|(job, verdict)| drop(job.reply.send(verdict)));
            }
            // Those that are waiting fail too, or each batch would add a time-out to their wait.
            Err(error) => {
                let waiting = std::iter::from_fn(|| jobs.try_recv().ok());
                batch.into_iter().chain(waiting).for_each(|job| drop(job.reply.send(Err(error.clone()))));
            }
        }
    }
}

async fn commit(pool: &Pool, node: &Node, batch: &[Job]) -> Result<Vec<Result<()>>> {
    fn column<'a, T>(batch: &'a [Job], field: impl Fn(&'a Append) -> T) -> Vec<T> {
        batch.iter().map(|job| field(&job.append)).collect()
    }
    let params: &Params = &[
        &node.id,
        &column(batch, |a| a.head.id.0),
        &column(batch, |a| owner_key(&a.head.owner)),
        &column(batch, |a| context_key(&a.head.owner, &a.head.context_id)),
        &column(batch, |a| integer(a.after())),
        &column(batch, |a| integer(a.head.position)),
        &column(batch, |a| a.head.updated),
        &column(batch, |a| a.head.state as i16),
        &column(batch, |a| a.head.listed),
        &column(batch, |a| a.head.active),
        &column(batch, Append::notifies),
        &column(batch, |a| a.head.owner.agent.as_bytes()),
        &column(batch, |a| a.head.owner.caller.as_bytes()),
        &column(batch, |a| a.head.context_id.as_bytes()),
        &column(batch, |a| a.head.link.task_id.as_bytes()),
        &column(batch, |a| a.head.link.context_id.as_bytes()),
        &column(batch, |a| a.head.link.endpoint.as_bytes()),
        &batch.iter().map(|job| &job.events.outline[..]).collect::<Vec<_>>(),
        &batch.iter().map(|job| job.events.artifacts.as_deref()).collect::<Vec<_>>(),
        &column(batch, |a| a.claim.map(|claim| Uuid::from_bytes(claim.key))),
        &column(batch, |a| a.claim.and_then(|claim| claim.replaces).map(|task| task.0)),
        &column(batch, |a| a.webhook.as_ref().map(|webhook| webhook.config.id.as_bytes())),
        &column(batch, |a| a.webhook.as_deref().map(Webhook::receiver)),
        &column(batch, |a| a.webhook.as_ref().map(to_json)),
        &column(batch, |a| a.failure.as_ref().map(|failure| to_json(&failure.kind))),
        &column(batch, |a| a.failure.as_ref().map(|failure| failure.reason.as_bytes())),
        &column(batch, |a| a.supersedes.map(|task| task.0)),
        &column(batch, |a| a.head.queued_since),
        &column(batch, |a| a.head.renewed),
        &column(batch, |a| a.head.link.session.to_column()),
    ];
    let mut verdicts = vec![Ok(()); batch.len()];
    for row in pool.query(APPEND_ALL, params).await? {
        match row.value::<Option<i32>>()? {
            Some(item) => verdicts[item as usize] = Err(refusal(&row)?),
            None => node.wakeups.add(row.try_get("woken")?),
        }
    }
    Ok(verdicts)
}

fn refusal(row: &Row) -> Result<StoreError> {
    if row.try_get::<_, Option<Uuid>>("holder")?.is_none() {
        return Ok(StoreError::Fenced);
    }
    Ok(StoreError::Claimed(row.task("holder")?))
}
