//! The messages of a task, as its events add to them, join them and drop them.

use serde::{Deserialize, Serialize};

use super::size::Size;
use crate::protocol::{Message, Role};

/// A progress report of at least this many bytes is no token, so a later one that begins with it takes its place.
const RETOLD_SIZE: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    entries: Vec<Entry>,
    /// The index of this turn's last message that may come in pieces, and how many there were.
    last_said: Option<(usize, usize)>,
    size: Size,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    message: Message,
    is_progress: bool,
    size: Size,
}

impl History {
    pub(super) fn size(&self) -> Size {
        self.size
    }

    pub(super) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.entries.iter().map(|entry| &entry.message)
    }

    pub(super) fn last_said(&self) -> Option<(&Message, usize)> {
        self.last_said.map(|(index, pieces)| (&self.entries[index].message, pieces))
    }

    pub(super) fn progress_of_turn(&self) -> impl Iterator<Item = &Message> {
        self.entries[self.turn_start()..].iter().filter(|entry| entry.is_progress).map(|entry| &entry.message)
    }

    /// What all progress reports take, of any turn.
    pub(super) fn progress_size(&self) -> Size {
        self.entries.iter().filter(|entry| entry.is_progress).map(|entry| entry.size).sum()
    }

    pub(super) fn into_latest(self, count: usize) -> Vec<Message> {
        let older = self.entries.len().saturating_sub(count);
        self.entries.into_iter().skip(older).map(|entry| entry.message).collect()
    }

    pub(super) fn add(&mut self, message: Message, is_progress: bool) {
        let retold = self
            .entries
            .last()
            .filter(|last| is_progress && last.is_progress && retells(&message, &last.message));
        if retold.is_some() {
            self.last_said.take_if(|(index, _)| *index + 1 == self.entries.len());
            self.size -= self.entries.pop().map(|entry| entry.size).unwrap_or_default();
        }
        self.insert(self.entries.len(), message, is_progress);
    }

    pub(super) fn start_turn(&mut self, message: Message) {
        self.add(message, false);
        self.last_said = None;
    }

    /// A message of one of the context's earlier tasks comes before those of `own_task`.
    pub(super) fn add_earlier(&mut self, message: Message, own_task: &str) {
        self.insert(self.entries.partition_point(|entry| entry.message.task_id != own_task), message, false);
        self.last_said.iter_mut().for_each(|(index, _)| *index += 1);
    }

    /// Returns whether it is a further piece of the last message that was said, and so has been added.
    pub(super) fn continue_last_said(&mut self, piece: &Message) -> bool {
        let Some((index, pieces)) =
            self.last_said.filter(|(index, _)| self.entries[*index].message.message_id == piece.message_id)
        else {
            return false;
        };
        self.extend(index, piece, Message::add_piece);
        self.last_said = Some((index, pieces + 1));
        true
    }

    pub(super) fn add_said(&mut self, message: Message) {
        self.add(message, true);
        self.last_said = Some((self.entries.len() - 1, 1));
    }

    /// A progress report with the id of the one before is part of the same message. Returns whether it was one.
    pub(super) fn continue_last_report(&mut self, report: &Message) -> bool {
        let Some(last) = self
            .entries
            .last()
            .filter(|last| last.is_progress && last.message.message_id == report.message_id)
        else {
            return false;
        };
        if last.message != *report {
            let index = self.entries.len() - 1;
            self.extend(index, report, Message::go_on_with);
            let pieces = self.last_said.filter(|(said, _)| *said == index).map_or(1, |(_, pieces)| pieces);
            self.last_said = Some((index, pieces + 1));
        }
        true
    }

    pub(super) fn replace(&mut self, whole: &Message) {
        if let Some(index) =
            self.entries.iter().rposition(|entry| entry.message.message_id == whole.message_id)
        {
            self.entries[index].message.clone_from(whole);
            self.resize(index, Size::of_message(whole));
        }
    }

    pub(super) fn drop_progress_of_turn(&mut self) {
        let start = self.turn_start();
        self.size -=
            self.entries.extract_if(start.., |entry| entry.is_progress).map(|entry| entry.size).sum();
        self.last_said = None;
    }

    /// The last message that was said stays, since further pieces may follow.
    pub(super) fn drop_older_progress(&mut self) {
        let (mut to_drop, mut dropped_before_said) = (self.progress_size().with_files() / 2, 0);
        let (mut indexes, said) = (0.., self.last_said.map(|(index, _)| index));
        self.entries.retain(|entry| {
            let index = indexes.next();
            let is_dropped = to_drop > 0 && entry.is_progress && index != said;
            if is_dropped {
                to_drop = to_drop.saturating_sub(entry.size.with_files());
                dropped_before_said += usize::from(index < said);
                self.size -= entry.size;
            }
            !is_dropped
        });
        self.last_said.iter_mut().for_each(|(index, _)| *index -= dropped_before_said);
    }

    fn insert(&mut self, index: usize, message: Message, is_progress: bool) {
        let size = Size::of_message(&message);
        self.size += size;
        self.entries.insert(index, Entry { message, is_progress, size });
    }

    /// Measures only what `join` has changed, since a message may have very many pieces.
    fn extend(&mut self, index: usize, piece: &Message, join: fn(&mut Message, &Message)) {
        let Entry { message, size, .. } = &mut self.entries[index];
        let (mut size, last) = (*size, message.parts.len().saturating_sub(1));
        size -= Size::of_parts(&message.parts[last..]);
        join(message, piece);
        size += Size::of_parts(message.parts.get(last..).unwrap_or_default())
            + Size::of_metadata(&piece.metadata);
        self.resize(index, size);
    }

    fn resize(&mut self, index: usize, size: Size) {
        self.size -= std::mem::replace(&mut self.entries[index].size, size);
        self.size += size;
    }

    /// Where the history goes on after the client's last message.
    fn turn_start(&self) -> usize {
        self.entries.iter().rposition(|entry| entry.message.role() == Role::User).map_or(0, |index| index + 1)
    }
}

/// Whether `later` has the whole of a long `earlier`, and more.
fn retells(later: &Message, earlier: &Message) -> bool {
    let ([later_part], [earlier_part]) = (&later.parts[..], &earlier.parts[..]) else { return false };
    let (Some(text), Some(so_far)) = (later_part.as_text(), earlier_part.as_text()) else { return false };
    (RETOLD_SIZE..text.len()).contains(&so_far.len())
        && text.starts_with(so_far)
        && (&later.metadata, &later_part.metadata) == (&earlier.metadata, &earlier_part.metadata)
}
