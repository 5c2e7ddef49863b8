//! SendMessage and its streaming form: admit the message or join its first attempt, then read the turn.

use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::time::timeout;

use super::machine::Turns;
use super::reader::Reader;
use super::runner::{Birth, Command};
use super::{Answer, Caller, Engine, Step, Steps, context, hosted, retry, steps, unavailable};
use crate::protocol::send_message_response::Payload;
use crate::protocol::*;
use crate::store::{Attempt, Claim, Head, RetryKey, StoreError, Webhook};
use crate::task::{Event, Fold, Owner, Position, TaskId, Turn};

/// How long a stream's headers wait for its first event, so that an early refusal is a plain error.
const PATIENCE: Duration = Duration::from_secs(1);

/// A message that is stored, and a reader at the start of its task's log.
struct Admitted {
    reader: Reader,
    attempt: Attempt,
    replayed: bool,
}

/// How the agent took a message.
enum Opening {
    /// As part of a task, which is folded up to that moment.
    Task(Box<Fold>, Reader),
    Reply(Position, Box<Message>),
}

impl Engine {
    pub(crate) async fn send(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<SendMessageResponse>> {
        let history = history_length(&request)?;
        let detached = request.configuration.as_ref().is_some_and(|c| c.return_immediately);
        let mut admitted = self.admit(caller, request, detached).await?;
        let (attempt, replayed) = (admitted.attempt, admitted.replayed);

        // A follow-up waits for the agent even when detached, or its client would see the old question.
        let (payload, extensions) = if detached && attempt.turn == 1 {
            let head = if replayed { self.store().head(attempt.task).await? } else { None };
            let fold = admitted.reader.fold_to(head.map_or(1, |head| head.position)).await?;
            (Payload::Task(fold.into_task(history)), Vec::new())
        } else {
            match admitted.opening().await? {
                (Opening::Reply(_, message), extensions) => (Payload::Message(*message), extensions),
                (Opening::Task(mut fold, mut reader), extensions) => {
                    if !detached {
                        fold_to_end_of_turn(&mut fold, &mut reader).await?;
                    }
                    (Payload::Task(fold.into_task(history)), extensions)
                }
            }
        };
        Ok(Answer { value: SendMessageResponse { payload: Some(payload) }, replayed, extensions })
    }

    pub(crate) async fn send_streaming(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
    ) -> Result<Answer<Steps>> {
        let history = history_length(&request)?;
        let admitted = self.admit(caller, request, false).await?;
        let replayed = admitted.replayed;
        let into_steps = move |opening| match opening {
            Opening::Task(fold, reader) => steps::follow(*fold, reader, history, TaskState::ends_turn),
            Opening::Reply(position, message) => {
                stream::iter([Ok(Step { position, update: Update::Message(*message) })]).boxed()
            }
        };
        let mut opening = Box::pin(admitted.opening());
        let (value, extensions) = match timeout(PATIENCE, &mut opening).await {
            Ok(opened) => opened.map(|(opening, extensions)| (into_steps(opening), extensions))?,
            Err(_) => {
                let steps = stream::once(opening).map_ok(move |(opening, _)| into_steps(opening));
                (steps.try_flatten().boxed(), Vec::new())
            }
        };
        Ok(Answer { value, replayed, extensions })
    }

    /// Sends a task's first message again, as a new task of the same owner.
    pub(crate) async fn rerun(&self, task: TaskId) -> Result<TaskId> {
        let head = self.store().head(task).await?.ok_or_else(Error::task_not_found)?;
        let mut reader = Reader::stored(self, task);
        let Event::Received(turn) = reader.next().await? else { return Err(Error::task_not_found()) };
        let mut turn = Turn { at: self.now(), detached: true, ..Turn::clone(turn) };
        if turn.opens_context {
            turn.message.context_id.clear();
        }
        let birth = self.birth(&head.owner, TaskId::new(), turn, false, None).await?;
        Ok(self.open_task(birth, None).await?.attempt.task)
    }

    /// Stores the message, unless it is a retry.
    async fn admit(&self, caller: &Caller, request: SendMessageRequest, detached: bool) -> Result<Admitted> {
        let hosted = self.hosted(&caller.owner.agent)?;
        let message = request.message.ok_or_else(|| Error::invalid("message", "is required"))?;
        validate::message(&message)?;
        let configuration = request.configuration.unwrap_or_default();
        let webhook = configuration.task_push_notification_config;
        let field = "configuration.taskPushNotificationConfig";
        let webhook = webhook.map(|config| self.webhook(caller, field, config)).transpose()?;

        // With the agent away there is no card, yet a retry must still be answered and a message can wait.
        let card = hosted.agent.card().await.ok();
        if let Some(card) = &card {
            hosted::check_extensions(card, &caller.extensions)?;
        }
        let named = (caller.task_alias.is_some() || !message.task_id.is_empty())
            .then(|| caller.task_id("message.taskId", &message.task_id))
            .transpose()?;
        let turn = Turn {
            at: self.now(),
            message,
            metadata: request.metadata,
            output_modes: configuration.accepted_output_modes,
            extensions: caller.extensions.clone(),
            detached,
            opens_context: false,
        };

        let (task, key) = match named {
            None => (TaskId::new(), Some(retry::key(&caller.owner, &turn.message))),
            Some(task) => match self.head_if_owned(&caller.owner, task).await? {
                Some(head) => return self.follow_up(caller, head, turn, webhook).await,
                None if caller.task_alias.is_some() => (task, None),
                None => return Err(Error::task_not_found()),
            },
        };
        let birth = self.birth(&caller.owner, task, turn, card.is_some(), webhook).await?;
        self.open_task(birth, key).await
    }

    async fn birth(
        &self,
        owner: &Owner,
        task: TaskId,
        mut turn: Turn,
        is_reachable: bool,
        webhook: Option<Webhook>,
    ) -> Result<Birth> {
        turn.message.task_id = task.to_string();
        turn.opens_context = turn.message.context_id.is_empty();
        let agent_context_id = if turn.opens_context {
            turn.message.context_id = context::mint(owner, turn.at);
            String::new()
        } else {
            self.agent_context(owner, &turn.message.context_id).await?
        };
        Ok(Birth {
            task,
            owner: owner.clone(),
            hosted: self.hosted(&owner.agent)?.clone(),
            turn: turn.into(),
            agent_context_id,
            is_reachable,
            claim: None,
            webhook: webhook.map(|webhook| Box::new(super::webhooks::for_task(webhook, task))),
        })
    }

    /// The task's first append claims the retry key, so of any number of copies exactly one starts a task.
    async fn open_task(&self, mut birth: Birth, key: Option<RetryKey>) -> Result<Admitted> {
        birth.claim = key.map(|key| Claim { key, replaces: None });
        loop {
            let reader = Reader::from_birth(self, birth.task)?;
            let command = |reply| Command::Open(Box::new(birth.clone()), reply);
            let first = match self.ask(birth.task, command).await? {
                Ok(()) => {
                    return Ok(Admitted {
                        reader,
                        attempt: Attempt { task: birth.task, turn: 1 },
                        replayed: false,
                    });
                }
                Err(StoreError::Claimed(first)) => first,
                Err(StoreError::Fenced) => return Err(unavailable("this task is being created; try again")),
                Err(error) => return Err(error.into()),
            };
            if self.still_stands(first, birth.hosted.policy.retry_window).await? {
                let reader = Reader::following(self, first.task)?;
                return Ok(Admitted { reader, attempt: first, replayed: true });
            }
            birth.claim = key.map(|key| Claim { key, replaces: Some(first) });
        }
    }

    /// Whether a retry joins the attempt: it was not refused, and its window has not passed.
    async fn still_stands(&self, attempt: Attempt, window: Duration) -> Result<bool> {
        let Some(head) = self.store().head(attempt.task).await? else { return Ok(false) };
        if head.active {
            // Its first append may have been reported as failed and yet gone through.
            self.resume(attempt.task).await;
        }
        let (mut reader, mut turns) = (Reader::stored(self, attempt.task), Turns::default());
        for position in 1..=head.position {
            turns.apply(position, reader.next().await?);
        }
        Ok(turns.first_stands(self.now(), window))
    }

    async fn follow_up(
        &self,
        caller: &Caller,
        head: Head,
        mut turn: Turn,
        webhook: Option<Webhook>,
    ) -> Result<Admitted> {
        let given = &turn.message.context_id;
        // A2A 0.1 clients invent a session for every message that has none.
        if !given.is_empty() && *given != head.context_id && caller.task_alias.is_none() {
            return Err(Error::invalid("message.contextId", "is not the context of that task"));
        }
        turn.message.task_id = head.id.to_string();
        turn.message.context_id.clone_from(&head.context_id);
        if let Some(webhook) = webhook.filter(|_| !head.state.is_terminal()) {
            self.put_webhook(head.id, webhook).await?;
        }
        let (turn, replayed) = self.ask(head.id, |reply| Command::FollowUp(turn.into(), reply)).await??;
        Ok(Admitted {
            reader: Reader::following(self, head.id)?,
            attempt: Attempt { task: head.id, turn },
            replayed,
        })
    }
}

impl Admitted {
    /// Waits until the agent has taken the message, and says how and with which extensions.
    async fn opening(self) -> Result<(Opening, Vec<String>)> {
        let (mut reader, ours) = (self.reader, self.attempt.turn);
        let mut fold = Box::<Fold>::default();
        loop {
            let event = reader.next().await?;
            match event {
                Event::Refused { turn, error } if *turn == ours => return Err(Error::clone(error)),
                Event::Replied { turn, message, extensions, .. } if *turn == ours => {
                    return Ok((Opening::Reply(fold.position() + 1, message.clone()), extensions.clone()));
                }
                Event::Accepted { turn, extensions } if *turn == ours => {
                    fold.apply(event);
                    let extensions = extensions.clone();
                    return Ok((Opening::Task(fold, reader), extensions));
                }
                _ => fold.apply(event),
            }
        }
    }
}

async fn fold_to_end_of_turn(fold: &mut Fold, reader: &mut Reader) -> Result<()> {
    loop {
        let event = reader.next().await?;
        fold.apply(event);
        if matches!(event, Event::Status(_)) && fold.state().ends_turn() {
            return Ok(());
        }
    }
}

fn history_length(request: &SendMessageRequest) -> Result<usize> {
    let length = request.configuration.as_ref().and_then(|configuration| configuration.history_length);
    validate::history_length("configuration.historyLength", length)
}
