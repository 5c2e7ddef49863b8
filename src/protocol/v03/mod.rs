//! A2A 0.3 as protobuf (package `a2a.v1`): the generated messages and gRPC stubs, and their conversions.
//!
//! Every conversion is a `From` that moves its contents, so a call is `request.into()` one way and
//! `response.into()` the other. A `StreamResponse` is made from an [`Update`](super::Update), and read with
//! [`StreamResponse::into_update`]. The rest is `Dialect::V03Proto`'s: a server passes its streams through
//! `restream` and its errors through `grpc_error`, and a client reads errors with `read_grpc_error`.

/// Converts a message whose fields have the same names in both versions. Those after the `;` need a conversion.
macro_rules! both_ways {
    ($name:ident $fields:tt) => {
        both_ways!($name => crate::protocol::$name, $fields);
        both_ways!(crate::protocol::$name => $name, $fields);
    };
    ($from:ty => $to:ty, { $($same:ident),*; $($field:ident: $convert:ident),* }) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                Self { $($same: from.$same,)* $($field: $convert(from.$field),)* }
            }
        }
    };
}

mod calls;
mod card;
mod content;
mod task;
mod webhook;

#[allow(missing_docs, unused, clippy::all)]
mod generated {
    use crate::protocol::json::fields;
    use serde::ser::SerializeMap;

    include!(concat!(env!("OUT_DIR"), "/a2a.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/a2a.v1.json.rs"));
}

pub(super) use content::file_bytes;
pub(crate) use generated::*;

pub(super) fn converted<A, B: From<A>>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(B::from).collect()
}

fn optional<A, B: From<A>>(item: Option<A>) -> Option<B> {
    item.map(B::from)
}
