//! Writes an event as a difference from the last one like it.
//!
//! An event is split into its *text*, which is that of its last part, and its *frame*, which is all the rest as
//! CBOR. A message's id comes first in the frame, as bytes, if it is a UUID. A *slot* holds the last frame and text
//! of one artifact, or of the task's statuses and messages.
//!
//! | a record has | when |
//! |---|---|
//! | a byte: the slot, and the flags below | always |
//! | the frame | `WHOLE_FRAME` |
//! | the bytes in which the frame differs, such as an id and a time | `PATCHED_FRAME` |
//! | how many bytes of the last text come first | `KEEPS_TEXT` |
//! | the rest of the text | always |

use prost::encoding::encode_varint;
use uuid::Uuid;

use super::cbor;
use super::header::{damaged, number, read_field, write_field};
use crate::protocol::{Content, Message};
use crate::store::Result;
use crate::task::{Event, exact_uuid};

/// The slot for statuses and messages. Lower slots are for artifacts.
pub(super) const MESSAGES: u8 = 6;

/// For the other events, which are always written whole.
pub(super) const NO_SLOT: u8 = 7;

const SLOT_BITS: u8 = 7;
const WHOLE_FRAME: u8 = 8;
const PATCHED_FRAME: u8 = 16;
const KEEPS_TEXT: u8 = 32;

/// A shorter common prefix is not worth making a record depend on another.
const SHORTEST_KEPT: usize = 16;

/// For a longer text the writer keeps only a hash, so that a running task does not hold it twice.
const LONGEST_COPIED: usize = 256 << 10;

/// CBOR's mark for a string of 16 bytes. No event begins with it.
const UUID_MARK: u8 = 0x50;

/// An event split into its frame and its text.
pub(super) struct Split<'a> {
    frame: Vec<u8>,
    text: &'a str,
}

/// What a writer remembers of a slot.
pub(super) struct LastRecord {
    frame: Vec<u8>,
    text: LastText,
}

enum LastText {
    Copy(String),
    Digest { length: usize, digest: blake3::Hash },
}

/// What a reader has of a slot.
#[derive(Default)]
pub(super) struct Slot {
    frame: Vec<u8>,
    text: String,
    /// The frame as an event, once a reader has needed it.
    decoded: Option<Event>,
}

pub(super) struct Record<'a> {
    flags: u8,
    frame: &'a [u8],
    kept: usize,
    text: &'a [u8],
}

impl<'a> Split<'a> {
    /// Splits an event. Its text and id are removed temporarily and put back, which avoids copying it.
    pub(super) fn of(event: &'a mut Event) -> Self {
        let mut frame = Vec::with_capacity(256);
        let text = text_of(event).map(std::mem::take);
        let id = message_of(event).and_then(|message| {
            let uuid = exact_uuid(&message.message_id)?;
            frame.push(UUID_MARK);
            frame.extend_from_slice(uuid.as_bytes());
            Some(std::mem::take(&mut message.message_id))
        });
        let frame = cbor::append(frame, event);
        if let Some((message, id)) = message_of(event).zip(id) {
            message.message_id = id;
        }
        let text = text_of(event).zip(text).map_or("", |(place, text)| {
            *place = text;
            place
        });
        Self { frame, text }
    }

    /// The length of the prefix that its text shares with that of `earlier`, or 0 if that is too short to use.
    pub(super) fn kept_of(&self, earlier: &LastRecord) -> usize {
        let ours = self.text.as_bytes();
        let common = match &earlier.text {
            LastText::Copy(theirs) if ours.starts_with(theirs.as_bytes()) => theirs.len(),
            LastText::Copy(theirs) => ours.iter().zip(theirs.as_bytes()).take_while(|(a, b)| a == b).count(),
            LastText::Digest { length, digest } => {
                ours.get(..*length).filter(|start| blake3::hash(start) == *digest).map_or(0, <[u8]>::len)
            }
        };
        if common < SHORTEST_KEPT { 0 } else { self.text.floor_char_boundary(common) }
    }

    pub(super) fn into_last_record(self) -> LastRecord {
        let text = match self.text.len() {
            ..=LONGEST_COPIED => LastText::Copy(self.text.to_owned()),
            length => LastText::Digest { length, digest: blake3::hash(self.text.as_bytes()) },
        };
        LastRecord { frame: self.frame, text }
    }

    /// Appends its record. `earlier` is the slot's last record, with the length of the shared prefix. Returns
    /// whether the new record depends on that one.
    pub(super) fn write(&self, out: &mut Vec<u8>, slot: u8, earlier: Option<(&LastRecord, usize)>) -> bool {
        let (start, kept) = (out.len(), earlier.map_or(0, |(_, kept)| kept));
        out.push(slot | if kept > 0 { KEEPS_TEXT } else { 0 });
        match earlier.and_then(|(earlier, _)| patch(&earlier.frame, &self.frame)) {
            Some(patch) if patch.is_empty() => {}
            Some(patch) => {
                out[start] |= PATCHED_FRAME;
                write_field(out, &patch);
            }
            None => {
                out[start] |= WHOLE_FRAME;
                write_field(out, &self.frame);
            }
        }
        if kept > 0 {
            encode_varint(kept as u64, out);
        }
        write_field(out, &self.text.as_bytes()[kept..]);
        out[start] & (WHOLE_FRAME | KEEPS_TEXT) != WHOLE_FRAME
    }
}

impl Slot {
    pub(super) fn size(&self) -> usize {
        self.frame.len() + self.text.len()
    }

    /// The slot after applying `record`. `None` if the record depends on one that the reader has not seen.
    pub(super) fn after(earlier: Option<Self>, record: &Record) -> Result<Option<Self>> {
        let is_whole = record.flags & (WHOLE_FRAME | KEEPS_TEXT) == WHOLE_FRAME;
        let Some(mut slot) = earlier.or(is_whole.then(Self::default)) else { return Ok(None) };
        if record.flags & WHOLE_FRAME != 0 {
            (slot.frame, slot.decoded) = (record.frame.to_vec(), None);
        } else if record.flags & PATCHED_FRAME != 0 {
            apply_patch(&mut slot.frame, record.frame)?;
            slot.decoded = None;
        }
        if !slot.text.is_char_boundary(record.kept) {
            return Err(damaged());
        }
        slot.text.truncate(record.kept);
        slot.text.push_str(str::from_utf8(record.text).map_err(|_| damaged())?);
        Ok(Some(slot))
    }

    pub(super) fn event(&mut self) -> Result<Event> {
        let mut event = match &self.decoded {
            Some(frame) => frame.clone(),
            None => self.decoded.insert(decode_frame(&self.frame)?).clone(),
        };
        text_of(&mut event).into_iter().for_each(|text| text.clone_from(&self.text));
        Ok(event)
    }
}

impl<'a> Record<'a> {
    pub(super) fn write_whole(out: &mut Vec<u8>, event: &Event) {
        out.push(NO_SLOT | WHOLE_FRAME);
        write_field(out, &cbor::encode(event, event.size().memory));
        write_field(out, &[]);
    }

    pub(super) fn read(bytes: &mut &'a [u8]) -> Result<Self> {
        let flags = *bytes.split_off_first().ok_or_else(damaged)?;
        let frame = if flags & (WHOLE_FRAME | PATCHED_FRAME) != 0 { read_field(bytes)? } else { &[] };
        let kept = if flags & KEEPS_TEXT != 0 { number(bytes)? as usize } else { 0 };
        Ok(Self { flags, frame, kept, text: read_field(bytes)? })
    }

    pub(super) fn slot(&self) -> u8 {
        self.flags & SLOT_BITS
    }

    /// For one that has [no slot](NO_SLOT).
    pub(super) fn whole_event(&self) -> Result<Event> {
        cbor::decode(self.frame)
    }
}

fn decode_frame(frame: &[u8]) -> Result<Event> {
    let Some((id, rest)) = frame.strip_prefix(&[UUID_MARK]).and_then(<[u8]>::split_first_chunk) else {
        return cbor::decode(frame);
    };
    let mut event = cbor::decode(rest)?;
    message_of(&mut event).ok_or_else(damaged)?.message_id = Uuid::from_bytes(*id).to_string();
    Ok(event)
}

fn message_of(event: &mut Event) -> Option<&mut Message> {
    match event {
        Event::Said { message, .. } => Some(message),
        Event::Status(change) => change.status.message.as_mut(),
        _ => None,
    }
}

fn text_of(event: &mut Event) -> Option<&mut String> {
    match &mut event.parts_mut()?.last_mut()?.content {
        Some(Content::Text(text)) => Some(text),
        _ => None,
    }
}

/// Encodes each run of differing bytes as the number of equal bytes before it, and the run. `None` if the lengths
/// differ or a patch saves little.
fn patch(old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let (mut patch, mut done) = (Vec::new(), 0);
    if old.len() != new.len() || old == new {
        return (old == new).then_some(patch);
    }
    while let Some(equal) = (done..new.len()).position(|at| old[at] != new[at]) {
        let start = done + equal;
        // A run continues over one or two equal bytes, since starting another would cost as much.
        let is_end = |&at: &usize| (at..new.len()).take(3).all(|at| old[at] == new[at]);
        done = (start..new.len()).find(is_end).unwrap_or(new.len());
        encode_varint(equal as u64, &mut patch);
        write_field(&mut patch, &new[start..done]);
    }
    (patch.len() < new.len() / 2).then_some(patch)
}

fn apply_patch(mut frame: &mut [u8], mut patch: &[u8]) -> Result<()> {
    while !patch.is_empty() {
        frame.split_off_mut(..number(&mut patch)? as usize).ok_or_else(damaged)?;
        let run = read_field(&mut patch)?;
        frame.split_off_mut(..run.len()).ok_or_else(damaged)?.copy_from_slice(run);
    }
    Ok(())
}
