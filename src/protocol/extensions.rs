//! The list of extension URIs in a request's or a response's headers.

use http::HeaderValue;
use indexmap::IndexSet;

/// The URIs in these comma-separated lists, each once: some peers send theirs under both header names.
pub(crate) fn listed<'a>(lists: impl Iterator<Item = &'a HeaderValue>) -> Vec<String> {
    let uris = lists.filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(',')).map(str::trim);
    let distinct: IndexSet<_> = uris.filter(|uri| !uri.is_empty()).collect();
    distinct.into_iter().map(str::to_owned).collect()
}
