//! Puts together what an agent has sent in pieces.

use super::{Content, Message, Part, Struct};

/// Appends a chunk's parts. Its first text part is joined to the last one so far, if both have the same file name,
/// media type and metadata.
pub(crate) fn join_parts(parts: &mut Vec<Part>, mut chunk: &[Part]) {
    if let (Some(last), [first, rest @ ..]) = (parts.last_mut(), chunk)
        && (&last.filename, &last.media_type, &last.metadata)
            == (&first.filename, &first.media_type, &first.metadata)
        && let (Some(Content::Text(text)), Some(more)) = (&mut last.content, first.as_text())
    {
        text.push_str(more);
        chunk = rest;
    }
    parts.extend_from_slice(chunk);
}

pub(crate) fn merge_metadata(metadata: &mut Option<Struct>, newer: Option<&Struct>) {
    if let Some(newer) = newer {
        *metadata = Some(metadata.as_ref().map_or_else(|| newer.clone(), |old| old.merged(newer)));
    }
}

impl Message {
    /// Appends a further piece. Text is joined only within one message id.
    pub(crate) fn add_piece(&mut self, piece: &Self) {
        match piece.message_id == self.message_id {
            true => join_parts(&mut self.parts, &piece.parts),
            false => self.parts.extend_from_slice(&piece.parts),
        }
        merge_metadata(&mut self.metadata, piece.metadata.as_ref());
    }

    /// Merges a later message with the same id, from a status or the history. It replaces this one if it repeats
    /// the text so far, and is appended otherwise.
    pub(crate) fn go_on_with(&mut self, later: &Self) {
        let repeats = match (&self.parts[..], &later.parts[..]) {
            ([ours], [theirs]) if let (Some(ours), Some(theirs)) = (ours.as_text(), theirs.as_text()) => {
                theirs.starts_with(ours)
            }
            (ours, theirs) => theirs.starts_with(ours),
        };
        if repeats { self.clone_from(later) } else { self.add_piece(later) }
    }

    /// Whether it has neither parts nor metadata.
    pub(crate) fn is_blank(&self) -> bool {
        self.parts.is_empty() && self.metadata.as_ref().is_none_or(|metadata| metadata.as_str() == "{}")
    }
}
