//! Compares the task that the gateway has with a snapshot of the agent's. Polling and recovery rest on this.

use std::collections::{HashMap, HashSet};

use prost::Message as _;

use super::event::ArtifactChange;
use super::fold::Fold;
use crate::protocol::{Artifact, Part, Task, TaskStatus};

/// How and when each of a task's artifacts reached the gateway, by id.
#[derive(Default)]
pub(crate) struct ArtifactOrigins {
    this_turn: HashSet<String>,
    /// An agent may keep less of these than it streamed, so a snapshot does not shorten them.
    streamed: HashSet<String>,
}

impl ArtifactOrigins {
    pub(super) fn start_turn(&mut self) {
        self.this_turn.clear();
    }

    pub(super) fn note(&mut self, change: &ArtifactChange) {
        let id = &change.artifact.artifact_id;
        if !self.this_turn.contains(id) {
            self.this_turn.insert(id.clone());
        }
        if !change.is_from_snapshot && !self.streamed.contains(id) {
            self.streamed.insert(id.clone());
        }
    }

    pub(crate) fn has_any_this_turn(&self) -> bool {
        !self.this_turn.is_empty()
    }
}

/// The changes that bring `ours` up to a snapshot's artifacts. Nothing that we have is repeated or taken back,
/// unless the agent has really replaced it.
pub(crate) fn artifacts(
    ours: &Fold,
    origins: &ArtifactOrigins,
    theirs: Vec<Artifact>,
    is_final: bool,
) -> Vec<ArtifactChange> {
    let their_ids: HashSet<_> = theirs.iter().map(|artifact| artifact.artifact_id.clone()).collect();
    let change = |(index, mut artifact): (usize, Artifact)| {
        // Some agents make up new ids each time they are asked.
        let same_but_for_id = ours.without_history().artifacts.get(index).filter(|known| {
            let is_current = origins.this_turn.contains(&known.artifact_id) || known.parts == artifact.parts;
            is_current && known.name == artifact.name && !their_ids.contains(&known.artifact_id)
        });
        let mut append = false;
        if let Some(known) = ours.artifact(&artifact.artifact_id).or(same_but_for_id) {
            let id = &known.artifact_id;
            let is_streamed = origins.streamed.contains(id);
            match compare(&known.parts, &artifact.parts) {
                Comparison::Same if is_streamed || is_labelled_alike(known, &artifact) => return None,
                Comparison::Behind if is_streamed || !is_final => return None,
                // A text from an earlier turn that is now longer is a new text which happens to begin alike.
                Comparison::Ahead(rest)
                    if is_streamed || origins.this_turn.contains(id) || artifact.parts.ends_with(&rest) =>
                {
                    (artifact.parts, append) = (rest, true);
                }
                _ => {}
            }
            artifact.artifact_id.clone_from(id);
        }
        Some(ArtifactChange {
            artifact,
            append,
            last_chunk: is_final,
            is_from_snapshot: true,
            metadata: None,
        })
    };
    theirs.into_iter().enumerate().filter_map(change).collect()
}

/// Some agents send the whole text again with every word. Kept as they come, a long answer would weigh its
/// length squared, so past a few pages only what is new is kept. The last chunk stays whole.
pub(crate) fn shorten(ours: &Fold, change: &mut ArtifactChange) {
    const PAGES: usize = 4096;
    let is_long =
        || change.artifact.parts.iter().filter_map(Part::as_text).map(str::len).sum::<usize>() > PAGES;
    if !(change.append || change.last_chunk || change.is_from_snapshot)
        && let Some(known) = ours.artifact(&change.artifact.artifact_id).filter(|_| is_long())
        && let Comparison::Ahead(rest) = compare(&known.parts, &change.artifact.parts)
    {
        (change.artifact.parts, change.append) = (rest, true);
    }
}

fn is_labelled_alike(a: &Artifact, b: &Artifact) -> bool {
    (&a.name, &a.description, &a.metadata, &a.extensions)
        == (&b.name, &b.description, &b.metadata, &b.extensions)
}

/// Whether we have chunks that the snapshot lacks.
pub(crate) fn is_behind(ours: &Fold, theirs: &Task) -> bool {
    let parts: HashMap<_, _> = theirs.artifacts.iter().map(|a| (&a.artifact_id, &a.parts)).collect();
    let lacks = |artifact: &Artifact| {
        parts
            .get(&artifact.artifact_id)
            .is_none_or(|parts| compare(&artifact.parts, parts) == Comparison::Behind)
    };
    ours.without_history().artifacts.iter().any(lacks)
}

/// A digest by which a status is recognized. Its message's id tells it apart if it has one; some agents
/// stamp the time anew whenever they are asked.
pub(crate) fn question_digest(status: &TaskStatus) -> u64 {
    let timestamp = status.timestamp.filter(|_| status.message.is_none());
    let bytes = TaskStatus { timestamp, ..status.clone() }.encode_to_vec();
    let mut digest = [0; 8];
    blake3::Hasher::new().update(&bytes).finalize_xof().fill(&mut digest);
    u64::from_le_bytes(digest)
}

/// How a snapshot's parts stand to ours.
#[derive(Debug, PartialEq)]
enum Comparison {
    Same,
    Behind,
    /// They go on with these.
    Ahead(Vec<Part>),
    Different,
}

/// Text is compared as it reads, not part by part, because many agents join their chunks when they store them.
fn compare(ours: &[Part], theirs: &[Part]) -> Comparison {
    let (mut ours, mut theirs) = (Cursor::new(ours), Cursor::new(theirs));
    loop {
        let step = match (ours.peek(), theirs.peek()) {
            (None, None) => return Comparison::Same,
            (Some(_), None) => return Comparison::Behind,
            (None, Some(_)) => return Comparison::Ahead(theirs.rest()),
            (Some(Piece::Text(a)), Some(Piece::Text(b))) if a.starts_with(b) || b.starts_with(a) => {
                a.len().min(b.len())
            }
            (Some(Piece::Other(a)), Some(Piece::Other(b))) if a.content == b.content => usize::MAX,
            _ => return Comparison::Different,
        };
        ours.advance(step);
        theirs.advance(step);
    }
}

/// A place in a list of parts, which may be inside a text.
struct Cursor<'a> {
    parts: &'a [Part],
    offset: usize,
}

enum Piece<'a> {
    Text(&'a str),
    Other(&'a Part),
}

impl<'a> Cursor<'a> {
    fn new(parts: &'a [Part]) -> Self {
        Self { parts, offset: 0 }
    }

    /// What comes next. Empty texts read as nothing.
    fn peek(&self) -> Option<Piece<'a>> {
        let part = self.parts.iter().find(|part| part.as_text() != Some(""))?;
        Some(part.as_text().map_or(Piece::Other(part), |text| Piece::Text(&text[self.offset..])))
    }

    /// Moves past `bytes` of the next piece, or all of it.
    fn advance(&mut self, bytes: usize) {
        let empty = self.parts.iter().take_while(|part| part.as_text() == Some("")).count();
        self.parts = &self.parts[empty..];
        self.offset = self.offset.saturating_add(bytes);
        if self.parts[0].as_text().is_none_or(|text| self.offset >= text.len()) {
            (self.parts, self.offset) = (&self.parts[1..], 0);
        }
    }

    fn rest(&self) -> Vec<Part> {
        let mut rest = self.parts.to_vec();
        if let Some(Piece::Text(text)) = self.peek().filter(|_| self.offset > 0) {
            rest[0].content = Part::text(text).content;
        }
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Content;

    fn texts(texts: &[&str]) -> Vec<Part> {
        texts.iter().copied().map(Part::text).collect()
    }

    #[test]
    fn text_is_compared_across_chunk_boundaries() {
        let ours = texts(&["Hé", "", "llo"]);
        for (theirs, expected) in [
            (&["Héllo"][..], Comparison::Same),
            (&["H", "él"], Comparison::Behind),
            (&[], Comparison::Behind),
            (&["Héllo wo", "rld"], Comparison::Ahead(texts(&[" wo", "rld"]))),
            (&["Hé", "llo", "", "!"], Comparison::Ahead(texts(&["", "!"]))),
            (&["Hallo"], Comparison::Different),
        ] {
            assert_eq!(compare(&ours, &texts(theirs)), expected, "{theirs:?}");
        }
    }

    #[test]
    fn other_parts_are_compared_whole() {
        let file = |bytes: &'static str| Part::from(Content::Raw(bytes.into()));
        assert_eq!(compare(&[file("a")], &[file("a"), file("a")]), Comparison::Ahead(vec![file("a")]));
        assert_eq!(compare(&[file("a")], &[file("ab")]), Comparison::Different);
        assert_eq!(compare(&[file("a")], &texts(&["a"])), Comparison::Different);
    }
}
