//! Opens the store that the settings name.

use std::path::PathBuf;
use std::sync::Arc;

use super::{DatabaseUrl, DocumentKind, Encryption, Result, Store, memory, postgres, sqlite};

/// Where tasks are kept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    Memory,
    File(PathBuf),
    Postgres(Box<DatabaseUrl>),
}

/// Opens the store, with encryption if there are keys. Call [`Encryption::record_key`] before writing to it.
pub(crate) async fn open(location: &Location, encryption: &Encryption) -> Result<Arc<dyn Store>, OpenError> {
    let store = open_as_it_is(location).await?;
    let refusal = match store.document(DocumentKind::UnfinishedCopy, "").await {
        Ok(Some(mark)) if !mark.is_empty() => OpenError::new(
            location,
            "it is the target of a `store copy` that has not finished; remove it, and copy again",
        ),
        _ => match encryption.for_reading(store.clone()).await {
            Ok(store) => return Ok(store),
            Err(refusal) => OpenError::new(location, refusal),
        },
    };
    // Leave the cluster, or the other nodes would count this one and reserve it a share of their limits.
    if let Some(cluster) = store.cluster() {
        _ = cluster.leave().await;
    }
    Err(refusal)
}

pub(super) async fn open_as_it_is(location: &Location) -> Result<Arc<dyn Store>, OpenError> {
    match location {
        Location::Memory => Ok(Arc::new(memory::Memory::new())),
        Location::File(path) => {
            let file = path.clone();
            let opened = tokio::task::spawn_blocking(move || sqlite::Sqlite::open(&file)).await;
            match opened.unwrap_or_else(|panic| Err(std::io::Error::other(panic).into())) {
                Ok(store) => Ok(Arc::new(store)),
                Err(cause) => Err(OpenError::new(location, cause)),
            }
        }
        Location::Postgres(address) => match postgres::Postgres::open(address).await {
            Ok(store) => Ok(Arc::new(store)),
            Err(cause) => Err(OpenError::new(location, cause)),
        },
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot open the store {name}: {cause}")]
pub(crate) struct OpenError {
    name: String,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

impl OpenError {
    pub(super) fn new(
        location: &Location,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self { name: location.to_string(), cause: cause.into() }
    }
}

/// Never shows a password.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::File(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}
