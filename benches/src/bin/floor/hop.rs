//! One call's way from the client to the agent and back.

use anyhow::{Context, Error, Result};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request, Response, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde::Serialize;
use uuid::Uuid;

use crate::log::Log;
use crate::protocol::{Event, RpcRequest, RpcResponse};

const STREAMING_SEND: &str = "SendStreamingMessage";

/// The most reads from one stream that share a write to the log.
const READS_IN_A_WRITE: usize = 64;

/// Room for the ids and the field names around a payload, so that a buffer need not grow.
const ENVELOPE_BYTES: usize = 512;

type Body = UnsyncBoxBody<Bytes, Error>;

pub struct Hop {
    agent: Uri,
    client: Client<HttpConnector, Full<Bytes>>,
    log: Log,
}

impl Hop {
    pub fn new(agent_port: u16, log: Log) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Ok(Self {
            agent: format!("http://127.0.0.1:{agent_port}/").parse()?,
            client: Client::builder(TokioExecutor::new()).build(connector),
            log,
        })
    }

    /// Answers a blocking or a streaming send. Any GET is taken for the driver's readiness probe.
    pub async fn answer(&'static self, request: Request<Incoming>) -> Result<Response<Body>> {
        if request.method() == Method::GET {
            return Ok(Response::default());
        }
        let json = request.into_body().collect().await?.to_bytes();
        let mut call: RpcRequest = serde_json::from_slice(&json)?;
        let task_id = Uuid::now_v7();

        let message = to_json(&call.params.message, json.len())?;
        let retry_key = blake3::hash(&message).as_bytes().first_chunk().copied();
        self.log.append(task_id, retry_key, message).await?;

        // Like the gateway, the floor streams from the agent even when its own client blocks.
        let client_streams = call.method == STREAMING_SEND;
        call.method = STREAMING_SEND;
        let events = self.call_agent(to_json(&call, json.len())?).await?;

        let (content_type, body) = if client_streams {
            ("text/event-stream", self.relay(call.id, task_id, events))
        } else {
            let task = self.finish(call, task_id, events, json.len()).await?;
            ("application/json", Full::from(task).map_err(Error::from).boxed_unsync())
        };
        Ok(Response::builder().header(CONTENT_TYPE, content_type).body(body)?)
    }

    async fn call_agent(&self, json: Vec<u8>) -> Result<Incoming> {
        let request = Request::post(&self.agent).header(CONTENT_TYPE, "application/json");
        let request = request.header("a2a-version", "1.0").body(json.into())?;
        Ok(self.client.request(request).await?.into_body())
    }

    /// Reads the agent's stream to its end, stores the outcome in one write, and encodes the finished task.
    async fn finish(
        &self,
        call: RpcRequest<'_>,
        task_id: Uuid,
        events: Incoming,
        request_bytes: usize,
    ) -> Result<Vec<u8>> {
        let events = events.collect().await?.to_bytes();
        let (mut last_status, mut all_artifacts) = (None, Vec::new());
        for event in parse_events(&events) {
            match event? {
                Event::Task { status, artifacts, .. } => {
                    (last_status, all_artifacts) = (Some(status), artifacts)
                }
                Event::StatusUpdate { status, .. } => last_status = Some(status),
                Event::ArtifactUpdate { artifact, .. } => all_artifacts.push(artifact),
            }
        }
        let status = last_status.context("the agent sent no status")?;
        self.log.append(task_id, None, to_json(&(status.state, &all_artifacts), request_bytes)?).await?;

        let id = &task_id.to_string();
        let history = vec![call.params.message];
        let task = Event::Task { id, context_id: id, status, artifacts: all_artifacts, history };
        // The echo and the history each hold the payload.
        to_json(&RpcResponse::new(call.id, task), 2 * request_bytes)
    }

    /// Passes events on as they come. Those that arrive during one write to the log share the next.
    fn relay(&'static self, rpc_id: u64, task_id: Uuid, events: Incoming) -> Body {
        let reads = events.into_data_stream().ready_chunks(READS_IN_A_WRITE);
        let state = (reads, Relay { rpc_id, task_id: task_id.to_string(), unparsed: Vec::new() });
        let frames = stream::try_unfold(state, move |(mut reads, mut relay)| async move {
            let Some(arrived) = reads.next().await else { return Ok(None) };
            for read in arrived {
                relay.unparsed.extend_from_slice(&read?);
            }
            let Relayed { for_log, for_client } = relay.take_whole_events()?;
            self.log.append(task_id, None, for_log).await?;
            Ok(Some((Frame::data(for_client.into()), (reads, relay))))
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

/// Rewrites the agent's stream for the client.
struct Relay {
    rpc_id: u64,
    task_id: String,
    /// What has been read from the agent. It can end in the middle of an event.
    unparsed: Vec<u8>,
}

struct Relayed {
    /// Only the text of the chunks.
    for_log: Vec<u8>,
    /// Server-sent events.
    for_client: Vec<u8>,
}

impl Relay {
    fn take_whole_events(&mut self) -> Result<Relayed> {
        let whole = memchr::memrchr(b'\n', &self.unparsed).map_or(0, |newline| newline + 1);
        let (mut for_log, mut for_client) = (Vec::new(), Vec::with_capacity(whole));
        for event in parse_events(&self.unparsed[..whole]) {
            let mut event = event?;
            event.set_ids(&self.task_id);
            if let Event::ArtifactUpdate { artifact, .. } = &event {
                for text in artifact.parts.iter().filter_map(|part| part.text) {
                    for_log.extend_from_slice(text.get().as_bytes());
                }
            }
            for_client.extend_from_slice(b"data: ");
            serde_json::to_writer(&mut for_client, &RpcResponse::new(self.rpc_id, event))?;
            for_client.extend_from_slice(b"\n\n");
        }
        self.unparsed.drain(..whole);
        Ok(Relayed { for_log, for_client })
    }
}

/// The events in whole lines of a server-sent event stream.
fn parse_events(lines: &[u8]) -> impl Iterator<Item = serde_json::Result<Event<'_>>> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', lines)
        .filter_map(move |end| lines[std::mem::replace(&mut start, end + 1)..end].strip_prefix(b"data:"))
        .map(|json| serde_json::from_slice(json).map(|response: RpcResponse| response.result))
}

fn to_json(value: &impl Serialize, payload_bytes: usize) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(payload_bytes + ENVELOPE_BYTES);
    serde_json::to_writer(&mut json, value)?;
    Ok(json)
}
