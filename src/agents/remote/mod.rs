//! An agent across the network: found by its card, and called in whichever binding and version it speaks.
//!
//! A call gets its [`credentials`], goes to one of the [`replicas`], and there takes a [`route`] that the
//! replica's card suggests. Each method makes one call that can have an effect. Everything about tasks is the
//! engine's business.

mod address;
mod credentials;
mod directory;
mod discovery;
mod early;
mod errands;
mod errors;
mod failure;
mod frames;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod grpc;
mod json;
mod link;
mod miss;
mod peer;
mod pool;
mod queries;
mod replicas;
mod replies;
mod route;
mod settings;
mod targets;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::AUTHORIZATION;
use uuid::Uuid;

use super::{Agent, AgentError, Call, Reply};
use crate::net::{Resolver, Tls};
use crate::protocol::{
    AgentCard, CancelTaskRequest, ErrorKind, GetExtendedAgentCardRequest, GetTaskRequest, ListTasksRequest,
    ListTasksResponse, Request, SendMessageRequest, Struct, SubscribeToTaskRequest, Task, Update,
};
use address::Address;
use credentials::{Credentials, Fixed, Secrets, Tokens};
use errands::{Probe, ReadCard};
use peer::Wiring;
use replicas::{Busy, Errand, Replicas, Site};
use route::Answer;

pub(crate) use credentials::{Voucher, is_own_header};
pub(crate) use replicas::ReplicaStatus;
pub(crate) use settings::{ClientCredentials, RemoteSettings};

/// How long a body may take to end after its one result.
const BODY_END: Duration = Duration::from_millis(100);

/// An A2A server, or several replicas of one, as an [`Agent`].
pub(crate) struct Remote {
    replicas: Replicas,
    credentials: Credentials,
}

impl Remote {
    /// Checks the settings. The agent is first contacted when it is first needed.
    pub(crate) fn new(settings: RemoteSettings) -> Result<Self, String> {
        Self::with_resolver(settings, &Resolver::default())
    }

    fn with_resolver(settings: RemoteSettings, resolver: &Resolver) -> Result<Self, String> {
        let RemoteSettings { url, replicas, endpoint, binding, headers, oauth, ca, cert, key } = settings;
        if endpoint.is_some() && !replicas.is_empty() {
            return Err("`endpoint` would send every replica's calls to one place: give it one `url`".into());
        }
        let tls = Tls::from_files(ca.as_deref(), cert.as_deref(), key.as_deref())?;
        let tokens = oauth.as_ref().map(Tokens::new).transpose()?;
        let site = |url: String| {
            let address = Address::new(&url, endpoint.as_deref(), binding)?;
            let fixed = Fixed::new(&address, &headers)?;
            if tokens.is_some() && fixed.headers.contains_key(AUTHORIZATION) {
                return Err("`oauth` sets Authorization, so `headers` and `url` must not".to_owned());
            }
            let (tokens, tls, resolver) = (tokens.clone(), tls.clone(), resolver.clone());
            Ok(Site::new(address, Wiring { fixed, tokens, tls, resolver }))
        };
        let replicas = Replicas::new([url].into_iter().chain(replicas).map(site).collect::<Result<_, _>>()?)?;
        Ok(Self { replicas, credentials: Credentials { tokens, voucher: None } })
    }

    /// Also names each caller in a signed token.
    pub(crate) fn vouching(mut self, voucher: Option<Voucher>) -> Self {
        self.credentials.voucher = voucher;
        self
    }

    /// How the agent is called, such as "JSON-RPC 1.0 at http://review:9999/". `None` until it is found.
    pub(crate) fn describe(&self) -> Option<String> {
        self.replicas.find(|replica| Some(replica.directory.known()?.route().to_string()))
    }

    /// One entry for each replica. It waits for nothing, and wakes no healthy agent.
    pub(crate) fn status(&self) -> Vec<ReplicaStatus> {
        self.replicas.status()
    }

    /// As [`status`](Self::status), after an attempt to reach every replica.
    pub(crate) async fn survey(&self) -> Vec<ReplicaStatus> {
        self.replicas.survey().await
    }

    /// One page of the agent's tasks. Only A2A 1.0 has the operation.
    pub(crate) async fn list_tasks(&self, query: &ListTasksRequest) -> Result<ListTasksResponse, AgentError> {
        Ok(self.run(query.clone(), &mut Call::default()).await?.0)
    }

    /// Afterwards `call.headers` are those that were sent.
    async fn run<E: Errand>(&self, mut errand: E, call: &mut Call) -> Result<(E::Output, Busy), AgentError> {
        self.credentials.present(call).await?;
        let mut tokens = self.credentials.tokens.as_ref();
        loop {
            let setback = match self.replicas.run(&mut errand, call).await {
                Ok(done) => return Ok(done),
                Err(setback) => setback,
            };
            let error = Secrets::of_headers(&call.headers).scrub_error(setback.error);
            // A 401 proves that the call had no effect, so it may be made once more.
            match tokens.take().filter(|_| setback.is_unauthenticated) {
                Some(tokens) if tokens.replace(&mut call.headers).await? => {}
                _ => return Err(error),
            }
        }
    }

    async fn reply(&self, request: Request, mut call: Call) -> Result<Reply, AgentError> {
        let (Answer { first, rest, extensions }, busy) = self.run(request, &mut call).await?;
        busy.note(&first);
        let (endpoint, headers) = (busy.replica.endpoint.clone(), call.headers);
        let rest = rest.map_err(move |error| {
            // The replica is busy for as long as the stream is kept.
            let _busy = &busy;
            Secrets::of_headers(&headers).scrub_error(error)
        });
        Ok(Reply { updates: stream::iter([Ok(first)]).chain(rest).boxed(), extensions, endpoint })
    }

    async fn task(&self, request: Request, mut call: Call) -> Result<Task, AgentError> {
        let (Answer { first, mut rest, .. }, busy) = self.run(request, &mut call).await?;
        busy.note(&first);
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
        match self.replicas.card_source().await {
            Some(directory) => Ok(directory.link().await?.card.clone()),
            None => Ok(Box::pin(self.run(ReadCard, &mut Call::default())).await?.0),
        }
    }

    async fn send(&self, request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        self.reply(Request::SendMessage(request), call).await
    }

    fn keeps_tasks(&self) -> bool {
        let mut is_known = false;
        let keeper = self.replicas.find(|replica| {
            let link = replica.directory.known()?;
            is_known = true;
            link.keeps_tasks().then_some(())
        });
        keeper.is_some() || !is_known
    }

    /// A card can promise tasks that never come. Reading one that cannot exist shows whether it does.
    async fn may_open_task(&self, call: Call) -> bool {
        self.keeps_tasks()
            && !matches!(
                self.get_task(Uuid::nil().to_string(), call).await,
                Err(AgentError::Refused(error)) if error.kind == ErrorKind::UnsupportedOperation
            )
    }

    async fn get_task(&self, id: String, call: Call) -> Result<Task, AgentError> {
        self.task(Request::GetTask(GetTaskRequest { id, ..Default::default() }), call).await
    }

    async fn subscribe(&self, id: String, call: Call) -> Result<Reply, AgentError> {
        self.reply(Request::SubscribeToTask(SubscribeToTaskRequest { id, ..Default::default() }), call).await
    }

    async fn cancel(&self, id: String, metadata: Option<Struct>, call: Call) -> Result<Task, AgentError> {
        self.task(Request::CancelTask(CancelTaskRequest { id, metadata, ..Default::default() }), call).await
    }

    async fn probe(&self, mut call: Call) -> Result<(), AgentError> {
        self.run(Probe, &mut call).await.map(drop)
    }

    async fn extended_card(&self, mut call: Call) -> Result<AgentCard, AgentError> {
        Ok(self.run(GetExtendedAgentCardRequest::default(), &mut call).await?.0)
    }

    fn replicas(&self) -> Vec<ReplicaStatus> {
        self.status()
    }

    fn is_at(&self, endpoint: &str) -> bool {
        self.replicas.include(endpoint)
    }
}
