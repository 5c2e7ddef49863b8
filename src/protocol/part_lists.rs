//! Iterates over every part in a task, an update or a message.

use super::{Artifact, Message, Part, Task, TaskStatus, Update};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PartsOf {
    /// All of an artifact so far, which may have come in chunks.
    WholeArtifact,
    /// A message, or one chunk.
    Other,
}

pub(crate) trait HasParts {
    fn part_lists(&mut self) -> impl Iterator<Item = (PartsOf, &mut Vec<Part>)> + Send;

    fn all_parts(&mut self) -> impl Iterator<Item = &mut Part> + Send {
        self.part_lists().flat_map(|(_, parts)| parts)
    }
}

impl HasParts for Vec<Part> {
    fn part_lists(&mut self) -> impl Iterator<Item = (PartsOf, &mut Vec<Part>)> + Send {
        [(PartsOf::Other, self)].into_iter()
    }
}

impl HasParts for Message {
    fn part_lists(&mut self) -> impl Iterator<Item = (PartsOf, &mut Vec<Part>)> + Send {
        self.parts.part_lists()
    }
}

impl HasParts for Task {
    fn part_lists(&mut self) -> impl Iterator<Item = (PartsOf, &mut Vec<Part>)> + Send {
        lists(&mut self.artifacts, self.status.as_mut(), &mut self.history)
    }
}

impl HasParts for Update {
    fn part_lists(&mut self) -> impl Iterator<Item = (PartsOf, &mut Vec<Part>)> + Send {
        let is_whole = matches!(self, Self::Task(_));
        match self {
            Self::Task(task) => lists(&mut task.artifacts, task.status.as_mut(), &mut task.history),
            Self::Message(message) => lists(&mut [], None, std::slice::from_mut(message)),
            Self::StatusUpdate(update) => lists(&mut [], update.status.as_mut(), &mut []),
            Self::ArtifactUpdate(update) => lists(update.artifact.as_mut_slice(), None, &mut []),
        }
        .map(move |(of, parts)| (if is_whole { of } else { PartsOf::Other }, parts))
    }
}

fn lists<'a>(
    artifacts: &'a mut [Artifact],
    status: Option<&'a mut TaskStatus>,
    history: &'a mut [Message],
) -> impl Iterator<Item = (PartsOf, &'a mut Vec<Part>)> + Send {
    let messages = status.and_then(|status| status.message.as_mut()).into_iter().chain(history);
    let of_artifacts = artifacts.iter_mut().map(|artifact| (PartsOf::WholeArtifact, &mut artifact.parts));
    of_artifacts.chain(messages.map(|message| (PartsOf::Other, &mut message.parts)))
}

/// See [`Part::is_same_as`].
pub(crate) fn are_same_parts(a: &[Part], b: &[Part]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same_as(b))
}

/// The bytes of text in the parts.
pub(crate) fn text_length(parts: &[Part]) -> usize {
    parts.iter().filter_map(Part::as_text).map(str::len).sum()
}
