//! The routes that a card suggests, and what calls have shown about them.
//!
//! Cards are often wrong about their version, their path or streaming. So until a route has carried a message,
//! the others remain candidates.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::agents::remote::transport::{Connections, Route, Target};
use crate::protocol::{AgentCapabilities, AgentCard, Binding, Dialect, Operation, Request, Update};

pub struct Routes {
    /// Likeliest first, and never empty.
    routes: Vec<Arc<Route>>,
    card_says_streaming: bool,
    learned: Mutex<Learned>,
}

#[derive(Clone, Copy)]
struct Learned {
    /// The index of the route to try first.
    current: usize,
    /// Whether that route has carried a message.
    has_worked: bool,
    /// Whether the agent streams. `None` while there is only the card's word for it.
    streams: Option<bool>,
    /// A card with no version and no streaming may be that of an agent without tasks, until it answers with one.
    keeps_tasks: bool,
}

/// One way in which to try a request.
#[derive(Clone)]
pub struct Choice {
    index: usize,
    pub route: Arc<Route>,
    /// The request's own operation, or `SendStreamingMessage` in place of `SendMessage`.
    pub operation: Operation,
    /// Whether this operation has carried a message on this route before.
    pub has_worked: bool,
}

impl Routes {
    pub(super) fn new(
        targets: Vec<Target>,
        card: &AgentCard,
        connections: &Arc<Connections>,
    ) -> Result<Self, String> {
        let route = |target| Route::new(target, connections.clone()).map(Arc::new);
        let routes = targets.into_iter().map(route).collect::<Result<_, _>>();
        let card_says_streaming = says_streaming(card);
        let has_version = card.supported_interfaces.iter().any(|it| !it.protocol_version.is_empty());
        let learned = Learned {
            current: 0,
            has_worked: false,
            streams: (!card_says_streaming).then_some(false),
            keeps_tasks: card_says_streaming || has_version,
        };
        let routes = routes.map_err(|_| "the card names a URL that cannot be called")?;
        Ok(Self { routes, card_says_streaming, learned: learned.into() })
    }

    /// Whether a new card leads to the same routes, so that what was learned still holds.
    pub(super) fn fit(&self, targets: &[Target], card: &AgentCard) -> bool {
        self.routes.iter().map(|route| &route.target).eq(targets)
            && self.card_says_streaming == says_streaming(card)
    }

    pub fn current(&self) -> &Arc<Route> {
        &self.routes[self.learned.lock().current]
    }

    /// Any route with the scheme, host and port of `url`.
    pub fn at_origin_of(&self, url: &url::Url) -> Option<&Arc<Route>> {
        self.routes.iter().find(|route| route.target.url.origin() == url.origin())
    }

    /// The likeliest route on which the agent has JSON-RPC.
    pub fn json_rpc(&self) -> Option<&Arc<Route>> {
        [self.current()]
            .into_iter()
            .chain(&self.routes)
            .find(|route| route.target.binding == Binding::JsonRpc)
    }

    pub fn streams(&self) -> bool {
        self.learned.lock().streams != Some(false)
    }

    /// In A2A 0.1 every message names a task.
    pub fn keeps_tasks(&self) -> bool {
        let learned = *self.learned.lock();
        learned.keeps_tasks || self.routes[learned.current].target.dialect == Dialect::V01
    }

    /// The ways in which to try `request`, best first. Empty if the agent is known to lack its operation.
    pub fn choices(&self, request: &Request) -> VecDeque<Choice> {
        let (learned, operation) = (*self.learned.lock(), request.operation());
        let others = (0..self.routes.len()).filter(|&index| index != learned.current);
        // A route that carries messages may be too old for these, while another of the card's has them.
        let tries_all = !learned.has_worked
            || matches!(operation, Operation::ListTasks | Operation::GetExtendedAgentCard);
        let mut choices = VecDeque::new();
        for index in [learned.current].into_iter().chain(others.filter(|_| tries_all)) {
            let route = &self.routes[index];
            let mut add = |operation, has_worked| {
                choices.push_back(Choice { index, route: route.clone(), operation, has_worked });
            };
            let dialect = route.target.dialect;
            match request {
                Request::SendMessage(send) => {
                    let wants_stream = !send.configuration.as_ref().is_some_and(|it| it.return_immediately);
                    if wants_stream && learned.streams != Some(false) {
                        add(Operation::SendStreamingMessage, learned.streams == Some(true));
                    }
                    if !(wants_stream && learned.streams == Some(true)) {
                        add(Operation::SendMessage, learned.has_worked);
                    }
                }
                // Older agents are polled: while it has a subscriber, the Python SDK 0.3 stores every chunk twice.
                Request::SubscribeToTask(_) if dialect != Dialect::V1 || learned.streams == Some(false) => {
                    break;
                }
                Request::ListTasks(_) if dialect != Dialect::V1 => {}
                Request::GetExtendedAgentCard(_) if dialect == Dialect::V01 => {}
                _ => add(operation, false),
            }
        }
        choices
    }

    /// Notes the route that a message is being tried on, since those before it have turned out to be wrong.
    pub fn note_attempt(&self, choice: &Choice) {
        let mut learned = self.learned.lock();
        if !learned.has_worked {
            learned.current = choice.index;
        }
    }

    /// Notes that no route took a message, so that the next one starts with the card's word again.
    pub fn note_all_failed(&self) {
        let mut learned = self.learned.lock();
        if !learned.has_worked {
            learned.current = 0;
        }
    }

    /// Notes that the agent took a message. `streaming_failed` if it had just refused the streaming method.
    pub fn note_success(&self, choice: &Choice, first: &Update, streaming_failed: bool) {
        let mut learned = self.learned.lock();
        let is_news = !learned.has_worked && choice.index != 0;
        (learned.current, learned.has_worked) = (choice.index, true);
        learned.keeps_tasks |= !first.ids().0.is_empty() && !matches!(first, Update::Message(_));
        if is_news {
            tracing::info!("the agent answers to {}, and is called so from now on", choice.route);
        }
        if choice.operation.is_streaming() {
            learned.streams = Some(true);
        } else if streaming_failed && learned.streams.replace(false) != Some(false) {
            tracing::info!(
                "the agent ({}) does not stream as its card says, so its tasks are polled",
                choice.route
            );
        }
    }
}

fn says_streaming(card: &AgentCard) -> bool {
    card.capabilities.as_ref().is_some_and(AgentCapabilities::streaming)
}
