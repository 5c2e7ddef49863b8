//! Decides what a chat request is in A2A: the start of a context, a new task in one, or the answer to a task's
//! question.
//!
//! Only a header identifies a conversation. The messages never do, since two users may write the same text.

use std::cmp::Reverse;
use std::sync::Arc;

use super::attempt::ChatAttempt;
use super::request::ChatRequest;
use crate::bindings::bridge::{Bridge, BridgedMessage};
use crate::engine::{Caller, Engine};
use crate::protocol::{Message, Part, Result, Role, TaskState};
use crate::store::{Head, ListQuery};
use crate::task::MessageLog;

/// How many of a conversation's tasks are searched for the first attempt of a retried follow-up.
const RECENT_TASKS: usize = 50;

pub(super) async fn outgoing(
    bridge: &Bridge,
    agent: &Arc<str>,
    request: &ChatRequest,
    attempt: &ChatAttempt,
) -> Result<BridgedMessage> {
    let message = match &attempt.context_id {
        None => new_message(attempt, request.transcript()?),
        Some(context_id) => {
            let (engine, caller) = (&bridge.service.engine, &bridge.caller(agent.clone()));
            let query = ListQuery {
                owner: caller.owner.clone(),
                context_id: Some(context_id.clone()),
                state: None,
                with_unlisted: true,
                updated_since: None,
                below: None,
                limit: RECENT_TASKS,
            };
            let mut tasks = engine.store().list(query).await?.heads;
            // Sort by creation. The store sorts by last change, and an abandoned task may be canceled after a newer
            // one began.
            tasks.sort_by_key(|task| Reverse(task.id));
            let conversation = Conversation { engine, caller, request, attempt, tasks };
            Message { context_id: context_id.clone(), ..Box::pin(conversation.message()).await? }
        }
    };
    Ok(BridgedMessage { message, task_name: Some(attempt.task_name()), stored_in: Default::default() })
}

struct Conversation<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    request: &'a ChatRequest,
    attempt: &'a ChatAttempt,
    /// Newest first, by creation.
    tasks: Vec<Head>,
}

impl Conversation<'_> {
    async fn message(&self) -> Result<Message> {
        if self.attempt.may_be_retry
            && let Some(message) = self.repeated_message().await?
        {
            return Ok(message);
        }
        if let Some(waiting) = self.tasks.first().filter(|task| task.state.is_interrupted())
            && let Some((_, messages)) = self.engine.read_messages(waiting.id).await?
            && !self.asks_for_another_reply(&messages)
        {
            // The id is deterministic, so a concurrent attempt gets the same one and the two join.
            return self.follow_up(waiting, self.attempt.message_id(messages.all().len() as u64));
        }
        let is_new_to_agent =
            self.tasks.iter().all(|task| matches!(task.state, TaskState::Failed | TaskState::Rejected));
        let parts = if is_new_to_agent { self.request.transcript() } else { self.request.last_message() };
        Ok(new_message(self.attempt, parts?))
    }

    /// Whether this repeats the request that led to the agent's question, as when a user clicks "regenerate".
    /// Without history an equal request counts only after the first message, since a user may give the same answer
    /// to two questions.
    fn asks_for_another_reply(&self, messages: &MessageLog) -> bool {
        messages.latest().is_some_and(|latest| self.attempt.has_sent(&latest.message.message_id))
            && (self.request.has_history() || messages.all().len() == 1)
    }

    /// Rebuilds the message of the latest attempt, so that the engine recognizes the retry. That attempt has
    /// changed the conversation, so deciding afresh would give a different message.
    async fn repeated_message(&self) -> Result<Option<Message>> {
        let opened = self.engine.task_named(self.caller, &self.attempt.task_name().name).await?;
        let up_to_opened =
            self.tasks.iter().position(|task| Some(task.id) == opened).map_or(self.tasks.len(), |at| at + 1);
        for task in &self.tasks[..up_to_opened] {
            if task.renewed > 0
                && let Some((_, messages)) = self.engine.read_messages(task.id).await?
                && let Some(earlier) =
                    messages.all()[1..].iter().rfind(|it| self.attempt.has_sent(&it.sent.message.message_id))
                && self.attempt.may_repeat(earlier)
            {
                return self.follow_up(task, earlier.sent.message.message_id.clone()).map(Some);
            }
        }
        let Some(opened) = opened else { return Ok(None) };
        let messages = self.engine.read_messages(opened).await?;
        let Some((_, messages)) = messages.filter(|(_, it)| self.attempt.may_repeat(it.first())) else {
            return Ok(None);
        };
        let first_text = messages.first().sent.message.parts[0].as_text();
        let transcript = self.request.transcript().ok().filter(|parts| parts[0].as_text() == first_text);
        Ok(Some(new_message(self.attempt, transcript.map_or_else(|| self.request.last_message(), Ok)?)))
    }

    fn follow_up(&self, task: &Head, message_id: String) -> Result<Message> {
        Ok(Message {
            message_id,
            task_id: task.id.to_string(),
            ..Message::new(Role::User, self.request.last_message()?)
        })
    }
}

fn new_message(attempt: &ChatAttempt, parts: Vec<Part>) -> Message {
    Message {
        message_id: attempt.message_id(fastrand::u64(..)),
        role: Role::User.into(),
        parts,
        ..Message::default()
    }
}
