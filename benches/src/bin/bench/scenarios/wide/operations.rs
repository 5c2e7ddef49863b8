//! How each operation is set up and timed. All but the subscribers run on one connection.

use std::cell::RefCell;

use a2a_gateway_bench::{Binding, Script};
use a2a_pb::protojson::{Part, SendMessageConfiguration, SendMessageRequest, TaskState};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::webhooks;
use crate::api::{Api, expect, message, order};
use crate::bench::Bench;
use crate::client::text_part;
use crate::events::{Events, follow};
use crate::http::Connection;
use crate::load::{ROUND_TIMEOUT, Sample, drive, many, measure};
use crate::reply::parse;
use crate::rig::Rig;
use crate::servers::Setup;
use crate::tasks::{PAGE, Tasks};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Turn,
    History,
    Parts,
    Data,
    Subscribers,
    Agents,
    Directory,
    DeepPage,
    Webhook,
    Get,
    List,
    Cancel,
}

impl Operation {
    pub async fn round(self, bench: &Bench, binding: Binding, size: usize) -> Result<Sample> {
        let mut setup = Setup::new(bench.options.store, binding);
        match self {
            Self::Agents | Self::Directory => setup.agents = size,
            Self::Webhook => setup.settings = "[push]\nallow = ['127.0.0.1']\n".to_owned(),
            // The agent takes only 200 streams at once on an HTTP/2 connection, and each open task has one.
            Self::Cancel => setup.binding = Binding::Jsonrpc,
            _ => {}
        }
        let rig = Rig::with(bench, setup).await?;
        let round = Round { bench, rig: &rig, binding, size };
        rig.explain(match self {
            Self::Turn => round.turn().await,
            Self::History => round.history().await,
            Self::Parts => round.echo(50, &vec![text_part(64); size]).await,
            Self::Data => round.echo(10, &[data_part(size)?]).await,
            Self::Subscribers => round.subscribers().await,
            Self::Agents => round.agents().await,
            Self::Directory => round.directory().await,
            Self::DeepPage => round.deep_page().await,
            Self::Webhook => webhooks::round(&round).await,
            Self::Get => round.get().await,
            Self::List => round.list().await,
            Self::Cancel => round.cancel().await,
        })
    }
}

pub struct Round<'a> {
    bench: &'a Bench,
    rig: &'a Rig<'a>,
    binding: Binding,
    pub size: usize,
}

impl Round<'_> {
    pub async fn time(
        &self,
        calls: usize,
        call: impl AsyncFn(&mut Api, usize) -> Result<()>,
    ) -> Result<Sample> {
        measure(&self.rig.server, &mut [self.api().await?], self.bench.options.calls(calls), call).await
    }

    async fn api(&self) -> Result<Api> {
        Api::connect(self.rig.address, self.binding).await
    }

    async fn echo(&self, calls: usize, parts: &[Part]) -> Result<Sample> {
        self.time(calls, async |api, _| api.echo(message(parts), parts).await).await
    }

    /// The turns are spread over several tasks, so that they lengthen each but little.
    async fn turn(&self) -> Result<Sample> {
        let ids = many(self.bench.options.calls(10), async || self.conversation().await).await?;
        self.time(40, async |api, number| ask(api, &ids[number % ids.len()]).await.map(drop)).await
    }

    async fn history(&self) -> Result<Sample> {
        let id = self.conversation().await?;
        self.time(100, async |api, _| {
            let messages = api.get(&id).await?.history.len();
            ensure!(messages == self.size, "the history has {messages} messages, not {}", self.size);
            Ok(())
        })
        .await
    }

    async fn conversation(&self) -> Result<String> {
        let (mut api, mut id) = (self.api().await?, String::new());
        for _ in 0..self.size {
            id = ask(&mut api, &id).await?;
        }
        Ok(id)
    }

    async fn subscribers(&self) -> Result<Sample> {
        let (address, chunks) = (self.rig.address, self.bench.options.calls(50));
        let id = Events::send(address, Binding::Jsonrpc, Script::TokensOnGo(chunks)).await?.progress.task_id;
        follow(self.rig, many(self.size, async || Events::subscribe(address, &id).await).await?, chunks).await
    }

    /// Calls go round the agents, each of which has been called before.
    async fn agents(&self) -> Result<Sample> {
        let parts = [text_part(1 << 10)];
        let send = async |api: &mut Api, number: usize| {
            let tenant = format!("agent{}", number % self.size);
            api.echo(SendMessageRequest { tenant, ..message(&parts) }, &parts).await
        };
        drive(&mut many(16, async || self.api().await).await?, self.size, ROUND_TIMEOUT, &send).await?;
        self.time(300, send).await
    }

    async fn directory(&self) -> Result<Sample> {
        // An agent is listed with its card only once that has been read, which a call waits for.
        self.agents().await?;
        let mut connection = [Connection::open(self.rig.address).await?];
        measure(&self.rig.server, &mut connection, self.bench.options.calls(10), async |connection, _| {
            let listed = parse::<Value>(&connection.get("/agents").await?)?;
            let cards = listed["agents"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|agent| agent["card"].is_object())
                .count();
            ensure!(cards == self.size, "{cards} of {} agents have a card", self.size);
            Ok(())
        })
        .await
    }

    async fn deep_page(&self) -> Result<Sample> {
        self.fill(self.size + PAGE).await?;
        let (mut api, mut token) = (self.api().await?, String::new());
        for _ in 0..self.size / PAGE {
            token = api.list(PAGE, &token).await?.next_page_token;
            ensure!(!token.is_empty(), "the list ended early");
        }
        self.time(50, async |api, _| api.list(PAGE, &token).await.map(drop)).await
    }

    async fn get(&self) -> Result<Sample> {
        let tasks = self.fill(self.size).await?;
        self.time(300, async |api, _| expect(&api.get(tasks.any()).await?, TaskState::Completed)).await
    }

    async fn list(&self) -> Result<Sample> {
        self.fill(self.size).await?;
        self.time(50, async |api, _| api.list(PAGE, "").await.map(drop)).await
    }

    async fn cancel(&self) -> Result<Sample> {
        let mut tasks = Tasks::default();
        tasks.hold(self.rig.address, self.size + self.bench.options.calls(50)).await?;
        let tasks = RefCell::new(tasks);
        let next = || tasks.borrow_mut().take_open().context("no task is left to cancel");
        self.time(50, async |api, _| api.cancel(next()?).await).await
    }

    async fn fill(&self, count: usize) -> Result<Tasks> {
        let mut tasks = Tasks::default();
        tasks.finish(self.rig.address, count).await?;
        Ok(tasks)
    }
}

/// One turn of a task, or of a new one if `id` is empty. It asks for no history, and gives the task's id.
async fn ask(api: &mut Api, id: &str) -> Result<String> {
    let mut request = order(Script::Ask);
    id.clone_into(&mut request.message.get_or_insert_default().task_id);
    request.configuration = Some(SendMessageConfiguration { history_length: Some(0), ..Default::default() });
    let task = api.send(request).await?;
    expect(&task, TaskState::InputRequired)?;
    Ok(task.id)
}

fn data_part(records: usize) -> Result<Part> {
    let record =
        |number| json!({"id": number, "name": format!("record {number}"), "tags": ["a", "b"], "done": true});
    Ok(serde_json::from_value(json!({"data": {"records": (0..records).map(record).collect::<Vec<_>>()}}))?)
}
