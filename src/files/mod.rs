//! Files on their way to and from clients: inline bytes or links, downloads, and fetching an agent's private URLs.
//!
//! A task holds only references to its [large files](crate::protocol::StoredFile). Whether a client gets bytes or a
//! link is decided on each read, so nothing about links is stored.

mod chunks;
mod download;
mod fetch;
mod for_operators;
mod links;
mod mentions;
mod present;

pub(crate) use download::Download;
pub(crate) use fetch::{FetchContext, Fetcher};
pub(crate) use for_operators::{name_files, named_file, omit_large_files};
pub(crate) use links::LinkKey;
pub(crate) use present::{InlineFiles, Presenter, link_to, load_files};
