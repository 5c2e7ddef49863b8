//! An A2A server, or several replicas of one, as an [`Agent`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::AUTHORIZATION;

use super::attempt::{self, Success};
use super::discovery::{Address, CardStore, StoredCard};
use super::download;
use super::outcome::Circumstance;
use super::replicas::{ConfiguredUrl, NO_SUCH_TASK, Observation, Replica, Replicas};
use super::settings::RemoteSettings;
use super::transport::{AgentResponse, ConnectionSettings, OpenReply};
use super::{explain, extension};
use crate::agents::credentials::{
    Authorizer, CallHeaders, CallerTokenSigner, CredentialSettings, FixedHeaders, Secrets,
};
use crate::agents::{Agent, AgentError, Call, ReplicaStatus, Reply};
use crate::net::{Resolver, Tls};
use crate::protocol::{
    AgentCard, Binding, CancelTaskRequest, ErrorKind, GetExtendedAgentCardRequest, GetTaskRequest,
    ListTasksRequest, ListTasksResponse, Request, SendMessageRequest, Struct, SubscribeToTaskRequest, Task,
    Update,
};
use crate::task::Session;

/// How long a body may take to end after its one result.
const BODY_END_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) struct Remote {
    replicas: Replicas,
    credentials: CallHeaders,
    stored_card: Arc<StoredCard>,
}

impl Remote {
    /// Checks the settings. The agent is first contacted when it is first needed.
    pub(crate) fn new(settings: &RemoteSettings) -> Result<Self, String> {
        Self::with_resolver(settings, &Resolver::default())
    }

    pub(super) fn with_resolver(settings: &RemoteSettings, resolver: &Resolver) -> Result<Self, String> {
        let RemoteSettings { replicas, endpoint, binding, headers, ca, cert, key, proxy, .. } = settings;
        if endpoint.is_some() && !replicas.is_empty() {
            return Err("`endpoint` would send every replica's calls to one place: give it one `url`".into());
        }
        let resolver = settings.guard.iter().fold(resolver.clone(), |resolver, guard| guard.around(resolver));
        let tls = Tls::from_files(ca.as_deref(), cert.as_deref(), key.as_deref())?;
        let addresses = settings.urls().map(|url| Address::new(url, endpoint.as_deref(), *binding));
        let addresses: Vec<_> = addresses.collect::<Result<_, _>>()?;
        let fixed = addresses.iter().map(|address| FixedHeaders::new(&address.urls(), headers));
        let fixed: Vec<_> = fixed.collect::<Result<_, _>>()?;
        let has_fixed_authorization = fixed.iter().any(|fixed| fixed.headers.contains_key(AUTHORIZATION));
        let authorizer = authorizer(settings, &addresses, has_fixed_authorization, &resolver)?;
        let stored_card = Arc::<StoredCard>::default();
        let mut own_session = Session::default();
        // The same on every node and after a restart, since a platform may start a machine for each session.
        let digest = blake3::derive_key("a2a-gateway own session", addresses[0].identity().as_bytes());
        let own_id = uuid::Uuid::new_v8(std::array::from_fn(|index| digest[index]));
        settings.session_header().inspect(|name| own_session.fill(name, own_id));
        let configure = |((address, fixed), url): (_, &String)| {
            let connections = ConnectionSettings {
                fixed,
                authorizer: authorizer.clone(),
                advice_on_credentials: settings.advice_on_credentials(),
                has_hidden_instances: settings.has_hidden_instances(),
                own_session: own_session.clone(),
                tls: tls.clone(),
                resolver: resolver.clone(),
                proxy: proxy.clone(),
            };
            ConfiguredUrl::new(address, settings.weight_of(url), connections, stored_card.clone())
        };
        let replicas =
            Replicas::new(addresses.into_iter().zip(fixed).zip(settings.urls()).map(configure).collect())?;
        let credentials =
            CallHeaders { authorizer, signer: None, withheld: settings.withheld_headers.clone() };
        Ok(Self { replicas, credentials, stored_card })
    }

    /// Also names each caller in a signed token.
    pub(crate) fn with_caller_tokens(mut self, signer: Option<CallerTokenSigner>) -> Self {
        self.credentials.signer = signer;
        self
    }

    /// Keeps the last good card in `store`, unless it has been given one before.
    pub(crate) fn keep_card_in(&self, store: Arc<dyn CardStore>) {
        self.stored_card.store.get_or_init(|| store);
    }

    /// How the agent is called, such as "JSON-RPC 1.0 at http://review:9999/". `None` until it is found.
    pub(crate) fn describe(&self) -> Option<String> {
        self.replicas.find(|replica| Some(replica.cards.known()?.routes.current().to_string()))
    }

    /// Where calls go, which the card may put at another path or port than the settings. `None` until it is found.
    pub(crate) fn url_in_use(&self) -> Option<url::Url> {
        self.replicas.find(|replica| Some(replica.cards.known()?.routes.current().target.url.clone()))
    }

    /// Its URLs as tasks store them, each with its weight, in the order of the settings.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = (&str, Option<u32>)> {
        self.replicas.urls()
    }

    /// Why the identity provider gives the gateway no token of its own, which an exchange does not need.
    pub(crate) fn own_token_problem(&self) -> Option<String> {
        self.credentials.authorizer.as_ref()?.own_token_problem()
    }

    /// Why its card could not be read just now, unless some replica's could.
    pub(crate) fn card_problem(&self) -> Option<String> {
        let is_read =
            |replica: &Arc<Replica>| replica.cards.known().filter(|_| replica.cards.problem().is_none());
        let problem = self.replicas.find(|replica| Some(replica.cards.problem()?.0));
        problem.filter(|_| self.replicas.find(is_read).is_none())
    }

    /// One page of the agent's tasks. Only A2A 1.0 has the operation.
    pub(crate) async fn list_tasks(&self, query: &ListTasksRequest) -> Result<ListTasksResponse, AgentError> {
        match self.call(Request::ListTasks(query.clone()), &mut Call::default()).await?.response {
            AgentResponse::Tasks(page) => Ok(page),
            _ => Err(unexpected("a page of tasks")),
        }
    }

    async fn call(&self, request: Request, call: &mut Call) -> Result<Success, AgentError> {
        let result = attempt::run(&self.replicas, &self.credentials, request, call).await;
        result.map_err(|error| Secrets::of_headers(&call.headers).scrub_error(error))
    }

    async fn reply(&self, request: Request, mut call: Call) -> Result<Reply, AgentError> {
        let operation = request.operation();
        let Success { response, route, open_call } = self.call(request, &mut call).await?;
        let AgentResponse::Reply(OpenReply { first, rest, extensions }) = response else {
            return Err(unexpected("a task or a message"));
        };
        let replica = &open_call.0;
        if let Update::Task(task) = &first
            && self.replicas.are_several(replica)
            && replica.cards.known().is_some_and(|found| !found.routes.streams())
        {
            replica.note_polled(task);
        }
        let (endpoint, headers) = (replica.endpoint.clone(), call.headers);
        // The closure owns `open_call`, so the stream counts as load for as long as it is kept.
        let rest = rest.map_err(move |evidence| {
            let open_call = &open_call;
            if evidence.suggests_outage() {
                open_call.0.note(Observation::Away(format!("calling the agent ({route}): {evidence}")));
            }
            let error = explain::to_error(&evidence, Circumstance::AfterFirstEvent, operation, &route);
            Secrets::of_headers(&headers).scrub_error(error)
        });
        Ok(Reply { updates: stream::iter([Ok(first)]).chain(rest).boxed(), extensions, endpoint })
    }

    async fn task(&self, request: Request, call: Call) -> Result<Task, AgentError> {
        let mut updates = self.reply(request, call).await?.updates;
        let first = updates.try_next().await?;
        // The connection can be used again only if its body is read to the end.
        tokio::time::timeout(BODY_END_TIMEOUT, updates.next()).await.ok();
        match first {
            Some(Update::Task(task)) => Ok(task),
            _ => Err(unexpected("a task")),
        }
    }
}

fn authorizer(
    settings: &RemoteSettings,
    addresses: &[Address],
    has_fixed_authorization: bool,
    resolver: &Resolver,
) -> Result<Option<Arc<Authorizer>>, String> {
    let Some(credentials) = &settings.credentials else { return Ok(None) };
    let (table, is_taken) = (credentials.table(), has_fixed_authorization || settings.forwards_authorization);
    let urls: Vec<_> = addresses.iter().map(|address| &address.url).collect();
    credentials.check_fits_all(&urls)?;
    let authorizer = Authorizer::new(credentials, urls[0], is_taken, &settings.proxy, resolver)
        .map_err(|problem| format!("{table}: {problem}"))?;
    if authorizer.sets_authorization && has_fixed_authorization {
        return Err(format!("`{table}` sets Authorization, so `headers` and `url` must not"));
    }
    if matches!(credentials, CredentialSettings::Aws(_)) && settings.binding == Some(Binding::Grpc) {
        return Err("`aws` cannot sign gRPC calls: remove `binding`".to_owned());
    }
    Ok(Some(authorizer.into()))
}

fn unexpected(wanted: &str) -> AgentError {
    AgentError::Invalid(format!("the agent answered with something other than {wanted}").into())
}

#[async_trait]
impl Agent for Remote {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        let mut first_error = None;
        for replica in self.replicas.card_sources().await {
            match replica.cards.get().await {
                Ok(found) => return Ok(found.card.clone()),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.expect("there is always a replica"))
    }

    async fn send(&self, request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        self.reply(Request::SendMessage(request), call).await
    }

    /// An agent whose card has no version and no streaming counts as keeping no tasks until it has answered with one.
    /// Until then the gateway waits for its answers, and cancels its tasks without asking it.
    fn keeps_tasks(&self) -> bool {
        let mut is_known = false;
        let keeper = self.replicas.find(|replica| {
            let found = replica.cards.known()?;
            is_known = true;
            found.routes.keeps_tasks().then_some(())
        });
        keeper.is_some() || !is_known
    }

    /// A card can promise tasks that never come. Reading one that cannot exist shows whether it does.
    async fn may_open_task(&self, call: Call) -> bool {
        let cannot_be_asked = |error: AgentError| error.refusal() == Some(ErrorKind::UnsupportedOperation);
        self.keeps_tasks() && !self.get_task(NO_SUCH_TASK.into(), call).await.is_err_and(cannot_be_asked)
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
        self.credentials.add_to(&mut call).await?;
        let mut result = Ok(());
        for replica in self.replicas.candidates(&call.endpoint, "").await {
            result = replica.probe(&call).await;
            if !result.as_ref().is_err_and(AgentError::is_not_delivered) {
                break;
            }
        }
        result
    }

    async fn extended_card(&self, mut call: Call) -> Result<AgentCard, AgentError> {
        let request = Request::GetExtendedAgentCard(GetExtendedAgentCardRequest::default());
        match self.call(request, &mut call).await?.response {
            AgentResponse::Card(card) => Ok(*card),
            _ => Err(unexpected("a card")),
        }
    }

    async fn forward(
        &self,
        request: Bytes,
        mut call: Call,
    ) -> Result<http::Response<axum::body::Body>, AgentError> {
        self.credentials.add_to(&mut call).await?;
        let result = extension::forward(&self.replicas, request, &call).await;
        result.map_err(|error| Secrets::of_headers(&call.headers).scrub_error(error))
    }

    async fn fetch(
        &self,
        url: &url::Url,
        call: Call,
    ) -> Result<http::Response<axum::body::Body>, AgentError> {
        download::open(&self.replicas, &self.credentials, url, call).await
    }

    fn replicas(&self) -> Vec<ReplicaStatus> {
        self.replicas.status()
    }

    async fn probe_replicas(&self, needs_forwarded_headers: bool) -> Vec<ReplicaStatus> {
        self.replicas.probe_all(needs_forwarded_headers).await
    }

    fn is_at(&self, endpoint: &str) -> bool {
        self.replicas.include(endpoint)
    }
}
