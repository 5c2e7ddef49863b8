//! Progress reports that differ only in their id and their text, without all that they have in common.
//!
//! Many agents send each token as a status with a message of its own, which takes a hundred times the token.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::id::exact_uuid;
use crate::protocol::{Content, Message, Part, Role};

/// A pack is unpacked or dropped as a whole, so it is kept small.
const MOST_REPORTS: usize = 255;

pub(super) const LONGEST_PACKED_TEXT: usize = u8::MAX as usize;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PackedReports {
    /// For each report, the length of its id and of its text in `strings`. An id in `uuids` has none.
    lengths: Vec<(Option<u8>, u8)>,
    strings: String,
    uuids: Vec<Uuid>,
}

impl PackedReports {
    /// Adds `report` if it is short and `next` can be its model. Returns whether it did.
    pub(super) fn add(&mut self, report: &Message, next: &Message) -> bool {
        let (Some(text), Some(_)) = (short_text(report), short_text(next)) else { return false };
        let Ok(id_length) = u8::try_from(report.message_id.len()) else { return false };
        if self.lengths.len() == MOST_REPORTS || !are_alike(report, next) {
            return false;
        }
        let uuid = exact_uuid(&report.message_id);
        match uuid {
            Some(uuid) => self.uuids.push(uuid),
            None => self.strings.push_str(&report.message_id),
        }
        self.strings.push_str(text);
        self.lengths.push((uuid.is_none().then_some(id_length), text.len() as u8));
        if self.lengths.len() == MOST_REPORTS {
            self.strings.shrink_to_fit();
        }
        true
    }

    pub(super) fn len(&self) -> usize {
        self.lengths.len()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.ids_and_texts().map(|(id, _)| id)
    }

    /// The reports, with all else taken from `model`.
    pub(super) fn unpack(&self, model: &Message) -> Vec<Message> {
        let report = |(id, text): (Cow<str>, &str)| {
            let mut report = Message { message_id: id.into_owned(), ..model.clone() };
            report.parts[0].content = Some(Content::Text(text.to_owned()));
            report
        };
        self.ids_and_texts().map(report).collect()
    }

    fn ids_and_texts(&self) -> impl Iterator<Item = (Cow<'_, str>, &str)> {
        let (mut rest, mut uuids) = (self.strings.as_str(), self.uuids.iter());
        self.lengths.iter().map_while(move |&(id_length, text_length)| {
            let (id, text);
            (id, rest) = rest.split_at_checked(id_length.unwrap_or(0).into())?;
            (text, rest) = rest.split_at_checked(text_length.into())?;
            Some((if id_length.is_some() { id.into() } else { uuids.next()?.to_string().into() }, text))
        })
    }
}

fn short_text(report: &Message) -> Option<&str> {
    let [part] = &report.parts[..] else { return None };
    part.as_text().filter(|text| report.role() != Role::User && text.len() <= LONGEST_PACKED_TEXT)
}

/// For two messages with one part each. The patterns name every field, so that a new one cannot be overlooked.
fn are_alike(a: &Message, b: &Message) -> bool {
    let Message { message_id: _, context_id, task_id, role, parts, metadata, extensions, reference_task_ids } =
        a;
    let (Part { content: _, metadata: part_metadata, filename, media_type }, other) =
        (&parts[0], &b.parts[0]);
    (context_id, task_id, role, metadata) == (&b.context_id, &b.task_id, &b.role, &b.metadata)
        && (extensions, reference_task_ids) == (&b.extensions, &b.reference_task_ids)
        && (part_metadata, filename, media_type) == (&other.metadata, &other.filename, &other.media_type)
}
