//! The encrypted form of each kind of value besides rows and files. No I/O.

use base64_simd::STANDARD as BASE64;

use crate::protocol::TaskPushNotificationConfig;
use crate::store::keys::Keys;
use crate::store::{DeadLetter, Head, Page, Result, StoreError, Webhook};
use crate::task::{Link, MessageIds, Session, TaskId};

/// An encrypted value begins with this, which tells it from one that was stored before there were keys.
const MARK: &str = "(encrypted)";

/// A session passes from one task of a context to the next, and a webhook's reason is written without its task.
const SESSION: &[u8] = b"session";
const REASON: &[u8] = b"reason";

impl Keys {
    pub(super) fn encrypt_bytes(&self, subject: &[u8], plain: &[u8]) -> Vec<u8> {
        [MARK.as_bytes(), &self.encrypt(subject, plain)].concat()
    }

    pub(super) fn decrypt_bytes(&self, subject: &[u8], stored: Vec<u8>) -> Result<Vec<u8>> {
        match stored.strip_prefix(MARK.as_bytes()) {
            Some(encrypted) => self.decrypt(subject, encrypted).ok_or_else(StoreError::no_key),
            None => Ok(stored),
        }
    }

    pub(super) fn encrypt_session(&self, link: &mut Link) {
        if let Some(plain) = link.session.to_column() {
            link.session = Session::of_encrypted(self.encrypt_text(SESSION, &plain));
        }
    }

    pub(super) fn decrypt_session(&self, link: &mut Link) -> Result<()> {
        if let Some(encrypted) = &link.session.encrypted {
            let plain = self.decrypt_text(SESSION, encrypted).ok_or_else(StoreError::no_key)?;
            link.session = Session::from_column(Some(&plain));
        }
        Ok(())
    }

    /// A retry key is a hash of a message with its id, so only a secret id keeps a short message from being guessed.
    pub(super) fn encrypt_message_ids(&self, task: TaskId, ids: &mut MessageIds) {
        *ids = self.encrypt_text(task.0.as_bytes(), ids.as_column()).as_str().into();
    }

    /// A client's own id may begin with the mark, so ids that do not open stay as they are.
    pub(super) fn decrypt_message_ids(&self, task: TaskId, ids: &mut MessageIds) {
        if let Some(plain) = self.decrypt_text(task.0.as_bytes(), ids.as_column()) {
            *ids = plain.as_str().into();
        }
    }

    pub(super) fn decrypt_head(&self, mut head: Head) -> Result<Head> {
        self.decrypt_message_ids(head.id, &mut head.message_ids);
        self.decrypt_session(&mut head.link).map(|()| head)
    }

    pub(super) fn decrypt_heads(&self, heads: Vec<Head>) -> Result<Vec<Head>> {
        heads.into_iter().map(|head| self.decrypt_head(head)).collect()
    }

    pub(super) fn decrypt_page(&self, page: Page) -> Result<Page> {
        Ok(Page { heads: self.decrypt_heads(page.heads)?, ..page })
    }

    pub(super) fn encrypt_reason(&self, reason: &mut String) {
        *reason = self.encrypt_text(REASON, reason);
    }

    /// An agent's own words may begin with the mark, so a reason that does not open is given as it is.
    pub(super) fn decrypt_letter(&self, mut letter: DeadLetter) -> DeadLetter {
        if let Some(reason) = self.decrypt_text(REASON, &letter.failure.reason) {
            letter.failure.reason = reason;
        }
        letter
    }

    /// Its id and its receiver stay readable, since the store goes by them. To a gateway without the key it is one
    /// whose credentials are locked, so that gateway does not call it.
    pub(super) fn encrypt_webhook(&self, task: TaskId, webhook: &Webhook) -> Webhook {
        let whole = serde_json::to_string(webhook).expect("a webhook can be written as JSON");
        Webhook {
            config: TaskPushNotificationConfig {
                id: webhook.config.id.clone(),
                url: webhook.receiver(),
                ..Default::default()
            },
            format: Default::default(),
            sealed: Some(self.encrypt_text(task.0.as_bytes(), &whole)),
            base_url: None,
        }
    }

    pub(super) fn decrypt_webhook(&self, task: TaskId, stored: Webhook) -> Result<Webhook> {
        let Some(encrypted) = stored.sealed.as_ref().filter(|sealed| sealed.starts_with(MARK)) else {
            return Ok(stored);
        };
        let whole = self.decrypt_text(task.0.as_bytes(), encrypted).ok_or_else(StoreError::no_key)?;
        serde_json::from_str(&whole).map_err(|_| StoreError::Damaged("a webhook cannot be decoded".into()))
    }

    fn encrypt_text(&self, subject: &[u8], plain: &str) -> String {
        MARK.to_owned() + &BASE64.encode_to_string(self.encrypt(subject, plain.as_bytes()))
    }

    fn decrypt_text(&self, subject: &[u8], stored: &str) -> Option<String> {
        String::from_utf8(self.decrypt(subject, &BASE64.decode_to_vec(stored.strip_prefix(MARK)?).ok()?)?)
            .ok()
    }
}
