//! The last hour's figures, for the console. Prometheus's buckets are too wide to give true percentiles.

mod series;
mod tally;

pub(crate) use series::KEPT_FOR;
pub(super) use series::Series;
pub(crate) use tally::{Percentiles, Tally};

use crate::task::Millis;

/// The name of the series that has all requests and turns.
pub(crate) const ALL_TRAFFIC: &str = "all";

/// The length of its slices.
pub(crate) const TRAFFIC_SLICE: Millis = 5000;

/// There is a series for each address of each agent, so those have few slices.
const ADDRESS_SLICE: Millis = 10 * 60 * 1000;

/// The series with all requests and turns.
pub(super) struct Traffic(pub Series);

impl Default for Traffic {
    fn default() -> Self {
        Self(Series::new(ALL_TRAFFIC.to_owned(), TRAFFIC_SLICE))
    }
}

/// The name of the series that has the turns at one of an agent's addresses.
pub(crate) fn address_series(agent: &str, url: &str) -> String {
    format!("{agent} {url}")
}

pub(super) fn new_address_series(agent: &str, url: &str) -> Series {
    Series::new(address_series(agent, url), ADDRESS_SLICE)
}
