//! Splits a body into JSON documents, by its shape: server-sent events, JSON lines, or one plain value.
//!
//! Every byte is looked at once, however the body is cut into chunks. The caller bounds the size.

use bytes::{Buf, BytesMut};
use memchr::memchr2;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// After a frame larger than this, the remaining bytes move to a new buffer, so that dropping the frame frees its
/// memory.
const LARGE_FRAME: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub(crate) struct Frame {
    pub data: BytesMut,
    pub name: EventName,
    /// The body ended before the frame did, so the frame may be incomplete.
    pub is_cut: bool,
}

/// What an event's `event:` field says.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum EventName {
    #[default]
    Message,
    Error,
    Other,
    /// It is a JSON value outside any event.
    NoEvent,
}

#[derive(Default)]
pub(crate) struct Frames {
    buffer: BytesMut,
    /// How many bytes at the front of the buffer have already been searched for the end of a line or value.
    scanned: usize,
    /// Set while the front of the buffer is a bare JSON value.
    nesting: Option<Nesting>,
    is_past_bom: bool,
    follows_carriage_return: bool,
    is_ended: bool,
    data: Option<BytesMut>,
    name: EventName,
    /// Whether there was a line that is neither SSE nor JSON.
    pub has_stray_lines: bool,
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
}

impl Frames {
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// Marks the end of the body, so that [`next`](Self::next) also returns an unterminated last frame.
    pub(crate) fn end(&mut self) {
        self.is_ended = true;
    }

    pub(crate) fn is_ended(&self) -> bool {
        self.is_ended
    }

    /// Bytes that have been pushed and not yet read.
    pub(crate) fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// The bytes so far of the incomplete frame.
    pub(crate) fn unfinished(&self) -> &[u8] {
        self.data.as_ref().unwrap_or(&self.buffer)
    }

    /// The next whole frame, if there is one so far.
    pub(crate) fn next(&mut self) -> Option<Frame> {
        self.skip_bom()?;
        while let Some(&first) = self.buffer.first() {
            let ends_crlf = std::mem::take(&mut self.follows_carriage_return) && first == b'\n';
            if ends_crlf || (self.data.is_none() && matches!(first, b' ' | b'\t')) {
                self.buffer.advance(1);
            } else if self.data.is_none() && matches!(first, b'{' | b'[') {
                return self.bare_value();
            } else {
                let line = self.line()?;
                let frame = if line.is_empty() { self.finish(false) } else { self.read_field(line) };
                if frame.is_some() {
                    return frame;
                }
            }
        }
        if self.is_ended { self.finish(true) } else { None }
    }

    fn skip_bom(&mut self) -> Option<()> {
        if !self.is_past_bom {
            if self.buffer.starts_with(BOM) {
                self.buffer.advance(BOM.len());
            } else if BOM.starts_with(&self.buffer) && !self.is_ended {
                return None;
            }
            self.is_past_bom = true;
        }
        Some(())
    }

    fn line(&mut self) -> Option<BytesMut> {
        let Some(length) = memchr2(b'\n', b'\r', &self.buffer[self.scanned..]) else {
            self.scanned = self.buffer.len();
            return self.is_ended.then(|| self.take_scanned());
        };
        self.scanned += length;
        let line = self.take_scanned();
        self.follows_carriage_return = self.buffer.get_u8() == b'\r';
        Some(line)
    }

    /// Returns the previous event, if this line shows that the blank line after it was left out.
    fn read_field(&mut self, mut line: BytesMut) -> Option<Frame> {
        let colon = memchr::memchr(b':', &line).unwrap_or(line.len());
        let padding = line[colon..].iter().zip(b": ").take_while(|(byte, expected)| byte == expected).count();
        match &line[..colon] {
            b"data" => {
                line.advance(colon + padding);
                match &mut self.data {
                    // Valid JSON cannot continue like this, so the line starts a new event.
                    Some(data) if data.ends_with(b"}") && matches!(line.first(), Some(b'{' | b'[')) => {
                        let data = std::mem::replace(data, line);
                        return Some(Frame { data, name: EventName::Message, is_cut: false });
                    }
                    Some(data) => {
                        data.extend_from_slice(b"\n");
                        data.extend_from_slice(&line);
                    }
                    None => self.data = Some(line),
                }
            }
            b"event" => {
                self.name = match line[colon + padding..].trim_ascii() {
                    b"" | b"message" => EventName::Message,
                    b"error" => EventName::Error,
                    _ => EventName::Other,
                }
            }
            b"" | b"id" | b"retry" => {}
            _ => self.has_stray_lines = true,
        }
        None
    }

    fn bare_value(&mut self) -> Option<Frame> {
        let nesting = self.nesting.get_or_insert_default();
        let is_whole = nesting.scan(&self.buffer, &mut self.scanned);
        if !is_whole && !self.is_ended {
            return None;
        }
        self.nesting = None;
        self.data = Some(self.take_scanned());
        if self.name == EventName::Message {
            self.name = EventName::NoEvent;
        }
        self.finish(!is_whole)
    }

    fn take_scanned(&mut self) -> BytesMut {
        let length = std::mem::take(&mut self.scanned).min(self.buffer.len());
        let taken = self.buffer.split_to(length);
        if length > LARGE_FRAME.max(self.buffer.len()) {
            self.buffer = self.buffer[..].into();
        }
        taken
    }

    fn finish(&mut self, is_cut: bool) -> Option<Frame> {
        let name = std::mem::take(&mut self.name);
        let data = self.data.take().filter(|data| !data.trim_ascii().is_empty())?;
        Some(Frame { data, name, is_cut })
    }
}

impl Nesting {
    /// Advances `at`, and returns whether it reached the end of the value. An escape can leave `at` past the end of
    /// `bytes`.
    fn scan(&mut self, bytes: &[u8], at: &mut usize) -> bool {
        while let Some(&byte) = bytes.get(*at) {
            *at += 1;
            match (self.in_string, byte) {
                (_, b'"') => self.in_string = !self.in_string,
                (true, b'\\') => *at += 1,
                (true, _) => *at += memchr2(b'"', b'\\', &bytes[*at..]).unwrap_or(bytes.len() - *at),
                (false, b'{' | b'[') => self.depth += 1,
                (false, b'}' | b']') if self.depth == 1 => return true,
                (false, b'}' | b']') => self.depth -= 1,
                (false, _) => {}
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn read<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Frame> {
        let (mut frames, mut found) = (Frames::default(), Vec::new());
        for chunk in chunks {
            frames.push(chunk);
            found.extend(std::iter::from_fn(|| frames.next()));
        }
        frames.end();
        found.extend(std::iter::from_fn(|| frames.next()));
        found
    }

    #[test]
    fn an_event_keeps_its_name_and_a_last_one_needs_no_end() {
        let body =
            b"event: error\ndata:no\n\nretry: 5\n\ndata:\n\nevent: ping\ndata: 1\n\ndata: a\ndata\ndata:  b";
        let frame = |data: &str, name, is_cut| Frame { data: data.into(), name, is_cut };
        let expected = [
            frame("no", EventName::Error, false),
            frame("1", EventName::Other, false),
            frame("a\n\n b", EventName::Message, true),
        ];
        assert_eq!(read([&body[..]]), expected);
    }

    #[test]
    fn a_frame_is_released_without_waiting_for_more() {
        for body in ["data: {}\r\r", "data: {}\r\n\r", "data: {}\n\n", " {}"] {
            let mut frames = Frames::default();
            frames.push(body.as_bytes());
            assert_eq!(frames.next().unwrap().data, "{}", "{body:?}");
        }
    }

    fn framed(document: &Value, framing: u8) -> String {
        let pretty = format!("{document:#}");
        match framing {
            0 => format!("data: {document}\n\n"),
            1 => format!(": ping\n\nid: 1\nevent: message\ndata:{document}\n: ping\n\n"),
            2 => format!("data: {}\n\n", pretty.replace('\n', "\ndata: ")),
            3 => format!("{document}\n"),
            _ => pretty,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_framing_gives_the_documents_wherever_it_is_split(
            events in prop::collection::vec((r#"[a"\\{}\[\]:é\n\r ]{0,12}"#, 0..5u8), 0..6),
            newline in select(&["\n", "\r", "\r\n"][..]),
            bom in select(&["", "\u{feff}"][..]),
            is_unfinished: bool,
            split: Index,
        ) {
            let documents: Vec<_> = events.iter().map(|(text, _)| json!({"a": [text, {}]})).collect();
            let body: String = documents.iter().zip(&events).map(|(json, (_, how))| framed(json, *how)).collect();
            let body = format!("{bom}{}", if is_unfinished { body.trim_end() } else { &body }).replace('\n', newline);
            let (head, tail) = body.as_bytes().split_at(split.index(body.len() + 1));
            for frames in [read([head, tail]), read(body.as_bytes().chunks(1))] {
                let found: Vec<Value> = frames.iter().map(|frame| serde_json::from_slice(&frame.data).unwrap()).collect();
                prop_assert_eq!(&found, &documents);
            }
        }

        #[test]
        fn any_bytes_are_read_the_same_however_they_come(
            body in prop::collection::vec(
                select(vec![&b"data:"[..], b"\n", b"\r", b"{", b"}", b"\"", b"\\", b" ", b"x", b"\xef", BOM]), 0..40),
        ) {
            let body = body.concat();
            prop_assert_eq!(read([&body[..]]), read(body.chunks(1)));
        }
    }
}
