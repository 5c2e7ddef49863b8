//! Remembers one server's card, and keeps it fresh while it is in use.
//!
//! There is no timer, so an idle agent gets no request and can scale to zero.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::address::{Address, CardLocation};
use super::routes::Routes;
use super::stored::StoredCard;
use super::{search, targets};
use crate::agents::remote::transport::Connections;
use crate::agents::{AgentError, Cause};
use crate::protocol::AgentCard;

pub const REFRESH_INTERVAL: Duration = Duration::from_secs(15);

/// The interval after a failed call, which may mean that the card has changed.
const SHORT_INTERVAL: Duration = Duration::from_secs(1);

/// A call that finds the card overdue by more than this has come to an idle agent, and waits this long for the
/// new card. Calls to a busy agent never wait.
const REFRESH_WAIT: Duration = Duration::from_secs(1);

/// A card, and the routes that it suggests.
pub struct Discovered {
    pub card: Arc<AgentCard>,
    pub routes: Arc<Routes>,
    location: CardLocation,
}

type SearchResult = Result<Arc<Discovered>, AgentError>;

pub struct CardCache {
    address: Arc<Address>,
    pub connections: Arc<Connections>,
    stored: Arc<StoredCard>,
    state: Mutex<CacheState>,
}

struct CacheState {
    last_good: Option<Arc<Discovered>>,
    search: Option<Shared<BoxFuture<'static, SearchResult>>>,
    /// When the last search ended, and how long its result stays fresh.
    searched_at: Instant,
    fresh_for: Duration,
    /// Why the last search failed, if it did.
    problem: Option<String>,
    /// How many searches have failed so far.
    failures: u64,
}

impl CardCache {
    pub fn new(address: Arc<Address>, connections: Connections, stored: Arc<StoredCard>) -> Arc<Self> {
        let state = CacheState {
            last_good: None,
            search: None,
            searched_at: Instant::now(),
            fresh_for: REFRESH_INTERVAL,
            problem: None,
            failures: 0,
        };
        Arc::new(Self { address, connections: connections.into(), stored, state: state.into() })
    }

    pub fn known(&self) -> Option<Arc<Discovered>> {
        self.state.lock().last_good.clone()
    }

    /// Why the last search failed, if it did, and how many have failed so far.
    pub fn problem(&self) -> Option<(String, u64)> {
        let state = self.state.lock();
        Some((state.problem.clone()?, state.failures))
    }

    /// The card for a call. Asking for it is what keeps it fresh.
    pub async fn get(self: &Arc<Self>) -> SearchResult {
        let (known, overdue) = {
            let state = self.state.lock();
            (state.last_good.clone(), state.overdue())
        };
        match (known, overdue) {
            (Some(known), None) => Ok(known),
            (Some(known), Some(overdue)) if overdue < REFRESH_WAIT => {
                drop(self.refresh());
                Ok(known)
            }
            _ => Box::pin(self.wait_for_search()).await,
        }
    }

    /// Falls back on the last good card, from this run or an earlier one, if the search is slow or fails.
    async fn wait_for_search(self: &Arc<Self>) -> SearchResult {
        let search = self.refresh();
        if let Ok(Ok(fresh)) = timeout(REFRESH_WAIT, search.clone()).await {
            return Ok(fresh);
        }
        if self.known().is_none()
            && let Some((card, location)) = self.stored.load(&self.address).await
            && let Ok(stored) = self.discovered(card, location, None)
        {
            self.state.lock().last_good.get_or_insert(stored);
        }
        match self.known() {
            Some(known) => Ok(known),
            None => search.await,
        }
    }

    /// Reads the card now, or joins the search that is under way.
    pub fn refresh(self: &Arc<Self>) -> Shared<BoxFuture<'static, SearchResult>> {
        let start = || {
            // A task of its own, so that the search goes on when the caller who began it leaves.
            let search = tokio::spawn(self.clone().search());
            let stopped = |_| AgentError::undelivered("the search for the agent's card was stopped");
            search.map(move |found| found.map_err(stopped)?).boxed().shared()
        };
        self.state.lock().search.get_or_insert_with(start).clone()
    }

    /// Reads the card now, or with a later call if it has only just been read.
    pub fn refresh_soon(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.fresh_for = SHORT_INTERVAL;
        if state.overdue().is_some() {
            drop(state);
            drop(self.refresh());
        }
    }

    async fn search(self: Arc<Self>) -> SearchResult {
        let known = self.known();
        let found =
            search::find_card(&self.address, &self.connections, known.as_ref().map(|it| &it.location));
        let found = found.await.and_then(|(card, location)| self.discovered(card, location, known.as_ref()));
        let problem = found.as_ref().err().map(AgentError::to_string);
        let earlier_problem = {
            let mut state = self.state.lock();
            (state.search, state.searched_at, state.fresh_for) = (None, Instant::now(), REFRESH_INTERVAL);
            state.failures += u64::from(found.is_err());
            state.last_good = found.as_ref().ok().cloned().or(state.last_good.take());
            std::mem::replace(&mut state.problem, problem.clone())
        };
        match &found {
            Ok(found) if known.is_some_and(|known| Arc::ptr_eq(found, &known)) => {}
            Ok(found) => {
                tracing::info!("found an agent: {}", found.routes.current());
                let (cache, found) = (self.clone(), found.clone());
                tokio::spawn(
                    async move { cache.stored.save(&cache.address, &found.card, &found.location).await },
                );
            }
            Err(_) if problem == earlier_problem => {}
            Err(error) => tracing::warn!("{error}"),
        }
        found
    }

    /// Reuses as much of `known` as still holds, so that what calls have shown is kept.
    fn discovered(
        &self,
        card: AgentCard,
        location: CardLocation,
        known: Option<&Arc<Discovered>>,
    ) -> SearchResult {
        if let Some(known) = known.filter(|known| *known.card == card) {
            return Ok(known.clone());
        }
        let unusable =
            |why| AgentError::undelivered(Cause::new("the agent's card offers no way to call it", why));
        let targets = targets::choose(&self.address, &card, &location).map_err(unusable)?;
        let routes = match known.filter(|known| known.routes.fit(&targets, &card)) {
            Some(known) => known.routes.clone(),
            None => Routes::new(targets, &card, &self.connections).map_err(unusable)?.into(),
        };
        Ok(Arc::new(Discovered { card: card.into(), routes, location }))
    }
}

impl CacheState {
    /// By how much, unless the card is fresh or is being read.
    fn overdue(&self) -> Option<Duration> {
        self.searched_at.elapsed().checked_sub(self.fresh_for).filter(|_| self.search.is_none())
    }
}
