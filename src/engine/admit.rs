//! Stores a client's message as a new task or a follow-up, unless it is a retry of one.

use std::sync::Arc;

use super::caller::Caller;
use super::command::{Command, NewTask, Receipt, Requester, TaskRequest};
use super::handle::Engine;
use super::live::shutting_down;
use super::reader::LogReader;
use super::{context, forwarded, runner, webhooks};
use crate::agents::HostedAgent;
use crate::protocol::trace_context::TraceContext;
use crate::protocol::{Error, MessageOutcome, Part, Result, SendMessageRequest, validate};
use crate::queue::Destination;
use crate::quota::digest_of_counts;
use crate::store::{ContextSummary, END_OF_QUEUE, Head, Replaces, StoreError, Webhook};
use crate::task::{ClientMessage, FIRST_MESSAGE, Fold, Lineage, Link, Owner, Position, Stage, TaskId, retry};

/// A message that has been checked, and is yet to be stored. It is boxed to keep the futures that hold it small.
pub(super) struct Submission {
    hosted: Arc<HostedAgent>,
    sent: ClientMessage,
    webhook: Option<Webhook>,
}

/// A message that is stored, with a reader that has yet to come to it.
pub(super) struct Admitted {
    pub task: TaskId,
    /// Where the message is in the task's log.
    pub position: Position,
    /// Whether an earlier attempt put it there.
    pub is_retry: bool,
    /// The task up to the reader's position.
    pub so_far: Box<Fold>,
    pub reader: LogReader,
}

/// What came of trying to create a task.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and lives briefly")]
pub(super) enum Creation {
    Created(Admitted),
    /// This task holds the retry key.
    KeyHeldBy(TaskId),
}

impl Engine {
    /// Checks a request, and makes of it what is stored.
    pub(super) fn submission(
        &self,
        caller: &Caller,
        request: SendMessageRequest,
        returns_immediately: bool,
    ) -> Result<Box<Submission>> {
        let hosted = self.hosted(&caller.owner.agent)?;
        let message = request.message.ok_or_else(|| Error::invalid("message", "is required"))?;
        validate::message(&message)?;
        let configuration = request.configuration.unwrap_or_default();
        let webhook = configuration.task_push_notification_config;
        let field = "configuration.taskPushNotificationConfig";
        let webhook = webhook.map(|config| self.checked_webhook(caller, field, config)).transpose()?;
        let forwarded = forwarded::digests(caller, &hosted.policy);
        let sent = ClientMessage {
            at: self.now(),
            opens_context: message.task_id.is_empty() && message.context_id.is_empty(),
            message: message.into(),
            metadata: request.metadata,
            output_modes: configuration.accepted_output_modes,
            extensions: caller.extensions.clone(),
            returns_immediately,
            needs_credentials: !forwarded.is_empty(),
            forwarded,
            has_rpc_shapes: caller.has_rpc_shapes,
            supersedes: None,
            first_attempt: None,
            lineage: None,
            entitlements: caller.entitlements.clone(),
            before_rewriting: caller.before_rewriting.as_ref().map(|it| retry::digest(&caller.owner, it)),
            charged: None,
            trace: TraceContext::read(&caller.headers).map(Box::new),
        };
        Ok(Box::new(Submission { hosted, sent, webhook }))
    }

    pub(super) async fn admit(&self, caller: &Caller, submission: Box<Submission>) -> Result<Admitted> {
        let Submission { hosted, sent, .. } = &*submission;
        // With the agent away there is no card, yet a retry must still be answered and a message can wait.
        match hosted.agent.card().await {
            Ok(card) => validate::extensions(&card, &caller.extensions)?,
            Err(_) => self.queue(&hosted.name).require_probe(Destination {
                endpoint: "",
                owner: &caller.owner,
                message: sent,
            }),
        }
        let admitted = if sent.message.task_id.is_empty() {
            self.admit_first_message(caller, submission).await
        } else {
            Box::pin(self.admit_follow_up(caller, submission)).await
        };
        admitted.inspect(|admitted| caller.note_stored(admitted.task))
    }

    /// A task's first append claims its retry key, so of any number of copies exactly one starts a task.
    async fn admit_first_message(
        &self,
        caller: &Caller,
        mut submission: Box<Submission>,
    ) -> Result<Admitted> {
        let sent = &mut submission.sent;
        let claim = caller.claim(&sent.message);
        sent.lineage.clone_from(&caller.lineage);
        let (link, context) = if sent.opens_context {
            sent.message_mut().context_id = context::new_id(&caller.owner, sent.at);
            (Link::default(), ContextSummary::default())
        } else {
            let stored = self.take_place_in_context(&caller.owner, caller.user(), sent).await?;
            let link =
                context::link(&**self.store(), caller, &sent.message.context_id, stored.as_ref()).await?;
            (link, stored.unwrap_or_default())
        };
        let id = TaskId::new();
        sent.message_mut().task_id = id.to_string();
        // After its retry key has been made, which goes by the bytes.
        sent.message_mut().parts.iter_mut().for_each(Part::set_file_aside);
        let mut new = NewTask {
            id,
            owner: caller.owner.clone(),
            hosted: submission.hosted,
            message: submission.sent.into(),
            link,
            context: Some(context),
            requester: requester(caller),
            claim,
            tree_limit: Some(self.settings().limits.delegation_tasks),
            webhook: submission.webhook.map(|webhook| Box::new(webhooks::for_task(webhook, id))),
        };
        loop {
            let holder = match self.create_task(caller, &new).await? {
                Creation::Created(admitted) => return Ok(admitted),
                Creation::KeyHeldBy(holder) => holder,
            };
            // Boxed, so that this rare path does not add to the size of every call's future.
            if let Some(head) = Box::pin(self.attempt_to_join(holder, &mut new.message, &new.hosted)).await? {
                check_join(caller, &head)?;
                return Box::pin(self.join(caller, &head, new.webhook)).await;
            }
            new.claim.replaces = Replaces::Attempt(holder);
        }
    }

    /// Whether an earlier attempt would answer this request to open a task.
    pub(crate) async fn is_retry(&self, caller: &Caller, request: SendMessageRequest) -> Result<bool> {
        let Submission { hosted, mut sent, .. } = *self.submission(caller, request, false)?;
        let claim = caller.claim(&sent.message);
        let Some(holder) = claim.blocker(self.store().claimed(claim.key).await?) else {
            return Ok(false);
        };
        sent.message_mut().parts.iter_mut().for_each(Part::set_file_aside);
        Ok(self.attempt_to_join(holder, &mut sent.into(), &hosted).await?.is_some())
    }

    pub(super) async fn create_task(&self, caller: &Caller, new: &NewTask) -> Result<Creation> {
        let (settings, at) = (self.settings(), new.message.at);
        let accounts = settings.quotas.of_message(&new.owner, &new.message, new.message.lineage.as_ref());
        let charged = digest_of_counts(&accounts);
        let _attempt = self.quotas.attempts.begin(new.claim.key, &accounts).await;
        let permit = async {
            self.check_takes_work(new.message.lineage.as_ref())?;
            let limit = settings.limits.open_tasks;
            let permit = self.quotas.open.permit_turn(
                caller.account(),
                &accounts,
                &new.hosted,
                limit,
                self.nodes(),
            )?;
            Ok((permit, self.charge(accounts, at).await?))
        };
        let (permit, charge) = match permit.await {
            Ok(both) => both,
            // A retry starts nothing, so no limit stands in its way.
            Err(over_limit) => {
                let holder = self.store().claimed(new.claim.key).await?;
                return new.claim.blocker(holder).map(Creation::KeyHeldBy).ok_or(over_limit);
            }
        };
        // After the permit, so that `open_tasks` bounds how many wait here.
        let has_waited = self.start_gate.pass().await;
        let mut task = Box::new(new.clone());
        if task.message.charged != charged {
            Arc::make_mut(&mut task.message).charged = charged;
        }
        if has_waited && !new.message.opens_context {
            // Other messages of the context may have been queued meanwhile.
            let sent = Arc::make_mut(&mut task.message);
            let context = Box::pin(self.take_place_in_context(&caller.owner, caller.user(), sent)).await?;
            task.context = Some(context.unwrap_or_default());
        }
        let reader = LogReader::of_new_task(self, new.id, caller.reservation.clone())?;
        let command = |client| Command::Create(task, permit, client);
        let is_new = |stored: &_| {
            !matches!(stored, Err(_) | Ok(None | Some(Err(StoreError::Claimed(_) | StoreError::Tree(_)))))
        };
        match charge.keep_if(runner::ask(self, new.id, command), is_new).await?.ok_or_else(shutting_down)? {
            Ok(()) => Ok(Creation::Created(Admitted {
                task: new.id,
                position: FIRST_MESSAGE,
                is_retry: false,
                so_far: Box::default(),
                reader,
            })),
            Err(StoreError::Claimed(holder)) => Ok(Creation::KeyHeldBy(holder)),
            Err(StoreError::Tree(refusal)) if let Some(lineage) = &new.message.lineage => {
                Err(lineage.refusal(&new.owner.agent, refusal))
            }
            // A write that is reported as failed may have gone through, and then the message is delivered.
            Err(error) => Err(Error::from(error).with_unknown_outcome()),
        }
    }

    /// Reads what the store knows of the message's context for its `user`, and puts the message behind those that are queued
    /// there. Their arrival times may come from another node's clock.
    pub(super) async fn take_place_in_context(
        &self,
        owner: &Owner,
        user: &str,
        sent: &mut ClientMessage,
    ) -> Result<Option<ContextSummary>> {
        let context = self.store().context(owner, user, &sent.message.context_id, END_OF_QUEUE).await?;
        if let Some((last_arrival, _)) = context.as_ref().and_then(|context| context.queued_ahead) {
            sent.at = sent.at.max(last_arrival + 1);
        }
        Ok(context)
    }

    /// Answers a retry from the task of its first attempt.
    pub(super) async fn join(
        &self,
        caller: &Caller,
        head: &Head,
        webhook: Option<Box<Webhook>>,
    ) -> Result<Admitted> {
        caller.note_found(head);
        let joined = async {
            if let Some(webhook) = webhook {
                self.put_webhook(caller, head, *webhook).await?;
            }
            if head.active {
                // Its first append may have been reported as failed and yet gone through.
                self.resume(head.id).await;
                self.offer_credentials(&caller.headers, head);
            }
            LogReader::following(self, head.id, 0, caller.reservation.clone())
        };
        let reader = joined.await.map_err(Error::with_unknown_outcome)?;
        Ok(Admitted {
            task: head.id,
            position: FIRST_MESSAGE,
            is_retry: true,
            so_far: Box::default(),
            reader,
        })
    }

    /// Looks through the earlier attempts at the message, from the `latest` back, for one that answers it. If
    /// there is none, the new attempt takes over their dead letter.
    ///
    /// It is not always the latest: a replay that had no effect holds the key of an attempt that may have run.
    async fn attempt_to_join(
        &self,
        latest: TaskId,
        new: &mut Arc<ClientMessage>,
        hosted: &HostedAgent,
    ) -> Result<Option<Head>> {
        let mut next = Some(latest);
        while let Some(task) = next
            && let Some((head, messages)) = self.read_messages(task).await?
            && let earlier = messages.first()
            // The holder of a task's name may have had other content.
            && retry::have_same_parts(&earlier.sent, new)
        {
            if retry::joins(earlier, head.state, new, hosted.policy.retry_window)? {
                return Ok(Some(head));
            }
            if !matches!(earlier.stage, Stage::NoEffect | Stage::Abandoned(_)) {
                // It is past its window, so this is a new message.
                break;
            }
            next = earlier.sent.supersedes;
            if retry::difference(&earlier.sent, new).is_none()
                && self.store().dead_letters().exists_for(task).await?
            {
                let sent = Arc::make_mut(new);
                (sent.supersedes, sent.first_attempt) =
                    (Some(task), earlier.sent.first_attempt.or(Some(task)));
            }
        }
        Ok(None)
    }

    async fn admit_follow_up(&self, caller: &Caller, submission: Box<Submission>) -> Result<Admitted> {
        let Submission { mut sent, webhook, .. } = *submission;
        let head = self.owned_task(caller, "message.taskId", &sent.message.task_id).await?;
        if !sent.message.context_id.is_empty() && sent.message.context_id != head.context_id {
            return Err(Error::invalid("message.contextId", "is not the context of that task"));
        }
        sent.message_mut().task_id = head.id.to_string();
        sent.message_mut().context_id.clone_from(&head.context_id);
        if let Some(webhook) = webhook.filter(|_| !head.state.is_terminal()) {
            self.put_webhook(caller, &head, webhook).await?;
        }
        let context = self.take_place_in_context(&head.owner, head.user(), &mut sent).await?;
        let cached = self.parked.task(&head);
        let accounts = self.settings().quotas.of_message(&head.owner, &sent, head.lineage.as_ref());
        sent.charged = digest_of_counts(&accounts);
        let _attempt = self.quotas.attempts.begin(head.id.0.into_bytes(), &accounts).await;
        let charge = self.charge(accounts, sent.at).await;
        let request = TaskRequest::FollowUp {
            over_quota: charge.as_ref().err().cloned(),
            message: sent.into(),
            account: caller.account().clone(),
            is_first_in_line: context.is_none_or(|context| context.queued_ahead.is_none()),
        };
        let is_new = |receipt: &Result<_>| match receipt {
            Ok(receipt) => matches!(receipt, Receipt::Received { is_retry: false, .. }),
            Err(error) => error.outcome == Some(MessageOutcome::Unknown),
        };
        let receipt =
            charge.unwrap_or_default().keep_if(self.request(&head, request, requester(caller)), is_new);
        let Receipt::Received { position, is_retry } = receipt.await? else {
            unreachable!("a follow-up is answered with its position");
        };
        let so_far = Box::new(cached.filter(|task| task.position() < position).unwrap_or_default());
        let reader = LogReader::following(self, head.id, so_far.position(), caller.reservation.clone())
            .map_err(Error::with_unknown_outcome)?;
        Ok(Admitted { task: head.id, position, is_retry, so_far, reader })
    }
}

/// Whether a delegated message may be answered by the task of its first attempt.
fn check_join(caller: &Caller, first: &Head) -> Result<()> {
    let Some(lineage) = caller.lineage.as_deref().and_then(Lineage::as_child) else {
        return Ok(());
    };
    if lineage.has_ancestor(first.id) {
        let reason = "the message repeats one that opened a task above it, so it would wait for itself";
        Err(lineage.refusal(&first.owner.agent, reason))
    } else if *first.user() != lineage.user.name {
        // Only a task's name leads to an attempt for another user.
        Err(Error::invalid("id", "names a task for another user"))
    } else {
        Ok(())
    }
}

fn requester(caller: &Caller) -> Requester {
    Requester::Local { headers: caller.headers.clone(), memory: caller.memory.clone() }
}
