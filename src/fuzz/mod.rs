//! What must hold for any input to each parser. `fuzz/` runs these under libFuzzer, and a test over its seeds.
//!
//! Each target panics if a property fails, and otherwise tells whether the input was accepted. One that needs a
//! module's private parts stands in that module.

mod cards;
mod dialects;
mod protobuf;
mod substance;

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{Dialect, json};

type Target = fn(&[u8]) -> bool;

const TARGETS: [(&str, Target); 8] = [
    ("v1", |input| dialects::check(Dialect::V1, input) | protobuf::check_v1(input)),
    ("v03", |input| dialects::check(Dialect::V03, input)),
    ("v03_proto", |input| dialects::check(Dialect::V03Proto, input) | protobuf::check_v03(input)),
    ("v01", |input| dialects::check(Dialect::V01, input)),
    ("streams", crate::agents::fuzz::check),
    ("cards", cards::check),
    ("cursors", crate::server::fuzz::check),
    ("settings", crate::config::fuzz::check),
];

/// Gives `input` to the target of that name.
pub fn run(target: &str, input: &[u8]) -> bool {
    let (_, check) = TARGETS.iter().find(|(name, _)| *name == target).expect("a target's name");
    check(input)
}

/// What `write` appends. It is one line, since SSE and the store split on newlines.
fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    let text = String::from_utf8(out).expect("JSON is UTF-8");
    assert!(!text.contains(['\n', '\r']), "{text:?} has a line break");
    text
}

/// Writes a value and reads it back. That may drop what the form cannot say, but a second trip changes nothing.
fn round_trip<T: PartialEq + Debug, W: PartialEq + Debug>(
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
fn through_json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> T {
    let write = |value: &T| written(|out| json::write(out, value));
    round_trip(value, write, |text| json::read(text).map_err(|error| error.message))
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    #[test]
    fn every_seed_is_accepted_and_has_the_properties() {
        for (target, _) in super::TARGETS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(target);
            for seed in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let input = fs::read(&seed).unwrap();
                assert!(super::run(target, &input), "{} is refused", seed.display());
                super::run(target, &input[..input.len() / 2]);
            }
        }
    }
}
