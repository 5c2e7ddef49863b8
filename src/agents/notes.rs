//! What calls for one task learn besides the agent's updates: its session, and what they had to skip.

use std::sync::Arc;

use http::HeaderMap;
use parking_lot::Mutex;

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
    /// So that a heartbeat is recorded once.
    last_skipped: Option<Skipped>,
}

impl Notes {
    pub(crate) fn new(session: Session) -> Self {
        Self(Some(Arc::new(Mutex::new(Contents { session, ..Contents::default() }))))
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

    pub(crate) fn skip(&self, skipped: Skipped) {
        self.with(|notes| {
            if notes.skipped.len() < WAITING && notes.last_skipped.as_ref() != Some(&skipped) {
                notes.last_skipped = Some(skipped.clone());
                notes.skipped.push(skipped);
            }
        });
    }

    pub(crate) fn take_skipped(&self) -> Vec<Skipped> {
        self.with(|notes| std::mem::take(&mut notes.skipped))
    }

    fn with<T: Default>(&self, work: impl FnOnce(&mut Contents) -> T) -> T {
        self.0.as_ref().map(|contents| work(&mut contents.lock())).unwrap_or_default()
    }
}
