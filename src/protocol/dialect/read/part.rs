//! A part of any version.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Error as _, MapAccess};
use serde_json::value::RawValue;

use super::shape;
use crate::protocol::dialect::wrapping;
use crate::protocol::json::fields::{self, Fields, Scalar};
use crate::protocol::{Content, Part, Struct, Value, v03};

#[derive(Default)]
pub(super) struct AnyPart<const PROTO: bool> {
    part: Part,
    /// Whether it has `kind` or `type`, which no 1.0 part has.
    is_tagged: bool,
    pub has_kind: bool,
    /// A tag that names no part of A2A's.
    pub foreign_tag: Option<String>,
    unknown_members: Vec<(String, Box<RawValue>)>,
}

impl<const PROTO: bool> Fields for AnyPart<PROTO> {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        match key {
            "kind" | "type" => {
                let Some(Scalar(tag)) = map.next_value()? else { return Ok(true) };
                self.is_tagged = true;
                self.has_kind |= key == "kind";
                if !["text", "file", "data"].iter().any(|known| tag.eq_ignore_ascii_case(known)) {
                    self.foreign_tag = Some(tag.into_owned());
                }
            }
            "file" => {
                if let Some(LegacyFile(file)) = shape::object(map)? {
                    self.choose::<A>(file.content)?;
                    (self.part.filename, self.part.media_type) = (file.filename, file.media_type);
                }
            }
            "data" if PROTO => {
                let data = map.next_value::<Option<Box<RawValue>>>()?;
                let data = data.map(|data| users_data(data.get())).transpose().map_err(A::Error::custom)?;
                self.choose::<A>(data.map(Content::Data))?;
            }
            "mimeType" | "mime_type" => return self.part.read_field("mediaType", map),
            _ if self.part.read_field(key, map)? => {}
            _ if self.part.content.is_some() => return Ok(false),
            _ => self.unknown_members.push((key.to_owned(), map.next_value()?)),
        }
        Ok(true)
    }
}

impl<const PROTO: bool> AnyPart<PROTO> {
    pub(super) fn text(text: String) -> Self {
        Self { part: Part::text(text), ..Self::default() }
    }

    /// The part as it was sent. One without content is left for validation to name.
    pub(super) fn into_part(mut self) -> Part {
        if let Some(Content::Data(data)) = self.part.content.as_mut().filter(|_| self.is_tagged && !PROTO)
            && !data.is_object()
        {
            *data = std::mem::take(data).into_bare();
        }
        if PROTO || self.is_tagged { wrapping::unwrapped(self.part) } else { self.part }
    }

    /// The part, from an agent. An agent cannot be told to fix a request, so a part of unknown shape becomes data.
    pub(super) fn into_agents_part(mut self) -> Part {
        if self.part.content.is_none() {
            let tag = self.foreign_tag.as_ref().and_then(|tag| serde_json::value::to_raw_value(tag).ok());
            let mut members: IndexMap<_, _> = tag.map(|tag| ("type".to_owned(), tag)).into_iter().collect();
            members.extend(self.unknown_members.drain(..));
            let data =
                Some(members).filter(|members| !members.is_empty()).and_then(|all| Value::new(&all).ok());
            // Some serializers leave an empty text out.
            self.part.content = Some(data.map_or(Content::Text(String::new()), Content::Data));
        }
        self.into_part()
    }

    fn choose<'de, A: MapAccess<'de>>(&mut self, content: Option<Content>) -> Result<(), A::Error> {
        fields::choose(&mut self.part.content, content, is_blank)
    }
}

fn is_blank(content: &Content) -> bool {
    match content {
        Content::Text(text) | Content::Url(text) => text.is_empty(),
        Content::Raw(bytes) => bytes.is_empty(),
        Content::Data(data) => data.is_null(),
    }
}

/// Unwraps a `DataPart`. An object with other members is not a `DataPart`, but the user's data itself.
fn users_data(text: &str) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct DataPart {
        data: Value,
    }

    let part = text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten();
    part.map_or_else(|| serde_json::from_str::<Struct>(text).map(Into::into), |DataPart { data }| Ok(data))
}

/// The `file` member of a legacy part, as the 1.0 part that it means.
#[derive(Default)]
struct LegacyFile(Part);

impl Fields for LegacyFile {
    fn read_field<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<bool, A::Error> {
        let key = match key {
            "name" => "filename",
            "mimeType" | "mime_type" => "mediaType",
            "uri" | "fileWithUri" | "file_with_uri" => "url",
            "bytes" => "raw",
            "fileWithBytes" | "file_with_bytes" => {
                let bytes = fields::read_bytes(map)?.map(v03::file_bytes);
                return fields::choose(&mut self.0.content, bytes.map(Content::Raw), is_blank).map(|()| true);
            }
            key => key,
        };
        self.0.read_field(key, map)
    }
}
