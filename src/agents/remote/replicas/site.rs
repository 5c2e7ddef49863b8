//! One URL of the settings, and the servers that its host's name stands for.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::place::Place;
use super::replica::Replica;
use crate::agents::remote::address::Address;
use crate::agents::remote::directory::Directory;
use crate::agents::remote::peer::{Peer, Wiring};

/// A name that is in use is looked up again this often, in the background.
const LOOK_UP_EVERY: Duration = Duration::from_secs(5);

/// Addresses that are older than this are not worth a try, so the call waits for new ones.
const STALE_AFTER: Duration = Duration::from_secs(30);

const LOOK_UP_TIME: Duration = Duration::from_secs(5);

/// How long the connections and card of an address that has left DNS are kept after their last use.
const LINGER: Duration = Duration::from_secs(60);

pub(in crate::agents::remote) struct Site {
    /// Without secrets.
    pub(super) url: String,
    address: Arc<Address>,
    wiring: Wiring,
    state: RwLock<State>,
    /// Held during a look-up.
    looking: Arc<Mutex<()>>,
}

/// Servers that have left DNS, each with the time at which it was last wanted.
type Former = Vec<(Arc<Replica>, Instant)>;

struct State {
    /// Never empty.
    members: Vec<Arc<Replica>>,
    former: Former,
    looked_up_at: Option<Instant>,
}

pub(super) enum Holder {
    Member(Arc<Replica>),
    /// Its address has left DNS.
    Former(Arc<Replica>),
}

impl Site {
    pub(in crate::agents::remote) fn new(address: Address, wiring: Wiring) -> Arc<Self> {
        let (url, address) = (address.identity(), Arc::new(address));
        let unresolved = Place { url: &url, address: None, is_pinned: false };
        let members = vec![replica(unresolved, &address, &wiring)];
        let state = RwLock::new(State { members, former: Vec::new(), looked_up_at: None });
        Arc::new(Self { url, address, wiring, state, looking: Arc::default() })
    }

    pub(super) fn members(&self) -> Vec<Arc<Replica>> {
        self.state.read().members.clone()
    }

    pub(super) fn find<T>(&self, ask: impl FnMut(&Arc<Replica>) -> Option<T>) -> Option<T> {
        let state = self.state.read();
        state.members.iter().chain(state.former.iter().map(|(replica, _)| replica)).find_map(ask)
    }

    /// The server that holds a task of `place`. `None` if the task follows the name.
    pub(super) fn holder(&self, place: &Place) -> Option<Holder> {
        let address = place.address?;

        if let Some(member) = self.state.read().members.iter().find(|member| member.address == Some(address))
        {
            return Some(Holder::Member(member.clone()));
        }
        if !place.is_pinned {
            return None;
        }
        let former = &mut self.state.write().former;
        let replica = self.take_or_make(former, address, true);
        former.push((replica.clone(), Instant::now()));
        Some(Holder::Former(replica))
    }

    /// Calls drive the look-ups, so an idle agent causes none.
    pub(super) async fn stay_current(self: &Arc<Self>) {
        if self.address.name().is_none() {
            return;
        }
        let age = self.age();
        if age >= STALE_AFTER {
            let _turn = self.looking.lock().await;
            Box::pin(self.look_up()).await;
        } else if age >= LOOK_UP_EVERY
            && let Ok(turn) = self.looking.clone().try_lock_owned()
        {
            let site = self.clone();
            tokio::spawn(async move {
                site.look_up().await;
                drop(turn);
            });
        }
    }

    fn age(&self) -> Duration {
        self.state.read().looked_up_at.map_or(Duration::MAX, |at| at.elapsed())
    }

    /// If the name cannot be resolved, what was known stays.
    async fn look_up(&self) {
        let Some(name) = self.address.name().filter(|_| self.age() >= LOOK_UP_EVERY) else { return };
        let found = timeout(LOOK_UP_TIME, self.wiring.resolver.look_up(name)).await;
        let addresses = servers(&found.ok().and_then(Result::ok).unwrap_or_default());
        let mut state = self.state.write();
        state.looked_up_at = Some(Instant::now());
        state.former.retain(|(_, wanted_at)| wanted_at.elapsed() < LINGER);
        if !addresses.is_empty() {
            self.regroup(&mut state, &addresses);
        }
    }

    fn regroup(&self, state: &mut State, addresses: &[IpAddr]) {
        let (is_pinned, now) = (addresses.len() > 1, Instant::now());
        state.former.extend(state.members.drain(..).map(|member| (member, now)));
        for &address in addresses {
            let member = self.take_or_make(&mut state.former, address, is_pinned);
            state.members.push(member);
        }
    }

    /// A new address gets new connections, even if it is dialled by name: open ones would stay at the old.
    fn take_or_make(&self, former: &mut Former, address: IpAddr, is_pinned: bool) -> Arc<Replica> {
        let place = Place { url: &self.url, address: Some(address), is_pinned };
        match former.iter().position(|(it, _)| (it.address, it.is_pinned) == (place.address, is_pinned)) {
            Some(index) => former.swap_remove(index).0,
            None => replica(place, &self.address, &self.wiring),
        }
    }
}

/// A lone server is dialled by name, as any client would, so that both of its address families are tried.
fn replica(place: Place, address: &Arc<Address>, wiring: &Wiring) -> Arc<Replica> {
    let mut wiring = wiring.clone();
    if let (true, Some(name), Some(ip)) = (place.is_pinned, address.name(), place.address) {
        wiring.resolver = wiring.resolver.pinning(name.to_owned(), ip);
    }
    Replica::new(place, Directory::new(address.clone(), Peer::new(wiring)))
}

/// One address for each server. A server may have one of each family, so IPv6 counts only where there is no IPv4.
fn servers(found: &[SocketAddr]) -> Vec<IpAddr> {
    let has_v4 = found.iter().any(SocketAddr::is_ipv4);
    let mut addresses: Vec<_> =
        found.iter().filter(|it| it.is_ipv4() == has_v4).map(SocketAddr::ip).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
