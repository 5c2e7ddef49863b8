//! Parts, messages and artifacts.

use bytes::Bytes;

use super::file_part::File;
use super::part::Part as Holds;
use super::*;
use crate::protocol::dialect::wrapping;
use crate::protocol::{self as v1, Content};

/// What `file_with_bytes` means: the SDKs put base64 text in it, and others the file itself.
pub(crate) fn file_bytes(field: Bytes) -> Bytes {
    base64_simd::STANDARD.decode_to_vec(&field).map_or(field, Bytes::from)
}

impl From<v1::Part> for Part {
    fn from(part: v1::Part) -> Self {
        let v1::Part { content, mut metadata, filename: name, media_type: mime_type } = part;
        let file = |file| Holds::File(FilePart { file: Some(file), mime_type, name });
        let part = content.map(|content| match content {
            Content::Text(text) => Holds::Text(text),
            Content::Url(url) => file(File::FileWithUri(url)),
            Content::Raw(bytes) => {
                file(File::FileWithBytes(base64_simd::STANDARD.encode_to_string(bytes).into()))
            }
            Content::Data(data) => match wrapping::wrap(&data, metadata.as_ref()) {
                Some((wrapper, marked)) => {
                    metadata = Some(marked);
                    Holds::Data(DataPart { data: Some(wrapper) })
                }
                None => Holds::Data(DataPart { data: data.into_object() }),
            },
        });
        Self { part, metadata }
    }
}

impl From<Part> for v1::Part {
    fn from(Part { part, metadata }: Part) -> Self {
        let part = match part {
            None => Self::default(),
            Some(Holds::Text(text)) => Self::text(text),
            Some(Holds::Data(part)) => Content::Data(part.data.unwrap_or_default().into()).into(),
            Some(Holds::File(FilePart { file, mime_type, name })) => {
                let content = file.map(|file| match file {
                    File::FileWithUri(url) => Content::Url(url),
                    File::FileWithBytes(field) => Content::Raw(file_bytes(field)),
                });
                Self { content, metadata: None, filename: name, media_type: mime_type }
            }
        };
        wrapping::unwrapped(Self { metadata, ..part })
    }
}

impl From<v1::Message> for Message {
    fn from(message: v1::Message) -> Self {
        let v1::Message { message_id, context_id, task_id, role, parts, metadata, extensions, .. } = message;
        Self { message_id, context_id, task_id, role, content: converted(parts), metadata, extensions }
    }
}

impl From<Message> for v1::Message {
    fn from(
        Message { message_id, context_id, task_id, role, content, metadata, extensions }: Message,
    ) -> Self {
        let (parts, reference_task_ids) = (converted(content), Vec::new());
        Self { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids }
    }
}

both_ways!(Artifact { artifact_id, name, description, metadata, extensions; parts: converted });
