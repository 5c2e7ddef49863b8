//! How a command ends. Scripts depend on these numbers.

use std::{fmt, io};

use crate::agents::AgentError;
use crate::protocol::{Error, ErrorKind, TaskState};

pub(super) type Result<T = (), E = CommandError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ExitStatus {
    Done = 0,
    TaskFailed = 1,
    Usage = 2,
    NeedsInput = 3,
    Unreachable = 4,
    Refused = 5,
    Denied = 6,
    CannotWrite = 7,
    // The rest are what `timeout` and shells report.
    TimedOut = 124,
    Interrupted = 130,
    ClosedPipe = 141,
}

impl From<TaskState> for ExitStatus {
    fn from(state: TaskState) -> Self {
        match state {
            TaskState::Failed | TaskState::Rejected | TaskState::Canceled => Self::TaskFailed,
            TaskState::InputRequired | TaskState::AuthRequired => Self::NeedsInput,
            _ => Self::Done,
        }
    }
}

impl ExitStatus {
    pub(super) fn because(self, reason: impl fmt::Display) -> CommandError {
        CommandError { exit: self, reason: reason.to_string() }
    }
}

/// Why a command could not do its job.
#[derive(Debug)]
pub(super) struct CommandError {
    pub exit: ExitStatus,
    pub reason: String,
}

impl From<Error> for CommandError {
    fn from(error: Error) -> Self {
        let exit = match error.kind {
            ErrorKind::Unavailable
            | ErrorKind::RateLimited
            | ErrorKind::DeadlineExceeded
            | ErrorKind::InvalidAgentResponse => ExitStatus::Unreachable,
            ErrorKind::Unauthenticated | ErrorKind::PermissionDenied => ExitStatus::Denied,
            _ => ExitStatus::Refused,
        };
        exit.because(error)
    }
}

impl From<AgentError> for CommandError {
    fn from(error: AgentError) -> Self {
        as_caller(error).into_error().into()
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        let is_closed = error.kind() == io::ErrorKind::BrokenPipe;
        if is_closed { ExitStatus::ClosedPipe } else { ExitStatus::CannotWrite }.because(error)
    }
}

/// Rewords an error for the command line. The gateway hides credential problems and agents' addresses from its
/// callers, but here they belong to the user.
pub(super) fn as_caller(error: AgentError) -> AgentError {
    let AgentError::Credentials(cause) = error else {
        return error.reworded(|cause| cause.to_string().into());
    };
    let reason = cause.reason_for_denial().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let advice = "give credentials that the server accepts, with --token, --api-key, --header or --cert";
    Error::new(ErrorKind::Unauthenticated, format!("access denied{reason}: {advice}")).into()
}
