//! Keeps remote agents' last good cards in the store.

use std::sync::Arc;

use async_trait::async_trait;

use crate::agents::CardStore;
use crate::config::Roster;
use crate::store::{DocumentKind, Store};

pub(super) fn keep_in(store: &Arc<dyn Store>, roster: &Roster) {
    for member in &roster.members {
        if let Some(remote) = &member.remote {
            remote.keep_card_in(Arc::new(CardDocument {
                store: store.clone(),
                agent: member.hosted.name.clone(),
            }));
        }
    }
}

struct CardDocument {
    store: Arc<dyn Store>,
    agent: Arc<str>,
}

#[async_trait]
impl CardStore for CardDocument {
    async fn load(&self) -> Option<Vec<u8>> {
        self.store.document(DocumentKind::Card, &self.agent).await.ok()?
    }

    async fn save(&self, content: Vec<u8>) {
        if let Err(error) = self.store.put_document(DocumentKind::Card, &self.agent, content).await {
            tracing::warn!(agent = &*self.agent, %error, "the agent's card was not stored");
        }
    }
}
