//! The figures that nodes share with each other.

use std::collections::HashMap;

use tokio_postgres::Row;
use uuid::Uuid;

use super::Node;
use super::columns::Columns;
use crate::store::{Figures, Result, SharedFigures};
use crate::task::Millis;

const SHARE: &str = "INSERT INTO figures SELECT series, start, $1, now(), content
    FROM unnest($2::uuid[], $3::int8[], $4::bytea[]) f (series, start, content)
    ON CONFLICT (series, start, node) DO UPDATE SET written = excluded.written, content = excluded.content";

const OF_OTHERS: &str = "SELECT series, start, content,
        (SELECT status FROM gateways WHERE id = node) IS NOT DISTINCT FROM 'alive' AS is_alive
    FROM figures WHERE series = ANY ($2) AND start >= $3 AND node <> $1";

const FORGET: &str = "DELETE FROM figures WHERE (series, start, node) IN (
    SELECT series, start, node FROM figures WHERE written < now() - interval '75 minutes' FOR UPDATE SKIP LOCKED)";

impl Node {
    pub(super) async fn write_figures(&self, figures: &[Figures]) -> Result<()> {
        let series: Vec<_> = figures.iter().map(|it| series_key(&it.series)).collect();
        let starts: Vec<_> = figures.iter().map(|it| it.start).collect();
        let contents: Vec<_> = figures.iter().map(|it| &it.content[..]).collect();
        self.pool.query(SHARE, &[&self.id, &series, &starts, &contents]).await.map(drop)
    }

    pub(super) async fn read_figures(&self, series: &[String], since: Millis) -> Result<Vec<SharedFigures>> {
        let names: HashMap<_, _> = series.iter().map(|name| (series_key(name), name)).collect();
        let read = |row: &Row| {
            let figures = Figures {
                series: names[&row.value::<Uuid>()?].clone(),
                start: row.try_get("start")?,
                content: row.try_get("content")?,
            };
            Ok(SharedFigures { figures, is_node_alive: row.try_get("is_alive")? })
        };
        self.pool.all(OF_OTHERS, &[&self.id, &Vec::from_iter(names.keys()), &since], read).await
    }

    pub(super) async fn delete_old_figures(&self) -> Result<()> {
        self.pool.query(FORGET, &[]).await.map(drop)
    }
}

/// A name may hold a URL, and an index entry cannot be long.
fn series_key(name: &str) -> Uuid {
    Uuid::from_bytes(*blake3::hash(name.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
