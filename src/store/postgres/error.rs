//! Why a database cannot be opened.

use super::connection::FIRST_CONNECT_TIMEOUT;
use super::{format, pool};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PostgresOpenError {
    #[error(
        "it was set up by a newer version of the gateway (format {0}, and this one reads up to {known}); \
         it was left untouched",
        known = format::SCHEMA_VERSION
    )]
    Newer(i32),
    #[error("it has format {0}; start this version's gateway on it once, which upgrades it")]
    Older(i32),
    #[error("it has no store")]
    Empty,
    #[error("it did not answer within {FIRST_CONNECT_TIMEOUT:?}")]
    Silent,
    #[error("a pooler shares its sessions; connect directly, or put the pooler in session mode")]
    Pooled,
    #[error("{}{}", pool::describe(.0), advice(.0))]
    Database(#[from] tokio_postgres::Error),
    #[error(transparent)]
    Certificates(#[from] std::io::Error),
}

/// Advice for a TLS error. The driver shows an error's kind only in its message.
fn advice(error: &tokio_postgres::Error) -> &'static str {
    match error.to_string().contains("TLS") {
        true => "; name the server's CA in `sslrootcert`, or on a private network choose a weaker `sslmode`",
        false => "",
    }
}
