//! An artifact of any version. In 0.1 it has an index in place of an id, and carries the chunk flags itself.

use std::collections::HashMap;

use serde::de::MapAccess;
use uuid::Uuid;

use super::message::AnyMessage;
use super::shape::{self, AsObject};
use crate::protocol::Artifact;
use crate::protocol::json::fields::{self, Fields};

#[derive(Default)]
pub(super) struct AnyArtifact<const PROTO: bool> {
    artifact: Artifact,
    /// Holds the parts, which come under the same keys as a message's.
    content: AnyMessage<PROTO>,
    index: Option<i64>,
    pub append: bool,
    pub last_chunk: bool,
}

impl<const PROTO: bool> Fields for AnyArtifact<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "artifactId" | "artifact_id" => shape::id(&mut self.artifact.artifact_id, map)?,
            "id" if self.artifact.artifact_id.is_empty() => shape::id(&mut self.artifact.artifact_id, map)?,
            "parts" | "content" | "text" => return self.content.read_field(key, map),
            "index" => self.index = fields::read_scalar(map)?,
            "append" => self.append = fields::read_scalar(map)?.unwrap_or_default(),
            "lastChunk" | "last_chunk" => self.last_chunk = fields::read_scalar(map)?.unwrap_or_default(),
            _ => return self.artifact.read_field(key, map),
        }
        Ok(true)
    }
}

impl<const PROTO: bool> AnyArtifact<PROTO> {
    pub(super) fn into_artifact(self, ids: &mut ArtifactIds) -> Artifact {
        let mut artifact = Artifact { parts: self.content.into_agents_message().parts, ..self.artifact };
        if let Some(index) = self.index.filter(|_| artifact.artifact_id.is_empty()) {
            artifact.artifact_id = ids.next(index, self.append);
        }
        artifact
    }
}

/// Generates ids for artifacts that have only an index.
///
/// Many agents leave every index at 0. So an artifact without `append` is a new one, and never replaces another.
#[derive(Debug, Default)]
pub(crate) struct ArtifactIds {
    /// Whether the task may have artifacts that were not seen here.
    joined_late: bool,
    begun: usize,
    latest: HashMap<i64, String>,
}

impl ArtifactIds {
    /// For a stream that continues a task.
    pub(crate) fn joining_late() -> Self {
        Self { joined_late: true, ..Self::default() }
    }

    /// The id for the next artifact. It is empty for a chunk of an artifact that began before this stream.
    fn next(&mut self, index: i64, append: bool) -> String {
        if append && (self.joined_late || self.latest.contains_key(&index)) {
            return self.latest.get(&index).cloned().unwrap_or_default();
        }
        // Number them in order, so that a stream and a snapshot of its task agree. A stream that joined late cannot
        // know the number.
        let id =
            if self.joined_late { Uuid::new_v4().to_string() } else { format!("artifact-{}", self.begun) };
        self.begun += 1;
        self.latest.insert(index, id.clone());
        id
    }
}

/// A task's artifacts. 0.1 servers list each chunk by itself, so chunks are joined here.
pub(super) fn joined<const PROTO: bool>(entries: Vec<AsObject<AnyArtifact<PROTO>>>) -> Vec<Artifact> {
    let (mut ids, mut places) = (ArtifactIds::default(), HashMap::<String, usize>::new());
    let has_chunks = entries.iter().any(|AsObject(entry)| entry.append);
    let mut artifacts = Vec::<Artifact>::with_capacity(entries.len());
    for AsObject(entry) in entries {
        let append = entry.append;
        let artifact = entry.into_artifact(&mut ids);
        if append && let Some(&place) = places.get(&artifact.artifact_id) {
            artifacts[place].parts.extend(artifact.parts);
            continue;
        }
        if has_chunks {
            places.insert(artifact.artifact_id.clone(), artifacts.len());
        }
        artifacts.push(artifact);
    }
    artifacts
}
