//! A card, the routes that it suggests, and which of them has turned out to work.
//!
//! Cards are often wrong about their version, their path or streaming. So a call moves on to the next route
//! when, and only when, the agent has provably done nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tower::ServiceExt;

use super::address::{Address, CardPlace};
use super::early;
use super::failure::Failure;
use super::miss::Miss;
use super::peer::Peer;
use super::route::{Answer, Route};
use super::targets;
use crate::agents::{AgentError, Call};
use crate::protocol::{
    AgentCapabilities, AgentCard, Dialect, ErrorKind, Operation, Request, SendMessageRequest, Update,
};

pub(super) struct Link {
    pub card: Arc<AgentCard>,
    pub place: CardPlace,
    /// Likeliest first, and never empty.
    routes: Vec<Arc<Route>>,
    current: AtomicUsize,
    /// Whether the current route has carried a call.
    is_proven: AtomicBool,
    streams: AtomicBool,
    /// A card with no version and no streaming may be a plain agent's. Only a task in an answer says that it is not.
    keeps_tasks: AtomicBool,
    /// Each send in A2A 0.1 holds a clone until it is answered. It has named a task, so the agent is not a plain one.
    named_sends: Arc<()>,
}

impl Link {
    pub(super) fn new(
        address: &Address,
        peer: &Arc<Peer>,
        card: AgentCard,
        place: CardPlace,
    ) -> Result<Self, String> {
        let route =
            |target| Route::new(target, peer.clone()).map(Arc::new).map_err(|failure| failure.to_string());
        let routes: Vec<_> =
            targets::choose(address, &card, &place)?.into_iter().map(route).collect::<Result<_, _>>()?;
        let streams = card.capabilities.as_ref().is_some_and(AgentCapabilities::streaming);
        let is_versionless = card.supported_interfaces.iter().all(|it| it.protocol_version.is_empty());
        let (current, is_proven) = Default::default();
        let keeps_tasks = (streams || !is_versionless).into();
        Ok(Self {
            card: Arc::new(card),
            place,
            routes,
            current,
            is_proven,
            streams: streams.into(),
            keeps_tasks,
            named_sends: Arc::default(),
        })
    }

    pub(super) fn route(&self) -> &Arc<Route> {
        &self.routes[self.current.load(Relaxed)]
    }

    pub(super) fn streams(&self) -> bool {
        self.streams.load(Relaxed)
    }

    /// Older agents are polled: while it has a subscriber, the Python SDK 0.3 stores every chunk twice.
    pub(super) fn takes_subscribers(&self) -> bool {
        self.streams() && self.route().target.dialect == Dialect::V1
    }

    pub(super) fn keeps_tasks(&self) -> bool {
        self.keeps_tasks.load(Relaxed) || Arc::strong_count(&self.named_sends) > 1
    }

    /// Makes the call on the first route that knows it. If none does, the likeliest one's failure stands.
    pub(super) async fn call(&self, request: &mut Request, call: &Call) -> Result<Answer, Miss> {
        let operation = request.operation();
        let is_proven = self.is_proven.load(Relaxed);
        let mut misses: Vec<Miss> = Vec::new();
        for (index, route) in self.in_turn() {
            let is_away = |miss: &Miss| {
                matches!(miss.failure, Failure::Unreachable(_))
                    && miss.route.uri.authority() == route.uri.authority()
            };
            let is_too_old = operation == Operation::SubscribeToTask && route.target.dialect != Dialect::V1;
            if is_too_old || misses.iter().any(is_away) {
                continue;
            }
            let outcome = match request {
                Request::SendMessage(send) => self.send(route, send, call, is_proven).await,
                _ => route.call(request, call).await,
            };
            let miss = match outcome {
                Ok(answer) => {
                    self.learn(index, &answer.first);
                    return Ok(answer);
                }
                Err(failure) => Miss { failure, operation, route: route.clone() },
            };
            let may_go_on = match &miss.failure {
                Failure::Unreachable(_) => !is_proven,
                // Many agents lack get, cancel or subscribe, so only a send casts doubt on a proven route.
                failure => {
                    is_stranger(failure, is_proven) && (operation == Operation::SendMessage || !is_proven)
                }
            };
            if !may_go_on {
                return Err(miss);
            }
            misses.push(miss);
        }
        Err(misses.swap_remove(0))
    }

    /// Streams if it can, else asks for an answer at once. `send` is left as it was found.
    async fn send(
        &self,
        route: &Arc<Route>,
        send: &mut SendMessageRequest,
        call: &Call,
        is_proven: bool,
    ) -> Result<Answer, Failure> {
        let tries_stream =
            self.streams() && !send.configuration.as_ref().is_some_and(|c| c.return_immediately);
        if tries_stream {
            match lend(route, send, Request::SendStreamingMessage, call).await {
                Err(failure) if is_stranger(&failure, is_proven) => {}
                Err(failure) if failure.kind() == Some(ErrorKind::UnsupportedOperation) => {}
                outcome => return outcome,
            }
        }
        let outcome = if route.target.dialect == Dialect::V01 {
            let _named = self.named_sends.clone();
            Box::pin(early::send(route, send.clone(), call)).await
        } else {
            let configuration = send.configuration.clone();
            // An agent that may have no task to poll must be waited for.
            send.configuration.get_or_insert_default().return_immediately |= self.keeps_tasks.load(Relaxed);
            let outcome = lend(route, send, Request::SendMessage, call).await;
            send.configuration = configuration;
            outcome
        };
        if tries_stream && outcome.is_ok() && self.streams.swap(false, Relaxed) {
            tracing::info!("the agent ({route}) does not stream as its card says, so its tasks are polled");
        }
        outcome
    }

    /// Whether a connection can be opened where a message would go.
    pub(super) async fn probe(&self) -> Result<(), AgentError> {
        let mut reason = None;
        for (_, route) in self.in_turn().take(if self.is_proven.load(Relaxed) { 1 } else { usize::MAX }) {
            let Err(error) = route.peer.connector.clone().oneshot(route.uri.clone()).await else {
                return Ok(());
            };
            reason.get_or_insert_with(|| route.calling(&Failure::unreachable(&*error).cause()));
        }
        Err(AgentError::Undelivered { reason: reason.unwrap_or_default(), retry_after: None })
    }

    /// The current route, then the others.
    pub(super) fn in_turn(&self) -> impl Iterator<Item = (usize, &Arc<Route>)> {
        let current = self.current.load(Relaxed);
        let others = (0..self.routes.len()).filter(move |&index| index != current);
        std::iter::once(current).chain(others).map(|index| (index, &self.routes[index]))
    }

    fn learn(&self, index: usize, first: &Update) {
        let shows_task = || !first.ids().0.is_empty() && !matches!(first, Update::Message(_));
        if !self.keeps_tasks.load(Relaxed) && shows_task() {
            self.keeps_tasks.store(true, Relaxed);
        }
        if self.current.load(Relaxed) != index {
            self.current.store(index, Relaxed);
            tracing::info!("the agent answers to {}, and is called so from now on", self.routes[index]);
        }
        if !self.is_proven.load(Relaxed) {
            self.is_proven.store(true, Relaxed);
        }
    }
}

/// Whether the agent did not recognise the call. Old servers say "invalid request" to an unknown method.
fn is_stranger(failure: &Failure, is_proven: bool) -> bool {
    failure.is_unknown_call() || (!is_proven && failure.kind() == Some(ErrorKind::InvalidRequest))
}

/// Makes one of the two sends without copying the message, which the next attempt may need.
async fn lend(
    route: &Arc<Route>,
    send: &mut SendMessageRequest,
    operation: fn(SendMessageRequest) -> Request,
    call: &Call,
) -> Result<Answer, Failure> {
    // A 0.1 call makes up the ids that a message lacks, and no other route may see those.
    let is_v01 = route.target.dialect == Dialect::V01;
    let mut request = operation(if is_v01 { send.clone() } else { std::mem::take(send) });
    let outcome = route.call(&mut request, call).await;
    if let Request::SendMessage(lent) | Request::SendStreamingMessage(lent) = request
        && !is_v01
    {
        *send = lent;
    }
    outcome
}
