//! Puts a failed call into words, for its caller and for the operator.

use super::outcome::{self, Circumstance};
use super::transport::{ErrorReply, Evidence, Route};
use crate::agents::{AgentError, Cause};
use crate::protocol::{Binding, Error, ErrorKind, MessageOutcome, Operation, OriginalError};

pub(super) const CREDENTIALS_REFUSED: &str = "the agent refused the gateway's credentials";

/// The error for a call that failed on `route`. Its variant follows from [`outcome::decide`].
pub(super) fn to_error(
    evidence: &Evidence,
    circumstance: Circumstance,
    operation: Operation,
    route: &Route,
) -> AgentError {
    let (cause, reply) = (describe(evidence), evidence.reply());
    let original =
        reply.filter(|reply| reply.is_agents_own || reply.asks_for_payment()).map(|it| it.original.clone());
    let original = original.filter(|original| *original != OriginalError::default()).map(Box::new);
    let own_error = |kind| Error::of_agent(kind, cause.for_callers(), original.clone());
    // For where the gateway's own status says what became of the message.
    let without_status =
        || original.clone().map(|it| OriginalError { http_status: None, grpc_code: None, ..*it }.into());
    let error = match outcome::decide(evidence, circumstance) {
        MessageOutcome::NotDelivered => {
            let (reason, retry_after) = (
                on_route(route, &cause).with_original(without_status()),
                reply.and_then(|it| it.retry_after),
            );
            match reply.is_some_and(|reply| reply.is_rate_limit() || reply.is_session_busy()) {
                true => AgentError::Throttled { reason, retry_after },
                false => AgentError::Undelivered { reason, retry_after },
            }
        }
        MessageOutcome::Refused if reply.is_some_and(ErrorReply::refuses_credentials) => {
            let advice = format!("the agent ({route}) refused the gateway's credentials ({cause})");
            let advice = format!("{advice}: {}", route.connections.advice_on_credentials);
            AgentError::Credentials(
                Cause::new(CREDENTIALS_REFUSED, advice).with_reason_for_denial(Some(cause.to_string())),
            )
        }
        MessageOutcome::Refused => {
            let (kind, meaning) = meaning_of_refusal(evidence, operation, route.target.binding);
            AgentError::Refused(
                match reply.is_some_and(|it| it.is_agents_own) && !evidence.is_wrong_route() {
                    true => own_error(evidence.kind().unwrap_or(kind)),
                    false => {
                        let words = format!("the agent {meaning}: {}", cause.for_callers());
                        Error::of_agent(kind, &words, original.filter(|_| !evidence.is_wrong_route()))
                    }
                },
            )
        }
        MessageOutcome::Unknown
            if reply.is_some_and(|it| it.is_agents_own) && !evidence.suggests_outage() =>
        {
            let error = own_error(evidence.kind().unwrap_or(ErrorKind::Internal));
            if operation.has_message() { AgentError::Failed(error) } else { error.into() }
        }
        MessageOutcome::Unknown if matches!(evidence, Evidence::Unreadable(_)) => {
            AgentError::Invalid(on_route(route, &cause))
        }
        MessageOutcome::Unknown => {
            AgentError::Broken(on_route(route, &cause).with_original(without_status()))
        }
    };
    route.connections.fixed.secrets.scrub_error(error)
}

/// The error for a 401 or a 403 that is about the caller's own credentials, with the agent's challenge.
pub(super) fn callers_credentials_refused(reply: &ErrorReply, route: &Route) -> AgentError {
    let status = if reply.is_unauthenticated() { 401 } else { 403 };
    let words =
        if reply.is_agents_own { &reply.text } else { "the agent refused the credentials of this call" };
    let original = OriginalError { http_status: Some(status), ..reply.original.clone() };
    let error = AgentError::Credentials(Cause::from(words).with_original(Some(original.into())));
    route.connections.fixed.secrets.scrub_error(error)
}

/// What to log when it cannot be told whose credentials were refused.
pub(super) fn advice_on_mixed_credentials(route: &Route) -> String {
    format!(
        "the agent ({route}) refused a call with both the caller's forwarded headers and the gateway's credentials; if that happens to every caller, {}",
        route.connections.advice_on_credentials
    )
}

/// What to log if only the operator can fix the failure.
pub(super) fn advice(evidence: &Evidence, operation: Operation, route: &Route) -> Option<String> {
    match evidence {
        Evidence::Redirect(..) => Some(format!("calling the agent ({route}): {evidence}")),
        Evidence::ErrorReply(reply) if reply.refuses_credentials() => Some(format!(
            "the agent ({route}) refused the gateway's credentials ({evidence}): {}",
            route.connections.advice_on_credentials
        )),
        _ if operation.has_message() && evidence.is_wrong_route() => {
            Some(format!("the agent ({route}) takes no messages there: check its `endpoint` and `binding`"))
        }
        _ => None,
    }
}

/// Only operators learn the route.
pub(super) fn on_route(route: &Route, cause: &Cause) -> Cause {
    Cause::new(
        format!("calling the agent: {}", cause.for_callers()),
        format!("calling the agent ({route}): {cause}"),
    )
}

/// A redirect, and a body that is not A2A, may name addresses or hold a traceback, so callers do not get them.
pub(super) fn describe(evidence: &Evidence) -> Cause {
    match evidence {
        Evidence::NoConnection(cause) => cause.clone(),
        Evidence::Redirect(_, why) => Cause::new("a redirect that is not followed", why),
        Evidence::Unreadable(why) => why.as_str().into(),
        Evidence::ErrorReply(reply) if reply.is_agents_own => reply.text.as_str().into(),
        Evidence::ErrorReply(reply) if !reply.text.is_empty() => {
            let what = match reply.content_type.split(';').next().unwrap_or_default() {
                "" => evidence.to_string(),
                content_type => format!("{evidence} ({content_type:.100})"),
            };
            Cause::new(&what, format!("{what}: {}", reply.text))
        }
        Evidence::ErrorReply(_) | Evidence::NotWritten(_) | Evidence::Broken(_) => {
            evidence.to_string().into()
        }
    }
}

/// What a refusal that names no A2A error of its own amounts to for this operation.
fn meaning_of_refusal(
    evidence: &Evidence,
    operation: Operation,
    binding: Binding,
) -> (ErrorKind, &'static str) {
    let is_wrong_route = evidence.is_wrong_route();
    match (operation, evidence.bare_status()) {
        // Only on HTTP+JSON does the path name the task.
        (Operation::GetTask, Some(404 | 410)) if binding == Binding::Rest => {
            (ErrorKind::TaskNotFound, "does not know the task")
        }
        (Operation::GetTask, _) if is_wrong_route => {
            (ErrorKind::UnsupportedOperation, "cannot be asked for a task")
        }
        (Operation::CancelTask, status) if is_wrong_route || matches!(status, Some(400 | 409)) => {
            (ErrorKind::TaskNotCancelable, "cannot cancel the task")
        }
        (Operation::SubscribeToTask, _) if is_wrong_route => {
            (ErrorKind::UnsupportedOperation, "cannot subscribe")
        }
        (Operation::ListTasks, _) if is_wrong_route => (
            ErrorKind::UnsupportedOperation,
            "cannot list tasks, which came with A2A 1.0 (a gateway in front of it can)",
        ),
        (Operation::GetExtendedAgentCard, _) if is_wrong_route => {
            (ErrorKind::ExtendedAgentCardNotConfigured, "serves no extended card")
        }
        _ if is_wrong_route => (ErrorKind::InvalidAgentResponse, "takes no messages where it is called"),
        (_, Some(402)) => (ErrorKind::PaymentRequired, "asks for payment"),
        (_, Some(413)) => (ErrorKind::TooLarge, "refused the request's size"),
        (_, Some(415)) => (ErrorKind::ContentTypeNotSupported, "refused the content"),
        _ => (ErrorKind::InvalidParams, "refused the request"),
    }
}
