//! Streams over JSON-RPC, checked to deliver every chunk once and in order.

use std::time::Duration;

use a2a_gateway_bench::{Chunk, Script};
use anyhow::{Context, Error, Result, ensure};
use futures::future::join_all;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::api::order;
use crate::dialect::rpc;
use crate::http::{Address, Connection};
use crate::load::{ROUND_TIMEOUT, Sample, observe};
use crate::reply::{COMPLETED, Parts, Rpc, Status, Task, excerpt, parse};
use crate::rig::Rig;

/// An open stream, on a connection of its own, that has had its first event.
pub struct Events {
    body: Incoming,
    unread: Vec<u8>,
    pub progress: Progress,
}

impl Events {
    pub async fn send(address: Address, script: Script) -> Result<Self> {
        Self::open(address, rpc("SendStreamingMessage", serde_json::to_value(order(script))?)).await
    }

    pub async fn subscribe(address: Address, task_id: &str) -> Result<Self> {
        Self::open(address, rpc("SubscribeToTask", json!({"id": task_id}))).await
    }

    async fn open(address: Address, request: Value) -> Result<Self> {
        let body =
            Connection::open(address).await?.post_for_stream("/", serde_json::to_vec(&request)?).await?;
        let mut events = Self { body, unread: Vec::new(), progress: Progress::default() };
        while events.progress.task_id.is_empty() {
            ensure!(events.read().await?, "the stream ended with no task: {}", excerpt(&events.unread));
        }
        Ok(events)
    }

    pub async fn finish(&mut self, chunks: usize) -> Result<()> {
        while self.read().await? {}
        self.progress.expect(chunks)
    }

    /// Applies what arrives next. False at the end.
    async fn read(&mut self) -> Result<bool> {
        let Some(frame) = self.body.frame().await else { return Ok(false) };
        self.unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &self.unread) {
            if let Some(data) = self.unread[start..end].strip_prefix(b"data:") {
                self.progress.apply(parse::<Rpc<Event>>(data)?.result)?;
            }
            start = end + 1;
        }
        self.unread.drain(..start);
        Ok(true)
    }
}

/// Lets paced streams begin, and reads them to their ends. The sample's unit is one chunk to one reader,
/// and its latencies are from the agent to the reader.
pub async fn follow(rig: &Rig<'_>, streams: Vec<Events>, chunks: usize) -> Result<Sample> {
    let (sample, failures) = follow_each(rig, streams, chunks).await?;
    failures.into_iter().next().map_or(Ok(sample), Err)
}

/// The same, with why some streams failed. Their lost chunks count as done, which favors the server.
pub async fn follow_each(
    rig: &Rig<'_>,
    mut streams: Vec<Events>,
    chunks: usize,
) -> Result<(Sample, Vec<Error>)> {
    let (mut failures, mut share_delivered) = (Vec::new(), 1.0);
    let work = async {
        rig.go().await?;
        let readers = join_all(streams.iter_mut().map(|stream| stream.finish(chunks)));
        let ends = timeout(ROUND_TIMEOUT, readers).await.context("the streams did not end")?;
        failures.extend(ends.into_iter().filter_map(Result::err));
        let delays: Vec<_> = streams.iter().flat_map(|stream| &stream.progress.delays).copied().collect();
        share_delivered = delays.len() as f64 / (streams.len() * chunks) as f64;
        Ok(delays)
    };
    let sample = observe(&rig.server, work).await?;
    Ok((Sample { cpu_us: sample.cpu_us * share_delivered, ..sample }, failures))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
pub enum Event<'a> {
    Task(Task<'a>),
    ArtifactUpdate { artifact: Parts<'a> },
    StatusUpdate { status: Status<'a> },
}

#[derive(Default)]
pub struct Progress {
    pub task_id: String,
    pub completed: bool,
    chunks: usize,
    delays: Vec<Duration>,
}

impl Progress {
    pub fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Task(task) => {
                task.id.clone_into(&mut self.task_id);
                task.artifacts.iter().try_for_each(|artifact| self.count(artifact))?;
            }
            Event::ArtifactUpdate { artifact } => self.count(&artifact)?,
            Event::StatusUpdate { status } => self.completed = status.state == COMPLETED,
        }
        Ok(())
    }

    pub fn expect(&self, chunks: usize) -> Result<()> {
        ensure!(self.chunks == chunks, "{} of {chunks} chunks arrived", self.chunks);
        ensure!(self.completed, "the stream ended before its task had completed");
        Ok(())
    }

    fn count(&mut self, artifact: &Parts) -> Result<()> {
        for part in &artifact.parts {
            let chunk = Chunk::from_text(&part.text).filter(|chunk| chunk.position == self.chunks);
            let chunk =
                chunk.with_context(|| format!("expected chunk {}, got {}", self.chunks, part.text))?;
            self.delays.extend(chunk.age());
            self.chunks += 1;
        }
        Ok(())
    }
}
