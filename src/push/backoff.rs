//! How long a failing webhook waits.

use std::time::Duration;

use crate::net::Backoff;

const BACKOFF: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(3600) };

/// A receiver cannot keep a task from expiring for ever.
const LONGEST_ASKED: Duration = Duration::from_secs(6 * 3600);

/// The wait after the `failures`th failure in a row. `jitter`, from 0 to 1, keeps webhooks that failed
/// together from returning together.
pub(super) fn wait(failures: u32, asked: Duration, jitter: f64) -> Duration {
    BACKOFF.delay(failures, jitter).max(asked.min(LONGEST_ASKED))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::push::Settings;

    #[test]
    fn doubles_from_a_second_to_an_hour_and_lasts_a_day() {
        let seconds = |failures| wait(failures, Duration::ZERO, 0.5).as_secs();
        assert_eq!([1, 2, 3, 12, 13, u32::MAX].map(seconds), [1, 2, 4, 2048, 3600, 3600]);
        assert_eq!((1..Settings::default().attempts.get()).map(seconds).sum::<u64>() / 3600, 24);
        assert_eq!([0.0, 1.0].map(|jitter| wait(3, Duration::ZERO, jitter).as_secs()), [3, 5]);
    }

    #[test]
    fn honours_retry_after_within_reason() {
        assert_eq!(wait(1, Duration::from_secs(90), 0.0), Duration::from_secs(90));
        assert_eq!(wait(1, Duration::MAX, 0.0), LONGEST_ASKED);
    }
}
