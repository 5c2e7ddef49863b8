//! Groups the parts that are chunks of one file.

use crate::protocol::{Content, FileDigest, Part, PartsOf};

/// How many bytes the part has, if it is a file.
pub(super) fn size_of(part: &Part) -> Option<usize> {
    match &part.content {
        Some(Content::Raw(bytes)) => Some(bytes.len()),
        _ => part.as_stored_file().map(|file| file.size),
    }
}

pub(super) fn was_fetched(part: &Part) -> bool {
    part.as_stored_file().is_some_and(|file| file.source.is_some())
}

/// Groups consecutive chunks of the same file. Every other part is a group of its own.
///
/// Parts belong together only if they have the same file name. Parts without a name could be separate images.
pub(super) fn split(parts: &[Part], of: PartsOf) -> impl Iterator<Item = &[Part]> {
    let is_chunk = |part: &Part| size_of(part).is_some() && !was_fetched(part) && !part.filename.is_empty();
    parts.chunk_by(move |a, b| {
        of == PartsOf::WholeArtifact
            && is_chunk(a)
            && is_chunk(b)
            && (&a.filename, &a.media_type, &a.metadata) == (&b.filename, &b.media_type, &b.metadata)
    })
}

/// Joins the chunks of each file into one part. Their bytes must have been loaded.
pub(super) fn join(parts: &mut Vec<Part>, of: PartsOf) {
    let joined = split(parts, of).map(|chunks| match chunks {
        [whole] => whole.clone(),
        _ => {
            let mut bytes = Vec::new();
            for chunk in chunks {
                if let Some(Content::Raw(more)) = &chunk.content {
                    bytes.extend_from_slice(more);
                }
            }
            Part { content: Some(Content::Raw(bytes.into())), ..chunks[0].clone() }
        }
    });
    *parts = joined.collect();
}

/// A hash that identifies a file within its task.
pub(super) fn digest(chunks: &[Part]) -> FileDigest {
    let mut hasher = blake3::Hasher::new();
    for chunk in chunks {
        let content = match (&chunk.content, chunk.as_stored_file()) {
            (_, Some(file)) => file.digest,
            (Some(Content::Raw(bytes)), _) => blake3::hash(bytes).into(),
            _ => FileDigest::default(),
        };
        for label in [&chunk.filename, &chunk.media_type] {
            hasher.update(&(label.len() as u64).to_le_bytes()).update(label.as_bytes());
        }
        hasher.update(&content);
    }
    hasher.finalize().into()
}
