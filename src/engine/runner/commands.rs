//! Serves the commands in a runner's mailbox.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::state::{Exit, HeldReply, Runner};
use super::stream_check::StreamCheck;
use crate::engine::command::{Command, Receipt, Requester, RunnerReply, TaskRequest};
use crate::engine::forwarded;
use crate::engine::machine::Input;
use crate::protocol::{Error, Part, Result};
use crate::store::{ContextSummary, StoreError};
use crate::task::{ClientMessage, FailureKind, Position, retry};

impl Runner {
    /// Returns an exit if the command ends the runner.
    pub(super) fn on_command(&mut self, command: Command) -> Option<Exit> {
        match command {
            Command::Create(_, _, client) => _ = client.send(Err(StoreError::Fenced)),
            Command::Request(request, client) if self.belongs_with_requester(&request.0, &request.1) => {
                // The other node asks again, and takes the task once this one has let go of it.
                let _ = client.send(RunnerReply::Again);
                return (!self.machine.needs_its_connection()).then_some(Exit::HandedOver);
            }
            Command::Request(request, client) => self.serve(request.0, request.1, client),
            Command::Erased => {
                self.handle(Input::Erased);
                self.cancel_at_agent_if_due();
                self.refuse_held_replies(&Error::task_not_found());
                return Some(Exit::Erased);
            }
            Command::Stop => _ = self.handover.get_or_insert(StreamCheck::NotAsked),
        }
        None
    }

    pub(super) fn send_stored_replies(&mut self) {
        let stored = self.writer.stored();
        for held in self.held_replies.extract_if(.., |held| held.position <= stored) {
            let _ = held.client.send(RunnerReply::Done(held.result));
        }
    }

    /// The task itself waits for the store to come back, but its clients' requests do not.
    pub(super) fn refuse_held_replies(&mut self, error: &Error) {
        self.answer_cancels(&Ok(()));
        for HeldReply { result, client, .. } in std::mem::take(&mut self.held_replies) {
            if let Ok(Receipt::Received { position, .. }) = result {
                self.handle(Input::Withdrawn(position, error.clone()));
            }
            let _ = client.send(RunnerReply::Done(Err(error.clone())));
        }
    }

    /// Forwarded headers never pass through the store, so a task that needs those of another node moves there.
    fn belongs_with_requester(&self, request: &TaskRequest, requester: &Requester) -> bool {
        matches!(requester, Requester::OtherNode { has_credentials: true })
            && match request {
                TaskRequest::FollowUp { message, .. } => {
                    self.credentials_wait.is_some() || self.headers_that_match(message).is_none()
                }
                _ => self.credentials_wait.is_some(),
            }
    }

    fn headers_that_match(&self, message: &ClientMessage) -> Option<http::HeaderMap> {
        let (record, policy) = (self.record(), &self.hosted.policy);
        forwarded::matching(message, &record.owner, self.headers.for_task(record, policy)?, policy)
    }

    fn serve(&mut self, request: TaskRequest, requester: Requester, client: oneshot::Sender<RunnerReply>) {
        if let Requester::Local { headers, .. } = &requester {
            self.take_headers(headers);
        }
        match request {
            TaskRequest::FollowUp { message, account, is_first_in_line, over_quota } => {
                match self.receive(message, &account, is_first_in_line, over_quota, requester) {
                    Ok((position, is_retry)) => {
                        let result = Ok(Receipt::Received { position, is_retry });
                        self.held_replies.push(HeldReply { position, result, client });
                    }
                    Err(error) => _ = client.send(RunnerReply::Done(Err(error))),
                }
            }
            TaskRequest::Cancel(metadata) => {
                self.cancel_clients.push(client);
                self.handle(Input::Cancel(metadata));
            }
            TaskRequest::CancelByAncestor => {
                self.handle(Input::CancelByAncestor);
                if self.calls.cancel.needs_credentials() {
                    self.handle(Input::CancelUndeliverable);
                }
                self.reply_when_stored(client, Ok(Receipt::Done));
            }
            TaskRequest::Fail(reason) => {
                self.handle(Input::Fail(FailureKind::Forced, reason.into()));
                self.reply_when_stored(client, Ok(Receipt::Done));
            }
            TaskRequest::Refresh => {
                self.refresh_clients.push(client);
                self.handle(Input::Refresh);
            }
            TaskRequest::Watch => {
                self.handle(Input::Watch);
                self.reply_when_stored(client, Ok(Receipt::Done));
            }
            TaskRequest::Resume => {
                let reason = self.queue.waiting.reason(self.record().id);
                let _ = client.send(RunnerReply::Done(Ok(Receipt::Running(reason))));
            }
        }
    }

    /// Takes a follow-up. Returns where it is in the log, and whether an earlier attempt put it there.
    fn receive(
        &mut self,
        mut message: Arc<ClientMessage>,
        account: &Arc<str>,
        is_first_in_line: bool,
        over_quota: Option<Error>,
        requester: Requester,
    ) -> Result<(Position, bool)> {
        if message.message.parts.iter().any(Part::is_large_file) {
            // Only here, since a stored file cannot pass from one node to another.
            Arc::make_mut(&mut message).message_mut().parts.iter_mut().for_each(Part::set_file_aside);
        }
        if let Some(first) =
            retry::joined_follow_up(self.record(), &message, self.hosted.policy.retry_window)?
        {
            return Ok((first.position, true));
        }
        self.machine.check_follow_up()?;
        over_quota.map_or(Ok(()), Err)?;
        if self.resources.permit.is_none() {
            self.engine.check_takes_work(self.record().lineage())?;
            let (settings, record, nodes) = (self.engine.settings(), self.record(), self.engine.nodes());
            let quotas = settings.quotas.of_message(&record.owner, &message, record.lineage());
            self.resources.permit = Some(self.engine.quotas.open.permit_turn(
                account,
                &quotas,
                &self.hosted,
                settings.limits.open_tasks,
                nodes,
            )?);
        }
        let (mut headers, memory) = match requester {
            Requester::Local { headers, memory } => (headers, memory),
            Requester::OtherNode { has_credentials } => {
                (self.headers_that_match(&message).filter(|_| has_credentials).unwrap_or_default(), None)
            }
        };
        let position = self.record().position() + 1;
        self.writer.telemetry.trace_turn(&message, &mut headers);
        self.headers.add_message(position, headers);
        self.resources.memory.extend(memory);
        self.known_context =
            (is_first_in_line && self.record().messages.next().is_none()).then(ContextSummary::default);
        self.handle(Input::FollowUp(message));
        self.known_context = None;
        Ok((position, false))
    }
}
