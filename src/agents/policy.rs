//! An agent as the gateway serves it: by name, with the operator's rules for it.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::agent::Agent;
use super::schema::Schemas;

pub(crate) struct HostedAgent {
    pub name: Arc<str>,
    pub agent: Arc<dyn Agent>,
    pub policy: Arc<Policy>,
}

#[derive(Clone)]
pub(crate) struct Policy {
    /// For one turn of a task.
    pub timeout: Duration,
    /// How long after its turn has ended a repeated message still joins it.
    pub retry_window: Duration,
    pub retention: Option<Duration>,
    pub schemas: Schemas,
    /// How many turns the agent works on at once.
    pub concurrency: Option<NonZeroUsize>,
    /// How many more may wait for it.
    pub queue: usize,
    /// Whether a message may be sent again when its outcome is unknown.
    pub idempotent: bool,
    /// The caller's own headers that the agent needs.
    pub forward_headers: Vec<HeaderName>,
}

impl Policy {
    pub(crate) fn forwards_any(&self, headers: &HeaderMap) -> bool {
        self.forward_headers.iter().any(|name| headers.contains_key(name))
    }
}

impl Default for Policy {
    fn default() -> Self {
        // Agents work for hours, and a client that lost a reply may not notice until the next day.
        let day = Duration::from_secs(24 * 3600);
        Self {
            timeout: day,
            retry_window: day,
            retention: None,
            schemas: Schemas::default(),
            concurrency: None,
            queue: 1000,
            idempotent: false,
            forward_headers: Vec::new(),
        }
    }
}
