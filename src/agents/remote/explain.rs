//! Puts a failed call into words, for its caller and for the operator.

use super::outcome::{self, Circumstance};
use super::transport::{ErrorReply, Evidence, Route};
use crate::agents::{AgentError, Cause};
use crate::protocol::{Binding, Error, ErrorKind, MessageOutcome, Operation};

pub(super) const CREDENTIALS_REFUSED: &str = "the agent refused the gateway's credentials";
pub(super) const CREDENTIALS_ADVICE: &str =
    "put credentials that it accepts in the agent's `headers`, `oauth` or `forward_headers`";

/// The error for a call that failed on `route`. Its variant follows from [`outcome::decide`].
pub(super) fn to_error(
    evidence: &Evidence,
    circumstance: Circumstance,
    operation: Operation,
    route: &Route,
) -> AgentError {
    let cause = describe(evidence).map(|text| route.connections.fixed.secrets.scrub(text));
    let reason = on_route(route, &cause);
    let reply = evidence.reply();
    let own_error = evidence.kind().map(|kind| Error::new(kind, cause.for_callers()));
    match outcome::decide(evidence, circumstance) {
        MessageOutcome::NotDelivered => {
            let retry_after = reply.and_then(|reply| reply.retry_after);
            match reply.is_some_and(ErrorReply::is_rate_limit) {
                true => AgentError::Throttled { reason, retry_after },
                false => AgentError::Undelivered { reason, retry_after },
            }
        }
        MessageOutcome::Refused if reply.is_some_and(ErrorReply::refuses_credentials) => {
            let advice = format!("the agent ({route}) refused the gateway's credentials ({cause})");
            AgentError::Credentials(Cause::new(
                CREDENTIALS_REFUSED,
                format!("{advice}: {CREDENTIALS_ADVICE}"),
            ))
        }
        MessageOutcome::Refused => match own_error.filter(|_| !evidence.is_wrong_route()) {
            Some(error) => AgentError::Refused(error),
            None => {
                let (kind, meaning) = meaning_of_refusal(evidence, operation, route.target.binding);
                // A refusal's body is about the caller's own request.
                let words = if evidence.is_wrong_route() {
                    cause.for_callers().to_owned()
                } else {
                    cause.to_string()
                };
                AgentError::Refused(Error::new(kind, format!("the agent {meaning}: {words}")))
            }
        },
        MessageOutcome::Unknown => match (own_error, evidence) {
            (Some(error), _) if operation.has_message() => AgentError::Failed(error),
            (Some(error), _) => error.into(),
            (None, Evidence::Unreadable(_)) => AgentError::Invalid(reason),
            (None, _) => AgentError::Broken(reason),
        },
    }
}

/// What to log if only the operator can fix the failure.
pub(super) fn advice(evidence: &Evidence, operation: Operation, route: &Route) -> Option<String> {
    match evidence {
        Evidence::Redirect(..) => Some(format!("calling the agent ({route}): {evidence}")),
        Evidence::ErrorReply(reply) if reply.refuses_credentials() => Some(format!(
            "the agent ({route}) refused the gateway's credentials ({evidence}): {CREDENTIALS_ADVICE}"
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
        Evidence::ErrorReply(reply) if reply.kind.is_some() => reply.text.as_str().into(),
        Evidence::ErrorReply(reply) if !reply.text.is_empty() => {
            Cause::new(evidence.to_string(), format!("{evidence}: {}", reply.text))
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
        (_, Some(413)) => (ErrorKind::TooLarge, "refused the request's size"),
        (_, Some(415)) => (ErrorKind::ContentTypeNotSupported, "refused the content"),
        _ => (ErrorKind::InvalidParams, "refused the request"),
    }
}
