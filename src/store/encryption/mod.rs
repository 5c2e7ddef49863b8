//! Encrypts all content before a store sees it. What was stored before there were keys is read as it is.
//!
//! | module | its job |
//! |---|---|
//! | [`store`] | stands in front of a store, and is one itself |
//! | [`values`] | the encrypted form of each kind of value |
//!
//! Rows are encrypted by [`frames`](super::rows::frames). Files are encrypted by [`Files`](super::files::Files), since
//! those in a bucket pass through no store.

mod store;
mod values;

use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::keys::Keys;
use super::{DocumentKind, Store, StoreError};
use store::Encrypted;

/// The setting `encryption_keys`. With no keys, the store is not wrapped.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Encryption(pub(super) Option<Keys>);

#[derive(Debug, thiserror::Error)]
pub(super) enum KeyCheckError {
    #[error(
        "it is encrypted with a key that is not in `encryption_keys`; add that key, whose fingerprint is {0}. Nothing was changed"
    )]
    MissingKey(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Encryption {
    /// Wraps the store for decryption. It fails if the store was written with a key that is missing here.
    pub(super) async fn for_reading(&self, store: Arc<dyn Store>) -> Result<Arc<dyn Store>, KeyCheckError> {
        let is_here = |name: &str| self.0.iter().flat_map(Keys::fingerprints).any(|it| it == name);
        if let Some((missing, _)) =
            store.documents(DocumentKind::Key).await?.into_iter().find(|(name, _)| !is_here(name))
        {
            return Err(KeyCheckError::MissingKey(missing));
        }
        Ok(match self.0.clone() {
            Some(keys) => Arc::new(Encrypted::new(store, keys)),
            None => store,
        })
    }

    pub(super) async fn for_writing(&self, store: Arc<dyn Store>) -> Result<Arc<dyn Store>, KeyCheckError> {
        let store = self.for_reading(store).await?;
        self.record_key(&*store).await?;
        Ok(store)
    }

    /// Records the first key's fingerprint. Call this before the first write, so that the store is never opened
    /// without that key again.
    pub(crate) async fn record_key(&self, store: &dyn Store) -> Result<(), StoreError> {
        if let Some(first) = self.0.iter().flat_map(Keys::fingerprints).next()
            && store.document(DocumentKind::Key, first).await?.is_none()
        {
            store.put_document(DocumentKind::Key, first, Vec::new()).await?;
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Encryption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Keys::read("store", deserializer).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::memory::Memory;

    crate::store::contract::suite!((
        (),
        Encrypted::new(Arc::new(Memory::new()), Keys::of_letters("ab").unwrap())
    ));
}
