//! Remembers what discovery found, and keeps it fresh.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::address::Address;
use super::discovery;
use super::link::Link;
use super::peer::Peer;
use crate::agents::AgentError;

pub(super) const REFRESH_EVERY: Duration = Duration::from_secs(15);

/// However many calls fail, the background refresh asks no more often than this.
const REFRESH_GAP: Duration = Duration::from_secs(1);

/// However many calls fail for a reason that the operator must mend, the log says so no more often than this.
const COMPLAINT_GAP: Duration = Duration::from_secs(60);

type Found = Result<Arc<Link>, AgentError>;
type Search = Shared<BoxFuture<'static, Found>>;

pub(super) struct Directory {
    address: Address,
    peer: Arc<Peer>,
    state: Mutex<State>,
    refresher: Once,
    nudge: Arc<Notify>,
}

#[derive(Default)]
struct State {
    /// The last good one.
    link: Option<Arc<Link>>,
    search: Option<Search>,
    /// Kept only so that a lasting failure is logged once. It never answers a request.
    last_error: Option<AgentError>,
    last_complaint: Option<Instant>,
}

impl Directory {
    pub(super) fn new(address: Address, peer: Peer) -> Arc<Self> {
        let (state, refresher, nudge) = (Mutex::default(), Once::new(), Arc::default());
        Arc::new(Self { address, peer: Arc::new(peer), state, refresher, nudge })
    }

    pub(super) fn known(&self) -> Option<Arc<Link>> {
        self.state.lock().link.clone()
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.state.lock().last_error.as_ref().map(AgentError::to_string)
    }

    pub(super) async fn link(self: &Arc<Self>) -> Found {
        match self.known() {
            Some(link) => Ok(link),
            None => self.refresh().await,
        }
    }

    /// Reads the card now, or joins the search that is under way.
    pub(super) fn refresh(self: &Arc<Self>) -> Search {
        self.refresher.call_once(|| drop(tokio::spawn(keep_fresh(Arc::downgrade(self), self.nudge.clone()))));
        let start = || {
            // A task of its own, so that the search goes on when the caller who began it leaves.
            let search = tokio::spawn(self.clone().search());
            let stopped =
                |_| AgentError::Undelivered { reason: "discovery was stopped".into(), retry_after: None };
            search.map(move |found| found.map_err(stopped)?).boxed().shared()
        };
        self.state.lock().search.get_or_insert_with(start).clone()
    }

    pub(super) fn refresh_soon(&self) {
        self.nudge.notify_one();
    }

    /// Logs that the agent cannot be used although its card was found.
    pub(super) fn complain(&self, error: &AgentError) {
        let mut state = self.state.lock();
        if state.last_complaint.is_none_or(|at| at.elapsed() >= COMPLAINT_GAP) {
            state.last_complaint = Some(Instant::now());
            drop(state);
            tracing::warn!("{error}");
        }
    }

    async fn search(self: Arc<Self>) -> Found {
        let known = self.known();
        let found = discovery::discover(&self.address, &self.peer, known.as_ref()).await;
        let last_error = {
            let mut state = self.state.lock();
            state.search = None;
            state.link = found.as_ref().ok().or(known.as_ref()).cloned();
            std::mem::replace(&mut state.last_error, found.as_ref().err().cloned())
        };
        match (&found, &known) {
            (Ok(link), Some(known)) if Arc::ptr_eq(link, known) && last_error.is_none() => {}
            (Ok(link), _) => tracing::info!("found an agent: {}", link.route()),
            (Err(error), _) if last_error.as_ref() == Some(error) => {}
            (Err(error), Some(_)) => tracing::warn!("keeping the last good card: {error}"),
            (Err(error), None) => tracing::warn!("{error}"),
        }
        found
    }
}

async fn keep_fresh(directory: Weak<Directory>, nudge: Arc<Notify>) {
    loop {
        timeout(REFRESH_EVERY, nudge.notified()).await.ok();
        let Some(search) = directory.upgrade().map(|directory| directory.refresh()) else { return };
        // The search logs its own outcome.
        search.await.ok();
        sleep(REFRESH_GAP).await;
    }
}
