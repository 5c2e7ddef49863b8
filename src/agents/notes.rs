//! What calls for one task learn besides the agent's updates: its session, what they had to skip, and how much
//! memory their replies take.

use std::sync::Arc;

use http::HeaderMap;
use parking_lot::Mutex;

use crate::budget::Reservation;
use crate::task::{Session, Skipped};

/// How many skipped things wait for the task's runner. It collects them with the next update.
const WAITING: usize = 16;

/// Clones share their contents. The default one is for a call without a task, and keeps nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes(Option<Arc<Mutex<Contents>>>);

#[derive(Debug, Default)]
struct Contents {
    session: Session,
    skipped: Vec<Skipped>,
    sample_filter: Option<Arc<dyn SampleFilter>>,
    /// So that a heartbeat is recorded once.
    last_skipped: Option<Skipped>,
    reservation: Reservation,
    /// Reserved bytes that the task's runner has not been told of yet.
    received: usize,
    /// The endpoint at which the last message failed. No reply names it.
    failed_at: Option<String>,
}

/// Takes out of a skipped thing what must not be stored.
pub(crate) trait SampleFilter: std::fmt::Debug + Send + Sync {
    fn clean(&self, skipped: &mut Skipped);
}

impl Notes {
    pub(crate) fn new(session: Session, reservation: Reservation) -> Self {
        Self(Some(Arc::new(Mutex::new(Contents { session, reservation, ..Contents::default() }))))
    }

    pub(crate) fn session(&self) -> Session {
        self.with(|notes| notes.session.clone())
    }

    pub(crate) fn set_session(&self, session: Session) {
        self.with(|notes| notes.session = session);
    }

    pub(crate) fn add_session_to(&self, request: &mut HeaderMap) {
        self.with(|notes| notes.session.add_to(request));
    }

    pub(crate) fn update_session(&self, response: &HeaderMap) {
        self.with(|notes| notes.session.update(response));
    }

    pub(crate) fn filter_samples(&self, filter: Arc<dyn SampleFilter>) {
        self.with(|notes| notes.sample_filter = Some(filter));
    }

    pub(crate) fn skip(&self, mut skipped: Skipped) {
        self.with(|notes| {
            notes.sample_filter.iter().for_each(|filter| filter.clean(&mut skipped));
            if notes.skipped.len() < WAITING && notes.last_skipped.as_ref() != Some(&skipped) {
                notes.last_skipped = Some(skipped.clone());
                notes.skipped.push(skipped);
            }
        });
    }

    pub(crate) fn take_skipped(&self) -> Vec<Skipped> {
        self.with(|notes| std::mem::take(&mut notes.skipped))
    }

    pub(crate) fn note_failed_at(&self, endpoint: &str) {
        self.with(|notes| notes.failed_at = Some(endpoint.to_owned()));
    }

    pub(crate) fn take_failed_at(&self) -> Option<String> {
        self.with(|notes| notes.failed_at.take())
    }

    /// Counts bytes of a reply, if the budget covers them now.
    pub(crate) fn try_receive(&self, bytes: usize) -> bool {
        let is_full = self.with(|notes| {
            let fits = notes.reservation.try_add(bytes);
            notes.received += if fits { bytes } else { 0 };
            !fits
        });
        !is_full
    }

    pub(crate) async fn receive(self, bytes: usize) {
        self.with(|notes| notes.reservation.clone()).add(bytes).await;
        self.with(|notes| notes.received += bytes);
    }

    /// The runner gives these bytes back once what came with them is stored.
    pub(crate) fn take_received(&self) -> usize {
        self.with(|notes| std::mem::take(&mut notes.received))
    }

    fn with<T: Default>(&self, work: impl FnOnce(&mut Contents) -> T) -> T {
        self.0.as_ref().map(|contents| work(&mut contents.lock())).unwrap_or_default()
    }
}
