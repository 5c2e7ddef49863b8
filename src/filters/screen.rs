//! All the filters of one agent in one direction, and their work on content that is whole.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::guardrail::{About, Guardrail};
use super::rules::{Layout, Reading, Rules, Stop};
use super::texts::{self, Edit};
use crate::agents::{AgentError, Cause, SampleFilter};
use crate::protocol::{Error, ErrorKind, Message, Request, SendMessageRequest};
use crate::task::Skipped;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Input,
    Output,
}

/// It has at least one filter.
pub(crate) struct Screen {
    pub(super) agent: Arc<str>,
    pub(super) direction: Direction,
    pub(super) rules: Rules,
    pub(super) guardrails: Vec<Arc<Guardrail>>,
}

impl Screen {
    /// If a guardrail has had the request's message, this gives that message as it was before.
    pub(crate) async fn request(
        &self,
        caller: &str,
        request: &mut Request,
    ) -> Result<Option<Box<Message>>, Error> {
        let send = match request {
            Request::SendMessage(send) | Request::SendStreamingMessage(send) => send,
            Request::CancelTask(cancel) => {
                return Ok(self
                    .whole(caller, &mut cancel.metadata, texts::in_metadata)
                    .await
                    .map(|()| None)?);
            }
            _ => return Ok(None),
        };
        let besides_text = |send: &mut SendMessageRequest, edit: Edit| {
            texts::in_metadata(&mut send.metadata, edit);
            send.message.iter_mut().for_each(|message| texts::in_message(message, edit));
        };
        self.by_rules(send, besides_text)?;
        if let Some(message) = &mut send.message {
            let layout = Layout { may_be_apart: true, held_with: None };
            self.rules.look_at(&mut Reading::default(), &mut Vec::from_iter(&mut message.parts), layout)?;
        }
        let before = send.message.as_ref().filter(|_| !self.guardrails.is_empty()).cloned().map(Box::new);
        let all = |send: &mut SendMessageRequest, edit: Edit| {
            send.message.iter_mut().for_each(|message| texts::in_text_parts(&mut message.parts, edit));
            besides_text(send, edit);
        };
        self.by_guardrails(caller, send, all).await?;
        Ok(before)
    }

    /// The JSON-RPC request of an extension's method.
    pub(crate) async fn document(&self, caller: &str, mut bytes: Bytes) -> Result<Bytes, Error> {
        self.whole(caller, &mut bytes, |bytes, edit| texts::in_document(bytes, "", edit)).await?;
        Ok(bytes)
    }

    /// An error keeps its kind, since that says whether its message may be sent again. So it is masked, never blocked.
    pub(super) async fn error(&self, caller: &str, error: AgentError) -> AgentError {
        let mut cause = error.cause();
        self.mask(&mut cause, texts::in_cause);
        if let Err(stop) = self.by_guardrails(caller, &mut cause, texts::in_cause).await {
            cause = stop.cause("the agent's error");
        }
        error.reworded(|_| cause)
    }

    pub(super) async fn whole<T>(
        &self,
        caller: &str,
        content: &mut T,
        visit: impl Fn(&mut T, Edit),
    ) -> Result<(), Stop> {
        self.by_rules(content, &visit)?;
        self.by_guardrails(caller, content, visit).await
    }

    pub(super) fn by_rules<T>(&self, content: &mut T, visit: impl FnOnce(&mut T, Edit)) -> Result<(), Stop> {
        self.mask(content, visit).map_or(Ok(()), Err)
    }

    /// Masks the matches of every rule, and gives the first that would block.
    pub(super) fn mask<T>(&self, content: &mut T, visit: impl FnOnce(&mut T, Edit)) -> Option<Stop> {
        let mut first_stop = None;
        visit(content, &mut |text| {
            let (masked, stop) = self.rules.masked(text)?;
            first_stop = first_stop.take().or(stop);
            Some(masked)
        });
        first_stop
    }

    /// Each service is called once, with every distinct text.
    pub(super) async fn by_guardrails<T: ?Sized>(
        &self,
        caller: &str,
        content: &mut T,
        visit: impl Fn(&mut T, Edit),
    ) -> Result<(), Stop> {
        let input_type = if self.direction == Direction::Input { "request" } else { "response" };
        for guardrail in &self.guardrails {
            let mut texts = IndexSet::new();
            visit(content, &mut |text| {
                texts.extend((!text.is_empty() && !texts.contains(text)).then(|| text.to_owned()));
                None
            });
            if !texts.is_empty()
                && let Some(new) =
                    guardrail.check(&About { input_type, agent: &self.agent, caller }, &texts).await?
            {
                visit(content, &mut |text| {
                    Some(&new[texts.get_index_of(text)?]).filter(|new| *new != text).cloned()
                });
            }
        }
        Ok(())
    }
}

impl SampleFilter for Screen {
    fn clean(&self, skipped: &mut Skipped) {
        if !self.guardrails.is_empty() {
            skipped.start.clear();
        }
        // A sample may have been cut in the middle of a match.
        if skipped.start.len() >= Skipped::KEPT {
            skipped.start.truncate(self.rules.decided_length(&skipped.start));
        }
        self.mask(&mut skipped.start, texts::in_string);
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Screen({})", self.agent)
    }
}

impl Stop {
    fn cause(&self, what: &str) -> Cause {
        match self {
            Self::Blocked(name) => format!("the filter {name:?} blocked {what}").into(),
            Self::Failed(name, why) => {
                let words = format!("the filter {name:?} could not check {what}, and so blocked it");
                Cause::new(&words, format!("{words}: {why}"))
            }
        }
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        let cause = stop.cause("the request");
        match stop {
            Stop::Blocked(_) => Self::new(ErrorKind::ContentBlocked, cause.for_callers()),
            Stop::Failed(..) => Self::unavailable(cause.for_callers()),
        }
    }
}

impl From<Stop> for AgentError {
    fn from(stop: Stop) -> Self {
        Self::Blocked(stop.cause("the agent's answer"))
    }
}
