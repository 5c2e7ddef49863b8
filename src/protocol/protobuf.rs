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
    let mut content = *message;
    match wire_type {
        // Nearly all fields are short ones of this type, for which prost's general way is slow.
        WireType::LengthDelimited
            if let [length @ ..0x80, rest @ ..] = content
                && rest.len() >= usize::from(*length) =>
        {
            (content, *message) = rest.split_at((*length).into());
        }
        _ => {
            skip_field(wire_type, number, message, DecodeContext::default())?;
            content = &content[..content.len() - message.len()];
            if wire_type == WireType::LengthDelimited {
                decode_varint(&mut content)?;
            }
        }
    }
    Ok(Field { number, wire_type, content })
}
