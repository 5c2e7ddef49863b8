//! A client's stream of events, over any binding.

use a2a_gateway_bench::{Binding, Script};
use a2a_pb::protojson::SubscribeToTaskRequest;
use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::api::{Api, EventSource, order};
use crate::http::Address;
use crate::load::{ROUND_TIMEOUT, Sample, observe};
use crate::progress::{Event, Progress};
use crate::reply::{Rpc, excerpt, parse};
use crate::rig::Rig;

/// An open stream, on a connection of its own, that has had its first event.
pub struct Events {
    source: EventSource,
    /// The start of a server-sent event whose line has not ended yet.
    unread: Vec<u8>,
    pub progress: Progress,
}

impl Events {
    pub async fn send(address: Address, binding: Binding, script: Script) -> Result<Self> {
        let api = Api::connect(address, binding).await?;
        Self::open(api.stream("SendStreamingMessage", "/message:stream", order(script)).await?).await
    }

    /// Subscribes over JSON-RPC.
    pub async fn subscribe(address: Address, task_id: &str) -> Result<Self> {
        let request = SubscribeToTaskRequest { id: task_id.to_owned(), ..Default::default() };
        let api = Api::connect(address, Binding::Jsonrpc).await?;
        Self::open(api.stream("SubscribeToTask", &format!("/tasks/{task_id}:subscribe"), request).await?)
            .await
    }

    async fn open(source: EventSource) -> Result<Self> {
        let mut events = Self { source, unread: Vec::new(), progress: Progress::default() };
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
        let (body, has_envelope) = match &mut self.source {
            EventSource::Jsonrpc(body) => (body, true),
            EventSource::Rest(body) => (body, false),
            EventSource::Grpc(events) => {
                let Some(event) = events.message().await? else { return Ok(false) };
                return self.progress.apply_protobuf(event).map(|()| true);
            }
        };
        let Some(frame) = body.frame().await else { return Ok(false) };
        self.unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &self.unread) {
            if let Some(data) = self.unread[start..end].strip_prefix(b"data:") {
                let event = if has_envelope { parse::<Rpc<Event>>(data)?.result } else { parse(data)? };
                self.progress.apply(event)?;
            }
            start = end + 1;
        }
        self.unread.drain(..start);
        Ok(true)
    }
}

/// Lets the streams of [`Script::TokensOnGo`] begin, and reads them to their ends. The sample's unit is one token
/// to one reader, and its latencies are from the agent to the reader.
pub async fn follow(rig: &Rig<'_>, mut streams: Vec<Events>, tokens: usize) -> Result<Sample> {
    let work = async {
        rig.go().await?;
        let readers = try_join_all(streams.iter_mut().map(|stream| stream.finish(tokens)));
        timeout(ROUND_TIMEOUT, readers).await.context("the streams did not end")??;
        Ok(streams.iter().flat_map(|stream| &stream.progress.delays).copied().collect())
    };
    observe(&rig.server, work).await
}
