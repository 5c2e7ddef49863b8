//! Blocking sends, beside the peer.

use a2a_gateway_bench::Binding;
use a2a_pb::protojson::Part;
use anyhow::{Context, Result};
use futures::future::try_join_all;

use crate::client::{Client, Wire, raw_part, text_part};
use crate::load::{Sample, measure};
use crate::report::{Table, figure, ratio};
use crate::rig::{Bench, Rig, Server};
use crate::rounds::interleave;

/// One round of sends.
pub struct Workload {
    pub part: Part,
    pub connections: usize,
    pub calls: usize,
}

impl Workload {
    pub async fn round(&self, rig: &Rig<'_>, wire: Wire) -> Result<Sample> {
        let clients = (0..self.connections).map(|_| Client::connect(rig.server.port, wire, &self.part));
        let mut clients = rig.explain(try_join_all(clients).await)?;
        let sample = measure(&rig.server, &mut clients, self.calls, async |client, _| client.send().await);
        rig.explain(sample.await.with_context(|| format!("over {wire}")))
    }
}

pub async fn small(bench: &Bench) -> Result<Table> {
    let workload = Workload { part: text_part(1 << 10), connections: 32, calls: bench.options.calls(8_000) };
    compare(bench, "1 KiB of text", &workload, &bench.options.bindings).await
}

pub async fn large(bench: &Bench) -> Result<Table> {
    let workload = Workload { part: raw_part(1 << 20), connections: 4, calls: bench.options.calls(64) };
    let mut bindings = bench.options.bindings.clone();
    bindings.retain(|&binding| binding != Binding::Rest);
    compare(bench, "a 1 MiB raw part", &workload, &bindings).await
}

async fn compare(bench: &Bench, what: &str, workload: &Workload, bindings: &[Binding]) -> Result<Table> {
    let servers = &bench.options.servers;
    let cases: Vec<_> =
        bindings.iter().flat_map(|&binding| servers.iter().map(move |&server| (binding, server))).collect();
    let results = interleave(bench, &cases, async |(binding, server)| {
        workload.round(&Rig::start(bench, server, binding).await?, binding.into()).await
    })
    .await?;

    let Workload { calls, connections, .. } = workload;
    let mut table = Table::new(
        format!("Blocking send of {what}: {calls} calls on {connections} connections"),
        &["client", "server", "CPU µs a call", "work over peer's", "calls/s", "p50 ms", "p99 ms", "peak MiB"],
    );
    for ((binding, server), samples) in &results {
        let own = Sample::median(samples);
        let peer = results.iter().find(|(case, _)| *case == (*binding, Server::Peer));
        let over_peer = peer.map(|(_, samples)| ratio(Sample::median(samples).cpu_us / own.cpu_us));
        let leading = [
            Wire::from(*binding).to_string(),
            server.to_string(),
            figure(own.cpu_us),
            over_peer.unwrap_or_default(),
        ];
        table.row(
            leading.into_iter().chain([own.per_second, own.p50_ms, own.p99_ms, own.peak_mib].map(figure)),
        );
    }
    Ok(table)
}
