//! Each artifact of a task has an id of its own.
//!
//! Hand-written agents leave the id out, or list each chunk as an entry with the same id.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::protocol::Artifact;

/// The id of an artifact that came without one.
pub(crate) fn for_position(index: usize) -> String {
    format!("artifact-{index}")
}

pub(super) fn make_distinct(artifacts: &mut Vec<Artifact>) {
    let mut indexes = HashMap::<String, usize>::new();
    for mut artifact in std::mem::take(artifacts) {
        if artifact.artifact_id.is_empty() {
            artifact.artifact_id = for_position(artifacts.len());
        }
        match indexes.entry(artifact.artifact_id.clone()) {
            Entry::Occupied(index) => artifacts[*index.get()].parts.extend(artifact.parts),
            Entry::Vacant(index) => {
                index.insert(artifacts.len());
                artifacts.push(artifact);
            }
        }
    }
}
