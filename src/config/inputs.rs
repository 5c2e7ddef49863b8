//! The files that settings were read from, and whether they have changed since.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Files are found by path each time, so a rename or a swapped symlink counts as any other change does.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Inputs(Vec<(PathBuf, Option<Stamp>)>);

/// The hash catches a change within one tick of the clock, and the time one that was undone.
type Stamp = (blake3::Hash, Option<SystemTime>);

impl Inputs {
    /// Comes before the file is read, so that a change in between is noticed later.
    pub(super) fn note(&mut self, path: &Path) {
        self.0.push((path.to_owned(), stamp(path)));
    }

    /// Blocks.
    pub(crate) fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, noted)| stamp(path) != *noted)
    }

    /// What the file held when it was noted.
    pub(super) fn hash(&self, path: &Path) -> Option<blake3::Hash> {
        self.0.iter().find(|(noted, _)| noted == path)?.1.map(|(hash, _)| hash)
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    // A pipe can be read only once, and that is for the parser.
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((blake3::hash(&fs::read(path).ok()?), metadata.modified().ok()))
}
