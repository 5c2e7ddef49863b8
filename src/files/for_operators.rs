//! Files as the console gets them: named in a task, and downloaded one by one, so that a task is quick to read.

use base64_simd::URL_SAFE_NO_PAD;

use super::links::FileId;
use super::runs;
use crate::protocol::{Content, HasParts, Part, PartsOf};
use crate::task::{Position, TaskId};

/// Puts one part with the URL `gateway:NAME/SIZE` in place of the chunks of each file.
///
/// A name depends only on the file, so the console need not download it again as the task grows.
pub(crate) fn name_files(content: &mut impl HasParts, task: TaskId, joins_chunks: bool) {
    for (of, parts) in content.part_lists() {
        if parts.iter().all(|part| runs::size_of(part).is_none()) {
            continue;
        }
        let named = |chunks: &[Part]| match chunks.iter().map(runs::size_of).sum() {
            None => chunks[0].clone(),
            Some(size) => {
                let digest = FileId::new(task, 0, &runs::digest(chunks)).digest;
                with_url(&chunks[0], &URL_SAFE_NO_PAD.encode_to_string(digest), size)
            }
        };
        *parts = runs::split(parts, if joins_chunks { of } else { PartsOf::Other }).map(named).collect();
    }
}

/// Gives only the size of each large file, as the URL `gateway:/SIZE`.
pub(crate) fn omit_large_files(parts: &mut [Part]) {
    for part in parts {
        if let Some(file) = part.as_stored_file() {
            *part = with_url(part, "", file.size);
        }
    }
}

/// The file with a name from [`name_files`], in the task as it is at `position`.
pub(crate) fn named_file(task: TaskId, position: Position, name: &str) -> Option<FileId> {
    Some(FileId { task, position, digest: URL_SAFE_NO_PAD.decode_to_vec(name).ok()?.try_into().ok()? })
}

fn with_url(part: &Part, name: &str, size: usize) -> Part {
    Part { content: Some(Content::Url(format!("gateway:{name}/{size}"))), ..part.clone() }
}
