//! The keys under which the store finds a message's first attempt, or the task behind a name.

use crate::protocol::{Content, Message, Struct};
use crate::store::RetryKey;
use crate::task::Owner;

/// A digest of the whole message that does not depend on the binding or dialect that brought it.
pub(super) fn key(owner: &Owner, message: &Message) -> RetryKey {
    let mut digest = Digest(owner.hasher("retry"));
    digest.field(&message.message_id).field(&message.context_id).field(message.role.to_le_bytes());
    for list in [&message.extensions, &message.reference_task_ids] {
        list.iter().fold(digest.field((list.len() as u64).to_le_bytes()), Digest::field);
    }
    digest.metadata(message.metadata.as_ref());
    for part in &message.parts {
        match &part.content {
            Some(Content::Text(text)) => digest.field("text").field(text),
            Some(Content::Raw(bytes)) => digest.field("raw").field(bytes),
            Some(Content::Url(url)) => digest.field("url").field(url),
            Some(Content::Data(data)) => digest.field("data").field(data.canonical()),
            None => digest.field("none"),
        };
        digest.field(&part.filename).field(&part.media_type).metadata(part.metadata.as_ref());
    }
    digest.key()
}

/// Leads to the latest task that an A2A 0.1 client began under a name of its own.
pub(super) fn alias_key(owner: &Owner, name: &str) -> RetryKey {
    Digest(owner.hasher("alias")).field(name).key()
}

struct Digest(blake3::Hasher);

impl Digest {
    fn key(&self) -> RetryKey {
        let mut key = RetryKey::default();
        self.0.finalize_xof().fill(&mut key);
        key
    }

    /// Length first, so that no two sequences of fields run together alike.
    fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    /// Some clients write `{}` where others leave metadata out.
    fn metadata(&mut self, metadata: Option<&Struct>) -> &mut Self {
        let metadata = metadata.filter(|metadata| metadata.as_str() != "{}");
        self.field(metadata.map(Struct::canonical).unwrap_or_default())
    }
}
