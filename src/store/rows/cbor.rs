//! CBOR, which holds text and bytes as they are.

use serde::{Deserialize, Serialize};

use super::header::damaged;
use crate::store::Result;

pub(crate) fn encode(value: &impl Serialize, capacity: usize) -> Vec<u8> {
    append(Vec::with_capacity(capacity), value)
}

pub(super) fn append(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    cbor4ii::serde::to_vec(bytes, value).expect("a Vec takes any write")
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    // This error is logged, so it leaves out the parser's message, which may quote a user's text.
    cbor4ii::serde::from_slice(bytes).map_err(|_| damaged())
}
