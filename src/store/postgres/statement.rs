//! The one statement that commits a group of writes, and what its result says of each.

use std::sync::LazyLock;

use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use uuid::Uuid;

use super::Node;
use super::columns::{context_key, owner_key, to_json};
use super::pool::{Failure, Pool};
use crate::store::journal::{EntryId, Tail};
use crate::store::rows::cbor;
use crate::store::{
    Append, Increment, Replaces, Result, StoreError, TreePath, TreeRefusal, Webhook, integer,
};
use crate::task::TaskId;

/// After the node, the stamp and whether the write comes alone: one array for each field of a `file`, and then of an `addition`.
const APPEND_ROWS: &str = "SELECT *, NULL::int8 AS epoch FROM append_rows($1, $2, $3,
    ARRAY(SELECT ROW(f.*)::file FROM unnest(?::bytea[], ?::uuid[], ?::uuid[]) f),
    ARRAY(SELECT ROW(a.*)::addition FROM unnest(
        ?::uuid[], ?::uuid[], ?::uuid[], ?::int8[], ?::int8[], ?::int8[], ?::int2[],
        ?::bool[], ?::bool[], ?::bool[],
        ?::bytea[], ?::bytea[], ?::bytea[], ?::bytea[], ?::bytea[], ?::bytea[],
        ?::bytea[], ?::int8[], ?::bytea[],
        ?::uuid[], ?::uuid[],
        ?::bytea[], ?::text[], ?::bytea[],
        ?::bytea[], ?::bytea[], ?::uuid[],
        ?::int8[], ?::int8[], ?::text[],
        ?::bytea[], ?::bytea[], ?::bytea[], ?::int8[], ?::bool[], ?::bool[],
        ?::bytea[]) a))";

/// The same with the epoch, the entry, and one array for each field of an `increment`.
const EXTEND_LOGS: &str = "SELECT * FROM extend_logs($1, $2, $3, ?, ?, ?, ?,
    ARRAY(SELECT ROW(i.*)::increment FROM unnest(
        ?::int4[], ?::int8[], ?::uuid[], ?::int8[], ?::int8[], ?::int8[], ?::bytea[]) i))";

/// Each half costs the database time even with empty arrays, so a statement has only those that it needs.
static APPENDS: LazyLock<String> = LazyLock::new(|| numbered(APPEND_ROWS));
static INCREMENTS: LazyLock<String> = LazyLock::new(|| numbered(EXTEND_LOGS));
static BOTH: LazyLock<String> = LazyLock::new(|| numbered(&format!("{EXTEND_LOGS} UNION ALL {APPEND_ROWS}")));

type Parameters<'a> = Vec<Box<dyn ToSql + Send + Sync + 'a>>;

/// Writes are known by their *item* numbers. The appends have the first.
#[derive(Default)]
pub(super) struct Statement<'a> {
    /// Its one write may have files, and waits for its task's lock.
    pub is_alone: bool,
    /// In the order of locks.
    pub appends: Vec<&'a Append>,
    /// These go straight into their logs.
    pub increments: Vec<(usize, &'a Increment)>,
    pub settled: Vec<Tail>,
    /// The journal's epoch as it was last heard.
    pub epoch: Option<i64>,
    /// When it was made, and the id of the entry that has `in_entry`. It ends no tail that has begun since.
    pub stamp: EntryId,
    pub in_entry: Vec<(usize, &'a Increment)>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Done(Result<()>),
    /// It is stored, and the task's next increments can go into the journal.
    BeganTail,
    /// It had no effect.
    TryAlone,
}

impl Statement<'_> {
    /// Gives the outcome of each item, and the journal's epoch if the statement has looked at that.
    pub(super) async fn run(&self, pool: &Pool, node: &Node) -> Result<(Vec<Outcome>, Option<i64>), Failure> {
        let mut columns: Parameters = vec![Box::new(node.id), Box::new(self.stamp), Box::new(self.is_alone)];
        let increments = self.increments.len() + self.in_entry.len();
        let extends = increments + self.settled.len() > 0;
        if extends {
            columns.extend(self.increment_columns());
        }
        if !self.appends.is_empty() {
            columns.extend(append_columns(&self.appends));
        }
        let sql = match (extends, self.appends.is_empty()) {
            (false, _) => &APPENDS,
            (true, true) => &INCREMENTS,
            (true, false) => &BOTH,
        };
        let params: Vec<_> = columns.iter().map(|column| &**column as &(dyn ToSql + Sync)).collect();
        let (mut outcomes, mut epoch) = (vec![Outcome::Done(Ok(())); self.appends.len() + increments], None);
        for row in pool.try_query(sql, &params).await? {
            epoch = epoch.or(read_result(node, &row, &mut outcomes).map_err(Failure::Server)?);
        }
        if epoch != self.epoch {
            self.in_entry.iter().for_each(|(item, _)| outcomes[*item] = Outcome::TryAlone);
        }
        let ends = self.appends.iter().map(|append| (append.head.id, append.head.position)).enumerate();
        let more =
            self.increments.iter().chain(&self.in_entry).map(|(item, it)| (*item, (it.task, it.events.end)));
        let is_stored = |item: usize| matches!(outcomes[item], Outcome::Done(Ok(())) | Outcome::BeganTail);
        node.announce_growth(ends.chain(more).filter(|(item, _)| is_stored(*item)).map(|(_, end)| end));
        Ok((outcomes, epoch))
    }

    fn increment_columns(&self) -> Parameters<'_> {
        let in_entry = || self.in_entry.iter().map(|(_, increment)| increment);
        // A tail comes before the increment that follows it.
        let tails = self.settled.iter().map(|tail| (None, Some(tail.since), &tail.joined));
        let new = self.increments.iter().map(|&(item, increment)| (Some(item as i32), None, increment));
        let batch: Vec<_> = tails.chain(new).collect();
        vec![
            Box::new(self.epoch),
            column(in_entry(), |it| it.task.0),
            column(in_entry(), |it| integer(it.events.end)),
            column(in_entry(), |it| it.events.to_row()),
            column(&batch, |(item, ..)| *item),
            column(&batch, |(_, settles, _)| *settles),
            column(&batch, |(.., it)| it.task.0),
            column(&batch, |(.., it)| integer(it.events.after)),
            column(&batch, |(.., it)| integer(it.events.end)),
            column(&batch, |(.., it)| it.updated),
            column(&batch, |(.., it)| it.events.to_row()),
        ]
    }
}

fn append_columns<'a>(appends: &'a [&'a Append]) -> Parameters<'a> {
    let files = || appends.iter().flat_map(|append| &append.files);
    let new_tasks = || appends.iter().map(|append| (append.after() == 0).then_some(&append.head));
    vec![
        column(files(), |file| &file.digest[..]),
        column(files(), |file| file.key),
        column(files(), |file| file.object),
        column(appends, |a| a.head.id.0),
        column(appends, |a| owner_key(&a.head.owner)),
        column(appends, |a| context_key(&a.head.owner, &a.head.context_id)),
        column(appends, |a| integer(a.after())),
        column(appends, |a| integer(a.head.position)),
        column(appends, |a| a.head.updated),
        column(appends, |a| a.head.state as i16),
        column(appends, |a| a.head.listed),
        column(appends, |a| a.head.active),
        column(appends, |a| a.notifies()),
        column(appends, |a| a.head.owner.agent.as_bytes()),
        column(appends, |a| a.head.owner.caller.as_bytes()),
        column(appends, |a| a.head.context_id.as_bytes()),
        column(appends, |a| a.head.link.task_id.as_bytes()),
        column(appends, |a| a.head.link.context_id.as_bytes()),
        column(appends, |a| a.head.link.endpoint.as_bytes()),
        column(appends, |a| &a.row.bytes[..]),
        column(appends, |a| a.row.replaces_after.map(integer)),
        column(appends, |a| a.row.summary.as_deref()),
        column(appends, |a| a.claim.map(|claim| Uuid::from_bytes(claim.key))),
        column(appends, |a| match a.claim?.replaces {
            Replaces::Nothing => None,
            Replaces::Attempt(task) => Some(task.0),
            Replaces::Anything => Some(uuid::Uuid::max()),
        }),
        column(appends, |a| a.webhook.as_ref().map(|webhook| webhook.config.id.as_bytes())),
        column(appends, |a| a.webhook.as_deref().map(Webhook::receiver)),
        column(appends, |a| a.webhook.as_ref().map(to_json)),
        column(appends, |a| a.failure.as_ref().map(|failure| to_json(&failure.kind))),
        column(appends, |a| a.failure.as_ref().map(|failure| failure.reason.as_bytes())),
        column(appends, |a| a.supersedes.map(|task| task.0)),
        column(appends, |a| a.head.queued_since),
        column(appends, |a| a.head.renewed),
        column(appends, |a| a.head.link.session.to_column()),
        column(new_tasks(), |head| head?.lineage.as_ref().map(|lineage| cbor::encode(lineage, 256))),
        column(new_tasks(), |head| Some(TreePath::above(head?.as_child()?)?.0)),
        column(new_tasks(), |head| Some(head?.as_child()?.user.name.as_bytes())),
        column(appends, |a| a.tree_limit.map(integer)),
        column(appends, |a| a.head.delegation_closed),
        column(appends, |a| a.cascades),
        column(appends, |a| a.head.message_ids.as_column().as_bytes()),
    ]
}

fn column<'a, S: IntoIterator, T: ToSql + Send + Sync + 'a>(
    source: S,
    field: impl Fn(S::Item) -> T,
) -> Box<dyn ToSql + Send + Sync + 'a> {
    Box::new(source.into_iter().map(field).collect::<Vec<_>>())
}

/// Gives each `?` its number, from 4 on.
fn numbered(sql: &str) -> String {
    let piece = |(number, piece): (usize, &str)| match piece.strip_suffix('?') {
        Some(before) => format!("{before}${number}"),
        None => piece.to_owned(),
    };
    (4..).zip(sql.split_inclusive('?')).map(piece).collect()
}

/// Returns the epoch, if the row has that.
fn read_result(node: &Node, row: &Row, outcomes: &mut [Outcome]) -> Result<Option<i64>> {
    if let Some(item) = row.try_get::<_, Option<i32>>("item")? {
        outcomes[item as usize] = match row.try_get("why")? {
            "locked" => Outcome::TryAlone,
            "tail" => Outcome::BeganTail,
            why => Outcome::Done(Err(refusal(why, row.try_get::<_, Option<Uuid>>("holder")?.map(TaskId)))),
        };
    }
    if let Some(receiver) = row.try_get("woken")? {
        node.wakeups.add(receiver);
    }
    Ok(row.try_get("epoch")?)
}

pub(super) fn refusal(why: &str, holder: Option<TaskId>) -> StoreError {
    match (why, holder) {
        ("claimed", Some(holder)) => StoreError::Claimed(holder),
        ("object gone", _) => StoreError::ObjectGone,
        ("parent gone", _) => StoreError::Tree(TreeRefusal::ParentGone),
        ("tree closed", _) => StoreError::Tree(TreeRefusal::Closed),
        ("tree full", _) => StoreError::Tree(TreeRefusal::Full),
        _ => StoreError::Fenced,
    }
}
