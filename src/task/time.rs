//! Wall-clock times as they are stored. Spans of time are always a `Duration`.

use std::time::Duration;

/// A moment, in milliseconds since the Unix epoch.
pub(crate) type Millis = i64;

/// How long ago `then` was. Zero if the clock has been set back since.
pub(crate) fn elapsed(then: Millis, now: Millis) -> Duration {
    Duration::from_millis(now.saturating_sub(then).try_into().unwrap_or(0))
}

/// The moment that lies `span` before `now`.
pub(crate) fn time_before(now: Millis, span: Duration) -> Millis {
    now.saturating_sub(span.as_millis().try_into().unwrap_or(Millis::MAX))
}
