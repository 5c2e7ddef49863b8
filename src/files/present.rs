//! Puts bytes or a link in place of each stored file, before a client gets a task or an event.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chunks;
use super::links::{FileId, LinkKey};
use crate::agents::Policy;
use crate::budget::Reservation;
use crate::protocol::{Content, HasParts, Part, PartsOf, Struct};
use crate::store::{Result, Storage};
use crate::task::{Position, TaskId};

/// Files under `inline_limit` become links too once a task has this many bytes of them.
const INLINE_TOTAL: usize = 16 << 20;

/// Which files a client can take as bytes, each in one part. It gets the others as links.
#[derive(Clone, Copy)]
pub(crate) struct InlineFiles {
    /// The prefix of the media types that may be inline.
    pub media_types: &'static str,
    /// The most inline bytes in total.
    pub size: usize,
}

/// Replaces the file references of one task with bytes or links, for one reader.
pub(crate) struct Presenter {
    pub storage: Storage,
    pub task: TaskId,
    pub policy: Arc<Policy>,
    /// The agent's address on the gateway. Without one there are no links.
    pub base_url: Option<Arc<str>>,
    pub inline_files: Option<InlineFiles>,
    pub reservation: Reservation,
}

/// The metadata of a file that a bridge gets as bytes. It replaces the agent's metadata, which bridges do not use.
#[derive(Serialize, Deserialize)]
struct Linked {
    link: String,
}

/// Where a file that was presented to a bridge can be downloaded.
pub(crate) fn link_to(file: &Part) -> Option<String> {
    match &file.content {
        Some(Content::Url(url)) => Some(url.clone()),
        _ => serde_json::from_str::<Linked>(file.metadata.as_ref()?.as_str()).ok().map(|linked| linked.link),
    }
}

impl Presenter {
    /// Replaces the file references in `content`, which is from the task as of `position`. `held` is how many bytes
    /// the reader has reserved apart from the files.
    pub(crate) async fn present(
        &self,
        content: &mut impl HasParts,
        position: Position,
        held: usize,
    ) -> Result<()> {
        let may_link = self.policy.inline_limit.is_some() || self.inline_files.is_some();
        if !content
            .all_parts()
            .any(|part| part.as_stored_file().is_some() || (may_link && chunks::size_of(part).is_some()))
        {
            return Ok(());
        }
        // Boxed, so that this rare path does not add to the size of every call's future.
        Box::pin(self.present_lists(content.part_lists().collect(), position, held)).await
    }

    async fn present_lists(
        &self,
        mut lists: Vec<(PartsOf, &mut Vec<Part>)>,
        position: Position,
        held: usize,
    ) -> Result<()> {
        if let Some(base_url) = &self.base_url {
            let (key, now) = (LinkKey::of(&self.storage).await?, jiff::Timestamp::now().as_millisecond());
            self.link(&mut lists, |chunks| {
                key.link(base_url, FileId::new(self.task, position, &chunks::digest(chunks)), now)
            });
        }
        // With no base URL, as in an operator's reads, there are no links. A file too large for any reply then
        // stays a reference.
        let (mut size, mut files) = (0, Vec::new());
        for part in lists.iter_mut().flat_map(|(_, parts)| parts.iter_mut()) {
            if let Some(more) = part
                .as_stored_file()
                .map(|file| file.size)
                .filter(|more| size + more <= 2 * self.policy.task_size())
            {
                size += more;
                files.push(part);
            }
        }
        self.reservation.resize(held + size).await?;
        load_files(&self.storage, self.task, files).await?;
        if self.inline_files.is_some() && self.policy.join_chunks {
            lists.into_iter().for_each(|(of, parts)| chunks::join(parts, of));
        }
        Ok(())
    }

    fn link(&self, lists: &mut [(PartsOf, &mut Vec<Part>)], link: impl Fn(&[Part]) -> String) {
        let limit = self.policy.inline_limit.unwrap_or(usize::MAX);
        let mut allowance =
            self.policy.inline_limit.map_or(self.policy.task_size(), |limit| limit.max(INLINE_TOTAL));
        let InlineFiles { media_types, size } =
            self.inline_files.unwrap_or(InlineFiles { media_types: "", size: usize::MAX });
        allowance = allowance.min(size);
        for (of, parts) in lists {
            let of = if self.policy.join_chunks { *of } else { PartsOf::Other };
            let lengths: Vec<_> = chunks::split(parts, of).map(<[Part]>::len).collect();
            let mut rest = std::mem::take(*parts).into_iter();
            for length in lengths {
                let mut chunks: Vec<_> = rest.by_ref().take(length).collect();
                let size: usize = chunks.iter().filter_map(chunks::size_of).sum();
                let limit =
                    if chunks[0].media_type.starts_with(media_types) { limit.min(allowance) } else { 0 };
                if size > limit || chunks::was_fetched(&chunks[0]) {
                    chunks[0].content = Some(Content::Url(link(&chunks)));
                    chunks.truncate(1);
                } else {
                    allowance -= size;
                    if self.inline_files.is_some() && chunks::size_of(&chunks[0]).is_some() {
                        let link = Struct::new(&Linked { link: link(&chunks) }).ok();
                        chunks.iter_mut().for_each(|chunk| chunk.metadata.clone_from(&link));
                    }
                }
                parts.append(&mut chunks);
            }
        }
    }
}

/// Loads the bytes of each stored file among the task's `parts`.
pub(crate) async fn load_files(storage: &Storage, task: TaskId, parts: Vec<&mut Part>) -> Result<()> {
    for part in parts {
        if let Some(file) = part.as_stored_file() {
            part.content = Some(Content::Raw(storage.files.load(task, file).await?));
        }
    }
    Ok(())
}
