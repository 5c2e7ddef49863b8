//! Files as clients and agents meet them: as bytes or as links, as downloads, and as an agent's private URLs.
//!
//! A task only refers to its [large files](crate::protocol::StoredFile). Whether a client gets one as bytes or as a
//! link is decided each time that it reads, so nothing about links is stored.

mod download;
mod fetch;
mod for_operators;
mod links;
mod mentions;
mod present;
mod runs;

pub(crate) use download::Download;
pub(crate) use fetch::{Fetch, Fetcher};
pub(crate) use for_operators::{name_files, named_file, omit_large_files};
pub(crate) use links::LinkKey;
pub(crate) use present::{InlineFiles, Presenter, link_to, load_files};
