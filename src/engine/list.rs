//! ListTasks. A long task is read from its summary, so a page costs the same however much was streamed.

use std::collections::VecDeque;

use base64_simd::URL_SAFE_NO_PAD;
use uuid::Uuid;

use super::caller::Caller;
use super::context;
use super::handle::Engine;
use crate::protocol::*;
use crate::store::{Detail, Head, ListQuery, Row, StoredLog, read_summary};
use crate::task::{Fold, Millis, TaskId};

const DEFAULT_PAGE_SIZE: i32 = 50;

impl Engine {
    pub(crate) async fn list_tasks(
        &self,
        caller: &Caller,
        request: ListTasksRequest,
    ) -> Result<ListTasksResponse> {
        self.hosted(&caller.owner.agent)?;
        validate::list(&request)?;
        if caller.address.is_some() && !context::is_ours(&caller.owner, &request.context_id) {
            let rule = "without credentials, only a context that the gateway handed out can be listed";
            return Err(Error::invalid("contextId", rule));
        }
        let history = validate::history_length("historyLength", request.history_length)?;
        let detail = if request.include_artifacts() { Detail::Whole } else { Detail::Outline };
        let page_size = request.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        let query = ListQuery {
            owner: caller.owner.clone(),
            state: Some(request.status()).filter(|state| *state != TaskState::Unspecified),
            with_unlisted: false,
            updated_since: request.status_timestamp_after.map(Timestamp::as_millis),
            below: read_page_token(&request.page_token)?,
            context_id: Some(request.context_id).filter(|id| !id.is_empty()),
            // One more tells whether another page follows.
            limit: page_size as usize + 1,
        };
        let page = self.store().list(query).await?;

        let heads = &page.heads[..page.heads.len().min(page_size as usize)];
        let (tasks, shown) = self.listed_tasks(caller, heads, detail, history).await?;
        let next_page_token = if shown < page.heads.len() {
            page_token(page.heads[shown - 1].sort_key())
        } else {
            String::new()
        };
        Ok(ListTasksResponse {
            tasks,
            next_page_token,
            page_size,
            total_size: page.total.try_into().unwrap_or(i32::MAX),
        })
    }

    /// The tasks of the first few `heads`, and how many of those that settles: some may have been erased.
    async fn listed_tasks(
        &self,
        caller: &Caller,
        heads: &[Head],
        detail: Detail,
        history: usize,
    ) -> Result<(Vec<Task>, usize)> {
        let mut starts = self.summaries(heads, detail, history).await?;
        let (mut tasks, mut bytes, mut read_ahead) = (Vec::new(), 0, VecDeque::<Vec<Row>>::new());
        for (index, head) in heads.iter().enumerate() {
            let is_behind = |(head, start): &(&Head, &Fold)| start.position() < head.position;
            let mut fold = std::mem::take(&mut starts[index]);
            if is_behind(&(head, &fold)) {
                if read_ahead.is_empty() {
                    let later = heads[index + 1..].iter().zip(&starts[index + 1..]).filter(is_behind);
                    let logs = [(head, &fold)]
                        .into_iter()
                        .chain(later)
                        .map(|(head, start)| (head.id, start.position()));
                    read_ahead = self.store().read_many(logs.collect(), detail).await?.into();
                }
                let log =
                    StoredLog::new(self.storage(), head.id, fold.position(), detail, caller.room.clone());
                let mut log = log.with_rows(read_ahead.pop_front().unwrap_or_default());
                log.kept = bytes;
                while fold.position() < head.position
                    && let Some(event) = log.next().await?
                {
                    if detail == Detail::Whole {
                        fold.apply(&event);
                    } else {
                        fold.apply_unless_artifact(&event);
                    }
                    log.kept = bytes + fold.size().memory;
                }
            }
            if fold.position() < head.position {
                continue;
            }
            let (position, size, mut task) = (fold.position(), fold.size().memory, fold.into_task(history));
            self.presenter(caller, head.id).present(&mut task, position, bytes + size).await?;
            let with_it = bytes + prost::Message::encoded_len(&task);
            // A page of large tasks ends early, as the specification allows, so that a client can read it.
            let is_full = with_it > limits::PAGE_BYTES && !tasks.is_empty();
            caller.room.resize(if is_full { bytes } else { with_it }).await?;
            if is_full {
                return Ok((tasks, index));
            }
            bytes = with_it;
            tasks.push(task);
        }
        Ok((tasks, heads.len()))
    }

    /// The fold from which each task's log is read on. It is empty where no summary will do.
    async fn summaries(&self, heads: &[Head], detail: Detail, history: usize) -> Result<Vec<Fold>> {
        if detail == Detail::Whole {
            return Ok(vec![Fold::default(); heads.len()]);
        }
        let summaries = self.store().summaries(heads.iter().map(|head| head.id).collect()).await?;
        // One that is newer than its head might not fit the page's filter.
        let fold = |(summary, head): (Option<Vec<u8>>, &Head)| {
            read_summary(&summary?)?.into_fold(history > 0).filter(|fold| fold.position() <= head.position)
        };
        Ok(summaries.into_iter().zip(heads).map(fold).map(Option::unwrap_or_default).collect())
    }
}

/// A token is only a place in the order. The owner comes from the request, so it opens nothing else.
pub(crate) fn page_token((updated, id): (Millis, TaskId)) -> String {
    URL_SAFE_NO_PAD.encode_to_string([&updated.to_be_bytes()[..], id.0.as_bytes()].concat())
}

pub(crate) fn read_page_token(token: &str) -> Result<Option<(Millis, TaskId)>> {
    let read = || {
        let bytes = URL_SAFE_NO_PAD.decode_to_vec(token).ok()?;
        let (updated, id) = bytes.split_first_chunk()?;
        Some((Millis::from_be_bytes(*updated), TaskId(Uuid::from_slice(id).ok()?)))
    };
    let invalid = || Error::invalid("pageToken", "is not a nextPageToken of this gateway");
    (!token.is_empty()).then(|| read().ok_or_else(invalid)).transpose()
}
