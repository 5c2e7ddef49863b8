//! One node's tallies of one subject over the last hour.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::tally::Tally;
use crate::store::Figures;
use crate::task::Millis;

/// How far back a series goes.
pub(crate) const KEPT_FOR: Millis = 3600 * 1000;

/// Time is cut into *slices* by the wall clock, so that those of all nodes line up.
pub(in crate::telemetry) struct Series {
    name: String,
    slice_length: Millis,
    slices: Mutex<Slices>,
}

#[derive(Default)]
struct Slices {
    /// Oldest first, with their starts. Encoded, since that takes a fraction of the memory.
    ended: VecDeque<(Millis, Vec<u8>)>,
    latest: Option<(Millis, Tally)>,
    changed_at: Millis,
}

impl Series {
    pub(in crate::telemetry) fn new(name: String, slice_length: Millis) -> Self {
        Self { name, slice_length, slices: Mutex::default() }
    }

    pub(in crate::telemetry) fn count(&self, change: impl FnOnce(&mut Tally)) {
        self.count_at(jiff::Timestamp::now().as_millisecond(), change);
    }

    fn count_at(&self, now: Millis, change: impl FnOnce(&mut Tally)) {
        let (slices, start) = (&mut *self.slices.lock(), now - now.rem_euclid(self.slice_length));
        if let Some((its_start, tally)) = slices.latest.take_if(|(its_start, _)| *its_start < start) {
            slices.ended.push_back((its_start, tally.encode()));
            while slices.ended.pop_front_if(|(its_start, _)| *its_start < start - KEPT_FOR).is_some() {}
        }
        change(&mut slices.latest.get_or_insert_with(|| (start, Tally::default())).1);
        slices.changed_at = now;
    }

    /// The slices in which something was counted at `time` or later.
    pub(in crate::telemetry) fn changed_since(&self, time: Millis) -> Vec<Figures> {
        let slices = self.slices.lock();
        if slices.changed_at < time {
            return Vec::new();
        }
        let ended = slices.ended.iter().rev().take_while(|(start, _)| start + self.slice_length > time);
        let latest = slices.latest.iter().map(|(start, tally)| (*start, tally.encode()));
        let figures = |(start, content)| Figures { series: self.name.clone(), start, content };
        latest.chain(ended.cloned()).map(figures).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_keeps_an_hour_and_gives_only_what_has_changed() {
        let series = Series::new("all".into(), 5000);
        (0..7200).for_each(|second| series.count_at(second * 1000, |tally| tally.requests += 1));
        let since = |time| {
            let requests = |slice: Figures| (slice.start, Tally::decode(&slice.content).unwrap().requests);
            Vec::from_iter(series.changed_since(time).into_iter().map(requests))
        };
        assert_eq!(since(0).len(), 721);
        assert_eq!(since(7_194_000), [(7_195_000, 5), (7_190_000, 5)]);
        assert_eq!(since(7_199_001), []);
    }
}
