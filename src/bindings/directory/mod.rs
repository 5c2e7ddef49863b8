//! The agents that a caller may use: listed, searched, and described for people and models.

mod documents;
mod profile;
mod search;
mod words;

pub(super) use documents::{agents, catalog};
pub(super) use profile::Profile;
pub(crate) use search::search_all_agents;
pub(super) use search::{DirectoryEntry, search, usable};
pub(super) use words::Query;
