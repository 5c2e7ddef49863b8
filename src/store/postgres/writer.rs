//! Group commit: all the small appends that are waiting go to the database in one call, and share one sync.
//!
//! An append that could hold up the others goes alone, on another connection: one that is large, has files, finds
//! its task locked, or was in a batch that the database refused.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio_postgres::Row;
use uuid::Uuid;

use super::Node;
use super::columns::{Columns, context_key, owner_key, to_json};
use super::connection::Params;
use super::pool::{Failure, Pool};
use crate::store::rows::LARGEST_MERGED;
use crate::store::{Append, Result, StoreError, Webhook, integer};
use crate::task::TaskId;

/// The bounds on a batch, and so on how long its first append waits for its last.
const BATCH: usize = 256;
const BATCH_BYTES: usize = 512 << 10;

/// One array for each field of a `file`, and then of an `addition`.
const APPEND_ROWS: &str = "SELECT * FROM append_rows($1, $2,
    ARRAY(SELECT ROW(f.*)::file FROM unnest($3::bytea[], $4::uuid[], $5::uuid[]) f),
    ARRAY(SELECT ROW(a.*)::addition FROM unnest(
        $6::uuid[], $7::uuid[], $8::uuid[], $9::int8[], $10::int8[], $11::int8[], $12::int2[],
        $13::bool[], $14::bool[], $15::bool[],
        $16::bytea[], $17::bytea[], $18::bytea[], $19::bytea[], $20::bytea[], $21::bytea[],
        $22::bytea[], $23::int8[], $24::bytea[],
        $25::uuid[], $26::uuid[],
        $27::bytea[], $28::text[], $29::bytea[],
        $30::bytea[], $31::bytea[], $32::uuid[],
        $33::int8[], $34::int8[], $35::text[]) a))";

pub(super) struct Job {
    append: Append,
    reply: oneshot::Sender<Verdict>,
}

#[expect(clippy::large_enum_variant, reason = "it lives briefly")]
enum Verdict {
    Final(Result<()>),
    TryAlone(Append),
}

pub(super) async fn append(node: &Node, jobs: &mpsc::UnboundedSender<Job>, mut append: Append) -> Result<()> {
    let is_large = append.row.bytes.len() > LARGEST_MERGED;
    if !is_large && append.files.is_empty() {
        let (reply, verdict) = oneshot::channel();
        let _ = jobs.send(Job { append, reply });
        match verdict.await.map_err(|_| StoreError::Unavailable("its writer has stopped".into()))? {
            Verdict::Final(result) => return result,
            Verdict::TryAlone(returned) => append = returned,
        }
    }
    let _turn = node.bulk.acquire().await;
    // Boxed, so that this rare path does not add to the size of every append's future.
    Box::pin(commit(&node.pool, node, &[&append], true))
        .await?
        .pop()
        .flatten()
        .unwrap_or(Err(StoreError::Fenced))
}

/// `pool` is the writer's own, so that reads never keep it waiting.
pub(super) async fn run(node: Arc<Node>, pool: Pool, mut jobs: mpsc::UnboundedReceiver<Job>) {
    while let Some(first) = jobs.recv().await {
        // Tasks that the last commit woke are about to append again.
        tokio::task::yield_now().await;
        let (mut bytes, mut batch) = (first.append.row.bytes.len(), vec![first]);
        while batch.len() < BATCH
            && bytes < BATCH_BYTES
            && let Ok(job) = jobs.try_recv()
        {
            bytes += job.append.row.bytes.len();
            batch.push(job);
        }
        // The order of locks. An append that claims a key is a task's first, and has no row to wait for.
        batch.sort_by_key(|job| (job.append.claim.map(|claim| claim.key), job.append.head.id));

        let appends: Vec<_> = batch.iter().map(|job| &job.append).collect();
        let results = match commit(&pool, &node, &appends, false).await {
            Ok(results) => results,
            Err(Failure::Statement(_)) => vec![None; batch.len()],
            // Those that are waiting fail too, or each batch would add a time-out to their wait.
            Err(Failure::Server(error)) => {
                batch.extend(std::iter::from_fn(|| jobs.try_recv().ok()));
                vec![Some(Err(error)); batch.len()]
            }
        };
        for (Job { append, reply }, result) in batch.into_iter().zip(results) {
            let _ = reply.send(result.map_or(Verdict::TryAlone(append), Verdict::Final));
        }
    }
}

/// An append has no result if its task was locked.
async fn commit(
    pool: &Pool,
    node: &Node,
    batch: &[&Append],
    is_alone: bool,
) -> Result<Vec<Option<Result<()>>>, Failure> {
    fn column<'a, T>(batch: &[&'a Append], field: impl Fn(&'a Append) -> T) -> Vec<T> {
        batch.iter().copied().map(field).collect()
    }
    let files = || batch.iter().flat_map(|append| &append.files);
    let params: &Params = &[
        &node.id,
        &is_alone,
        &files().map(|file| &file.digest[..]).collect::<Vec<_>>(),
        &files().map(|file| file.key).collect::<Vec<_>>(),
        &files().map(|file| file.object).collect::<Vec<_>>(),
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
        &column(batch, |a| &a.row.bytes[..]),
        &column(batch, |a| a.row.replaces_after.map(integer)),
        &column(batch, |a| a.row.summary.as_deref()),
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
    let mut results = vec![Some(Ok(())); batch.len()];
    for row in pool.try_query(APPEND_ROWS, params).await? {
        read_result(node, &row, &mut results).map_err(Failure::Server)?;
    }
    let stored = batch.iter().zip(&results).filter(|(_, result)| matches!(result, Some(Ok(()))));
    node.announce_growth(stored.map(|(append, _)| (append.head.id, append.head.position)));
    Ok(results)
}

fn read_result(node: &Node, row: &Row, results: &mut [Option<Result<()>>]) -> Result<()> {
    match row.value::<Option<i32>>()? {
        Some(item) => {
            let (why, holder) = (row.try_get("why")?, row.try_get::<_, Option<Uuid>>("holder")?);
            results[item as usize] = (why != "locked").then(|| Err(refusal(why, holder.map(TaskId))));
        }
        None => node.wakeups.add(row.try_get("woken")?),
    }
    Ok(())
}

pub(super) fn refusal(why: &str, holder: Option<TaskId>) -> StoreError {
    match (why, holder) {
        ("claimed", Some(holder)) => StoreError::Claimed(holder),
        ("object gone", _) => StoreError::ObjectGone,
        _ => StoreError::Fenced,
    }
}
