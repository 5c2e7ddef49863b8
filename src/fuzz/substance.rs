//! What no dialect may lose or change: every part's content, and users' JSON down to its digits and key order.

use crate::protocol::*;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Substance {
    /// Text, bytes and URLs.
    contents: Vec<Content>,
    /// Each `data` and `metadata`, as its text.
    pub json: Vec<String>,
}

impl Substance {
    pub(super) fn of_request(request: &Request) -> Self {
        let mut all = Self::default();
        if let Request::SendMessage(send) | Request::SendStreamingMessage(send) = request {
            all.add_messages(&send.message);
            all.add(&[], send.metadata.as_ref());
        }
        all
    }

    pub(super) fn of_update(update: &Update) -> Self {
        let mut all = Self::default();
        let (status, artifacts, messages, metadata) = match update {
            Update::Message(message) => (&None, &[][..], std::slice::from_ref(message), &None),
            Update::Task(task) => (&task.status, &task.artifacts[..], &task.history[..], &task.metadata),
            Update::StatusUpdate(event) => (&event.status, &[][..], &[][..], &event.metadata),
            Update::ArtifactUpdate(event) => (&None, event.artifact.as_slice(), &[][..], &event.metadata),
        };
        all.add_messages(status.iter().flat_map(|status| &status.message).chain(messages));
        artifacts.iter().for_each(|artifact| all.add(&artifact.parts, artifact.metadata.as_ref()));
        all.add(&[], metadata.as_ref());
        all
    }

    fn add_messages<'a>(&mut self, messages: impl IntoIterator<Item = &'a Message>) {
        messages.into_iter().for_each(|message| self.add(&message.parts, message.metadata.as_ref()));
    }

    fn add(&mut self, parts: &[Part], metadata: Option<&Struct>) {
        for part in parts {
            match &part.content {
                Some(Content::Data(data)) => self.json.push(data.as_str().to_owned()),
                other => self.contents.extend(other.clone()),
            }
            self.add(&[], part.metadata.as_ref());
        }
        // Empty metadata on a wrapped part comes back as none.
        self.json.push(metadata.map_or("{}", Struct::as_str).to_owned());
    }
}
