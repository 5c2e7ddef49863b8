//! An agent's servers, and which of them a call goes to.

mod health;
mod load;
mod place;
mod replica;
mod site;

use std::sync::Arc;

use futures_util::future::join_all;

use super::directory::Directory;
use super::errands::Probe;
use super::miss::Setback;
use crate::agents::{AgentError, Call};
use place::Place;
use site::Holder;

pub(super) use load::Busy;
pub(super) use replica::Replica;
pub(crate) use replica::ReplicaStatus;
pub(super) use site::Site;

/// Something to ask of one server. It is run again only when it provably had no effect.
pub(super) trait Errand: Send {
    type Output: Send;

    fn run(
        &mut self,
        directory: &Arc<Directory>,
        call: &Call,
    ) -> impl Future<Output = Result<Self::Output, Setback>> + Send;

    /// The conversation that it belongs to, if it names one.
    fn context(&self) -> &str {
        ""
    }
}

/// Never empty.
pub(super) struct Replicas(Vec<Arc<Site>>);

impl Replicas {
    pub(super) fn new(sites: Vec<Arc<Site>>) -> Result<Self, String> {
        for (index, site) in sites.iter().enumerate() {
            if sites[..index].iter().any(|earlier| earlier.url == site.url) {
                return Err(format!("the replica {} is given twice", site.url));
            }
        }
        Ok(Self(sites))
    }

    /// Runs `errand` where the call's task lives, or else on the best replica that takes it.
    pub(super) async fn run<E: Errand>(
        &self,
        errand: &mut E,
        call: &Call,
    ) -> Result<(E::Output, Busy), Setback> {
        let mut candidates = self.candidates(&call.endpoint, errand.context()).await;
        loop {
            let replica = candidates.pop().expect("there is always a candidate");
            let busy = Busy::new(replica.clone(), self.0.len() > 1);
            let outcome = errand.run(&replica.directory, call).await;
            replica.note(outcome.as_ref().err().map(|setback| &setback.error), busy.has_rivals);
            let may_go_on = |setback: &Setback| {
                // A server that is only busy still holds its tasks.
                matches!(setback.error, AgentError::Undelivered { .. })
                    && !(setback.is_busy && self.include(&call.endpoint))
            };
            match outcome {
                Err(setback) if may_go_on(&setback) && !candidates.is_empty() => {}
                outcome => return outcome.map(|output| (output, busy)),
            }
        }
    }

    /// The best is last.
    async fn candidates(&self, endpoint: &str, context: &str) -> Vec<Arc<Replica>> {
        let Some((site, place)) = self.home(endpoint) else {
            self.stay_current().await;
            return ranked(self.members(), context);
        };
        site.stay_current().await;
        let former = match site.holder(&place) {
            Some(Holder::Member(replica)) => return vec![replica],
            Some(Holder::Former(replica)) => Some(replica).filter(|replica| !replica.is_gone()),
            None => None,
        };
        // A server that has left DNS and is gone has handed its tasks to the others, or lost them.
        let mut candidates = ranked(site.members(), context);
        candidates.extend(former);
        candidates
    }

    fn home<'a>(&self, endpoint: &'a str) -> Option<(&Arc<Site>, Place<'a>)> {
        let place = Place::read(endpoint);
        Some((self.0.iter().find(|site| site.url == place.url)?, place))
    }

    pub(super) fn include(&self, endpoint: &str) -> bool {
        self.home(endpoint).is_some()
    }

    /// The first answer that `ask` gives, for the replicas in the order of the settings.
    pub(super) fn find<T>(&self, mut ask: impl FnMut(&Arc<Replica>) -> Option<T>) -> Option<T> {
        self.0.iter().find_map(|site| site.find(&mut ask))
    }

    /// The first replica that has a card, so that the card does not flicker during an upgrade.
    pub(super) async fn card_source(&self) -> Option<Arc<Directory>> {
        let is_sound = |replica: &Replica| replica.is_in() && replica.directory.is_sound();
        if let Some(directory) = self.find(|replica| is_sound(replica).then(|| replica.directory.clone())) {
            return Some(directory);
        }
        self.stay_current().await;
        let mut directories = self.members().into_iter().map(|replica| replica.directory.clone());
        directories.find(|directory| directory.known().is_some())
    }

    pub(super) fn status(&self) -> Vec<ReplicaStatus> {
        self.members().iter().map(Replica::status).collect()
    }

    pub(super) async fn survey(&self) -> Vec<ReplicaStatus> {
        self.stay_current().await;
        let visit = async |replica: Arc<Replica>| {
            let setback = Probe.run(&replica.directory, &Call::default()).await.err();
            ReplicaStatus { problem: setback.map(|setback| setback.error.to_string()), ..replica.status() }
        };
        join_all(self.members().into_iter().map(visit)).await
    }

    fn members(&self) -> Vec<Arc<Replica>> {
        self.0.iter().flat_map(|site| site.members()).collect()
    }

    async fn stay_current(&self) {
        for site in &self.0 {
            site.stay_current().await;
        }
    }
}

/// Puts the best last. Those that are out come first, but stay, since trying one beats failing untried.
fn ranked(mut replicas: Vec<Arc<Replica>>, context: &str) -> Vec<Arc<Replica>> {
    replicas.sort_by_cached_key(|replica| {
        let merit = match context {
            "" => (usize::MAX - replica.load.count(), fastrand::u64(..)),
            // Rendezvous hashing: every node agrees, and a replica that leaves moves only its own conversations.
            _ => (0, replica.affinity(context)),
        };
        replica.probe_if_due();
        (replica.is_in(), merit)
    });
    replicas
}
