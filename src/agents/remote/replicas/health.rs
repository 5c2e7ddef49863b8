//! When a replica is taken out, and when it is probed. No I/O.

use std::time::Duration;

use tokio::time::Instant;

use crate::agents::AgentError;

/// Broken or invalid answers in a row that take a replica out. One such answer may be the request's fault.
const STRIKES: u32 = 3;

/// Before the first probe. It doubles until a call has worked.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Health {
    standing: Standing,
    strikes: u32,
    last_pause: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    #[default]
    In,
    OutUntil(Instant),
    Probing,
}

impl Health {
    pub(super) fn is_in(&self) -> bool {
        self.standing == Standing::In
    }

    pub(super) fn note(&mut self, error: Option<&AgentError>, now: impl Fn() -> Instant) {
        match error {
            None | Some(AgentError::Refused(_)) => *self = Self::default(),
            // The credentials may be one caller's, and say nothing of the replica.
            Some(AgentError::Credentials(_)) => {}
            Some(_) if !self.is_in() => {}
            Some(AgentError::Undelivered { retry_after, .. }) => self.take_out(now(), *retry_after),
            Some(AgentError::Broken(_) | AgentError::Invalid(_)) => {
                self.strikes = self.strikes.saturating_add(1);
                if self.strikes >= STRIKES {
                    self.take_out(now(), None);
                }
            }
        }
    }

    /// Whether a probe is due. If so, the caller makes it, and reports to [`end_probe`](Self::end_probe).
    pub(super) fn start_probe(&mut self, now: impl Fn() -> Instant) -> bool {
        let is_due = matches!(self.standing, Standing::OutUntil(until) if until <= now());
        if is_due {
            self.standing = Standing::Probing;
        }
        is_due
    }

    /// Says whether the probe has brought the replica back. Its record stays until a call has worked.
    pub(super) fn end_probe(&mut self, has_passed: bool, now: Instant) -> bool {
        if self.standing != Standing::Probing {
            return false;
        }
        match has_passed {
            true => self.standing = Standing::In,
            false => self.take_out(now, None),
        }
        has_passed
    }

    fn take_out(&mut self, now: Instant, asked: Option<Duration>) {
        self.last_pause =
            (self.last_pause * 2).max(asked.unwrap_or_default()).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.standing = Standing::OutUntil(now + self.last_pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_passes_its_probe_but_fails_its_calls_stays_out_ever_longer() {
        let (mut health, mut now) = (Health::default(), Instant::now());
        let broken = AgentError::Broken("".into());
        (0..2).for_each(|_| health.note(Some(&broken), || now));
        for millis in [500, 1000, 2000, 4000, 8000, 10_000, 10_000] {
            assert!(health.is_in());
            health.note(Some(&broken), || now);
            now += Duration::from_millis(millis);
            assert!(!health.start_probe(|| now - Duration::from_millis(1)));
            assert!(health.start_probe(|| now) && !health.start_probe(|| now));
            assert!(health.end_probe(true, now));
        }
        health.note(None, || now);
        health.note(Some(&broken), || now);
        assert!(health.is_in());
    }

    #[test]
    fn a_callers_bad_credentials_take_no_replica_out() {
        let (mut health, refused) = (Health::default(), AgentError::Credentials("".into()));
        (0..10).for_each(|_| health.note(Some(&refused), Instant::now));
        assert!(health.is_in());
    }
}
