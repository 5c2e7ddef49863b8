//! The field numbers of `google/protobuf/struct.proto`.

pub(super) const NULL: u32 = 1;
pub(super) const NUMBER: u32 = 2;
pub(super) const STRING: u32 = 3;
pub(super) const BOOL: u32 = 4;
pub(super) const STRUCT: u32 = 5;
pub(super) const LIST: u32 = 6;
/// Of a `Struct` or a `ListValue`.
pub(super) const ENTRY: u32 = 1;
/// Of a `Struct`'s entry.
pub(super) const KEY: u32 = 1;
pub(super) const MEMBER: u32 = 2;
