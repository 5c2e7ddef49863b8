//! Stores a client's message as a new task or a follow-up, unless it is a retry of one.

use std::time::Duration;

use super::machine::Turns;
use super::reader::Reader;
use super::requests::{Receipt, Request};
use super::runner::{Birth, Command};
use super::{Caller, Engine, context, hosted, retry, shutting_down, unavailable, webhooks};
use crate::protocol::{Error, ErrorKind, Result, SendMessageRequest, validate};
use crate::store::{Attempt, Claim, Head, StoreError, Webhook};
use crate::task::{Event, Fold, Link, TaskId, Turn};

/// A message that is stored, and a reader of its task's log that has yet to come to it.
pub(super) struct Admitted {
    /// The task up to the reader, unless that is at the start.
    pub so_far: Option<Box<Fold>>,
    pub reader: Reader,
    pub attempt: Attempt,
    pub replayed: bool,
}

impl Engine {
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
        detached: bool,
    ) -> Result<Admitted> {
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
        let mut turn = Turn {
            at: self.now(),
            message,
            metadata: request.metadata,
            output_modes: configuration.accepted_output_modes,
            extensions: caller.extensions.clone(),
            detached,
            opens_context: false,
            has_no_id: caller.task_alias.is_some(),
            needs_credentials: hosted.has_credentials(&caller.headers),
        };

        let claim = match &caller.task_alias {
            None if turn.message.task_id.is_empty() => {
                Claim { key: retry::key(&caller.namespace(), &turn.message), replaces: None }
            }
            None => {
                let head = self.head(caller, "message.taskId", &turn.message.task_id).await?;
                return self.follow_up(caller, head, turn, webhook).await;
            }
            Some(name) => {
                let replaces = match self.head(caller, "id", name).await {
                    Ok(head) => {
                        match self.follow_up(caller, head.clone(), turn.clone(), webhook.clone()).await {
                            // A2A 0.1 reopens a task that has ended. Here its name passes to a new one.
                            Err(error)
                                if error.kind == ErrorKind::UnsupportedOperation
                                    && head.state.is_terminal() =>
                            {
                                if turn.message.context_id.is_empty() {
                                    turn.message.context_id = head.context_id;
                                }
                                Some(Attempt { task: head.id, turn: 1 })
                            }
                            outcome => return outcome,
                        }
                    }
                    Err(error) if error.kind == ErrorKind::TaskNotFound => None,
                    Err(error) => return Err(error),
                };
                Claim { key: retry::alias_key(&caller.namespace(), name), replaces }
            }
        };
        let task = TaskId::new();
        let mut birth = self.birth(caller, task, turn).await?;
        birth.claim = Some(claim);
        birth.is_reachable = card.is_some();
        birth.webhook = webhook.map(|webhook| Box::new(webhooks::for_task(webhook, task)));
        self.open_task(caller, birth).await
    }

    /// Sends a task's first message again, as a new task of the same owner and in the same conversation.
    ///
    /// The new task's id follows from the old one's, so it runs once however many nodes are asked.
    pub(crate) async fn rerun(&self, task: TaskId) -> Result<TaskId> {
        let head = self.store().head(task).await?.ok_or_else(Error::task_not_found)?;
        let mut reader = Reader::stored(self, task);
        let Event::Received(turn) = reader.next().await? else { return Err(Error::task_not_found()) };
        let mut turn = Turn { at: self.now(), detached: true, needs_credentials: false, ..Turn::clone(turn) };
        if turn.opens_context {
            turn.message.context_id.clear();
        }
        let again = TaskId(head.owner.uuid_for("rerun", task.0.as_bytes()));
        let caller = Caller::new(head.owner);
        let mut birth = self.birth(&caller, again, turn).await?;
        if !birth.turn.opens_context && !head.link.context_id.is_empty() {
            birth.link = head.link;
        }
        match self.open_task(&caller, birth).await {
            Err(error) if self.store().head(again).await?.is_none() => Err(error),
            _ => Ok(again),
        }
    }

    async fn birth(&self, caller: &Caller, task: TaskId, mut turn: Turn) -> Result<Birth> {
        turn.message.task_id = task.to_string();
        turn.opens_context = turn.message.context_id.is_empty();
        let link = if turn.opens_context {
            turn.message.context_id = context::mint(&caller.owner, turn.at);
            Link::default()
        } else {
            self.context_link(caller, &turn.message.context_id).await?
        };
        Ok(Birth {
            task,
            owner: caller.owner.clone(),
            hosted: self.hosted(&caller.owner.agent)?,
            turn: turn.into(),
            link,
            is_reachable: false,
            headers: caller.headers.clone(),
            claim: None,
            webhook: None,
        })
    }

    /// The task's first append claims the retry key, so of any number of copies exactly one starts a task.
    async fn open_task(&self, caller: &Caller, mut birth: Birth) -> Result<Admitted> {
        let key = birth.claim.map(|claim| claim.key);
        loop {
            let permits = match self.permit_task(caller, &birth.hosted) {
                Ok(permits) => permits,
                // A retry starts nothing, so no limit stands in its way.
                Err(limit) => {
                    let Some(key) = key else { return Err(limit) };
                    let Some(first) = self.store().claimed(key).await? else { return Err(limit) };
                    return self.join(caller, first, birth.hosted.policy.retry_window).await?.ok_or(limit);
                }
            };
            let reader = Reader::from_birth(self, birth.task)?;
            let command = |reply| Command::Open(Box::new(birth.clone()), permits, reply);
            let first = match self.ask(birth.task, command).await?.ok_or_else(shutting_down)? {
                Ok(()) => {
                    return Ok(Admitted {
                        so_far: None,
                        reader,
                        attempt: Attempt { task: birth.task, turn: 1 },
                        replayed: false,
                    });
                }
                Err(StoreError::Claimed(first)) => first,
                Err(StoreError::Fenced) => return Err(unavailable("this task is being created; try again")),
                Err(error) => return Err(error.into()),
            };
            if let Some(joined) = self.join(caller, first, birth.hosted.policy.retry_window).await? {
                return Ok(joined);
            }
            birth.claim = key.map(|key| Claim { key, replaces: Some(first) });
        }
    }

    /// Joins the attempt, unless it was refused or its window has passed.
    async fn join(&self, caller: &Caller, attempt: Attempt, window: Duration) -> Result<Option<Admitted>> {
        let Some(head) = self.store().head(attempt.task).await? else { return Ok(None) };
        let (mut reader, mut turns) = (Reader::stored(self, attempt.task), Turns::default());
        for position in 1..=head.position {
            turns.apply(position, reader.next().await?);
        }
        if !turns.first_stands(self.now(), window) {
            return Ok(None);
        }
        if head.active {
            // Its first append may have been reported as failed and yet gone through.
            self.resume(attempt.task).await;
            self.lend_credentials(caller, &head);
        }
        Ok(Some(Admitted {
            so_far: None,
            reader: Reader::following(self, attempt.task)?,
            attempt,
            replayed: true,
        }))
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
        let so_far = self.0.resting.fold(&head).map(Box::new);
        let Receipt { position, replayed } =
            self.request(head.id, Request::FollowUp(turn.into()), &caller.headers).await?;
        let attempt = Attempt { task: head.id, turn: position };
        let so_far = so_far.filter(|fold| fold.position() < position);
        let reader =
            Reader::following(self, head.id)?.after(so_far.as_ref().map_or(0, |fold| fold.position()));
        Ok(Admitted { so_far, reader, attempt, replayed })
    }
}
