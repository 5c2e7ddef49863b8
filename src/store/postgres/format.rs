//! The migrations, whose number is the version of the schema.

/// The schema's version is the number of these that have run. Never change one that was released.
pub(super) const MIGRATIONS: [&str; 2] = [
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

pub(super) const SCHEMA_VERSION: i32 = MIGRATIONS.len() as i32;
