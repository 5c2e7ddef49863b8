//! Decides what a turn's answer is, and prints it on stdout.

use super::{Result, output};
use crate::protocol::{Artifact, Content, Message, Part, Role, Task, TaskState};

/// What the agent said in place of an artifact: its status, or else its last message of the turn.
pub(super) fn spoken(task: &Task) -> Option<&Message> {
    let status = task.status.as_ref()?.message.as_ref();
    match task.state() {
        TaskState::Completed => {
            status.or(task.history.last().filter(|message| message.role() == Role::Agent))
        }
        state if state.is_interrupted() => status,
        _ => None,
    }
}

pub(super) fn as_artifact(message: &Message) -> Artifact {
    Artifact { artifact_id: message.message_id.clone(), ..Artifact::named("reply", message.parts.clone()) }
}

/// Prints an artifact's text unchanged, and each other part on a line of its own.
#[derive(Default)]
pub(super) struct Printer {
    /// The artifact whose text was printed last, if that did not end with a newline.
    open: Option<String>,
}

impl Printer {
    /// Files are left out: see [`files`](super::files).
    pub(super) fn print(&mut self, artifact: &Artifact) -> Result {
        artifact.parts.iter().try_for_each(|part| self.print_part(&artifact.artifact_id, part))
    }

    pub(super) fn end_line(&mut self) -> Result {
        self.open.take().map_or(Ok(()), |_| output::write("\n"))
    }

    /// Ends the current line before output on stderr or the prompt. It does so only on a terminal, so that a pipe
    /// gets nothing extra.
    pub(super) fn pause(&mut self) -> Result {
        if output::is_terminal() { self.end_line() } else { Ok(()) }
    }

    fn print_part(&mut self, artifact: &str, part: &Part) -> Result {
        match &part.content {
            Some(Content::Text(text)) if !text.is_empty() => {
                if self.open.as_deref() != Some(artifact) {
                    self.end_line()?;
                }
                self.open = (!text.ends_with('\n')).then(|| artifact.to_owned());
                output::write(text)
            }
            Some(Content::Data(data)) => self.end_line().and_then(|()| output::json(data)),
            Some(Content::Url(url)) => self.end_line().and_then(|()| output::line(url)),
            _ => Ok(()),
        }
    }
}
