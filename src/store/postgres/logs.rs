//! Reading logs. A large row is read in slices on another connection, so that it holds up no other read.

use bytes::Bytes;

use super::Node;
use super::columns::Columns;
use super::connection::Params;
use crate::store::rows::LARGEST_MERGED;
use crate::store::{Detail, READ_SIZE, Result, Row, StoreError, integer};
use crate::task::{Position, TaskId};

/// Rows up to the one that passes `$4` bytes. One of over `$5` bytes has only its sizes. `log` counts from 1.
///
/// The log of an erased task may be removed only in part so far, so it is left out.
const ROWS: &str = "SELECT log, position, outline_size, artifacts_size,
        CASE WHEN size <= $5 THEN outline END AS outline, CASE WHEN size <= $5 THEN artifacts END AS artifacts
    FROM (
        SELECT *, sum(size) OVER (ORDER BY log, position) - size AS before FROM (
            SELECT log, a.*, length(outline) AS outline_size, length(artifacts) AS artifacts_size,
                length(outline)::int8 + coalesce(length(artifacts), 0) AS size
            FROM unnest($1::uuid[], $2::int8[]) WITH ORDINALITY wanted (task, after, log), LATERAL (
                (SELECT position, outline, CASE WHEN $3 THEN artifacts END AS artifacts FROM appends
                WHERE task = wanted.task AND position > wanted.after
                    AND NOT EXISTS (SELECT FROM erased WHERE task = wanted.task)
                ORDER BY position LIMIT 1024)
                UNION ALL
                SELECT r.position, r.content, NULL FROM tasks t,
                    tail_rows(t.id, t.tail_node, t.tail_since, greatest(t.position, wanted.after), 1 << 30) r
                WHERE t.id = wanted.task AND t.tail_node IS NOT NULL) a
            ORDER BY log, position LIMIT 1024) next
    ) sized WHERE before < $4::int8 ORDER BY log, position";

const OUTLINE_SLICE: &str = "SELECT substr(outline, $3, $4) FROM appends WHERE task = $1 AND position = $2";
const ARTIFACTS_SLICE: &str =
    "SELECT substr(artifacts, $3, $4) FROM appends WHERE task = $1 AND position = $2";

/// A row that may be replaced while it is read must come in one piece. Its header and its encryption add a few bytes.
const LARGEST_WHOLE: usize = LARGEST_MERGED + 64;

impl Node {
    /// See [`Store::read_many`](crate::store::Store::read_many).
    pub(super) async fn read_logs(
        &self,
        logs: &[(TaskId, Position)],
        detail: Detail,
    ) -> Result<Vec<Vec<Row>>> {
        let (tasks, starts): (Vec<_>, Vec<_>) =
            logs.iter().map(|&(task, after)| (task.0, integer(after))).unzip();
        let params: &Params =
            &[&tasks, &starts, &(detail == Detail::Whole), &integer(READ_SIZE), &integer(LARGEST_WHOLE)];
        let mut read = vec![Vec::new()];
        for found in self.reads.query(ROWS, params).await? {
            let (log, position) = (found.position("log")? as usize - 1, found.position("position")?);
            let mut columns = [None, None];
            for (bytes, (column, size, slice)) in columns.iter_mut().zip([
                ("outline", "outline_size", OUTLINE_SLICE),
                ("artifacts", "artifacts_size", ARTIFACTS_SLICE),
            ]) {
                *bytes = match (found.try_get::<_, Option<Vec<u8>>>(column)?, found.try_get(size)?) {
                    (None, Some(size)) => {
                        Some(Box::pin(self.read_slices(slice, logs[log].0, position, size)).await?)
                    }
                    (whole, _) => whole.map(Bytes::from),
                };
            }
            let [bytes, artifacts] = columns;
            read.resize_with(log + 1, Vec::new);
            read[log].push(Row { position, bytes: bytes.unwrap_or_default(), artifacts });
        }
        Ok(read)
    }

    async fn read_slices(
        &self,
        sql: &'static str,
        task: TaskId,
        position: Position,
        size: i32,
    ) -> Result<Bytes> {
        // Held for the whole row, so that only a few large rows are in memory before the budget has counted them.
        let (mut bytes, _turn) = (Vec::new(), self.bulk.acquire().await);
        for start in (1..=size).step_by(READ_SIZE) {
            let slice =
                self.pool.query(sql, &[&task.0, &integer(position), &start, &(READ_SIZE as i32)]).await?;
            let slice =
                slice.first().ok_or_else(|| StoreError::Unavailable("the task is being erased".into()))?;
            bytes.extend_from_slice(slice.try_get(0)?);
        }
        Ok(bytes.into())
    }
}
