//! Recognizes retries of a chat request. OpenAI's SDKs retry automatically, and send no id that marks a retry.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use uuid::Uuid;

use super::request::ChatRequest;
use crate::bindings::bridge::Bridge;
use crate::bindings::{context, reply};
use crate::delegation::linked_user;
use crate::engine::TaskName;
use crate::protocol::Result;
use crate::store::{Notice, Replaces};
use crate::task::{MessageEntry, Millis, ParentReference, Stage, TaskId, time_before};

const CONVERSATIONS: [HeaderName; 2] =
    [HeaderName::from_static("a2a-conversation"), HeaderName::from_static("x-openwebui-chat-id")];
const UI_USER: HeaderName = HeaderName::from_static("x-openwebui-user-id");
const RETRY_COUNT: HeaderName = HeaderName::from_static("x-stainless-retry-count");
const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// The headers in which the Python and JavaScript SDKs give their time-out for one attempt, in seconds.
const TIMEOUTS: [HeaderName; 2] =
    [HeaderName::from_static("x-stainless-read-timeout"), HeaderName::from_static("x-stainless-timeout")];
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

/// The longest wait between two attempts. The SDKs honor a `Retry-After` of up to a minute.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(70);

/// One HTTP attempt at a chat request, with what is needed to match it to earlier attempts.
pub(super) struct ChatAttempt {
    /// Identifies the request: a hash of the agent, caller, user and conversation, and of either the body or, if
    /// there is an `Idempotency-Key`, that key and the messages.
    request: blake3::Hash,
    /// The A2A context of the conversation, if the client names one.
    pub context_id: Option<String>,
    /// Whether this attempt joins the latest earlier attempt at the same request, if there is one.
    pub may_be_retry: bool,
    /// Whether a retry by this client would be recognized.
    pub is_repeatable: bool,
    pub has_key: bool,
    /// A turn that ended before this time is too old to be an attempt of this call. It was an earlier call with the
    /// same body.
    earliest_end: Millis,
    /// The task of such an earlier call, if it still holds the task name that this call needs.
    earlier_call: Option<TaskId>,
}

impl ChatAttempt {
    pub(super) async fn read(
        bridge: &Bridge,
        agent: &Arc<str>,
        request: &ChatRequest,
        body: &[u8],
    ) -> Result<Self> {
        let headers = &bridge.headers;
        let conversation = CONVERSATIONS.iter().find_map(|name| value(headers, name));
        // The user that a UI reports is not authenticated. It only keeps users' conversations apart, and grants no
        // access.
        let users = (
            value(headers, &UI_USER),
            &request.user,
            &request.safety_identifier,
            delegating_user(bridge, agent).await?,
        );
        let mut hasher = bridge.hasher("chat");
        hasher.update(&reply::to_vec(&(agent, users, conversation)));
        let context_id = conversation.map(|_| uuid_of(&hasher.finalize().as_bytes()[..16]));

        let (key, count) = (value(headers, &IDEMPOTENCY_KEY), context::text(headers, &RETRY_COUNT));
        match key {
            Some(key) => hasher.update(&reply::to_vec(&(key, request.messages()))),
            None => hasher.update(body),
        };
        let retries = count.map_or(0, |count| count.parse().unwrap_or(1));
        let mut attempt = Self {
            request: hasher.finalize(),
            context_id,
            may_be_retry: key.is_some() || retries > 0,
            is_repeatable: key.is_some() || count.is_some(),
            has_key: key.is_some(),
            earliest_end: 0,
            earlier_call: None,
        };
        if key.is_none() && retries > 0 {
            attempt.earliest_end = time_before(bridge.service.engine.now(), longest_call(headers, retries));
            attempt.earlier_call = Box::pin(attempt.find_earlier_call(bridge, agent)).await?;
        }
        Ok(attempt)
    }

    /// Finds the task of an earlier call with the same body, which this retry must not join. That happens if this
    /// call's own first attempts were never stored, as during a restart.
    async fn find_earlier_call(&self, bridge: &Bridge, agent: &Arc<str>) -> Result<Option<TaskId>> {
        let engine = &bridge.service.engine;
        let named = engine.task_named(&bridge.caller(agent.clone()), &self.task_name().name).await?;
        let Some(task) = named else { return Ok(None) };
        let messages = engine.read_messages(task).await?;
        Ok(messages.filter(|(_, messages)| !self.may_repeat(messages.first())).map(|_| task))
    }

    /// Whether a message of an equal request is recent enough to be from an attempt of this call.
    pub(super) fn may_repeat(&self, earlier: &MessageEntry) -> bool {
        !matches!(earlier.stage, Stage::Ended(at) | Stage::Abandoned(at) if at < self.earliest_end)
    }

    /// The name under which the engine finds the task that the latest attempt opened.
    pub(super) fn task_name(&self) -> TaskName {
        let replaces = match self.earlier_call {
            Some(task) => Replaces::Attempt(task),
            None if self.may_be_retry => Replaces::Nothing,
            None => Replaces::Anything,
        };
        TaskName { name: format!("chat {}", self.request), replaces }
    }

    /// A message id whose first half identifies the request. `variant` is the second half, and tells apart the
    /// messages of equal requests.
    pub(super) fn message_id(&self, variant: u64) -> String {
        uuid_of(&[&self.request.as_bytes()[..8], &variant.to_be_bytes()].concat())
    }

    /// Whether the message is from an attempt at this request.
    pub(super) fn has_sent(&self, message_id: &str) -> bool {
        let first_half = |id: &str| Uuid::try_parse(id).ok().map(|id| id.as_u64_pair().0);
        first_half(message_id) == first_half(&self.message_id(0))
    }

    /// The notice by which a retry tells earlier attempts that it has taken over.
    pub(super) fn retry_notice(&self) -> Notice {
        self.request.into()
    }

    /// The notice that an attempt sends when its client has left. An attempt that still has a client answers with
    /// [`retry_notice`](Self::retry_notice), which prevents the cancel.
    pub(super) fn leaving_notice(&self) -> Notice {
        blake3::derive_key("a2a-gateway chat client leaving", self.request.as_bytes())
    }
}

/// The longest that an SDK's call can have lasted by the time of this retry.
fn longest_call(headers: &HeaderMap, retries: u16) -> Duration {
    let seconds = TIMEOUTS.iter().find_map(|name| context::text(headers, name)?.parse::<f32>().ok());
    let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds.min(1e9)).ok());
    (timeout.unwrap_or(USUAL_TIMEOUT) + MAX_RETRY_DELAY) * retries.into()
}

/// A header's value. `None` if it is empty, or a placeholder that a UI has not filled in, such as `{{CHAT_ID}}`.
fn value<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a [u8]> {
    let is_placeholder = |value: &[u8]| value.starts_with(b"{{") && value.ends_with(b"}}");
    Some(headers.get(name)?.as_bytes()).filter(|value| !value.is_empty() && !is_placeholder(value))
}

/// The user for whom an agent makes this call.
async fn delegating_user(bridge: &Bridge, agent: &Arc<str>) -> Result<Option<Arc<str>>> {
    if !ParentReference::may_be_in(&bridge.headers) {
        return Ok(None);
    }
    let caller = bridge.caller(agent.clone());
    Box::pin(linked_user(&bridge.service.engine, &caller, &bridge.headers)).await
}

/// Makes a version 4 UUID, since some agents accept only UUIDs as ids. The gateway's own context ids have another
/// version, so this is never mistaken for one.
fn uuid_of(bytes: &[u8]) -> String {
    uuid::Builder::from_random_bytes(bytes.try_into().expect("these are 16 bytes")).into_uuid().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_is_of_no_turn_that_ended_before_its_call_can_have_begun() {
        let lasted = |timeout: &str, retries| {
            let headers = HeaderMap::from_iter([(TIMEOUTS[0].clone(), timeout.parse().unwrap())]);
            longest_call(&headers, retries).as_secs()
        };
        assert_eq!(
            [lasted("600", 1), lasted("5.0", 2), lasted("None", 1), lasted("-1", 1)],
            [670, 150, 670, 670]
        );

        let (request, context_id) = (blake3::hash(b""), None);
        let attempt = ChatAttempt {
            request,
            context_id,
            may_be_retry: true,
            is_repeatable: true,
            has_key: false,
            earliest_end: 1000,
            earlier_call: None,
        };
        let may_repeat = |stage| {
            attempt.may_repeat(&MessageEntry {
                position: 1,
                sent: Default::default(),
                stage,
                repeats: 0,
                is_acknowledged: false,
            })
        };
        assert_eq!(
            [Stage::Running, Stage::Ended(1000), Stage::Ended(999)].map(may_repeat),
            [true, true, false]
        );
    }
}
