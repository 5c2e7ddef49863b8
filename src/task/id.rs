//! Whose a task is, and what it is called.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One caller of one agent. Tasks, contexts, retries and webhooks never cross from one owner to another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner {
    pub agent: Arc<str>,
    /// Empty for the one caller that there is when nobody is authenticated.
    pub caller: Arc<str>,
}

impl Owner {
    /// A hash for `purpose` that is particular to this owner.
    pub(crate) fn hasher(&self, purpose: &str) -> blake3::Hasher {
        let mut hasher = blake3::Hasher::new();
        for field in [purpose, &self.agent, &self.caller] {
            hasher.update(&(field.len() as u64).to_le_bytes()).update(field.as_bytes());
        }
        hasher
    }

    /// The UUID that stands for `name` when this owner says it.
    pub(crate) fn uuid_for(&self, purpose: &str, name: &[u8]) -> Uuid {
        let mut bytes = [0; 16];
        self.hasher(purpose).update(name).finalize_xof().fill(&mut bytes);
        Uuid::new_v8(bytes)
    }
}

/// The gateway's id of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TaskId(pub Uuid);

impl TaskId {
    /// A new id. Later ones sort higher, which keeps the store's indexes compact.
    pub(crate) fn new() -> Self {
        Self(Uuid::now_v7())
    }

    /// When it was made, in milliseconds since 1970.
    pub(crate) fn time(self) -> i64 {
        (self.0.as_u128() >> 80) as i64
    }

    /// No task that was made at `time` or later has a lower id.
    pub(crate) fn first_at(time: i64) -> Self {
        Self(Uuid::from_u128((time.clamp(0, (1 << 48) - 1) as u128) << 80))
    }

    /// The lowest id that is higher than this one.
    pub(crate) fn successor(self) -> Self {
        Self(Uuid::from_u128(self.0.as_u128().saturating_add(1)))
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(text).ok().map(Self)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The UUID that is written exactly as `id`. It takes less than half the bytes.
pub(crate) fn exact_uuid(id: &str) -> Option<Uuid> {
    let is_usual_form =
        id.len() == uuid::fmt::Hyphenated::LENGTH && !id.bytes().any(|it| it.is_ascii_uppercase());
    is_usual_form.then(|| Uuid::try_parse(id).ok())?
}
