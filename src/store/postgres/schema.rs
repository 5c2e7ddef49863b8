//! Bringing the schema up to date, whichever nodes do so at the same moment.

use tokio_postgres::Client;

use super::Refusal;

/// The schema's version is the number of these that have run. Never change one that was released.
const MIGRATIONS: [&str; 2] = [
    concat!(
        include_str!("migrations/001/tables.sql"),
        include_str!("migrations/001/tasks.sql"),
        include_str!("migrations/001/webhooks.sql"),
        include_str!("migrations/001/nodes.sql"),
    ),
    include_str!("migrations/002/tasks.sql"),
];

pub(super) const VERSION: i32 = MIGRATIONS.len() as i32;

/// `IF NOT EXISTS` would need the right to create, even where an administrator has made the schema.
const PREPARE: &str = "
    SET LOCAL statement_timeout = 0;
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
    client.batch_execute(&format!("{PREPARE}{steps}")).await?;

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
