//! The API keys that operators have created at run time. Reloading the settings does not affect them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, str};

use parking_lot::RwLock;

use super::identity::{Identity, Label};
use crate::task::{Entitlements, Millis};

/// The first 8 bytes of a key's hash. It identifies the key, and is not secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyId(u64);

#[derive(Clone)]
pub(crate) struct RegisteredKey {
    digest: [u8; 32],
    identity: Arc<Identity>,
    pub created: Millis,
    pub expires: Option<Millis>,
}

#[derive(Default)]
pub(crate) struct RegisteredKeys(RwLock<BTreeMap<KeyId, RegisteredKey>>);

impl KeyId {
    pub(crate) fn of(digest: &[u8; 32]) -> Self {
        Self(u64::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl str::FromStr for KeyId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        id.map(Self).ok_or("is not the id of a key, which has 16 hex digits")
    }
}

impl RegisteredKey {
    pub(crate) fn new(
        digest: [u8; 32],
        caller: &Label,
        entitlements: Entitlements,
        created: Millis,
        expires: Option<Millis>,
    ) -> Self {
        Self { digest, identity: Identity::of_key(caller, entitlements).into(), created, expires }
    }

    pub(crate) fn id(&self) -> KeyId {
        KeyId::of(&self.digest)
    }

    pub(crate) fn caller(&self) -> &str {
        &self.identity.name
    }

    pub(crate) fn entitlements(&self) -> &Entitlements {
        &self.identity.entitlements
    }

    /// The key's caller, or `None` once the key has expired.
    pub(super) fn identity(self) -> Option<Arc<Identity>> {
        let is_valid = self.expires.is_none_or(|end| jiff::Timestamp::now().as_millisecond() < end);
        is_valid.then_some(self.identity)
    }
}

impl RegisteredKeys {
    pub(crate) fn put(&self, key: RegisteredKey) {
        self.0.write().insert(key.id(), key);
    }

    pub(crate) fn remove(&self, id: KeyId) {
        self.0.write().remove(&id);
    }

    pub(crate) fn get(&self, id: KeyId) -> Option<RegisteredKey> {
        self.0.read().get(&id).cloned()
    }

    /// A page of keys in the order of their ids, starting at `first`.
    pub(crate) fn page(
        &self,
        first: Option<KeyId>,
        caller: Option<&str>,
        limit: usize,
    ) -> Vec<RegisteredKey> {
        let keys = self.0.read();
        let later = keys.range(first.unwrap_or(KeyId(0))..).map(|(_, key)| key);
        later.filter(|key| caller.is_none_or(|caller| key.caller() == caller)).take(limit).cloned().collect()
    }

    /// Finds a key by its hash, even if it has expired.
    pub(super) fn find(&self, digest: &[u8; 32]) -> Option<RegisteredKey> {
        self.get(KeyId::of(digest)).filter(|key| key.digest == *digest)
    }
}
