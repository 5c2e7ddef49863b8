//! A callback for the outcome of a write. Unlike a future, it needs no task to be woken.

use tokio::sync::oneshot;

use super::{Result, StoreError};

/// The callback runs exactly once, and must not block. A store may run it before `extend` has returned.
///
/// On success it runs on the async runtime, so it may spawn. Dropping it unused reports that the store is
/// unavailable.
pub(crate) struct Completion(Option<Box<dyn FnOnce(Result<()>) + Send>>);

impl Completion {
    pub(crate) fn new(report: impl FnOnce(Result<()>) + Send + 'static) -> Self {
        Self(Some(Box::new(report)))
    }

    /// For a caller that waits for the result.
    pub(crate) async fn wait_for(start: impl FnOnce(Self)) -> Result<()> {
        let (sender, result) = oneshot::channel();
        start(Self::new(|result| _ = sender.send(result)));
        result.await.unwrap_or_else(|_| Err(writer_has_stopped()))
    }

    pub(crate) fn report(mut self, result: Result<()>) {
        if let Some(report) = self.0.take() {
            report(result);
        }
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if let Some(report) = self.0.take() {
            report(Err(writer_has_stopped()));
        }
    }
}

pub(super) fn writer_has_stopped() -> StoreError {
    StoreError::Unavailable("its writer has stopped".into())
}
