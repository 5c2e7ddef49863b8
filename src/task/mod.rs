//! A task as data: a log of events, and pure functions that read it. No I/O.

mod callers;
pub(crate) mod diff;
mod event;
mod failure;
mod fold;
mod history;
mod id;
mod known_messages;
mod lineage;
mod message_ids;
mod messages;
mod outcome;
mod packed_reports;
mod record;
mod reference;
pub(crate) mod retry;
mod session;
mod size;
mod skipped;
mod time;

pub(crate) use callers::{ANONYMOUS, CallerPattern};
pub(crate) use event::{
    ArtifactChange, ClientMessage, Event, FIRST_MESSAGE, HeaderDigests, Link, Position, StatusChange,
};
pub(crate) use failure::{Failure, FailureKind};
pub(crate) use fold::{Fold, Summary};
pub(crate) use id::{Owner, TaskId, exact_uuid};
pub(crate) use lineage::{Ancestor, Entitlements, Lineage, User, trace_of_tree};
pub(crate) use message_ids::MessageIds;
pub(crate) use messages::{MessageEntry, MessageLog, Stage};
pub(crate) use outcome::{failure_in, outcome_in, outcome_metadata, refusal_in};
pub(crate) use record::{LatestMessage, TaskRecord};
pub(crate) use reference::{PARENT_FIELD, ParentReference};
pub(crate) use session::Session;
pub(crate) use size::Size;
pub(crate) use skipped::Skipped;
pub(crate) use time::{Millis, elapsed, time_before};
