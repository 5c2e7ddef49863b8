//! Writes an event as a difference from the last one like it.
//!
//! An event is split into its *text*, which is that of its last part, and its *frame*, which is all the rest as
//! CBOR. A *slot* holds the last frame and text of one artifact, or of the task's statuses and messages.
//!
//! | a record has | when |
//! |---|---|
//! | a byte: the slot, and the flags below | always |
//! | the frame | `WHOLE_FRAME` |
//! | the bytes in which the frame differs, such as an id and a time | `PATCHED_FRAME` |
//! | how many bytes of the last text come first | `KEEPS_TEXT` |
//! | the rest of the text | always |

use prost::encoding::encode_varint;

use super::cbor;
use super::header::{damaged, number, read_field, write_field};
use crate::protocol::Content;
use crate::store::Result;
use crate::task::Event;

/// Slots below this are for artifacts.
pub(super) const MESSAGES: u8 = 6;

/// For the other events, which are always written whole.
pub(super) const NO_SLOT: u8 = 7;

const SLOT_BITS: u8 = 7;
const WHOLE_FRAME: u8 = 8;
const PATCHED_FRAME: u8 = 16;
const KEEPS_TEXT: u8 = 32;

/// A shorter common beginning is not worth a record that depends on another.
const SHORTEST_KEPT: usize = 16;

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

impl Slot {
    pub(super) fn of(event: &Event) -> Self {
        let mut frame = event.clone();
        let text = text_of(&mut frame).map(std::mem::take).unwrap_or_default();
        Self { frame: cbor::encode(&frame, 256), text, decoded: None }
    }

    pub(super) fn size(&self) -> usize {
        self.frame.len() + self.text.len()
    }

    /// How many bytes at the start of its text are also at the start of that of `earlier`.
    pub(super) fn kept_of(&self, earlier: &Self) -> usize {
        let (ours, theirs) = (self.text.as_bytes(), earlier.text.as_bytes());
        let common = match ours.starts_with(theirs) {
            true => theirs.len(),
            false => ours.iter().zip(theirs).take_while(|(a, b)| a == b).count(),
        };
        if common < SHORTEST_KEPT { 0 } else { self.text.floor_char_boundary(common) }
    }

    /// Appends its record. `earlier` comes with the bytes that are kept of its text. Returns whether a reader will need it.
    pub(super) fn write(&self, out: &mut Vec<u8>, slot: u8, earlier: Option<(&Self, usize)>) -> bool {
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

    /// Takes the next record for this slot. `None` if that depends on one which the reader has not seen.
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
            None => self.decoded.insert(cbor::decode(&self.frame)?).clone(),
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

fn text_of(event: &mut Event) -> Option<&mut String> {
    match &mut event.parts_mut()?.last_mut()?.content {
        Some(Content::Text(text)) => Some(text),
        _ => None,
    }
}

/// For each run of bytes that differ: how many equal ones come before it, and the run. `None` if that saves little.
fn patch(old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let (mut patch, mut done) = (Vec::new(), 0);
    if old.len() != new.len() || old == new {
        return (old == new).then_some(patch);
    }
    while let Some(equal) = (done..new.len()).position(|at| old[at] != new[at]) {
        let start = done + equal;
        // A run goes on over an equal byte or two, since starting another costs as much.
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
