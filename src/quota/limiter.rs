//! Rate limits for any number of accounts, in bounded memory.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use serde::{Deserialize, Deserializer};
use tokio::time::Instant;

use crate::protocol::{Error, ErrorKind};

/// The most accounts that are tracked. An evicted one only gets its full burst back.
const ACCOUNTS: usize = 50_000;

/// One request every `interval`, of which `burst` can be saved up.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rate {
    pub interval: Duration,
    pub burst: u32,
}

impl Rate {
    pub(crate) fn per_minute(count: NonZeroU32) -> Self {
        Self { interval: Duration::from_secs(60) / count.get(), burst: count.get() }
    }

    /// A rate whose burst is one second's worth of requests.
    pub(crate) fn per_second(count: f64) -> Self {
        Self { interval: Duration::from_secs_f64(count.recip()), burst: count.ceil() as u32 }
    }

    pub(crate) fn shared_by(self, nodes: usize) -> Self {
        let nodes = u32::try_from(nodes).unwrap_or(u32::MAX).max(1);
        Self { interval: self.interval.saturating_mul(nodes), burst: self.burst.div_ceil(nodes) }
    }

    /// How long an account must wait, if its past requests are used up at its rate by `paid_at`.
    fn wait(self, paid_at: Instant, now: Instant) -> Duration {
        (paid_at - now).saturating_sub(self.interval.saturating_mul(self.burst - 1))
    }
}

/// The generic cell rate algorithm (GCRA). An account's whole state is the time at which its full burst is
/// available again.
pub(crate) struct Limiter(Cache<Arc<str>, Arc<Mutex<Instant>>>);

impl Limiter {
    pub(crate) fn new() -> Self {
        Self(Cache::new(ACCOUNTS))
    }

    /// Counts a request, or says how long it must wait.
    pub(crate) fn take(&self, account: &Arc<str>, rate: Rate) -> Result<(), Duration> {
        let now = Instant::now();
        let Ok(paid_at) = self.0.get_or_insert_with(account, || Ok::<_, Infallible>(Arc::new(now.into())));
        let mut paid_at = paid_at.lock();
        let wait = rate.wait(*paid_at, now);
        if !wait.is_zero() {
            return Err(wait);
        }
        *paid_at = now.max(*paid_at) + rate.interval;
        Ok(())
    }

    /// Undoes [`take`](Self::take), for a request that was refused afterwards.
    pub(super) fn give_back(&self, account: &Arc<str>, rate: Rate) {
        self.0.get(account).inspect(|paid_at| *paid_at.lock() -= rate.interval);
    }

    pub(crate) fn clear(&self) {
        self.0.clear();
    }

    pub(crate) fn is_spent(&self, account: &Arc<str>, rate: Rate) -> bool {
        self.0.get(account).is_some_and(|paid_at| !rate.wait(*paid_at.lock(), Instant::now()).is_zero())
    }
}

/// Reads a setting's requests per second.
pub(crate) fn read_rate<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let rate = Some(f64::deserialize(from)?).filter(|rate| (1e-5..=1e9).contains(rate));
    rate.map(Some)
        .ok_or_else(|| serde::de::Error::custom("the rate must be above zero; leave it out for no limit"))
}

pub(crate) fn refusal(why: &str, wait: Duration) -> Error {
    Error { retry_after: Some(wait), ..Error::new(ErrorKind::RateLimited, format!("{why}; try again later")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate { interval: Duration::from_secs(1), burst: 4 };

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_the_rate() {
        let limiter = Limiter::new();
        let taken = |name: &str, rate| (0..99).filter(|_| limiter.take(&name.into(), rate).is_ok()).count();
        assert_eq!((taken("a", RATE), taken("b", RATE), taken("c", RATE.shared_by(2))), (4, 4, 2));
        assert_eq!(limiter.take(&"a".into(), RATE), Err(RATE.interval));
        tokio::time::advance(RATE.interval * 2).await;
        assert_eq!((taken("a", RATE), taken("c", RATE.shared_by(2))), (2, 1));
        tokio::time::advance(RATE.interval * 100).await;
        assert_eq!(taken("a", RATE), 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_crowd_neither_fills_memory_nor_frees_a_busy_account() {
        let (limiter, busy) = (Limiter::new(), "busy".into());
        let mut taken = 0;
        for visitor in 0..ACCOUNTS * 2 {
            limiter.take(&visitor.to_string().into(), RATE).unwrap();
            taken += u32::from(visitor % 100 == 0 && limiter.take(&busy, RATE).is_ok());
        }
        assert_eq!(taken, RATE.burst);
        assert!(limiter.0.len() < ACCOUNTS * 11 / 10);
    }
}
