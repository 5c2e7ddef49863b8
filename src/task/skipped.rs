//! What an operator is shown of something that an agent sent and clients do not get.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Skipped {
    /// It quotes nothing, so that it can be logged.
    pub reason: String,
    pub start: String,
}

impl Skipped {
    /// Bytes that are kept of it.
    pub(crate) const KEPT: usize = 4096;

    pub(crate) fn new(reason: impl Into<String>, content: &[u8]) -> Self {
        let start = String::from_utf8_lossy(&content[..content.len().min(Self::KEPT)]).into_owned();
        Self { reason: reason.into(), start }
    }
}
