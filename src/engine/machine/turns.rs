//! What became of each message that clients sent to a task.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::clock::millis;
use crate::engine::retry;
use crate::protocol::{Message, Timestamp};
use crate::task::{Event, Millis, Owner, Position, Turn};

#[derive(Default)]
pub(in crate::engine) struct Turns {
    all: Vec<Entry>,
    /// Every entry before this one is settled.
    first_unsettled: usize,
}

pub(super) struct Entry {
    pub position: Position,
    pub turn: Arc<Turn>,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// It has provably not reached the agent.
    Queued,
    /// It may have.
    Dispatched,
    Running,
    Ended(Millis),
    Refused,
}

impl Turns {
    pub(in crate::engine) fn apply(&mut self, position: Position, event: &Event) {
        match event {
            Event::Received(turn) => {
                self.all.push(Entry { position, turn: turn.clone(), stage: Stage::Queued });
            }
            Event::Dispatched => self.move_next(Stage::Dispatched),
            Event::Undelivered => self.move_next(Stage::Queued),
            Event::Accepted { turn, .. } => self.settle(*turn, Stage::Running),
            Event::Replied { turn, at, .. } => self.settle(*turn, Stage::Ended(*at)),
            Event::Refused { turn, .. } => self.settle(*turn, Stage::Refused),
            Event::Status(change) if change.status.state().ends_turn() => {
                let ended = Stage::Ended(change.status.timestamp.map_or(0, Timestamp::as_millis));
                self.all.iter_mut().filter(|e| e.stage == Stage::Running).for_each(|e| e.stage = ended);
            }
            _ => {}
        }
    }

    /// The messages that the agent has yet to take or refuse, oldest first.
    pub(super) fn unsettled(&self) -> impl Iterator<Item = &Entry> {
        self.all[self.first_unsettled..].iter().filter(|entry| entry.is_unsettled())
    }

    /// The message that is next to be delivered, or on its way.
    pub(super) fn next(&self) -> Option<&Entry> {
        self.all.get(self.first_unsettled)
    }

    /// The last message that was not refused.
    pub(super) fn latest(&self) -> Option<&Turn> {
        self.all.iter().rfind(|entry| entry.stage != Stage::Refused).map(|entry| &*entry.turn)
    }

    /// Whether a retry of the task's first message joins it.
    pub(in crate::engine) fn first_stands(&self, now: Millis, window: Duration) -> bool {
        self.all.first().is_some_and(|entry| entry.stands(now, window))
    }

    /// The earlier message that `turn` is a retry of.
    pub(super) fn repeated_by(
        &self,
        turn: &Turn,
        owner: &Owner,
        is_over: bool,
        window: Duration,
    ) -> Option<Position> {
        let earlier = if turn.has_no_id {
            // Only the words can tell, and the same words to a new question are a new answer.
            let last = self.all.iter().rfind(|entry| entry.stage != Stage::Refused)?;
            let is_answered = matches!(last.stage, Stage::Ended(_)) && !is_over;
            Some(last).filter(|last| !is_answered && last.turn.message.parts == turn.message.parts)?
        } else {
            let is_same = |other: &Message| {
                other.message_id == turn.message.message_id
                    && retry::key(owner, other) == retry::key(owner, &turn.message)
            };
            self.all.get(1..)?.iter().rfind(|entry| is_same(&entry.turn.message))?
        };
        // The same instant means the very same request, which another node has passed on twice.
        let is_same_request = earlier.turn.at == turn.at && earlier.stage != Stage::Refused;
        (is_same_request || earlier.stands(turn.at, window)).then_some(earlier.position)
    }

    fn move_next(&mut self, stage: Stage) {
        if let Some(entry) = self.all.get_mut(self.first_unsettled) {
            entry.stage = stage;
        }
    }

    fn settle(&mut self, position: Position, stage: Stage) {
        if let Some(entry) = self.all[self.first_unsettled..].iter_mut().find(|e| e.position == position) {
            entry.stage = stage;
        }
        self.first_unsettled +=
            self.all[self.first_unsettled..].iter().take_while(|e| !e.is_unsettled()).count();
    }
}

impl Entry {
    fn is_unsettled(&self) -> bool {
        matches!(self.stage, Stage::Queued | Stage::Dispatched)
    }

    fn stands(&self, now: Millis, window: Duration) -> bool {
        match self.stage {
            Stage::Refused => false,
            Stage::Ended(at) => !window.is_zero() && now < at + millis(window),
            Stage::Queued | Stage::Dispatched | Stage::Running => true,
        }
    }
}
