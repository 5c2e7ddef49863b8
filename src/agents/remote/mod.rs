//! An agent across the network: found by its card, and called in whichever binding and version it speaks.
//!
//! Each method makes one call that can have an effect. Everything about tasks is the engine's business.

mod address;
mod directory;
mod discovery;
mod errors;
mod failure;
mod frames;
mod grpc;
mod json;
mod link;
mod listing;
mod peer;
mod replies;
mod route;
mod targets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;

use super::{Agent, AgentError, Call, Reply};
use crate::net::Tls;
use crate::protocol::{
    AgentCard, Binding, CancelTaskRequest, GetTaskRequest, Request, SendMessageRequest, Struct,
    SubscribeToTaskRequest, Task, Update,
};
use address::Address;
use directory::Directory;
use peer::Peer;
use route::Answer;

/// How long a body may take to end after its one result.
const BODY_END: Duration = Duration::from_millis(100);

/// Where a remote agent is, and what it needs from its callers.
#[derive(Clone, Default)]
pub struct RemoteSettings {
    /// The agent's base URL, or its card's own URL.
    pub url: String,
    /// Where calls go, as `host:port` or a URL. By default `url` and the card decide.
    pub endpoint: Option<String>,
    /// The binding to use. By default the card decides.
    pub binding: Option<Binding>,
    /// Sent with every request, the card's included.
    pub headers: BTreeMap<String, String>,
    /// A PEM file of the authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file with a client certificate, and the chain behind it.
    pub cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub key: Option<PathBuf>,
}

/// What is known of one of an agent's servers.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaStatus {
    /// Its URL without secrets, and its IP address if the name has several.
    pub endpoint: String,
    /// How it is called, as [`Remote::describe`] puts it. `None` until its card has been read.
    pub speaks: Option<String>,
    /// What last went wrong, unless it has worked since.
    pub problem: Option<String>,
}

/// An A2A server, as an [`Agent`].
pub struct Remote {
    directory: Arc<Directory>,
    endpoint: String,
}

impl Remote {
    /// Checks the settings. The agent is first contacted when it is first needed.
    pub fn new(settings: RemoteSettings) -> Result<Self, String> {
        let RemoteSettings { url, endpoint, binding, headers, ca, cert, key } = settings;
        let tls = Tls::from_files(ca.as_deref(), cert.as_deref(), key.as_deref())?;
        let address = Address::new(&url, endpoint.as_deref(), binding)?;
        let peer = Peer::new(&address, headers, tls)?;
        Ok(Self { endpoint: address.identity(), directory: Directory::new(address, peer) })
    }

    /// How the agent is called, such as "JSON-RPC 1.0 at http://review:9999/". `None` until it is found.
    pub fn describe(&self) -> Option<String> {
        Some(self.directory.known()?.route().to_string())
    }

    /// One entry for each replica. It waits for nothing, and wakes no idle agent.
    pub fn status(&self) -> Vec<ReplicaStatus> {
        let (endpoint, problem) = (self.endpoint.clone(), self.directory.problem());
        vec![ReplicaStatus { endpoint, speaks: self.describe(), problem }]
    }

    async fn call(&self, mut request: Request, call: &Call) -> Result<Answer, AgentError> {
        let link = self.directory.link().await?;
        let mut miss = match link.call(&mut request, call).await {
            Ok(answer) => return Ok(answer),
            Err(miss) => miss,
        };
        // An agent that no longer knows how to take a message has been replaced, and its card says by what.
        if miss.is_unknown_send()
            && let Ok(changed) = self.directory.refresh().await
            && !Arc::ptr_eq(&changed, &link)
        {
            miss = match changed.call(&mut request, call).await {
                Ok(answer) => return Ok(answer),
                Err(miss) => miss,
            };
        }
        if miss.suggests_change() {
            self.directory.refresh_soon();
        }
        let is_for_operator = miss.is_for_operator();
        let error = miss.into();
        if is_for_operator {
            self.directory.complain(&error);
        }
        Err(error)
    }

    async fn task(&self, request: Request, call: &Call) -> Result<Task, AgentError> {
        let Answer { first, mut rest, .. } = self.call(request, call).await?;
        // The connection can be used again only if its body is read to the end.
        tokio::time::timeout(BODY_END, rest.next()).await.ok();
        match first {
            Update::Task(task) => Ok(task),
            _ => Err(AgentError::Invalid("the agent answered with something other than a task".into())),
        }
    }
}

#[async_trait]
impl Agent for Remote {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(self.directory.link().await?.card.clone())
    }

    async fn send(&self, request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        let answer = self.call(Request::SendMessage(request), &call).await?;
        Ok(Reply { endpoint: self.endpoint.clone(), ..answer.into() })
    }

    fn keeps_tasks(&self) -> bool {
        self.directory.known().is_none_or(|link| link.keeps_tasks())
    }

    async fn get_task(&self, id: String, call: Call) -> Result<Task, AgentError> {
        self.task(Request::GetTask(GetTaskRequest { id, ..Default::default() }), &call).await
    }

    async fn subscribe(&self, id: String, call: Call) -> Result<Reply, AgentError> {
        if !self.directory.link().await?.streams() {
            return Err(AgentError::unsupported("subscribing to a task"));
        }
        let request = SubscribeToTaskRequest { id, ..Default::default() };
        self.call(Request::SubscribeToTask(request), &call).await.map(Reply::from)
    }

    async fn cancel(&self, id: String, metadata: Option<Struct>, call: Call) -> Result<Task, AgentError> {
        self.task(Request::CancelTask(CancelTaskRequest { id, metadata, ..Default::default() }), &call).await
    }

    async fn probe(&self, _: Call) -> Result<(), AgentError> {
        let reached = self.directory.link().await?.probe().await;
        reached.inspect_err(|_| self.directory.refresh_soon())
    }

    fn replicas(&self) -> Vec<ReplicaStatus> {
        self.status()
    }

    fn is_at(&self, endpoint: &str) -> bool {
        endpoint == self.endpoint
    }
}
