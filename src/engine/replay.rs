//! Runs the message of a dead letter again, as a new task of the same caller in the same context.
//!
//! A replay is one more attempt at the message. It takes the message's retry key, so that neither a second
//! replay nor a client's retry can run beside it. The letter is removed by the append that records the agent's
//! acceptance.

use std::time::Duration;

use tokio::time::timeout;

use super::admit::{Admitted, Creation};
use super::caller::Caller;
use super::command::{NewTask, Requester};
use super::context;
use super::handle::Engine;
use super::send::Acceptance;
use crate::protocol::{Error, Message};
use crate::store::{Claim, Head};
use crate::task::{self, ClientMessage, Link, MessageEntry, Stage, TaskId, retry};

/// How long the operator waits to hear that the agent has accepted the message.
const ACCEPTANCE_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Replay {
    pub task: TaskId,
    /// False if the agent has not answered yet. The letter stays until it has.
    pub is_accepted: bool,
}

pub(crate) enum ReplayError {
    /// It would not be the same request again, for this reason.
    NotRepeatable(String),
    /// The agent refused the message or is away, or the store failed.
    Failed(Error),
}

impl<E: Into<Error>> From<E> for ReplayError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Engine {
    pub(crate) async fn replay(&self, failed: TaskId) -> Result<Replay, ReplayError> {
        let (head, messages) = self.read_messages(failed).await?.ok_or_else(Error::task_not_found)?;
        let (first, follow_ups) = messages.all().split_first().ok_or_else(Error::task_not_found)?;
        if follow_ups.iter().any(|entry| entry.stage != Stage::Refused) {
            return Err(ReplayError::NotRepeatable(
                "the task had more than one message, and the agent might ask other questions this time; its caller \
                 must start it again"
                    .to_owned(),
            ));
        }
        if first.sent.needs_credentials {
            return Err(ReplayError::NotRepeatable(
                "the message came with its caller's forwarded headers, which are never stored, so a replay would \
                 run under another identity; its caller must send it again"
                    .to_owned(),
            ));
        }
        let admitted = self.admit_replay(&head, first).await?;
        let task = admitted.task;
        let Ok(acceptance) = timeout(ACCEPTANCE_WAIT, admitted.acceptance(false)).await else {
            return Ok(Replay { task, is_accepted: false });
        };
        if let (Acceptance::Task(mut so_far, mut reader), _) = acceptance? {
            // A message that got no answer is accepted too, in the same append that fails its task.
            let end = self.store().head(task).await?.map_or(0, |head| head.position);
            while reader.position() < end {
                so_far.apply(reader.next().await?);
            }
            if let Some(error) = so_far.without_history().status.as_ref().and_then(task::failure_in) {
                return Err(error.into());
            }
        }
        Ok(Replay { task, is_accepted: true })
    }

    async fn admit_replay(&self, failed: &Head, first: &MessageEntry) -> Result<Admitted, Error> {
        let (caller, id) = (Caller::new(failed.owner.clone()), TaskId::new());
        let mut sent = ClientMessage {
            at: self.now(),
            message: Message { task_id: id.to_string(), ..first.sent.message.clone() },
            // So that an agent which is away or refuses leaves the letter as it is, and no queued task beside it.
            detached: false,
            supersedes: Some(failed.id),
            ..ClientMessage::clone(&first.sent)
        };
        let known = self.take_place_in_context(&caller, &mut sent).await?.unwrap_or_default();
        let spare_key = retry::replay_key(&failed.owner, failed.id);
        let mut new = NewTask {
            id,
            owner: failed.owner.clone(),
            hosted: self.hosted(&failed.owner.agent)?,
            link: match &known.link {
                _ if sent.opens_context => Link::default(),
                // An earlier replay may have moved the conversation. An anonymous caller's may be another's.
                Some(link) if context::is_ours(&failed.owner, &failed.context_id) => link.clone(),
                _ => failed.link.clone(),
            },
            message: sent.into(),
            context: known,
            requester: Requester::local(Default::default()),
            claim: Claim {
                key: self.store().retry_key(failed.id).await?.unwrap_or(spare_key),
                replaces: Some(failed.id),
            },
            webhook: None,
        };
        loop {
            let holder = match self.create_task(caller.account(), &new).await? {
                Creation::Created(admitted) => return Ok(admitted),
                Creation::KeyHeldBy(holder) => holder,
            };
            new.claim.replaces = Some(holder);
            let Some((head, messages)) = self.read_messages(holder).await? else { continue };
            let later = &messages.all()[0];
            let is_same_message = later.sent.supersedes == Some(failed.id)
                || (first.stage == Stage::Refused && later.sent.message.parts == first.sent.message.parts);
            if !is_same_message && new.claim.key != spare_key {
                // The key has passed to a new message with the same id, as it does after `retry_window`.
                new.claim = Claim { key: spare_key, replaces: None };
            } else if later.stage != Stage::Refused {
                return self.join(&caller, &head, None).await;
            }
        }
    }
}
