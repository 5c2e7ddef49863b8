//! Validates and compacts users' JSON text. Its depth is limited, and it must be on one line, since SSE and the
//! store split on newlines.

use serde_json::value::RawValue;

use crate::protocol::limits::JSON_DEPTH;

pub(super) fn compact(raw: Box<RawValue>) -> serde_json::Result<Box<RawValue>> {
    let text = raw.get();
    let bytes = text.as_bytes();
    let (mut kept, mut kept_to) = (String::new(), 0);
    let (mut depth, mut at) = (0, 0);
    while let Some(byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = end_of_string(bytes, at),
            b'{' | b'[' if depth == JSON_DEPTH => return Err(too_deep()),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b' ' | b'\t' | b'\r' | b'\n' => {
                kept.push_str(&text[kept_to..at - 1]);
                kept_to = at;
            }
            _ => {}
        }
    }
    if kept_to == 0 { Ok(raw) } else { RawValue::from_string(kept + &text[kept_to..]) }
}

/// The offset just past the quote that closes the string whose contents start at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    loop {
        // Most strings in data are short, and for those `memchr` takes longer to start than to search.
        let rest = &bytes[at..];
        let near = rest.iter().take(16).position(|byte| matches!(byte, b'"' | b'\\'));
        let Some(offset) = near.or_else(|| memchr::memchr2(b'"', b'\\', rest)) else { break };
        at += offset + 1;
        if bytes[at - 1] == b'"' {
            break;
        }
        at += 1;
    }
    at
}

pub(super) fn too_deep<E: serde::ser::Error>() -> E {
    E::custom(format_args!("nested deeper than {JSON_DEPTH} levels"))
}
