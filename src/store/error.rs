//! Why a call to a store failed.

use crate::budget::ReservationTimeout;
use crate::protocol::{Error, ErrorKind};
use crate::task::TaskId;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum StoreError {
    /// The store cannot be used now. The outcome of a write is unknown.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The log does not end where the append starts: another writer got there first, or it was erased.
    #[error("the task was changed by another writer")]
    Fenced,
    /// The retry key is held by this earlier attempt.
    #[error("the message was sent before")]
    Claimed(TaskId),
    #[error(transparent)]
    Tree(TreeRefusal),
    /// The file's object was deleted before it was attached to a task, so the file must be written again.
    #[error("a file was deleted while it was being stored")]
    ObjectGone,
    #[error("the memory for large reads is in use")]
    NoRoom,
    /// Stored data cannot be decoded, so a retry does not help. The text never quotes the content.
    #[error("the store is damaged: {0}")]
    Damaged(String),
}

impl StoreError {
    /// The error for data that no key decrypts. It counts as temporary, since another node may have been given a
    /// new key first.
    pub(super) fn no_key() -> Self {
        Self::Unavailable(
            "something in it is damaged, or encrypted with a key that is not in `encryption_keys`".into(),
        )
    }
}

impl From<ReservationTimeout> for StoreError {
    fn from(_: ReservationTimeout) -> Self {
        Self::NoRoom
    }
}

/// Clients learn only that the store is unavailable or damaged. The cause goes to the log.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request was refused");
        match error {
            StoreError::Damaged(_) => {
                Self::new(ErrorKind::Internal, "the stored task is damaged, and cannot be read")
            }
            StoreError::NoRoom => ReservationTimeout.into(),
            _ => Self::unavailable("the gateway cannot use its store right now; try again"),
        }
    }
}

/// Why a new task cannot join a tree.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum TreeRefusal {
    #[error("the parent task has been erased")]
    ParentGone,
    #[error("a task above this one was canceled, timed out or was ended by an operator")]
    Closed,
    #[error("this request has opened as many tasks as `limits.delegation_tasks` allows")]
    Full,
}
