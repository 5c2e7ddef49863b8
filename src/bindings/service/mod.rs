//! The one service behind every binding.

mod agents;
mod cards;
mod catalog;
mod checks;
mod extension;
mod files;
mod forwarded_security;
mod users;
mod v01;

use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use http::{HeaderMap, request::Parts};
use parking_lot::RwLock;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::body::BodyReader;
use super::budget::BodyBudgets;
use super::context::{self, BridgeOptions, CallContext};
use super::forwarded;
use super::listing::Listing;
use crate::access::{Access, AccessRules, Admission, Audit};
use crate::engine::{Answer, Caller, Engine, TaskStream};
use crate::protocol::{
    Binding, CardForm, ClientCall, Dialect, Error, ErrorKind, MessageOutcome, NotificationFormat, Operation,
    Request, Response, Result, SendMessageResponse, StreamItem, send_message_response::Payload,
};
use crate::task::Owner;
use crate::telemetry::{Api, RequestFacts, RequestWatch};
use catalog::Catalog;

pub(crate) use catalog::Settings;

/// The service that every binding and bridge calls.
///
/// A request is served in two steps. [`admit`](Self::admit) authenticates it from its headers, before its body is
/// read. [`call`](Self::call) then finds the agent, checks access and quotas, applies the input filters, and calls
/// the engine. It also records the call's metrics and audit line.
pub(crate) struct Service {
    pub(super) engine: Engine,
    access: Arc<Access>,
    catalog: RwLock<Catalog>,
    budget: BodyBudgets,
    /// Canceled at the start of shutdown, when load balancers should stop sending requests here.
    pub leaving: CancellationToken,
}

/// The result of a call: one response, or a stream.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and lives briefly")]
pub(super) enum CallOutput {
    One(Response),
    Stream(TaskStream),
}

impl Service {
    pub(crate) fn new(engine: Engine, access: Arc<Access>, settings: Settings) -> Self {
        let catalog = RwLock::new(settings.into());
        let budget = BodyBudgets { all: engine.storage().budget.clone(), ..BodyBudgets::default() };
        Self { engine, access, catalog, budget, leaving: CancellationToken::new() }
    }

    /// Finds out who sent a request, before its body is read.
    pub(super) async fn admit(&self, head: &Parts) -> Result<Admission> {
        context::check_limits(head).inspect_err(|error| self.refused(error))?;
        self.access.admit(head, self.engine.nodes()).await.inspect_err(|error| self.refused(error))
    }

    /// Counts a request that is turned away before it is decoded.
    pub(super) fn refused(&self, error: &Error) {
        self.engine.telemetry().refused(error);
    }

    pub(super) fn reader<'a>(&'a self, admission: &'a Admission) -> BodyReader<'a> {
        let limits = &admission.rules.limits;
        BodyReader {
            budget: &self.budget,
            caller: &admission.identity.name,
            message_size: limits.message_size,
            in_flight: limits.in_flight,
        }
    }

    pub(super) fn rules(&self) -> Arc<AccessRules> {
        self.access.rules()
    }

    /// Makes a call. A deadline ends the waiting and the stream, but never the task.
    ///
    /// The request is boxed because each nested future would hold two copies of it. If the task shows that the
    /// client speaks another dialect than its request suggested, `client` is updated.
    pub(super) async fn call(
        &self,
        context: CallContext,
        headers: &HeaderMap,
        mut request: Box<Request>,
        mut client: Option<&mut ClientCall>,
    ) -> Result<Answer<CallOutput>> {
        let (deadline, dialect, operation) = (context.deadline, context.dialect, request.operation());
        let facts = RequestFacts { operation, api: context.api, dialect };
        let mut watch = self.engine.telemetry().watch_request(facts);
        let agent = self.addressed_agent(context.agent.as_deref(), request.tenant_mut());
        let agent =
            agent.inspect(|agent| watch.addressed(&agent.name)).inspect_err(|error| watch.failed(error))?;
        let mut audit = Audit::begin(&context.admission, &agent.name, operation.name(), request.task_id());
        let mut answer = {
            let (client, observers) = (client.as_deref_mut(), (&mut watch, &mut audit));
            let work = pin!(self.dispatch(&agent, context, headers, request, client, observers));
            within(deadline, work).await.flatten()
        };
        if operation.has_message() {
            answer = answer.map_err(with_outcome);
        }
        let dialect = client.map_or(dialect, |client| client.dialect);
        if let Some(audit) = audit {
            answer = audited(audit, answer);
        }
        let answer = answer.inspect(|_| watch.succeeded()).inspect_err(|error| watch.failed(error))?;
        Ok(answer.map(|outcome| match outcome {
            CallOutput::Stream(items) => CallOutput::Stream(
                watch.streamed(until(deadline, in_dialect(dialect, operation, items))).boxed(),
            ),
            one => one,
        }))
    }

    async fn dispatch(
        &self,
        agent: &Listing,
        mut context: CallContext,
        headers: &HeaderMap,
        mut request: Box<Request>,
        mut client: Option<&mut ClientCall>,
        (watch, audit): (&mut RequestWatch<'_>, &mut Option<Audit>),
    ) -> Result<Answer<CallOutput>> {
        let identity = &context.admission.identity;
        self.authorize(&context.admission, agent)?;
        self.budget.all.cover_lists(
            &mut context.memory,
            &identity.name,
            &request,
            context.admission.rules.limits.in_flight,
        )?;
        let policy = &self.engine.hosted(&agent.name)?.policy;
        let mut caller = Caller {
            address: identity.address.clone(),
            entitlements: identity.shared_entitlements(),
            headers: forwarded::for_agent(headers, policy, &context.admission),
            reservation: self.budget.all.reservation(&identity.name),
            base_url: (policy.links_files() || context.bridged.is_some())
                .then(|| self.url(context.host.as_deref()).of_agent(&agent.name).into()),
            login_header: context.admission.login_header.clone(),
            notification_format: NotificationFormat { dialect: context.dialect, task_alias: None },
            has_rpc_shapes: (context.api, context.dialect) == (Api::A2a(Binding::Rest), Dialect::V03),
            extensions: context.extensions,
            resume_after: context.resume_after,
            memory: context.memory.into_guard(),
            ..Caller::new(Owner { agent: agent.name.clone(), caller: identity.name.clone() })
        };
        let accounts = self.count_request(&caller)?;
        if request.operation().has_message() {
            policy.require_token(&caller.headers)?;
        }
        if let Some(bridged) = context.bridged {
            let BridgeOptions { inline_files, stored_in, task_name } = *bridged;
            (caller.inline_files, caller.stored_in, caller.task_name) =
                (Some(inline_files), stored_in, task_name);
        }
        watch.admitted(&caller.owner, &mut caller.headers);
        audit.iter_mut().for_each(|audit| audit.note_trace(&caller.headers));
        let (rules, host) = (&*context.admission.rules, context.host.as_deref());
        if let Some(name) = &context.task_alias {
            // Boxed, so that this rare path does not add to the size of every call's future.
            Box::pin(v01::translate(&self.engine, &mut caller, name, &mut request)).await?;
        }
        if let Some(client) = client.as_deref_mut().filter(|client| client.dialect == Dialect::V03Proto)
            && matches!(*request, Request::GetTask(_) | Request::CancelTask(_) | Request::SubscribeToTask(_))
            && Box::pin(self.engine.has_rpc_shapes(&caller, request.task_id())).await?
        {
            client.dialect = Dialect::V03;
        }
        self.filter(&mut caller, &mut request).await?;
        if let Request::SendMessage(send) | Request::SendStreamingMessage(send) = &*request {
            let admitted = self.admit_user(agent, &context.admission, &mut caller, headers, Some(send)).await;
            if let Some(audit) = audit {
                audit.note_message(policy.may_delegate(), caller.stored_in.get_or_insert_default().clone());
                audit.note_tree(caller.tree());
            }
            admitted?;
            self.count_users_request(&caller, &accounts)?;
        }
        let again = client.filter(|client| client.possible_alias().is_some()).map(|it| (it, request.clone()));
        let answer = match (self.perform(agent, &caller, rules, host, request).await, again) {
            // An id that names no task of ours may be one that a 0.1 client chose.
            (Err(error), Some((client, mut request))) if error.kind == ErrorKind::TaskNotFound => {
                client.assume_alias();
                let name = request.task_id().to_owned();
                Box::pin(v01::translate(&self.engine, &mut caller, &name, &mut request)).await?;
                let answer = Box::pin(self.perform(agent, &caller, rules, host, request)).await;
                answer.inspect(|_| watch.turned_out(client.dialect))
            }
            (answer, _) => answer,
        };
        audit.iter_mut().for_each(|audit| audit.note_tree(caller.tree()));
        answer
    }

    async fn perform(
        &self,
        agent: &Listing,
        caller: &Caller,
        rules: &AccessRules,
        host: Option<&str>,
        request: Box<Request>,
    ) -> Result<Answer<CallOutput>> {
        let engine = &self.engine;
        let response = match *request {
            Request::SendMessage(request) => {
                return Ok(engine
                    .send(caller, request)
                    .await?
                    .map(|sent| CallOutput::One(Response::Sent(sent))));
            }
            Request::SendStreamingMessage(request) => {
                return Ok(engine.send_streaming(caller, request).await?.map(CallOutput::Stream));
            }
            Request::SubscribeToTask(request) => {
                return Ok(fresh(caller, CallOutput::Stream(engine.subscribe(caller, request).await?)));
            }
            Request::GetTask(request) => Response::Task(engine.get_task(caller, request).await?),
            Request::ListTasks(request) => Response::Tasks(engine.list_tasks(caller, request).await?),
            Request::CancelTask(request) => Response::Task(engine.cancel_task(caller, request).await?),
            Request::CreateTaskPushNotificationConfig(request) => {
                Response::PushConfig(engine.create_webhook(caller, request).await?)
            }
            Request::GetTaskPushNotificationConfig(request) => {
                Response::PushConfig(engine.get_webhook(caller, request).await?)
            }
            Request::ListTaskPushNotificationConfigs(request) => {
                Response::PushConfigs(engine.list_webhooks(caller, request).await?)
            }
            Request::DeleteTaskPushNotificationConfig(request) => {
                engine.delete_webhook(caller, request).await?;
                Response::Empty {}
            }
            Request::GetExtendedAgentCard(_) => {
                let dialect = caller.notification_format.dialect;
                let mut card = self.extended_card(agent, caller, dialect).await?;
                let url = self.url(host);
                card.supported_interfaces = agent.interfaces(&url, dialect);
                if dialect == Dialect::V1 {
                    rules.sign(&mut card, CardForm::V1, &url);
                }
                Response::Card(Box::new(card))
            }
        };
        Ok(fresh(caller, CallOutput::One(response)))
    }

    /// Whether this node can serve: it is not shutting down, and its store works. Agents are not checked, since the
    /// others can be served while one is down.
    pub(super) async fn check_ready(&self) -> Result<()> {
        if self.leaving.is_cancelled() {
            return Err(Error::new(ErrorKind::Unavailable, "the gateway is shutting down"));
        }
        self.engine.check_ready().await
    }
}

/// Adds the message's outcome to an error that has none. The engine sets it for every stored message, so this error
/// came before the message was stored.
fn with_outcome(error: Error) -> Error {
    let before_storing = match error.kind {
        ErrorKind::Unavailable | ErrorKind::RateLimited => MessageOutcome::NotDelivered,
        _ => MessageOutcome::Refused,
    };
    Error { outcome: error.outcome.or(Some(before_storing)), ..error }
}

/// Completes a call's audit line. A stream names its task in its first event.
fn audited(audit: Audit, answer: Result<Answer<CallOutput>>) -> Result<Answer<CallOutput>> {
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => {
            audit.end(Err(&error));
            return Err(error);
        }
    };
    Ok(answer.map(|outcome| match outcome {
        CallOutput::One(response) => {
            audit.end(Ok(sent_task(&response).unwrap_or_default()));
            CallOutput::One(response)
        }
        CallOutput::Stream(items) => {
            let mut audit = Some(audit);
            let end = move |item: &Result<StreamItem>| {
                if let Some(audit) = audit.take() {
                    audit.end(item.as_ref().map(|item| item.update.ids().0));
                }
            };
            CallOutput::Stream(items.inspect(end).boxed())
        }
    }))
}

fn sent_task(response: &Response) -> Option<&str> {
    match response {
        Response::Sent(SendMessageResponse { payload: Some(Payload::Task(task)) }) => Some(&task.id),
        _ => None,
    }
}

fn fresh(caller: &Caller, value: CallOutput) -> Answer<CallOutput> {
    Answer { value, is_retry: false, extensions: Vec::new(), reservation: caller.reservation.clone() }
}

/// Runs `work` until the deadline. It requires `Unpin` so that callers pass a large future by reference. Passed by
/// value, it would be stored three times in this function's future.
async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = T> + Unpin) -> Result<T> {
    let Some(deadline) = deadline else { return Ok(work.await) };
    let late = |_| {
        Error::new(ErrorKind::DeadlineExceeded, "the call's deadline passed; its task runs on")
            .with_unknown_outcome()
    };
    timeout_at(deadline, work).await.map_err(late)
}

fn in_dialect(dialect: Dialect, operation: Operation, items: TaskStream) -> TaskStream {
    if dialect == Dialect::V1 {
        return items;
    }
    dialect.restream(operation, items).boxed()
}

fn until(deadline: Option<Instant>, items: TaskStream) -> TaskStream {
    if deadline.is_none() {
        return items;
    }
    let next = move |items: Option<TaskStream>| async move {
        let mut items = items?;
        match within(deadline, items.next()).await {
            Ok(item) => Some((item?, Some(items))),
            Err(late) => Some((Err(late), None)),
        }
    };
    stream::unfold(Some(items), next).boxed()
}
