//! Far more callers at once than the gateway can serve.

use std::time::Duration;

use a2a_gateway_bench::Binding;

use crate::bench::Bench;
use crate::load::percentile_ms;
use crate::pressure::{Answers, Pressure};
use crate::report::Table;
use crate::rig::Rig;
use crate::rounds::interleave;
use crate::servers::Setup;

const TIME: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(1);

pub async fn run(bench: &Bench) -> Table {
    let most = bench.options.calls(5_000);
    // The default limit on open tasks is above any of these, so only the last case can be refused.
    let cases = [(most / 100, None), (most / 10, None), (most, None), (most, Some(most.div_ceil(10)))];
    let results = interleave(bench, &cases, async |(connections, open_tasks)| {
        let mut setup = Setup::new(bench.options.store, Binding::Jsonrpc);
        setup.settings.extend(open_tasks.map(|limit| format!("[limits]\nopen_tasks = {limit}\n")));
        let rig = Rig::with(bench, setup).await?;
        let pressure = Pressure { address: rig.address, connections, time: TIME, patience: PATIENCE };
        let Answers { mut served, mut refused, seconds } = rig.explain(pressure.apply().await)?;
        Ok([
            served.len() as f64 / seconds,
            percentile_ms(&mut served, 50),
            percentile_ms(&mut served, 99),
            refused.len() as f64 / seconds,
            percentile_ms(&mut refused, 50),
            percentile_ms(&mut refused, 99),
            rig.server.peak_mib()?,
        ])
    })
    .await;

    let mut table = Table::new(
        format!("Past saturation: {}, 1 KiB sends for {TIME:?}", bench.options.store),
        &[
            "connections",
            "`open_tasks`",
            "served/s",
            "p50 ms",
            "p99 ms",
            "refused/s",
            "refusal p50 ms",
            "refusal p99 ms",
            "peak MiB",
        ],
    );
    for ((connections, open_tasks), figures) in results {
        let limit = open_tasks.map_or("default".to_owned(), |limit| limit.to_string());
        table.figures([connections.to_string(), limit], figures);
    }
    table
}
