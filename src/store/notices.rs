//! Lets one request signal another that is in progress, on this node or any other.
//!
//! Nothing is stored: a notice reaches only those who are listening for it at that moment.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A hash of the event and of the request that it concerns.
pub(crate) type Notice = [u8; 32];

/// This node's listeners. Clones share their contents.
#[derive(Clone, Default)]
pub(crate) struct Notices(Arc<Mutex<HashMap<Notice, Listeners>>>);

#[derive(Default)]
struct Listeners {
    heard: CancellationToken,
    listeners: usize,
}

/// Listens for one notice until it is dropped.
pub(crate) struct NoticeListener {
    notices: Notices,
    notice: Notice,
    heard: CancellationToken,
}

impl Notices {
    pub(crate) fn listen(&self, notice: Notice) -> NoticeListener {
        let mut all = self.0.lock();
        let waiting = all.entry(notice).or_default();
        waiting.listeners += 1;
        NoticeListener { notices: self.clone(), notice, heard: waiting.heard.clone() }
    }

    /// Tells this node's listeners. [`Storage::announce`](super::Storage::announce) tells those of all nodes.
    pub(crate) fn deliver(&self, notice: &Notice) {
        let mut all = self.0.lock();
        all.remove(notice).inspect(|waiting| waiting.heard.cancel());
    }
}

impl NoticeListener {
    /// Returns once the notice has arrived, even if that was before this call.
    pub(crate) async fn heard(&self) {
        self.heard.cancelled().await;
    }
}

impl Drop for NoticeListener {
    fn drop(&mut self) {
        let mut all = self.notices.0.lock();
        // After a delivery, any entry for the notice belongs to later listeners.
        if let Some(waiting) = all.get_mut(&self.notice).filter(|_| !self.heard.is_cancelled()) {
            waiting.listeners -= 1;
            if waiting.listeners == 0 {
                all.remove(&self.notice);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_notice_reaches_only_those_who_listen_when_it_comes() {
        let notices = Notices::default();
        let [first, second, other] = [1, 1, 2].map(|byte| notices.listen([byte; 32]));
        notices.deliver(&[1; 32]);
        let late = notices.listen([1; 32]);
        let has_heard = |listener: &NoticeListener| listener.heard().now_or_never().is_some();
        assert_eq!([&first, &second, &other, &late].map(has_heard), [true, true, false, false]);

        drop((first, second, other));
        assert_eq!(notices.0.lock().keys().collect::<Vec<_>>(), [&[1; 32]]);
        drop(late);
        assert!(notices.0.lock().is_empty());
    }
}
