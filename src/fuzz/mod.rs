//! What must hold for any input to each parser. `fuzz/` runs these under libFuzzer, and a test over its seeds.
//!
//! Each target panics if a property fails, and otherwise tells whether the input was accepted. One that needs a
//! module's private parts stands in that module.

mod cards;
mod dialects;
mod protobuf;
mod round_trip;
mod substance;

use crate::protocol::Dialect;

type FuzzTarget = fn(&[u8]) -> bool;

const TARGETS: [(&str, FuzzTarget); 8] = [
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
