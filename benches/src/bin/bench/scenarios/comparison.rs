//! Servers that do the same work, beside one of them.

use a2a_gateway_bench::Binding;
use anyhow::Result;

use crate::bench::Bench;
use crate::chart::Headline;
use crate::client::Wire;
use crate::load::Sample;
use crate::report::{Table, figure, ratio};
use crate::rounds::{interleave, of};
use crate::servers::Server;

pub struct Comparison<'a> {
    pub title: String,
    /// What a sample's figures count.
    pub unit: &'a str,
    pub bindings: &'a [Binding],
    pub servers: &'a [Server],
    /// What the ratios refer to.
    pub peer: Server,
    /// The server that goes into the chart, and the work's name there.
    pub headline: Option<(Server, &'a str)>,
}

/// Each server on each of the bindings that it serves, less the rows that the options leave out.
pub fn cases(bench: &Bench, bindings: &[Binding], servers: &[Server]) -> Vec<(Binding, Server)> {
    let all = bindings.iter().flat_map(|&binding| servers.iter().map(move |&server| (binding, server)));
    all.filter(|&(binding, server)| {
        server.serves(binding) && bench.options.keeps_row(&Wire::from(binding).to_string(), server)
    })
    .collect()
}

impl Comparison<'_> {
    pub async fn run(self, bench: &Bench, round: impl AsyncFn(Binding, Server) -> Result<Sample>) -> Table {
        let cases = cases(bench, self.bindings, self.servers);
        let results = interleave(bench, &cases, async |(binding, server)| round(binding, server).await).await;

        let (cpu, rate) = (format!("CPU µs a {}", self.unit), format!("{}s/s", self.unit));
        let mut table = Table::new(
            self.title,
            &[
                "client",
                "server",
                &cpu,
                "work over peer's",
                &rate,
                "rate over peer's",
                "p50 ms",
                "p99 ms",
                "peak MiB",
            ],
        );
        for &((binding, server), own) in &results {
            let client = Wire::from(binding).to_string();
            let peer = of(&results, (binding, self.peer));
            if let (Some((_, work)), Some(peer)) = (self.headline.filter(|&(shown, _)| shown == server), peer)
            {
                bench.headlines.borrow_mut().push(Headline {
                    work: format!("{work}, {client}"),
                    peer: self.peer.to_string(),
                    own_us: own.cpu_us,
                    peer_us: peer.cpu_us,
                });
            }
            let leading = [
                client,
                server.to_string(),
                figure(own.cpu_us),
                ratio(peer.map_or(f64::NAN, |peer| peer.cpu_us / own.cpu_us)),
                figure(own.per_second),
                ratio(peer.map_or(f64::NAN, |peer| own.per_second / peer.per_second)),
            ];
            table.figures(leading, [own.p50_ms, own.p99_ms, own.peak_mib]);
        }
        table
    }
}
