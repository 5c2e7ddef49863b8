//! Finds a task's rows in the table `appends`.
//!
//! The appends of all tasks go to the end of that one table, so a commit writes few pages however many tasks it
//! serves. Each append points to its task's previous one. To avoid walking that whole chain, a log is divided into
//! *segments* of 64 positions, and the table `stretches` holds the last append of each.

use rusqlite::{Connection, Result};

use super::sql::{Sql, pair, value};
use crate::store::{Detail, READ_SIZE, RetryKey, Row, integer};
use crate::task::{Position, TaskId};

/// The positions in a segment, and so the most appends that a reader skips to reach its own.
const SEGMENT_LENGTH: Position = 64;

pub(super) const END: &str =
    "SELECT position, last FROM stretches WHERE task = ? ORDER BY number DESC LIMIT 1";

pub(super) const SEGMENTS: &str =
    "SELECT last FROM stretches WHERE task = ? AND number >= ? AND position > ? ORDER BY number";

pub(super) type AppendId = i64;

/// The end of a log.
#[derive(Clone, Copy, Default)]
pub(super) struct LogEnd {
    pub position: Position,
    pub last: Option<AppendId>,
}

/// Where a task's log ends. It is the default if there is no such task.
pub(super) fn end(db: &Connection, task: TaskId) -> Result<LogEnd> {
    let end = db.one(END, [task], pair::<u32, _>)?;
    Ok(end.map(|(position, last)| LogEnd { position: position.into(), last }).unwrap_or_default())
}

/// The new last append of each segment that some appends have added to.
#[derive(Default)]
pub(super) struct Segments(Vec<(Position, AppendId)>);

impl Segments {
    pub(super) fn add(&mut self, position: Position, append: AppendId) {
        self.0.pop_if(|(earlier, _)| *earlier / SEGMENT_LENGTH == position / SEGMENT_LENGTH);
        self.0.push((position, append));
    }

    pub(super) fn save(self, db: &Connection, task: TaskId) -> Result<()> {
        self.0.into_iter().try_for_each(|(position, last)| {
            let segment = (task, integer(position / SEGMENT_LENGTH), integer(position), last);
            db.run("INSERT OR REPLACE INTO stretches VALUES (?, ?, ?, ?)", segment).map(drop)
        })
    }
}

/// See [`Store::read_many`](crate::store::Store::read_many).
pub(super) fn read_many(
    db: &Connection,
    logs: &[(TaskId, Position)],
    detail: Detail,
) -> Result<Vec<Vec<Row>>> {
    let mut weight = 0;
    let read = |&(task, after): &_| (weight < READ_SIZE).then(|| read(db, task, after, detail, &mut weight));
    logs.iter().map_while(read).collect()
}

/// Reads rows and adds their size to `weight`, until that reaches [`READ_SIZE`].
fn read(
    db: &Connection,
    task: TaskId,
    mut after: Position,
    detail: Detail,
    weight: &mut usize,
) -> Result<Vec<Row>> {
    let mut statement = db.prepare_cached(SEGMENTS)?;
    let mut segments = statement.query((task, integer(after / SEGMENT_LENGTH), integer(after)))?;
    let mut rows = Vec::new();
    while let Some(segment) = segments.next()? {
        for (id, position) in chain(db, segment.get(0)?, after)?.into_iter().rev() {
            let content = "SELECT outline, CASE WHEN ? THEN artifacts END FROM appends WHERE id = ?";
            let (bytes, artifacts): (Vec<u8>, Option<Vec<u8>>) =
                db.prepare_cached(content)?.query_row((detail == Detail::Whole, id), pair)?;
            let row = Row { position, bytes: bytes.into(), artifacts: artifacts.map(Into::into) };
            *weight += row.size();
            rows.push(row);
            if *weight >= READ_SIZE {
                return Ok(rows);
            }
            after = position;
        }
    }
    Ok(rows)
}

/// Removes the appends past `after`, from `last` backwards. Returns the one that ends there.
pub(super) fn cut_back(
    db: &Connection,
    task: TaskId,
    mut last: Option<AppendId>,
    after: Position,
) -> Result<Option<AppendId>> {
    let remove = "DELETE FROM appends WHERE id = ? AND position > ? RETURNING previous";
    while let Some(previous) = db.all(remove, (last, integer(after)), value)?.pop() {
        last = previous;
    }
    db.run("DELETE FROM stretches WHERE task = ? AND number >= ?", (task, integer(after / SEGMENT_LENGTH)))?;
    Ok(last)
}

/// The appends that end past `after`, with their positions, from `last` backwards.
fn chain(db: &Connection, last: AppendId, after: Position) -> Result<Vec<(AppendId, Position)>> {
    let mut link = db.prepare_cached("SELECT previous, position FROM appends WHERE id = ?")?;
    let (mut chain, mut next) = (Vec::new(), Some(last));
    while let Some(id) = next {
        let (previous, position) = link.query_row([id], pair::<_, u32>)?;
        if Position::from(position) <= after {
            break;
        }
        chain.push((id, position.into()));
        next = previous;
    }
    Ok(chain)
}

/// The retry key in the task's first append.
pub(super) fn retry_key(db: &Connection, task: TaskId) -> Result<Option<RetryKey>> {
    let Some(last) = db.one(SEGMENTS, (task, 0, 0), value)? else { return Ok(None) };
    let first = chain(db, last, 0)?.pop().map(|(id, _)| id);
    Ok(db.one("SELECT retry_key FROM appends WHERE id = ?", [first], value)?.flatten())
}
