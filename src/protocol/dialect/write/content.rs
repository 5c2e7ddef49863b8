//! Parts, messages and artifacts.

use serde::ser::SerializeMap;

use super::{Form, LegacyObject, Optional};
use crate::protocol::dialect::wrapping;
use crate::protocol::json::fields::Base64;
use crate::protocol::{Artifact, Content, Message, Part, Role};

impl LegacyObject for Part {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        let tag = match &self.content {
            Some(Content::Text(_)) | None => "text",
            Some(Content::Raw(_) | Content::Url(_)) => "file",
            Some(Content::Data(_)) => "data",
        };
        form.write_kind(map, tag)?;
        // Also write `type`. Hand-written peers read only that, and `tasks/get` does not reveal such a peer. The
        // SDKs ignore it.
        map.serialize_entry("type", tag)?;
        let mut marked = None;
        match &self.content {
            Some(Content::Text(_)) | None => map.serialize_entry(tag, self.as_text().unwrap_or_default())?,
            Some(Content::Raw(_) | Content::Url(_)) => map.serialize_entry(tag, &form.of(&FileView(self)))?,
            Some(Content::Data(data)) if data.is_bare() => map.serialize_entry(tag, data)?,
            Some(Content::Data(data)) => match wrapping::wrap(data, self.metadata.as_ref()) {
                Some((wrapper, metadata)) => {
                    map.serialize_entry(tag, &wrapper)?;
                    marked = Some(metadata);
                }
                None => map.serialize_entry(tag, data)?,
            },
        }
        if tag != "file" {
            map.unless_empty("filename", &self.filename)?;
            map.unless_empty("mediaType", &self.media_type)?;
        }
        map.optional("metadata", marked.as_ref().or(self.metadata.as_ref()))
    }
}

struct FileView<'a>(&'a Part);

impl LegacyObject for FileView<'_> {
    fn write<M: SerializeMap>(&self, map: &mut M, _: Form) -> Result<(), M::Error> {
        map.unless_empty("name", &self.0.filename)?;
        map.unless_empty("mimeType", &self.0.media_type)?;
        match &self.0.content {
            Some(Content::Raw(bytes)) => map.serialize_entry("bytes", &Base64(bytes)),
            Some(Content::Url(url)) => map.serialize_entry("uri", url),
            _ => Ok(()),
        }
    }
}

impl LegacyObject for Message {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        form.write_kind(map, "message")?;
        map.serialize_entry("messageId", &self.message_id)?;
        if !form.is_v01() {
            map.unless_empty("contextId", &self.context_id)?;
            map.unless_empty("taskId", &self.task_id)?;
        }
        map.serialize_entry("role", if self.role() == Role::User { "user" } else { "agent" })?;
        map.serialize_entry("parts", &form.of(&self.parts[..]))?;
        map.optional("metadata", self.metadata.as_ref())?;
        map.unless_empty("extensions", &self.extensions)?;
        map.unless_empty("referenceTaskIds", &self.reference_task_ids)
    }
}

impl LegacyObject for Artifact {
    fn write<M: SerializeMap>(&self, map: &mut M, form: Form) -> Result<(), M::Error> {
        if form.is_v01() {
            map.serialize_entry("index", &form.index)?;
        } else {
            map.serialize_entry("artifactId", &self.artifact_id)?;
        }
        map.unless_empty("name", &self.name)?;
        map.unless_empty("description", &self.description)?;
        map.serialize_entry("parts", &form.of(&self.parts[..]))?;
        map.optional("metadata", self.metadata.as_ref())?;
        map.unless_empty("extensions", &self.extensions)
    }
}
