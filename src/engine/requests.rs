//! Gets a client's request to the one runner that may act on it, on this node or on another.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::runner::Command;
use super::{Caller, Engine, unavailable};
use crate::protocol::{Result, Struct, json};
use crate::store::{Cluster, Head, Ticket};
use crate::task::{Position, TaskId, Turn};

/// Long enough for a dead node's lease to lapse, and then for the agent to answer a cancel.
const PATIENCE: Duration = Duration::from_secs(30);

/// Each may be repeated without harm.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Request {
    FollowUp(Arc<Turn>),
    Cancel(Option<Struct>),
    /// Be running, if the task is open.
    Resume,
}

/// For a follow-up: where it was received, and whether that was by an earlier attempt.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub position: Position,
    pub replayed: bool,
}

/// What a runner made of a request.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Verdict {
    Done(Result<Receipt>),
    /// Another node holds the task.
    Elsewhere,
    /// The task changed hands before anything was stored.
    Again,
}

impl Engine {
    pub(super) async fn request(
        &self,
        task: TaskId,
        request: Request,
        headers: &HeaderMap,
    ) -> Result<Receipt> {
        let attempts = async {
            loop {
                let mut verdict = self.ask_here(task, request.clone(), Some(headers.clone())).await?;
                if let (Verdict::Elsewhere, Some(cluster)) = (&verdict, self.store().cluster()) {
                    let answer = cluster.forward(task, encode(&request)).await?;
                    verdict = answer
                        .and_then(|answer| serde_json::from_slice(&answer).ok())
                        .unwrap_or(Verdict::Again);
                }
                if let Verdict::Done(outcome) = verdict {
                    return outcome;
                }
                tokio::time::sleep(Duration::from_millis(fastrand::u64(1..20))).await;
            }
        };
        timeout(PATIENCE, attempts)
            .await
            .map_err(|_| unavailable("the task did not answer in time; try again"))?
    }

    /// Sees to it that an open task has a runner, unless another node holds it.
    pub(super) async fn resume(&self, task: TaskId) {
        let _ = self.ask_here(task, Request::Resume, Some(HeaderMap::new())).await;
    }

    /// A task that needs its caller's credentials has none after a restart, so each request brings them back.
    pub(super) fn lend_credentials(&self, caller: &Caller, head: &Head) {
        if head.active
            && self.hosted(&head.owner.agent).is_ok_and(|hosted| hosted.has_credentials(&caller.headers))
        {
            let (engine, task, headers) = (self.clone(), head.id, caller.headers.clone());
            tokio::spawn(async move { engine.request(task, Request::Resume, &headers).await });
        }
    }

    pub(super) async fn answer_forwarded(
        &self,
        cluster: &dyn Cluster,
        ticket: Ticket,
        task: TaskId,
        request: &[u8],
    ) {
        let verdict = match serde_json::from_slice(request) {
            Ok(request) => self.ask_here(task, request, None).await.unwrap_or(Verdict::Again),
            Err(_) => {
                Verdict::Done(Err(unavailable("the task runs on a gateway of another version; try again")))
            }
        };
        // If the answer is lost, the other node asks again.
        let _ = cluster.answer(ticket, encode(&verdict)).await;
    }

    /// `headers` is `None` for a request from another node: they never pass through the store.
    async fn ask_here(&self, task: TaskId, request: Request, headers: Option<HeaderMap>) -> Result<Verdict> {
        let verdict =
            self.ask(task, |reply| Command::Request { request, headers: headers.map(Box::new), reply });
        Ok(verdict.await?.unwrap_or(Verdict::Again))
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write(&mut bytes, value);
    bytes
}
