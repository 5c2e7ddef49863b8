//! The errors that clients get when the gateway itself cannot serve them.

use crate::protocol::{Error, ErrorKind};
use crate::store::StoreError;

/// Clients learn that the store is away or damaged. Only the log says why.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request was refused");
        match error {
            StoreError::Damaged(_) => {
                Self::new(ErrorKind::Internal, "the stored task is damaged, and cannot be read")
            }
            _ => Self::unavailable("the gateway cannot use its store right now; try again"),
        }
    }
}

pub(super) fn shutting_down() -> Error {
    Error::unavailable("the gateway is shutting down; tasks go on when it is back, so repeat the request")
}
