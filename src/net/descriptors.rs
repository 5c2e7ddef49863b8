//! Shares out the file descriptors that the process may open, so that neither direction can starve the other.
//!
//! | for | share |
//! |---|---|
//! | clients' connections | a half, and an eighth more for health checks and refusals |
//! | the store, its files and the rest | [`RESERVED_DESCRIPTORS`] |
//! | connections to agents, webhooks and identity providers | what is left |

use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const RESERVED_DESCRIPTORS: usize = 96;
const MIN_OUTGOING: usize = 32;

/// How many outgoing connections may be open, and a permit for each. It is global because the limit on open files
/// applies to the whole process.
static OUTGOING: LazyLock<(usize, Arc<Semaphore>)> = LazyLock::new(|| {
    let count = (open_files() / 8 * 3).saturating_sub(RESERVED_DESCRIPTORS).max(MIN_OUTGOING);
    (count, Semaphore::new(count).into())
});

/// How many client connections one listener serves at once.
pub(crate) fn incoming_limit() -> usize {
    open_files() / 2
}

/// Whether a new message should wait for a connection. The last quarter of the outgoing connections is reserved for
/// reading and canceling the tasks that are already running.
pub(crate) fn are_descriptors_scarce() -> bool {
    OUTGOING.1.available_permits() <= OUTGOING.0 / 4
}

/// Waits until another outgoing connection may be opened.
pub(super) async fn take() -> Option<OwnedSemaphorePermit> {
    OUTGOING.1.clone().acquire_owned().await.ok()
}

fn open_files() -> usize {
    #[cfg(unix)]
    let files = rlimit::Resource::NOFILE.get_soft().ok().and_then(|files| files.try_into().ok());
    #[cfg(not(unix))]
    let files = None;
    files.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)
}
