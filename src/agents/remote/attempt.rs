//! The one loop that tries a call on an agent's replicas, and on each replica's routes.
//!
//! A message goes on to another try only when [`outcome::decide`] has found that the last one had no effect.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::discovery::{Choice, Routes};
use super::instances::{self, FollowUpFate};
use super::outcome::{self, Circumstance};
use super::replicas::{NO_SUCH_TASK, Observation, OpenCall, Replica, Replicas};
use super::transport::{AgentResponse, ErrorReply, Evidence, ReplyCode, Route, SkipLog, Target};
use super::{blocking, explain};
use crate::agents::credentials::{CallHeaders, CredentialCache, Secrets};
use crate::agents::{AgentError, Call};
use crate::net::{self, Backoff};
use crate::protocol::{
    Binding, Dialect, ErrorKind, GetTaskRequest, MessageOutcome, Operation, Request, SendMessageRequest,
    SubscribeToTaskRequest, Update,
};

/// How long a call is repeated while a platform keeps it from the instance that it is for, and with which pauses. It is
/// less than the time that a read may take.
const PLATFORM_PATIENCE: Duration = Duration::from_secs(20);
const PLATFORM_PAUSES: Backoff =
    Backoff { first: Duration::from_millis(2), longest: Duration::from_millis(250) };

/// A call that the agent took.
pub(super) struct Success {
    pub response: AgentResponse,
    pub route: Arc<Route>,
    pub open_call: OpenCall,
}

/// One try that failed.
struct FailedTry {
    choice: Choice,
    evidence: Evidence,
    circumstance: Circumstance,
}

/// A call, with what may be done once for it to give a failed try another chance.
struct AttemptLoop<'a> {
    request: Request,
    call: &'a mut Call,
    credentials: &'a CallHeaders,
    may_reconnect: bool,
    /// Where a new credential can be had, until one has been asked for.
    renewal: Option<Arc<CredentialCache>>,
    /// When the platform first kept the call from its instance, and how often it has since.
    misses: Option<(Instant, u32)>,
    may_change_card: bool,
}

/// Makes a call. A `SendMessage` streams if the agent can. Afterwards `call.headers` are those that were sent.
pub(super) async fn run(
    replicas: &Replicas,
    credentials: &CallHeaders,
    request: Request,
    call: &mut Call,
) -> Result<Success, AgentError> {
    if request.operation().has_message() && net::are_descriptors_scarce() {
        let reason = "the gateway is at its limit of connections to agents; raise its limit on open files";
        return Err(AgentError::Undelivered {
            reason: reason.into(),
            retry_after: Some(Duration::from_secs(1)),
        });
    }
    let renewal = credentials.add_to(call).await?;
    let context = match &request {
        Request::SendMessage(SendMessageRequest { message: Some(message), .. }) => &*message.context_id,
        _ => "",
    };
    let mut candidates = replicas.candidates(&call.endpoint, context).await.into_iter().peekable();
    let is_tied_to_replica = replicas.include(&call.endpoint);
    let mut attempt = AttemptLoop {
        request,
        call,
        credentials,
        may_reconnect: true,
        renewal,
        misses: None,
        may_change_card: true,
    };
    loop {
        let replica = candidates.next().expect("there is always a candidate");
        let result = attempt.try_replica(&replica).await;
        let may_move_on = result.as_ref().is_err_and(|error| match error {
            // A server that is only busy still holds its tasks.
            AgentError::Undelivered { retry_after, .. } => !is_tied_to_replica || retry_after.is_none(),
            AgentError::Throttled { .. } => !is_tied_to_replica,
            _ => false,
        });
        if !may_move_on || candidates.peek().is_none() {
            if result.is_err() && attempt.request.operation().has_message() {
                attempt.call.notes.note_failed_at(&replica.endpoint);
            }
            return result;
        }
    }
}

impl AttemptLoop<'_> {
    async fn try_replica(&mut self, replica: &Arc<Replica>) -> Result<Success, AgentError> {
        let open_call = replica.open_call();
        let has_message = self.request.operation().has_message();
        let found =
            if has_message { replica.ready_for_message(self.call).await } else { replica.cards.get().await };
        let mut routes = found?.routes.clone();
        let mut choices = routes.choices(&self.request);
        // If no route is right, the error of the likeliest one is the most helpful.
        let mut reported: Option<FailedTry> = None;
        while let Some(choice) = choices.pop_front() {
            let evidence = match self.try_route(&routes, &choice).await {
                Ok(response) => {
                    if let (true, AgentResponse::Reply(reply)) = (has_message, &response) {
                        let streaming_failed = reported.is_some_and(|it| it.choice.operation.is_streaming());
                        routes.note_success(&choice, &reply.first, streaming_failed);
                        replica.note(Observation::Works);
                    }
                    return Ok(Success { response, route: choice.route, open_call });
                }
                Err(evidence) => evidence,
            };
            // Boxed, so that the rare path does not add to the size of every call's future.
            let failed = Box::pin(self.investigate(replica, &routes, choice, evidence)).await;
            let outcome = outcome::decide(&failed.evidence, failed.circumstance);
            tracing::debug!(route = %failed.choice.route, evidence = %failed.evidence, ?outcome, "a call failed");
            if has_message && outcome == MessageOutcome::Unknown {
                return Err(self.report(replica, &failed));
            }
            if Box::pin(self.can_repeat(&failed)).await? {
                choices.push_front(failed.choice);
                continue;
            }
            if let Evidence::NoConnection(_) = failed.evidence {
                // The card's other interfaces may be on other ports.
                choices.retain(|other| other.route.uri.authority() != failed.choice.route.uri.authority());
            } else if !failed.suggests_another_route() {
                return Err(self.report(replica, &failed));
            }
            let is_wrong_route = failed.suggests_another_route();
            let first = reported.get_or_insert(failed);
            if choices.is_empty() && is_wrong_route && std::mem::take(&mut self.may_change_card) {
                match replica.cards.refresh().await {
                    Ok(found) if !Arc::ptr_eq(&found.routes, &routes) => {
                        (routes, reported) = (found.routes.clone(), None);
                        choices = routes.choices(&self.request);
                    }
                    Err(_) if first.evidence.bare_status() == Some(404) => {
                        first.circumstance = Circumstance::CardIsMissing;
                    }
                    _ => {}
                }
            }
        }
        if has_message {
            routes.note_all_failed();
        }
        Err(reported.map_or_else(|| lacks(self.request.operation()), |failed| self.report(replica, &failed)))
    }

    /// One call on the wire. The request is left as it was, for the next try.
    async fn try_route(&mut self, routes: &Routes, choice: &Choice) -> Result<AgentResponse, Evidence> {
        let route = &choice.route;
        let Request::SendMessage(send) = &mut self.request else {
            return route.call(&mut self.request, self.call).await;
        };
        routes.note_attempt(choice);
        let configuration = send.configuration.clone();
        let is_v01 = route.target.dialect == Dialect::V01;
        if !choice.operation.is_streaming() {
            let is_follow_up = send.message.as_ref().is_some_and(|message| !message.task_id.is_empty());
            let waits = !configuration.as_ref().is_some_and(|it| it.return_immediately);
            if (is_follow_up && waits) || (is_v01 && !is_follow_up) {
                return Box::pin(blocking::send(route, send.clone(), self.call))
                    .await
                    .map(AgentResponse::Reply);
            }
            // An agent that may have no task to poll must be waited for.
            send.configuration.get_or_insert_default().return_immediately |= routes.keeps_tasks();
        }
        // A 0.1 call makes up the ids that a message lacks, and no other route may see those.
        let mut request =
            send_request(choice.operation, if is_v01 { send.clone() } else { std::mem::take(send) });
        let result = route.call(&mut request, self.call).await;
        if let (false, Request::SendMessage(sent) | Request::SendStreamingMessage(sent)) = (is_v01, request) {
            *send = sent;
        }
        send.configuration = configuration;
        result
    }

    /// "Method not found" and "unsupported" may come from the server or, after the work, from the agent's own
    /// code. For a message, calls that have no effect find out which.
    async fn investigate(
        &self,
        replica: &Replica,
        routes: &Arc<Routes>,
        choice: Choice,
        evidence: Evidence,
    ) -> FailedTry {
        let is_ambiguous = choice.operation.has_message()
            && evidence.reply().is_some_and(ErrorReply::claims_method_is_missing);
        let says_unsupported = evidence.kind() == Some(ErrorKind::UnsupportedOperation);
        let is_replaced =
            async || replica.cards.refresh().await.is_ok_and(|found| !Arc::ptr_eq(&found.routes, routes));
        let circumstance = if !is_ambiguous {
            if choice.has_worked { Circumstance::RouteWorks } else { Circumstance::RouteUnproven }
        } else if says_unsupported && self.task_has_ended(&choice.route).await {
            Circumstance::TaskHasEnded
        } else if choice.has_worked && !is_replaced().await {
            Circumstance::RouteWorks
        } else if (says_unsupported && !choice.operation.is_streaming())
            || self.lacks_method(&choice, says_unsupported).await
        {
            Circumstance::RouteUnproven
        } else {
            Circumstance::RouteWorks
        };
        FailedTry { choice, evidence, circumstance }
    }

    async fn task_has_ended(&self, route: &Route) -> bool {
        let id = self.request.task_id();
        let mut request = Request::GetTask(GetTaskRequest { id: id.to_owned(), ..Default::default() });
        !id.is_empty()
            && route
                .open(&mut request, self.call)
                .await
                .is_ok_and(|reply| matches!(reply.first, Update::Task(task) if task.state().is_terminal()))
    }

    /// Calls the same method with no message, which only the server itself can answer.
    async fn lacks_method(&self, choice: &Choice, says_unsupported: bool) -> bool {
        let is_missing = async |mut request| {
            let result = choice.route.open(&mut request, self.call).await;
            result.is_err_and(|evidence| evidence.reply().is_some_and(ErrorReply::claims_method_is_missing))
        };
        // The SDKs check a request's params before they check that they stream.
        let subscribe = SubscribeToTaskRequest { id: NO_SUCH_TASK.into(), ..Default::default() };
        is_missing(send_request(choice.operation, SendMessageRequest::default())).await
            || (says_unsupported && is_missing(Request::SubscribeToTask(subscribe)).await)
    }

    /// Whether the same route is worth one more try, after a failure that had no effect.
    async fn can_repeat(
        &mut self,
        FailedTry { choice, evidence, circumstance }: &FailedTry,
    ) -> Result<bool, AgentError> {
        match evidence {
            // Servers retire HTTP/2 connections as a routine, and hyper does not repeat what that turns away.
            Evidence::NotWritten(_) => Ok(std::mem::take(&mut self.may_reconnect)),
            Evidence::ErrorReply(reply) if reply.may_want_new_credential(self.call) => {
                match self.renewal.take() {
                    Some(credentials) => credentials.replace(self.call).await,
                    None => Ok(false),
                }
            }
            Evidence::ErrorReply(reply) if reply.is_session_busy() => Ok(self.wait_for_platform().await),
            Evidence::ErrorReply(reply) if self.may_have_missed_instance(&choice.route, reply) => {
                let Request::SendMessage(SendMessageRequest { message: Some(message), .. }) = &self.request
                else {
                    return Ok(self.wait_for_platform().await);
                };
                match instances::find_fate(&choice.route, self.call, message).await {
                    FollowUpFate::Missed => Ok(self.wait_for_platform().await),
                    FollowUpFate::Arrived => {
                        let error =
                            explain::to_error(evidence, *circumstance, choice.operation, &choice.route);
                        Err(AgentError::Failed(error.into_error()))
                    }
                    FollowUpFate::Unexplained => Ok(false),
                }
            }
            _ => Ok(false),
        }
    }

    /// Pauses, and says whether there is time for another try.
    async fn wait_for_platform(&mut self) -> bool {
        let (since, count) = self.misses.get_or_insert((Instant::now(), 0));
        *count += 1;
        sleep(PLATFORM_PAUSES.delay(*count, fastrand::f64())).await;
        since.elapsed() < PLATFORM_PATIENCE
    }

    /// Whether another instance may have the task that this one does not know.
    fn may_have_missed_instance(&self, route: &Route, reply: &ErrorReply) -> bool {
        let task = self.request.task_id();
        // After its work, an agent's own code may pass on such an error about some other task.
        let is_about_this_task = !self.request.operation().has_message() || reply.text.contains(task);
        route.connections.has_hidden_instances
            && reply.kind == Some(ErrorKind::TaskNotFound)
            && !self.call.endpoint.is_empty()
            && !["", NO_SUCH_TASK].contains(&task)
            && is_about_this_task
    }

    /// Whether the agent knows this caller by headers of its own, even if it has sent none. Then a demand for
    /// credentials or payment is for the caller, and says nothing about the agent's health.
    fn uses_callers_credentials(&self, route: &Route, reply: &ErrorReply) -> bool {
        // The agent never sees a token that is exchanged, so a new one from the caller would not mend a 401.
        if reply.is_unauthenticated()
            && self.credentials.authorizer.as_ref().is_some_and(|it| it.exchanges_tokens())
        {
            return false;
        }
        // With no credentials at all, an error in the agent's own words is about this request.
        let is_about_request =
            self.call.forwards_headers || (reply.is_agents_own && !reply.is_unauthenticated());
        self.call.has_own_credentials || (is_about_request && !self.has_gateways_credentials(route))
    }

    fn has_gateways_credentials(&self, route: &Route) -> bool {
        self.credentials.authorizer.is_some() || !route.connections.fixed.secrets.is_empty()
    }

    /// Notes what the failure says about the replica, and makes the call's error.
    fn report(&self, replica: &Arc<Replica>, failed: &FailedTry) -> AgentError {
        let FailedTry { choice: Choice { route, operation, .. }, evidence, circumstance } = failed;
        let error = explain::to_error(evidence, *circumstance, *operation, route);
        let reason =
            route.connections.fixed.secrets.scrub(&format!("calling the agent ({route}): {evidence}"));
        let is_away = evidence.suggests_outage() || *circumstance == Circumstance::CardIsMissing;
        if let Some(reply) = evidence.reply().filter(|reply| !reply.is_agents_own && !reply.body.is_empty())
            && !error.is_not_delivered()
            && (operation.has_message() || !is_away)
        {
            let reason = format!("the body of an {evidence} that is not A2A");
            SkipLog::new(&route.connections, self.call).record(reason, &reply.body);
        }
        if let Some(reply) = evidence.reply().filter(|reply| self.uses_callers_credentials(route, reply)) {
            if reply.refuses_credentials()
                && reply.code != ReplyCode::Http(407)
                && matches!(error, AgentError::Credentials(_))
            {
                if self.has_gateways_credentials(route) {
                    replica.log_advice(&explain::advice_on_mixed_credentials(route));
                }
                return explain::callers_credentials_refused(reply, route);
            }
            if reply.asks_for_payment() || (self.call.has_own_credentials && reply.is_rate_limit()) {
                return error;
            }
        }
        let observation = match &error {
            _ if is_away && operation.has_message() && !error.is_not_delivered() => {
                Some(Observation::FailsAndMayBeAway(reason))
            }
            _ if is_away => Some(Observation::Away(reason)),
            _ if !operation.has_message() => None,
            // A bare status may come from a proxy that refuses everything.
            AgentError::Refused(_)
                if evidence.reply().is_some_and(|it| it.is_agents_own) && !evidence.is_wrong_route() =>
            {
                Some(Observation::Works)
            }
            _ => Some(Observation::Fails(reason)),
        };
        if evidence.kind().is_none() && !matches!(error, AgentError::Throttled { .. }) {
            // The agent may have been moved or replaced.
            replica.cards.refresh_soon();
        }
        observation.into_iter().for_each(|observation| replica.note(observation));
        if let Some(advice) = explain::advice(evidence, *operation, route).filter(|_| !is_away) {
            // A platform's words are the only clue to why it refuses what a provider has issued.
            let refusal = evidence
                .reply()
                .filter(|it| it.refuses_credentials() && self.credentials.authorizer.is_some());
            let words = refusal.map(|reply| Secrets::of_headers(&self.call.headers).scrub(&reply.text));
            replica.log_advice(&match words.filter(|words| !words.is_empty()) {
                Some(words) => {
                    format!("{advice}. It said: {:?}", route.connections.fixed.secrets.scrub(&words))
                }
                None => advice,
            });
        }
        error
    }
}

impl FailedTry {
    fn suggests_another_route(&self) -> bool {
        let is_unproven = self.circumstance == Circumstance::RouteUnproven;
        self.evidence.is_wrong_route()
            || match self.evidence.kind() {
                // Old servers say so to a method that they do not know.
                Some(ErrorKind::InvalidRequest) => is_unproven,
                // The JavaScript SDK 0.3.7 says so, with this status, to the shapes that the specification gives.
                Some(ErrorKind::InvalidParams) => {
                    let Target { binding, dialect, .. } = self.choice.route.target;
                    is_unproven
                        && (binding, dialect) == (Binding::Rest, Dialect::V03Proto)
                        && self.evidence.reply().is_some_and(|reply| reply.code == ReplyCode::Http(400))
                }
                Some(ErrorKind::UnsupportedOperation) => {
                    is_unproven && self.choice.operation == Operation::SendStreamingMessage
                }
                _ => false,
            }
    }
}

fn send_request(operation: Operation, send: SendMessageRequest) -> Request {
    if operation.is_streaming() { Request::SendStreamingMessage(send) } else { Request::SendMessage(send) }
}

/// The error for an operation that none of the agent's routes has.
fn lacks(operation: Operation) -> AgentError {
    AgentError::unsupported(match operation {
        Operation::ListTasks => "listing tasks, which came with A2A 1.0; a gateway in front of it does",
        Operation::SubscribeToTask => "subscribing to a task",
        _ => operation.name(),
    })
}
