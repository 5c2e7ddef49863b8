//! Fetches an agent's private URLs into the store, so that its clients get links that outlive it.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::header::{CONTENT_TYPE, LOCATION};
use tokio::time::{sleep, timeout};
use url::Url;

use super::mentions::has_client_named;
use crate::agents::{Call, HostedAgent};
use crate::protocol::{Content, Part, limits};
use crate::store::{Storage, StoreError};
use crate::task::{Skipped, TaskRecord};

const MAX_FILE_REDIRECTS: usize = 5;

/// How long a server may be silent.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// The pause before a file is fetched again because the store could not take it.
const REFETCH_DELAY: Duration = Duration::from_secs(1);

/// Fetches the files of one task, and remembers which URLs it has tried.
#[derive(Default)]
pub(crate) struct Fetcher {
    /// By the hash of a URL: the stored file, or `None` if it could not be fetched. It is filled from the task on
    /// first use.
    known: Option<HashMap<u64, Option<Part>>>,
}

enum FetchError {
    Store(StoreError),
    Server(String),
}

impl From<StoreError> for FetchError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// The task and agent that files are fetched for.
pub(crate) struct FetchContext<'a> {
    pub storage: &'a Storage,
    pub hosted: &'a HostedAgent,
    pub record: &'a TaskRecord,
    pub call: &'a Call,
}

impl Fetcher {
    /// Fetches and stores each of the `parts` whose URL is under the agent's `serve_files`. A part that cannot be
    /// fetched keeps its URL, and is returned as skipped. Snapshots repeat their URLs, so a known URL is fetched
    /// again only if `is_update`.
    pub(crate) async fn fetch(
        &mut self,
        fetch: FetchContext<'_>,
        parts: Vec<&mut Part>,
        is_update: bool,
    ) -> Vec<Skipped> {
        let (FetchContext { hosted, record, .. }, mut skipped) = (&fetch, Vec::new());
        let known = self.known.get_or_insert_with(|| {
            let fetched = |part: &Part| Some((part.as_stored_file()?.source?, Some(part.clone())));
            record.task.parts().filter_map(fetched).collect()
        });
        for part in parts {
            let Some(Content::Url(text)) = &part.content else { continue };
            let Some(url) = Url::parse(text).ok().filter(|url| hosted.policy.serve_files.covers(url)) else {
                continue;
            };
            let source =
                u64::from_le_bytes(std::array::from_fn(|at| blake3::hash(text.as_bytes()).as_bytes()[at]));
            if is_update || !known.contains_key(&source) {
                let fetched = fetch.until_stored(&url, source).await;
                let report = |reason: &String| {
                    Skipped::new(
                        format!("a file that stays a URL: {reason}"),
                        crate::net::without_secrets(&url).as_bytes(),
                    )
                };
                // If a repeated fetch fails, as for a single-use URL, keep the earlier file.
                let earlier = known.remove(&source).flatten();
                skipped.extend(fetched.as_ref().err().filter(|_| earlier.is_none()).map(report));
                known.insert(source, fetched.ok().or(earlier));
            }
            if let Some(Some(fetched)) = known.get(&source) {
                part.content.clone_from(&fetched.content);
                if part.media_type.is_empty() {
                    part.media_type.clone_from(&fetched.media_type);
                }
            }
        }
        skipped
    }
}

impl FetchContext<'_> {
    async fn until_stored(&self, url: &Url, source: u64) -> Result<Part, String> {
        loop {
            match self.once(url.clone(), source).await {
                Ok(part) => return Ok(part),
                Err(FetchError::Store(StoreError::Unavailable(_) | StoreError::ObjectGone)) => {
                    sleep(REFETCH_DELAY).await;
                }
                Err(FetchError::Store(error)) => return Err(error.to_string()),
                Err(FetchError::Server(reason)) => return Err(reason),
            }
        }
    }

    async fn once(&self, mut url: Url, source: u64) -> Result<Part, FetchError> {
        let failed = |reason: &str| FetchError::Server(reason.to_owned());
        for _ in 0..=MAX_FILE_REDIRECTS {
            if has_client_named(self.storage, self.record, &url).await? {
                return Err(failed("a client named it"));
            }
            let response = timeout(SILENCE_TIMEOUT, self.hosted.agent.fetch(&url, self.call.clone())).await;
            let response = response
                .map_err(|_| failed("its server did not answer"))?
                .map_err(|error| failed(error.cause().for_callers()))?;
            let (response, body) = response.into_parts();
            let header = |name| response.headers.get(name).and_then(|value| value.to_str().ok());
            if let Some(location) = header(LOCATION).filter(|_| response.status.is_redirection()) {
                let next = url.join(location).ok().filter(|next| self.hosted.policy.serve_files.covers(next));
                url = next.ok_or_else(|| failed("it redirects out of `serve_files`"))?;
                continue;
            }
            if response.status != http::StatusCode::OK {
                return Err(failed(&format!("its server answered {}", response.status)));
            }
            let media_type = header(CONTENT_TYPE).unwrap_or_default().to_owned();
            let bytes_left = limits::LINKED_FILES_SIZE.saturating_sub(self.record.size().files);
            let chunks =
                stream::try_unfold((body.into_data_stream(), bytes_left), async |(mut body, bytes_left)| {
                    let chunk = timeout(SILENCE_TIMEOUT, body.next())
                        .await
                        .map_err(|_| failed("its server fell silent"))?;
                    let Some(chunk) = chunk.transpose().map_err(|_| failed("its download broke off"))? else {
                        return Ok(None);
                    };
                    let bytes_left = bytes_left
                        .checked_sub(chunk.len())
                        .ok_or_else(|| failed("it is over the limit for a task's files"))?;
                    Ok::<_, FetchError>(Some((chunk, (body, bytes_left))))
                });
            let mut file = self.storage.files.save_stream(&self.record.owner, self.record.id, chunks).await?;
            file.source = Some(source);
            return Ok(Part { media_type, ..Content::from(file).into() });
        }
        Err(failed("it redirects too often"))
    }
}
