//! The ids of a task's messages, in the form that stores keep for an operator's search.

use std::sync::Arc;

use super::messages::MessageLog;

/// How many of a task's latest follow-ups can be found by their ids. The first message always can.
const FOLLOW_UPS: usize = 15;

/// How many bytes of an id are kept.
const ID_LENGTH: usize = 128;

/// One id on each line. It is empty for a task that has not changed since store format 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MessageIds(Arc<str>);

impl MessageIds {
    pub(crate) fn of(messages: &MessageLog) -> Self {
        let Some((first, follow_ups)) = messages.all().split_first() else { return Self::default() };
        let latest = &follow_ups[follow_ups.len().saturating_sub(FOLLOW_UPS)..];
        let mut lines = String::new();
        for entry in [first].into_iter().chain(latest) {
            lines.push_str(kept_part(&entry.sent.message.message_id));
            lines.push('\n');
        }
        Self(lines.into())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator('\n')
    }

    pub(crate) fn contains(&self, id: &str) -> bool {
        let wanted = kept_part(id);
        self.iter().any(|kept| kept == wanted)
    }

    pub(crate) fn as_column(&self) -> &str {
        &self.0
    }
}

/// Reads what [`MessageIds::as_column`] gave.
impl From<&str> for MessageIds {
    fn from(column: &str) -> Self {
        Self(column.into())
    }
}

fn kept_part(id: &str) -> &str {
    id[..id.floor_char_boundary(ID_LENGTH)].split('\n').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Message;
    use crate::task::{ClientMessage, Event};

    #[test]
    fn the_first_and_the_latest_messages_are_found_however_long_their_ids() {
        let (mut log, long) = (MessageLog::default(), "é".repeat(200));
        let ids: Vec<_> = (0..30).map(|number| format!("{number}{long}")).collect();
        for (position, id) in (1..).zip(&ids) {
            let message = Message { message_id: id.clone(), ..Message::default() }.into();
            log.apply(position, &Event::Received(ClientMessage { message, ..Default::default() }.into()));
        }
        let kept = MessageIds::of(&log);
        let found: Vec<_> = (0..30).filter(|&number| kept.contains(&ids[number])).collect();
        assert_eq!(found, Vec::from_iter([0].into_iter().chain(15..30)));
        assert!(!kept.contains("0") && !MessageIds::default().contains(""));
    }
}
