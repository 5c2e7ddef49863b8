//! Writes JSON, with bytes as base64.
//!
//! If base64 were written as a string, serde_json would scan it for characters to escape, which takes five times as
//! long as the encoding. A custom formatter avoids that, but serde cannot tell a value which formatter is in use,
//! and other serializers must still get a string. So a thread-local flag tells it.

use std::cell::Cell;
use std::io;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

thread_local! {
    static IS_WRITING: Cell<bool> = const { Cell::new(false) };
}

/// Appends `value` to `out`, on one line.
pub(crate) fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let was_writing = IS_WRITING.replace(true);
    let result = value.serialize(&mut Serializer::with_formatter(out, BytesAsBase64));
    IS_WRITING.set(was_writing);
    result.expect("the protocol's types have string keys, and a Vec takes any write");
}

/// Whether the caller is within [`write`].
pub(super) fn is_writing() -> bool {
    IS_WRITING.get()
}

struct BytesAsBase64;

impl Formatter for BytesAsBase64 {
    fn write_byte_array<W: ?Sized + io::Write>(&mut self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        let mut quoted = Vec::with_capacity(base64_simd::STANDARD.encoded_length(bytes.len()) + 2);
        quoted.push(b'"');
        base64_simd::STANDARD.encode_append(bytes, &mut quoted);
        quoted.push(b'"');
        out.write_all(&quoted)
    }
}
