//! How long to wait before something that keeps failing is tried again.

use std::time::Duration;

/// A delay that doubles with each failure in a row.
#[derive(Clone, Copy)]
pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The delay after so many failures, from one. `jitter`, from 0 to 1, moves it by up to a quarter either
    /// way, so that those who failed together do not return together.
    pub(crate) fn delay(self, failures: u32, jitter: f64) -> Duration {
        let doubled = self.first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        doubled.min(self.longest).mul_f64(0.75 + jitter / 2.0)
    }
}
