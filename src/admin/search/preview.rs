//! The first words of a task's first message, by which an operator recognizes it in a list.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::admin::guard::Permit;
use crate::protocol::{Content, Part};
use crate::store::{Detail, Head, Storage, StoredLog};
use crate::task::TaskId;

/// In characters.
const LENGTH: usize = 200;

/// A page of very large messages is answered after this, without the previews that are still missing.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

const READS_AT_ONCE: usize = 8;

/// One for each task. `None` if the operator may not read it, or if it could not be read in time.
pub(super) async fn of_tasks(storage: &Storage, permit: &Permit, heads: &[Head]) -> Vec<Option<String>> {
    let deadline = Instant::now() + READ_TIMEOUT;
    let readable = |head: &Head| permit.reads_content_of(head.id, &head.owner.agent).then_some(head.id);
    let tasks: Vec<_> = heads.iter().map(readable).collect();
    let preview = |task: Option<TaskId>| async move {
        let task = task.filter(|_| Instant::now() < deadline)?;
        let room = storage.budget.room(&Default::default());
        let mut log = StoredLog::new(storage, task, 0, Detail::Outline, room);
        Some(of_parts(timeout_at(deadline, log.next()).await.ok()?.ok()??.parts()))
    };
    stream::iter(tasks).map(preview).buffered(READS_AT_ONCE).collect().await
}

/// Its text if it has any, or else its data and the names of its files.
fn of_parts(parts: &[Part]) -> String {
    let mut texts: Vec<_> =
        parts.iter().filter_map(Part::as_text).filter(|it| !it.trim().is_empty()).collect();
    if texts.is_empty() {
        texts = parts.iter().map(label).collect();
    }
    let words = texts.into_iter().flat_map(str::split_whitespace);
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(LENGTH).collect()
}

fn label(part: &Part) -> &str {
    match &part.content {
        Some(Content::Data(data)) if part.as_stored_file().is_none() => data.as_str(),
        Some(Content::Text(_)) | None => "",
        _ => [&*part.filename, &part.media_type].into_iter().find(|it| !it.is_empty()).unwrap_or("(a file)"),
    }
}
