//! Measures one task by its events.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use super::Usage;
use crate::protocol::{Content, MessageOutcome, Part, TaskState};
use crate::store::{Consumer, Total, Totals};
use crate::task::{ClientMessage, Event, Millis, Stage, TaskRecord};

/// Adds up one task's usage. It lives as long as the task's runner.
pub(crate) struct Meter {
    /// When the message arrived that the agent is working on.
    turn_began: Option<Millis>,
    /// The bytes of the agent's output since the last count. Summing them here spares each token a lock.
    bytes_out: usize,
}

impl Meter {
    pub(crate) fn new(record: &TaskRecord) -> Self {
        let running = record.messages.all().iter().find(|entry| entry.stage == Stage::Running);
        Self { turn_began: running.map(|entry| entry.sent.at), bytes_out: 0 }
    }

    /// Counts `events`, after which the task is `record`. A message counts once it may have reached the agent.
    pub(crate) fn count(
        &mut self,
        usage: &Usage,
        events: &[Event],
        record: &TaskRecord,
        now: impl Fn() -> Millis,
    ) {
        let mut totals = Totals::default();
        for event in events {
            let arrived = match event {
                Event::Accepted { received, .. }
                | Event::Replied { received, .. }
                | Event::Errored { received, .. } => record
                    .messages
                    .at(*received)
                    .inspect(|entry| _ = self.turn_began.get_or_insert(entry.sent.at)),
                Event::Refused { received, error } if error.outcome == Some(MessageOutcome::Unknown) => {
                    record.messages.at(*received)
                }
                _ => None,
            };
            if let Some(entry) = arrived {
                totals.add(Total::Messages, 1);
                totals.add(Total::BytesIn, bytes(&entry.sent.message.parts) as i64);
            }
            let is_output = |it: &Event| {
                matches!(
                    it,
                    Event::Artifact(_) | Event::Said { .. } | Event::Replied { .. } | Event::Status(_)
                )
            };
            if is_output(event) {
                self.bytes_out += bytes(event.parts());
            }
            if let Event::Status(change) = event
                && let Some(outcome) = outcome(change.status.state())
                && let Some(began) = self.turn_began.take()
            {
                totals.add(outcome, 1);
                totals.add(Total::Millis, (now() - began).max(0));
            }
        }
        if totals != Totals::default()
            && let Some(message) = record.messages.latest()
        {
            totals.add(Total::BytesOut, std::mem::take(&mut self.bytes_out) as i64);
            usage.add(now(), consumer(record, message), totals);
        }
    }
}

fn consumer(record: &TaskRecord, message: &ClientMessage) -> Consumer {
    static NO_GROUPS: LazyLock<Arc<str>> = LazyLock::new(|| "[]".into());

    let user = record.lineage().map(|lineage| &lineage.user);
    let of_user = user.into_iter().flat_map(|user| &user.entitlements.groups);
    let groups: BTreeSet<_> = message.entitlements().groups.iter().chain(of_user).collect();
    Consumer {
        owner: record.owner.clone(),
        user: user.map_or(&record.owner.caller, |user| &user.name).clone(),
        groups: if groups.is_empty() {
            NO_GROUPS.clone()
        } else {
            serde_json::json!(groups).to_string().into()
        },
    }
}

fn outcome(state: TaskState) -> Option<Total> {
    match state {
        TaskState::Completed => Some(Total::Completed),
        TaskState::Failed => Some(Total::Failed),
        TaskState::Canceled => Some(Total::Canceled),
        TaskState::Rejected => Some(Total::Rejected),
        TaskState::InputRequired | TaskState::AuthRequired => Some(Total::Interrupted),
        _ => None,
    }
}

fn bytes(parts: &[Part]) -> usize {
    let of_part = |part: &Part| match (&part.content, part.as_stored_file()) {
        (_, Some(file)) => file.size,
        (Some(Content::Text(text) | Content::Url(text)), _) => text.len(),
        (Some(Content::Raw(bytes)), _) => bytes.len(),
        (Some(Content::Data(data)), _) => data.as_str().len(),
        (None, _) => 0,
    };
    parts.iter().map(of_part).sum()
}
