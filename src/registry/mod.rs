//! The agents and keys that a gateway serves: those of its settings file, and those that operators register in the store.
//!
//! A change is first written to the store. It takes effect when a node reads it back, which the writing node does at once
//! and every other within a second. So all nodes apply the same changes in the same order, by the same code.
//!
//! | module | its job |
//! |---|---|
//! | [`agents`] | registers, changes and removes an agent |
//! | [`keys`] | creates and revokes a key |
//! | [`addresses`] | keeps an address that has left an agent's settings in use for its open tasks |
//! | [`follow`] | reads the store's changes and a reloaded file, and puts them into effect |
//! | [`overlap`] | refuses a team the address of another team's agent |
//! | [`secrets`] | hides an agent's secrets from readers, and keeps them through an edit |
//! | [`state`] | what a node knows |
//! | [`stored`] | the JSON of the store's entries |

mod addresses;
mod agents;
mod follow;
mod keys;
mod overlap;
mod secrets;
mod state;
mod stored;

pub(crate) use addresses::AddressUse;
pub(crate) use agents::{AgentChange, EarlierTasks, Terms};
pub(crate) use keys::NewKey;
pub(crate) use secrets::HIDDEN;
pub(crate) use state::{Definition, Refusal, Registry};
