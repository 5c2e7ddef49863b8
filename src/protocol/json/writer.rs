//! Writes JSON, with bytes as base64.
//!
//! As a string, base64 would be searched for characters to escape, which takes five times as long as encoding it. A
//! formatter can write bytes as it likes, but serde has no way to tell a value which formatter it is written with, and
//! others must go on getting a string. So a flag of the thread does that.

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
