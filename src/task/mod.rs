//! A task as data: a log of events, and the pure fold that turns the log into a `Task`.

mod event;
mod fold;
mod id;

pub(crate) use event::{ArtifactChange, Event, Failure, FailureKind, Link, StatusChange, Turn};
pub(crate) use fold::Fold;
pub(crate) use id::{Owner, TaskId};

/// An event's number in its task's log, from 1. Position 0 is before the first event.
pub(crate) type Position = u64;

/// Milliseconds since the Unix epoch.
pub(crate) type Millis = i64;
