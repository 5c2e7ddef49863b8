//! Remembers what discovery found, and keeps it fresh while it is in use.
//!
//! There is no timer, so an idle agent gets no request and can scale to zero.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::discovery;
use super::link::Link;
use super::peer::Peer;
use crate::agents::AgentError;

pub(super) const REFRESH_EVERY: Duration = Duration::from_secs(15);

/// However many calls fail, the card is read no more often than this.
const REFRESH_GAP: Duration = Duration::from_secs(1);

/// A call that finds the card overdue by more than this has come to an idle agent, and waits this long for the
/// new one. Calls to a busy agent never wait.
const LEEWAY: Duration = Duration::from_secs(1);

/// However many calls fail for a reason that the operator must mend, the log says so no more often than this.
const COMPLAINT_GAP: Duration = Duration::from_secs(60);

type Found = Result<Arc<Link>, AgentError>;
type Search = Shared<BoxFuture<'static, Found>>;

pub(super) struct Directory {
    address: Arc<Address>,
    peer: Arc<Peer>,
    state: Mutex<State>,
}

struct State {
    /// The last good one.
    link: Option<Arc<Link>>,
    search: Option<Search>,
    /// When the last search ended, and how long its result holds.
    searched_at: Instant,
    fresh_for: Duration,
    /// For the operator, and so that a lasting failure is logged once. It never answers a request.
    last_error: Option<AgentError>,
    last_complaint: Option<Instant>,
}

impl Directory {
    pub(super) fn new(address: Arc<Address>, peer: Peer) -> Arc<Self> {
        let (link, search, last_error, last_complaint) = Default::default();
        let (searched_at, fresh_for) = (Instant::now(), REFRESH_EVERY);
        let state = Mutex::new(State { link, search, searched_at, fresh_for, last_error, last_complaint });
        Arc::new(Self { address, peer: Arc::new(peer), state })
    }

    pub(super) fn known(&self) -> Option<Arc<Link>> {
        self.state.lock().link.clone()
    }

    /// Whether the latest search found the card.
    pub(super) fn is_sound(&self) -> bool {
        let state = self.state.lock();
        state.link.is_some() && state.last_error.is_none()
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.state.lock().last_error.as_ref().map(AgentError::to_string)
    }

    /// The link for a call. Asking for it is what keeps it fresh.
    pub(super) async fn link(self: &Arc<Self>) -> Found {
        let (known, overdue) = {
            let state = self.state.lock();
            (state.link.clone(), state.overdue())
        };
        let Some(known) = known else { return self.refresh().await };
        if let Some(overdue) = overdue {
            let search = self.refresh();
            if overdue >= LEEWAY
                && let Ok(Ok(fresh)) = timeout(LEEWAY, search).await
            {
                return Ok(fresh);
            }
        }
        Ok(known)
    }

    /// Reads the card now, or joins the search that is under way.
    pub(super) fn refresh(self: &Arc<Self>) -> Search {
        let start = || {
            // A task of its own, so that the search goes on when the caller who began it leaves.
            let search = tokio::spawn(self.clone().search());
            let stopped =
                |_| AgentError::Undelivered { reason: "discovery was stopped".into(), retry_after: None };
            search.map(move |found| found.map_err(stopped)?).boxed().shared()
        };
        self.state.lock().search.get_or_insert_with(start).clone()
    }

    /// Reads the card now, or with a later call if it has only just been read.
    pub(super) fn refresh_soon(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.fresh_for = REFRESH_GAP;
        if state.overdue().is_some() {
            drop(state);
            drop(self.refresh());
        }
    }

    /// Logs that the agent cannot be used although its card was found.
    pub(super) fn complain(&self, complaint: impl FnOnce() -> String) {
        let mut state = self.state.lock();
        if state.last_complaint.is_none_or(|at| at.elapsed() >= COMPLAINT_GAP) {
            state.last_complaint = Some(Instant::now());
            drop(state);
            tracing::warn!("{}", complaint());
        }
    }

    async fn search(self: Arc<Self>) -> Found {
        let known = self.known();
        let found = discovery::discover(&self.address, &self.peer, known.as_ref()).await;
        let last_error = {
            let mut state = self.state.lock();
            (state.search, state.searched_at, state.fresh_for) = (None, Instant::now(), REFRESH_EVERY);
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

impl State {
    /// By how much, unless the card is fresh or is being read.
    fn overdue(&self) -> Option<Duration> {
        self.searched_at.elapsed().checked_sub(self.fresh_for).filter(|_| self.search.is_none())
    }
}
