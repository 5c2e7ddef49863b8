//! One task's state machine. [`Machine`] describes its states, and how to drive it.
//!
//! [`dispatch`] routes each input to one of the files below, each of which uses only those after it.
//!
//! | file | its job |
//! |---|---|
//! | [`cancel`] | passes a cancel on to the agent |
//! | [`delivery`] | gets each message to the agent, at most once |
//! | [`following`] | follows the agent's task, by its stream or by polling |
//! | [`finishing`] | holds a turn's final status back until nothing more can come |
//! | [`snapshots`] | catches up with the agent's task as it was read |
//! | [`content`] | turns the agent's updates into events |
//! | [`ending`] | records statuses, and ends turns and tasks |
//! | [`state`], [`phase`], [`timers`], [`io`] | the data |

mod cancel;
mod content;
mod delivery;
mod dispatch;
mod ending;
mod finishing;
mod following;
mod io;
mod phase;
mod snapshots;
mod state;
mod timers;

pub(super) use io::{Action, AgentAnswer, AgentIds, Input, OutgoingMessage};
pub(super) use state::{Machine, NextWrite};
