//! Whether an event costs more as its stream grows. The peer is absent: one long stream takes it a minute.

use a2a_gateway_bench::{Binding, chunk_text};
use anyhow::{Result, ensure};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::json;

use crate::dialect::{Template, rpc, send_params};
use crate::http::Connection;
use crate::load::{Sample, measure};
use crate::reply::{COMPLETED, Parts, Rpc, Status, Task, parse};
use crate::report::{Table, figure, ratio};
use crate::rig::{Bench, Rig, Server};
use crate::rounds::interleave;

const SHORT: usize = 3_000;
const LONG: usize = 30_000;

/// A round has this many chunks at either length, so both leave as much in the store.
const CHUNKS_IN_A_ROUND: usize = 60_000;

pub async fn run(bench: &Bench) -> Result<Table> {
    let gateways =
        bench.options.servers.iter().filter(|server| matches!(server, Server::Memory | Server::Sqlite));
    let cases: Vec<_> = gateways.flat_map(|&server| [(server, SHORT), (server, LONG)]).collect();
    let results = interleave(bench, &cases, async |(server, chunks)| {
        let rig = Rig::start(bench, server, Binding::Jsonrpc).await?;
        rig.explain(round(&rig, chunks, bench.options.calls(CHUNKS_IN_A_ROUND / chunks)).await)
    })
    .await?;

    let mut table = Table::new(
        "A burst of 64-byte chunks, streamed over JSON-RPC",
        &["server", "chunks", "CPU µs a chunk", "over the short stream", "chunks/s", "peak MiB"],
    );
    let mut short_us = f64::NAN;
    for ((server, chunks), samples) in results {
        let stream = Sample::median(&samples);
        let cpu_us = stream.cpu_us / chunks as f64;
        if chunks == SHORT {
            short_us = cpu_us;
        }
        table.row([
            server.to_string(),
            chunks.to_string(),
            figure(cpu_us),
            ratio(cpu_us / short_us),
            figure(stream.per_second * chunks as f64),
            figure(stream.peak_mib),
        ]);
    }
    Ok(table)
}

async fn round(rig: &Rig<'_>, chunks: usize, streams: usize) -> Result<Sample> {
    let params = send_params(json!({"text": format!("burst {chunks}")}));
    let request = Template::new(&rpc("SendStreamingMessage", params));
    let mut connection = [Connection::open(rig.server.port).await?];
    measure(&rig.server, &mut connection, streams, async |connection, _| {
        let progress = read_stream(connection, &request).await?;
        ensure!(progress.chunks == chunks, "{} of {chunks} chunks arrived", progress.chunks);
        ensure!(progress.completed, "the stream ended before its task had completed");
        Ok(())
    })
    .await
}

async fn read_stream(connection: &mut Connection, request: &Template) -> Result<Progress> {
    let mut body = connection.post_for_stream("/", request.with_new_id()).await?;
    let mut progress = Progress::default();
    let mut unread = Vec::new();
    while let Some(frame) = body.frame().await {
        unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &unread) {
            if let Some(data) = unread[start..end].strip_prefix(b"data:") {
                progress.apply(parse::<Rpc<Event>>(data)?.result)?;
            }
            start = end + 1;
        }
        unread.drain(..start);
    }
    Ok(progress)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "'de: 'a")]
enum Event<'a> {
    Task(Task<'a>),
    ArtifactUpdate { artifact: Parts<'a> },
    StatusUpdate { status: Status<'a> },
}

#[derive(Default)]
struct Progress {
    chunks: usize,
    completed: bool,
}

impl Progress {
    fn apply(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Task(task) => task.artifacts.iter().try_for_each(|artifact| self.count(artifact))?,
            Event::ArtifactUpdate { artifact } => self.count(&artifact)?,
            Event::StatusUpdate { status } => self.completed = status.state == COMPLETED,
        }
        Ok(())
    }

    fn count(&mut self, artifact: &Parts) -> Result<()> {
        for part in &artifact.parts {
            ensure!(
                part.text == chunk_text(self.chunks),
                "expected chunk {}, got {}",
                self.chunks,
                part.text
            );
            self.chunks += 1;
        }
        Ok(())
    }
}
