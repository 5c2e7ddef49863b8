//! Lets the tables reuse the space of removed rows. Autovacuum comes once a minute, and by then a busy gateway has
//! left many times more dead rows than live ones.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_postgres::Row;

use super::Node;
use super::columns::Columns;
use super::connection::DatabaseConnector;
use crate::store::Result;

const VACUUM_INTERVAL: Duration = Duration::from_secs(2);

/// After this a vacuum is left to the server.
const VACUUM_TIMEOUT: Duration = Duration::from_secs(600);

/// A row of `pieces` is a thousand times as large as the others.
const BLOATED: &str = "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
    WHERE oid = ANY ('{tasks,trees,appends,journal_entries,retry_keys,summaries,webhooks,objects,attachments,pieces}'::regclass[])
        AND pg_has_role(relowner, 'USAGE')
        AND pg_stat_get_dead_tuples(oid)
            > pg_stat_get_live_tuples(oid) / 4 + CASE WHEN relname = 'pieces' THEN 100 ELSE 5000 END";

pub(super) async fn run(node: std::sync::Arc<Node>, connector: DatabaseConnector) {
    loop {
        sleep(VACUUM_INTERVAL).await;
        let started = tokio::time::Instant::now();
        if let Ok(Err(error)) = timeout(VACUUM_TIMEOUT, vacuum(&node, &connector)).await {
            tracing::debug!(%error, "the tables were not vacuumed");
        }
        // A long transaction elsewhere can make every vacuum useless, so it never gets more than a third of the time.
        sleep(2 * started.elapsed()).await;
    }
}

async fn vacuum(node: &Node, connector: &DatabaseConnector) -> Result<()> {
    node.pool.query("SELECT remove_abandoned_journals()", &[]).await?;
    let Some(tables) = node.reads.one(BLOATED, &[], Row::value::<Option<String>>).await?.flatten() else {
        return Ok(());
    };
    let connection = connector.connect(|_| {}).await?;
    connection.client.batch_execute("SET statement_timeout = 0").await?;
    // Truncating would lock out writes.
    Ok(connection.client.batch_execute(&format!("VACUUM (SKIP_LOCKED, TRUNCATE false) {tables}")).await?)
}
