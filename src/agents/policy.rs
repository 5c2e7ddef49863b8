//! The operator's rules for an agent.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName};
use serde::Deserialize;

use super::error::AgentError;
use super::schema::Schemas;
use super::served_files::ServedFiles;
use crate::protocol::{Error, ErrorKind, limits};
use crate::signing::CompactJws;

pub(super) const NEEDS_USERS_TOKEN: &str = "this agent acts for its caller, so it needs a valid token of its identity provider in `Authorization: Bearer`";

/// Nobody knows when a pause ends, but it is a person who ends it.
const PAUSED_RETRY_AFTER: Duration = Duration::from_secs(10);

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
    /// Whether its messages wait, or are turned away if their client would wait too.
    pub paused: bool,
    /// The caller's own headers that the agent needs.
    pub forward_headers: Vec<HeaderName>,
    /// Whether the caller's token is exchanged for one for the agent. `forward_headers` then has `Authorization`, which
    /// so lasts as long as any forwarded header, and goes no further than the provider.
    pub exchanges_tokens: bool,
    /// Only this issuer's tokens are exchanged.
    pub exchanged_issuer: Option<String>,
    /// JSON-RPC methods of the agent's extensions, which are passed on as they are.
    pub forward_methods: Vec<String>,
    /// A header to which the gateway gives one value for each context.
    pub session_header: Option<HeaderName>,
    /// Whether text that is appended to an artifact chunk by chunk is one part in the task.
    pub join_chunks: bool,
    /// Larger files reach clients as links.
    pub inline_limit: Option<usize>,
    pub serve_files: ServedFiles,
    /// Bytes in one of the agent's replies or events.
    pub message_size: usize,
    pub calls_as: CallsAs,
    /// Whether the agent stands behind filters, which hold the end of a text back until they can judge it.
    pub has_filters: bool,
}

/// Which caller is taken for an agent when it calls other agents, and so may open tasks below that agent's.
#[derive(Clone, PartialEq)]
pub(crate) enum CallsAs {
    Nobody,
    Caller(Arc<str>),
    /// For a gateway that cannot tell callers apart.
    Anyone,
}

impl Policy {
    pub(crate) fn may_delegate(&self) -> bool {
        self.calls_as != CallsAs::Nobody
    }

    /// Whether `caller` is this agent.
    pub(crate) fn has_caller_name(&self, caller: &str) -> bool {
        match &self.calls_as {
            CallsAs::Nobody => false,
            CallsAs::Caller(name) => **name == *caller,
            CallsAs::Anyone => true,
        }
    }

    /// What a client that would wait is told while the agent is paused.
    pub(crate) fn check_not_paused(&self) -> Result<(), AgentError> {
        let reason =
            "the agent is paused; try again later, or send with returnImmediately to queue the message";
        match self.paused {
            true => {
                Err(AgentError::Undelivered { reason: reason.into(), retry_after: Some(PAUSED_RETRY_AFTER) })
            }
            false => Ok(()),
        }
    }

    /// The most that a task may weigh.
    pub(crate) fn task_size(&self) -> usize {
        self.message_size * limits::MESSAGES_IN_A_TASK
    }

    /// Whether clients may get links to files.
    pub(crate) fn links_files(&self) -> bool {
        self.inline_limit.is_some() || !self.serve_files.is_empty()
    }

    pub(crate) fn forwards_any(&self, headers: &HeaderMap) -> bool {
        self.forward_headers.iter().any(|name| headers.contains_key(name))
    }

    /// Refuses a message whose forwarded headers lack a token that is needed.
    pub(crate) fn require_token(&self, headers: &HeaderMap) -> Result<(), Error> {
        match self.exchanges_tokens && bearer_token(headers).is_none() {
            true => Err(Error::new(ErrorKind::Unauthenticated, NEEDS_USERS_TOKEN)),
            false => Ok(()),
        }
    }

    /// Whether the request's token is worth showing to the provider. Nothing is verified: the provider does that.
    /// `is_verified` if the token has just opened the gateway, whose own check allows for clocks that differ.
    pub(crate) fn may_exchange(&self, headers: &HeaderMap, is_verified: bool) -> bool {
        #[derive(Default, Deserialize)]
        struct Claims {
            iss: Option<String>,
            exp: Option<f64>,
        }

        let jwt = bearer_token(headers).and_then(|token| CompactJws::parse(token.as_bytes()));
        let Claims { iss, exp } =
            jwt.and_then(|jwt| serde_json::from_slice(&jwt.payload).ok()).unwrap_or_default();
        // An exchange is kept for longer than the token that it was made for.
        let has_expired = exp.is_some_and(|end| end <= jiff::Timestamp::now().as_second() as f64);
        let plain = |issuer: &Option<String>| issuer.as_deref().map(|it| it.trim_end_matches('/').to_owned());
        (is_verified || !has_expired)
            && (self.exchanged_issuer.is_none() || plain(&self.exchanged_issuer) == plain(&iss))
    }

    /// The forwarded headers that reach the agent as they are.
    pub(crate) fn passed_on(&self) -> Vec<HeaderName> {
        let is_exchanged = |name: &&HeaderName| self.exchanges_tokens && *name == AUTHORIZATION;
        self.forward_headers.iter().filter(|name| !is_exchanged(name)).cloned().collect()
    }
}

pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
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
            paused: false,
            forward_headers: Vec::new(),
            exchanges_tokens: false,
            exchanged_issuer: None,
            forward_methods: Vec::new(),
            session_header: None,
            join_chunks: true,
            inline_limit: None,
            serve_files: ServedFiles::default(),
            message_size: limits::MESSAGE_SIZE,
            calls_as: CallsAs::Nobody,
            has_filters: false,
        }
    }
}
