//! Walks an encoded protobuf message without building it.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// Without its key and length.
    pub content: &'a [u8],
}

/// The fields of `message`, up to the first that is malformed.
pub(super) fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<Field<'_>, DecodeError>> {
    std::iter::from_fn(move || {
        (!message.is_empty()).then(|| take_field(&mut message).inspect_err(|_| message = &[]))
    })
}

fn take_field<'a>(message: &mut &'a [u8]) -> Result<Field<'a>, DecodeError> {
    let (number, wire_type) = decode_key(message)?;
    let content = if wire_type == WireType::LengthDelimited {
        let length = decode_varint(message)?.try_into().unwrap_or(usize::MAX);
        #[expect(deprecated, reason = "prost has no other way to say what is wrong")]
        message.split_off(..length).ok_or_else(|| DecodeError::new("buffer underflow"))?
    } else {
        let rest = *message;
        skip_field(wire_type, number, message, DecodeContext::default())?;
        &rest[..rest.len() - message.len()]
    };
    Ok(Field { number, wire_type, content })
}
