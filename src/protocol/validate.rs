//! Validates a client's request beyond its types. Each error names the field.

use super::limits::{ID_LENGTH, LIST_LENGTH, PAGE_SIZE, REFERENCES};
use super::{AgentCard, Error, ErrorKind, ListTasksRequest, Message, Result, Role, TaskState};

pub(crate) fn message(message: &Message) -> Result<()> {
    required_id("message.messageId", &message.message_id)?;
    id("message.contextId", &message.context_id)?;
    let has_role = message.role() != Role::Unspecified;
    check(has_role, "message.role", "must be ROLE_USER or ROLE_AGENT")?;
    check(!message.parts.is_empty(), "message.parts", "must hold at least one part")?;
    at_most(LIST_LENGTH, "message.parts", message.parts.len())?;
    at_most(REFERENCES, "message.referenceTaskIds", message.reference_task_ids.len())?;
    match message.parts.iter().position(|part| part.content.is_none()) {
        Some(index) => Err(Error::invalid(format!("message.parts[{index}]"), "needs text, raw, url or data")),
        None => Ok(()),
    }
}

pub(crate) fn list(request: &ListTasksRequest) -> Result<()> {
    if request.page_size.is_some_and(|size| !(1..=PAGE_SIZE).contains(&size)) {
        return Err(Error::invalid("pageSize", format_args!("must be from 1 to {PAGE_SIZE}")));
    }
    check(TaskState::try_from(request.status).is_ok(), "status", "is not a task state")?;
    let is_time = request.status_timestamp_after.is_none_or(super::Timestamp::is_valid);
    check(is_time, "statusTimestampAfter", "must be a time such as 2027-01-02T08:00:00Z")
}

/// How many of the latest messages the client wants.
pub(crate) fn history_length(field: &str, length: Option<i32>) -> Result<usize> {
    length.map_or(Ok(usize::MAX), usize::try_from).map_err(|_| Error::invalid(field, "must not be negative"))
}

pub(crate) fn required_id(field: &str, value: &str) -> Result<()> {
    check(!value.is_empty(), field, "is required")?;
    id(field, value)
}

pub(crate) fn id(field: &str, value: &str) -> Result<()> {
    if value.len() > ID_LENGTH {
        return Err(Error::invalid(field, format_args!("is longer than {ID_LENGTH} bytes")));
    }
    Ok(())
}

pub(super) fn at_most(limit: usize, field: &str, count: usize) -> Result<()> {
    if count > limit {
        return Err(Error::invalid(field, format_args!("has {count} entries; the limit is {limit}")));
    }
    Ok(())
}

fn check(holds: bool, field: &str, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(field, problem)) }
}

/// Refuses a client that did not ask for an extension that the card requires.
pub(crate) fn extensions(card: &AgentCard, requested: &[String]) -> Result<()> {
    let mut declared = card.capabilities.iter().flat_map(|capabilities| &capabilities.extensions);
    match declared.find(|extension| extension.required && !requested.contains(&extension.uri)) {
        Some(missing) => Err(Error::new(
            ErrorKind::ExtensionSupportRequired,
            format!("the agent requires the extension {}; name it in A2A-Extensions", missing.uri),
        )),
        None => Ok(()),
    }
}
