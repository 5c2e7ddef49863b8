//! One task's state machine. [`Machine`] describes its states, and how to drive it.
//!
//! [`dispatch`] routes each input to one of the files below, each of which uses only those after it.
//!
//! | file | its job |
//! |---|---|
//! | [`cancel`] | passes a cancel on to the agent |
//! | [`delivery`] | gets each message to the agent, at most once |
//! | [`following`] | follows the agent's task, by its stream or by polling |
//! | [`content`] | turns the agent's updates into events |
//! | [`ending`] | records statuses, and ends turns and tasks |
//! | [`state`], [`phase`], [`timers`], [`io`] | the data |

mod cancel;
mod content;
mod delivery;
mod dispatch;
mod ending;
mod following;
mod io;
mod phase;
mod state;
mod timers;

pub(super) use io::{Action, AgentAnswer, AgentIds, Input, OutgoingMessage};
pub(super) use state::Machine;
