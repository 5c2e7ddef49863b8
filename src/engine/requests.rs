//! Gets a request to the one runner that may act on it, on this node or on another.

use std::time::Duration;

use http::HeaderMap;
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::command::{Command, Receipt, Requester, RunnerReply, TaskRequest};
use super::handle::Engine;
use super::runner;
use crate::protocol::{Error, Result, json};
use crate::store::{Cluster, ForwardedRequestId, Head};
use crate::task::TaskId;

/// Long enough for a dead node's lease to lapse, and then for the agent to answer a cancel.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

impl Engine {
    /// Returns once the request's effect is stored.
    pub(super) async fn request(
        &self,
        head: &Head,
        request: TaskRequest,
        requester: Requester,
    ) -> Result<Receipt> {
        let has_credentials = match (&requester, self.hosted(&head.owner.agent)) {
            (Requester::Local { headers, .. }, Ok(hosted)) => hosted.policy.forwards_any(headers),
            _ => false,
        };
        let tries = async {
            loop {
                let mut reply = self.ask_runner(head.id, request.clone(), requester.clone()).await?;
                if let (RunnerReply::Elsewhere, Some(cluster)) = (&reply, self.store().cluster()) {
                    let answer = cluster.forward(head.id, encode(&(&request, has_credentials))).await;
                    let answer = answer.map_err(|error| Error::from(error).with_unknown_outcome())?;
                    reply =
                        answer.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or(RunnerReply::Again);
                }
                if let RunnerReply::Done(result) = reply {
                    return result;
                }
                sleep(Duration::from_millis(fastrand::u64(1..20))).await;
            }
        };
        let late =
            |_| Error::unavailable("the task did not answer in time; try again").with_unknown_outcome();
        timeout(REQUEST_TIMEOUT, tries).await.map_err(late)?
    }

    /// Makes sure that an open task has a runner, unless another node holds it.
    pub(super) async fn resume(&self, task: TaskId) {
        let _ = self.ask_runner(task, TaskRequest::Resume, Requester::local(HeaderMap::new())).await;
    }

    pub(super) async fn answer_other_node(
        &self,
        cluster: &dyn Cluster,
        ticket: ForwardedRequestId,
        task: TaskId,
        request: &[u8],
    ) {
        let reply = match serde_json::from_slice(request) {
            Ok((request, has_credentials)) => {
                let requester = Requester::OtherNode { has_credentials };
                self.ask_runner(task, request, requester).await.unwrap_or(RunnerReply::Again)
            }
            Err(_) => RunnerReply::Done(Err(Error::unavailable(
                "the task runs on a gateway of another version; try again",
            ))),
        };
        // If the answer is lost, the other node asks again.
        let _ = cluster.answer(ticket, encode(&reply)).await;
    }

    async fn ask_runner(
        &self,
        task: TaskId,
        request: TaskRequest,
        requester: Requester,
    ) -> Result<RunnerReply> {
        let reply =
            runner::ask(self, task, |client| Command::Request(Box::new((request, requester)), client));
        Ok(reply.await?.unwrap_or(RunnerReply::Again))
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    json::write(&mut bytes, value);
    bytes
}
