//! Bringing the schema up to date, whichever nodes do so at the same moment.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::Refusal;

/// The schema's version is the number of these that have run. Never change one that was released.
const MIGRATIONS: [&str; 2] = [
    concat!(
        include_str!("migrations/001/tables.sql"),
        include_str!("migrations/001/tasks.sql"),
        include_str!("migrations/001/webhooks.sql"),
        include_str!("migrations/001/nodes.sql"),
    ),
    concat!(
        include_str!("migrations/002/tables.sql"),
        include_str!("migrations/002/objects.sql"),
        include_str!("migrations/002/journal.sql"),
        include_str!("migrations/002/trees.sql"),
        include_str!("migrations/002/tasks.sql"),
        include_str!("migrations/002/nodes.sql"),
        include_str!("migrations/002/registry.sql"),
        include_str!("migrations/002/counts.sql"),
        include_str!("migrations/002/figures.sql"),
    ),
];

pub(super) const VERSION: i32 = MIGRATIONS.len() as i32;

const ATTEMPTS: usize = 5;

/// `IF NOT EXISTS` would need the right to create, even where an administrator has made the schema.
const PREPARE: &str = "
    SET LOCAL statement_timeout = 0;
    SET LOCAL enable_seqscan = on;
    SELECT pg_advisory_xact_lock(hashtext('a2a_gateway'));
    DO $$ BEGIN
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'a2a_gateway') THEN
            CREATE SCHEMA a2a_gateway;
        END IF;
        IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'a2a_gateway' AND tablename = 'format') THEN
            CREATE TABLE format AS SELECT 0 AS version;
        END IF;
    END $$;";

/// All of it is one message and so one transaction, which the server finishes without us.
pub(super) async fn migrate(client: &Client) -> Result<(), Refusal> {
    let step = |(version, migration)| {
        format!(
            "DO $step$ BEGIN IF (SELECT version FROM format) < {version} THEN
                EXECUTE $migration${migration}$migration$;
                UPDATE format SET version = {version};
            END IF; END $step$;"
        )
    };
    let steps: String = (1..).zip(MIGRATIONS).map(step).collect();
    let mut attempts = 1;
    // A node of the older format may be running, and may take its locks in another order.
    while let Err(error) = client.batch_execute(&format!("{PREPARE}{steps}")).await {
        if error.code() != Some(&SqlState::T_R_DEADLOCK_DETECTED) || attempts == ATTEMPTS {
            return Err(error.into());
        }
        attempts += 1;
    }

    let found = client.query_one("SELECT version, current_setting('fsync') FROM format", &[]).await?;
    if found.try_get::<_, &str>(1)? == "off" {
        tracing::warn!(
            "the database runs with fsync off, so a power cut can lose tasks that were acknowledged"
        );
    }
    match found.try_get(0)? {
        version if version > VERSION => Err(Refusal::Newer(version)),
        _ => Ok(()),
    }
}

/// The database's format and whether it has tasks, with nothing changed. Format 0 is no store at all.
pub(super) async fn inspect(client: &Client) -> Result<(i32, bool), Refusal> {
    if !client.query_one("SELECT to_regclass('format') IS NOT NULL", &[]).await?.try_get(0)? {
        return Ok((0, false));
    }
    let found = client.query_one("SELECT version, EXISTS (SELECT FROM tasks) FROM format", &[]).await?;
    Ok((found.try_get(0)?, found.try_get(1)?))
}
