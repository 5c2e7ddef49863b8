//! Checks that a value survives being written and read back.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::json;

/// What `write` appends. It is one line, since SSE and the store split on newlines.
pub(super) fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    let text = String::from_utf8(out).expect("JSON is UTF-8");
    assert!(!text.contains(['\n', '\r']), "{text:?} has a line break");
    text
}

/// Writes a value and reads it back. That may drop what the form cannot say, but a second trip changes nothing.
pub(super) fn round_trip<T: PartialEq + Debug, W: PartialEq + Debug>(
    value: &T,
    write: impl Fn(&T) -> W,
    read: impl Fn(&W) -> Result<T, String>,
) -> T {
    let read = |form: &W| read(form).unwrap_or_else(|error| panic!("cannot read our own {form:?}: {error}"));
    let first = write(value);
    let once = read(&first);
    let second = write(&once);
    if second != first {
        assert_eq!(write(&read(&second)), second, "the form does not settle");
    }
    once
}

/// A trip through the ProtoJSON of a message, which is also how the store keeps it.
pub(super) fn through_json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> T {
    let write = |value: &T| written(|out| json::write(out, value));
    round_trip(value, write, |text| json::read(text).map_err(|error| error.message))
}
