//! The one service behind every binding.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use tokio::time::{Instant, timeout_at};

use super::PublicUrl;
use super::cards::Listing;
use super::context::Context;
use crate::engine::{Answer, Caller, Engine, Step, Steps};
use crate::protocol::{AgentCard, Binding, Dialect, Error, ErrorKind, Operation, Request, Response, Result};
use crate::task::Owner;

pub(crate) struct Settings {
    /// The address in cards. Without it, each request's own host is used.
    pub public_url: Option<PublicUrl>,
    /// The address for a request that names no host.
    pub local_url: PublicUrl,
    /// Who answers when a request names no agent.
    pub default_agent: Option<String>,
    /// The bindings in each agent's card, in order.
    pub offers: HashMap<String, Vec<Binding>>,
}

/// Finds the agent that a call is for, and makes the call on the engine.
pub(crate) struct Service {
    engine: Engine,
    agents: IndexMap<Arc<str>, Listing>,
    settings: Settings,
}

/// What a call gives.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and lives briefly")]
pub(super) enum Outcome {
    One(Response),
    Stream(Steps),
}

impl Service {
    pub(crate) fn new(engine: Engine, mut settings: Settings) -> Self {
        let names = engine.agents().into_iter().map(|hosted| hosted.name.clone());
        let agents = names.map(|name| {
            let offer = settings.offers.remove(&*name).unwrap_or_default();
            let is_default = settings.default_agent.as_deref() == Some(&name);
            (name.clone(), Listing::new(name, offer, is_default))
        });
        Self { agents: agents.collect(), engine, settings }
    }

    /// Makes a call. A deadline ends the waiting and the stream, but never the task.
    pub(super) async fn call(&self, context: Context, request: Request) -> Result<Answer<Outcome>> {
        let (deadline, dialect, operation) = (context.deadline, context.dialect, request.operation());
        let answer = within(deadline, self.dispatch(context, request)).await??;
        Ok(map(answer, |outcome| match outcome {
            Outcome::Stream(steps) => Outcome::Stream(until(deadline, in_dialect(dialect, operation, steps))),
            one => one,
        }))
    }

    async fn dispatch(&self, context: Context, mut request: Request) -> Result<Answer<Outcome>> {
        let agent = self.addressee(context.agent.as_deref(), request.tenant_mut())?;
        let caller = &Caller {
            dialect: context.dialect,
            extensions: context.extensions,
            resume_after: context.resume_after,
            task_alias: context.task_alias,
            ..Caller::new(Owner { agent: agent.name.clone(), caller: Arc::default() })
        };
        let engine = &self.engine;
        let response = match request {
            Request::SendMessage(request) => {
                return Ok(map(engine.send(caller, request).await?, |sent| {
                    Outcome::One(Response::Sent(sent))
                }));
            }
            Request::SendStreamingMessage(request) => {
                return Ok(map(engine.send_streaming(caller, request).await?, Outcome::Stream));
            }
            Request::SubscribeToTask(request) => {
                return Ok(fresh(Outcome::Stream(engine.subscribe(caller, request).await?)));
            }
            Request::GetTask(request) => Response::Task(engine.get_task(caller, request).await?),
            Request::ListTasks(request) => Response::Tasks(engine.list_tasks(caller, request).await?),
            Request::CancelTask(request) => Response::Task(engine.cancel_task(caller, request).await?),
            Request::CreateTaskPushNotificationConfig(request) => {
                Response::PushConfig(engine.create_webhook(caller, request).await?)
            }
            Request::GetTaskPushNotificationConfig(request) => {
                Response::PushConfig(engine.get_webhook(caller, request).await?)
            }
            Request::ListTaskPushNotificationConfigs(request) => {
                Response::PushConfigs(engine.list_webhooks(caller, request).await?)
            }
            Request::DeleteTaskPushNotificationConfig(request) => {
                engine.delete_webhook(caller, request).await?;
                Response::Empty {}
            }
            Request::GetExtendedAgentCard(_) => {
                let mut card = self.extended_card(caller).await?;
                card.supported_interfaces =
                    agent.interfaces(&self.url(context.host.as_deref()), caller.dialect);
                Response::Card(Box::new(card))
            }
        };
        Ok(fresh(Outcome::One(response)))
    }

    /// Where there is none, 0.3 has its own error, and its proto's `GetAgentCard` gives the public card.
    async fn extended_card(&self, caller: &Caller) -> Result<AgentCard> {
        match self.engine.extended_card(caller).await {
            Err(error) if error.kind == ErrorKind::UnsupportedOperation => match caller.dialect {
                Dialect::V1 => Err(error),
                Dialect::V03Proto => self.engine.card(&caller.owner.agent).await,
                _ => Err(Error { kind: ErrorKind::ExtendedAgentCardNotConfigured, ..error }),
            },
            card => card,
        }
    }

    /// The agent's card, with no interfaces yet.
    pub(super) async fn card(&self, agent: &Listing) -> Result<AgentCard> {
        self.engine.card(&agent.name).await
    }

    /// Whether the store answers. Agents do not count: the others are served while one is down.
    pub(super) async fn probe(&self) -> Result<()> {
        self.engine.probe().await
    }

    pub(super) fn agents(&self) -> impl Iterator<Item = &Listing> {
        self.agents.values()
    }

    /// The agent of that name, or the default one.
    pub(super) fn agent(&self, name: Option<&str>) -> Result<&Listing> {
        let missing =
            |what: String| Error::new(ErrorKind::AgentNotFound, what + "; GET /agents lists the agents");
        let Some(name) = name.or(self.settings.default_agent.as_deref()) else {
            return Err(missing("there is no default agent: name one in the path or as `tenant`".to_owned()));
        };
        self.agents.get(name).ok_or_else(|| missing(format!("there is no agent named {name:?}")))
    }

    /// The gateway's address for a client that asked for `host`.
    pub(super) fn url(&self, host: Option<&str>) -> PublicUrl {
        let Settings { public_url, local_url, .. } = &self.settings;
        let as_asked = || format!("http://{}", host?).parse().ok();
        public_url.clone().or_else(as_asked).unwrap_or_else(|| local_url.clone())
    }

    fn addressee(&self, addressed: Option<&str>, tenant: &mut String) -> Result<&Listing> {
        let tenant = std::mem::take(tenant);
        match addressed {
            _ if tenant.is_empty() => self.agent(addressed),
            Some(name) if name != tenant => Err(Error::invalid(
                "tenant",
                format_args!("is {tenant:?}, but the request was sent to {name:?}"),
            )),
            _ => self.agent(Some(&tenant)),
        }
    }
}

fn map<T>(answer: Answer<T>, wrap: impl FnOnce(T) -> Outcome) -> Answer<Outcome> {
    Answer { value: wrap(answer.value), replayed: answer.replayed, extensions: answer.extensions }
}

fn fresh(value: Outcome) -> Answer<Outcome> {
    Answer { value, replayed: false, extensions: Vec::new() }
}

async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Result<T> {
    let Some(deadline) = deadline else { return Ok(work.await) };
    let late = |_| Error::new(ErrorKind::DeadlineExceeded, "the call's deadline passed; its task runs on");
    timeout_at(deadline, work).await.map_err(late)
}

fn in_dialect(dialect: Dialect, operation: Operation, steps: Steps) -> Steps {
    if dialect == Dialect::V1 {
        return steps;
    }
    let updates = dialect.restream(operation, steps.map_ok(|step| (step.position, step.update)));
    updates.map_ok(|(position, update)| Step { position, update }).boxed()
}

fn until(deadline: Option<Instant>, steps: Steps) -> Steps {
    if deadline.is_none() {
        return steps;
    }
    let next = move |steps: Option<Steps>| async move {
        let mut steps = steps?;
        match within(deadline, steps.next()).await {
            Ok(step) => Some((step?, Some(steps))),
            Err(late) => Some((Err(late), None)),
        }
    };
    stream::unfold(Some(steps), next).boxed()
}
