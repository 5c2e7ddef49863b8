//! What calls and probes have shown about one replica. No I/O.

use std::time::Duration;

use tokio::time::Instant;

use crate::agents::Health;
use crate::net::Backoff;

/// Failed messages in a row after which new conversations prefer other replicas. One may be the request's fault.
const FAILURES_TO_AVOID: u32 = 3;

/// Between the probes of a replica that is down, and before one that keeps failing gets new conversations again.
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(10) };

/// What one call has shown. A reason never quotes a message.
pub enum Observation {
    /// The agent took a message, or refused it for a fault of the request.
    Works,
    /// The agent is there, but did not take a message.
    Fails(String),
    /// A message met something that suggests an outage, although it may have reached the agent.
    FailsAndMayBeAway(String),
    /// The agent seems to be away.
    Away(String),
}

#[derive(Default)]
pub(super) struct HealthRecord {
    /// Only a probe ends an outage, because a server that is shutting down still answers its older calls.
    outage: Option<Outage>,
    failures: Option<Failures>,
}

struct Outage {
    reason: String,
    since: Instant,
    last_sign: Instant,
    failed_probes: u32,
    next_probe: Instant,
}

/// Messages that failed in a row.
struct Failures {
    reason: String,
    count: u32,
    avoided_until: Instant,
}

impl HealthRecord {
    pub(super) fn note(&mut self, observation: Observation, now: impl Fn() -> Instant) {
        match observation {
            Observation::Works => self.failures = None,
            Observation::Fails(reason) => self.note_failure(reason, now()),
            Observation::FailsAndMayBeAway(reason) => {
                self.note_failure(reason.clone(), now());
                self.note_outage(reason, now());
            }
            Observation::Away(reason) => _ = self.note_outage(reason, now()),
        }
    }

    pub(super) fn note_failed_probe(&mut self, reason: String, now: Instant) {
        let outage = self.note_outage(reason, now);
        outage.failed_probes = outage.failed_probes.saturating_add(1);
        outage.next_probe = now + BACKOFF.delay(outage.failed_probes, fastrand::f64());
    }

    /// Ends the outage, unless there has been a new sign of it since the probe `started`.
    pub(super) fn note_passed_probe(&mut self, started: Instant) {
        let ended = self.outage.take_if(|outage| outage.last_sign <= started);
        // A real outage explains the messages that failed as it began.
        if ended.is_some_and(|outage| outage.failed_probes > 0) {
            self.failures = None;
        }
    }

    /// When the outage began, if there is one.
    pub(super) fn down_since(&self) -> Option<Instant> {
        self.outage.as_ref().map(|outage| outage.since)
    }

    pub(super) fn is_probe_due(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.next_probe <= Instant::now())
    }

    pub(super) fn takes_new_conversations(&self) -> bool {
        self.outage.is_none() && self.failures.as_ref().is_none_or(|it| it.avoided_until <= Instant::now())
    }

    pub(super) fn keeps_failing(&self) -> bool {
        self.failures.as_ref().is_some_and(|failures| failures.count >= FAILURES_TO_AVOID)
    }

    pub(super) fn summary(&self) -> (Health, Option<String>) {
        match (&self.outage, &self.failures) {
            (Some(outage), _) => (Health::Down, Some(outage.reason.clone())),
            (None, Some(Failures { count: 1, reason, .. })) => {
                (Health::Degraded, Some(format!("its last message failed: {reason}")))
            }
            (None, Some(Failures { count, reason, .. })) => {
                (Health::Degraded, Some(format!("its last {count} messages failed: {reason}")))
            }
            (None, None) => (Health::Up, None),
        }
    }

    fn note_failure(&mut self, reason: String, now: Instant) {
        let count = self.failures.as_ref().map_or(1, |failures| failures.count.saturating_add(1));
        let over = count.checked_sub(FAILURES_TO_AVOID);
        let pause = over.map_or(Duration::ZERO, |over| BACKOFF.delay(over + 1, fastrand::f64()));
        self.failures = Some(Failures { reason, count, avoided_until: now + pause });
    }

    fn note_outage(&mut self, reason: String, now: Instant) -> &mut Outage {
        let new = || Outage {
            reason: String::new(),
            since: now,
            last_sign: now,
            failed_probes: 0,
            next_probe: now,
        };
        let outage = self.outage.get_or_insert_with(new);
        (outage.reason, outage.last_sign) = (reason, now);
        outage
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(record: &HealthRecord) -> Health {
        record.summary().0
    }

    #[tokio::test(start_paused = true)]
    async fn a_replica_that_passes_its_probes_but_fails_its_messages_is_never_up() {
        let mut record = HealthRecord::default();
        for failures in 1..=5 {
            record.note(Observation::FailsAndMayBeAway("HTTP 502".into()), Instant::now);
            assert_eq!(health(&record), Health::Down);
            record.note_passed_probe(Instant::now());
            assert_eq!(health(&record), Health::Degraded);
            assert_eq!(record.takes_new_conversations(), failures < FAILURES_TO_AVOID);
        }
        tokio::time::advance(2 * BACKOFF.longest).await;
        assert!(record.takes_new_conversations());
        record.note(Observation::Works, Instant::now);
        assert_eq!(record.summary(), (Health::Up, None));
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_probe_that_began_after_the_last_sign_of_an_outage_ends_it() {
        let (mut record, too_early) = (HealthRecord::default(), Instant::now());
        tokio::time::advance(Duration::from_millis(1)).await;
        record.note(Observation::FailsAndMayBeAway("HTTP 502".into()), Instant::now);
        record.note_passed_probe(too_early);
        assert!(record.is_probe_due());
        record.note_failed_probe("HTTP 502".into(), Instant::now());
        assert!(!record.is_probe_due() && health(&record) == Health::Down);
        record.note_passed_probe(Instant::now());
        assert_eq!(health(&record), Health::Up);
    }
}
