//! A task's one writer: it connects the task's machine to the agent, the store and the clock.
//!
//! Two choices keep a token's latency low. The runner reads its agent's socket itself, which cut the 99th percentile
//! at 1,000 streams from 1 s to 170 ms. And a commit wakes the readers directly, which cut it further to 120 ms.
//!
//! | file | its job |
//! |---|---|
//! | [`start`] | starts a runner for a new task, or for a stored one that has work |
//! | [`event_loop`] | waits for the next thing to happen |
//! | [`commands`] | serves clients' requests |
//! | [`actions`] | gives the machine its inputs, and carries out its actions |
//! | [`removed`] | finds out whether the task's agent has left the settings |
//! | [`state`] | the runner's data, which is made of the files below |
//! | [`calls`], [`writer`], [`credentials`], [`references`] | calls in flight, appends, forwarded headers, other tasks' ids |

mod actions;
mod call_context;
mod calls;
mod commands;
mod credentials;
mod event_loop;
mod files;
mod handover;
mod outcome_slot;
mod references;
mod removed;
mod start;
mod state;
mod stream_check;
mod writer;

pub(super) use start::ask;
