//! Context ids: the ones that the gateway hands out, the ones that clients make up, and the agent's.

use uuid::Uuid;

use super::{Caller, Engine};
use crate::protocol::{Error, Result};
use crate::store::Context;
use crate::task::{Link, Millis, Owner};

/// Bytes at the end of a minted id that prove it was minted for its owner.
const SEAL: usize = 3;

/// A new context id: the time, for compact indexes; random bits; and a seal.
///
/// The seal lets the gateway tell an expired id of its own from a client's invention with nothing stored.
/// To another owner the id is just an invention, so it reveals nothing.
pub(super) fn mint(owner: &Owner, now: Millis) -> String {
    let mut bytes = Uuid::new_v4().into_bytes();
    bytes[..6].copy_from_slice(&now.to_be_bytes()[2..]);
    sealed(owner, Uuid::new_v8(bytes)).to_string()
}

pub(super) fn is_minted(owner: &Owner, id: &str) -> bool {
    Uuid::try_parse(id).is_ok_and(|uuid| uuid.get_version_num() == 8 && sealed(owner, uuid) == uuid)
}

fn sealed(owner: &Owner, id: Uuid) -> Uuid {
    let mut bytes = id.into_bytes();
    let (body, seal) = bytes.split_at_mut(16 - SEAL);
    seal.copy_from_slice(&owner.hasher("seal").update(body).finalize().as_bytes()[..SEAL]);
    Uuid::from_bytes(bytes)
}

impl Engine {
    /// What the agent calls the context that a client named, and where it is. Empty if the agent has yet to say.
    pub(super) async fn context_link(&self, caller: &Caller, id: &str) -> Result<Link> {
        let is_minted = is_minted(&caller.owner, id);
        // The store cannot tell anonymous callers' inventions apart.
        let known = match is_minted || caller.address.is_none() {
            true => self.store().context(&caller.owner, id).await?,
            false => None,
        };
        let context_id = match known {
            Some(Context { link: Some(link), .. }) => return Ok(link),
            Some(_) if is_minted => String::new(),
            None if is_minted => {
                return Err(Error::invalid("message.contextId", "has expired; leave it out to start afresh"));
            }
            _ if caller.namespace().caller.is_empty() => id.to_owned(),
            // Two callers who both pick "session-1" must not share a conversation.
            _ => caller.namespace().uuid_for("context", id.as_bytes()).to_string(),
        };
        Ok(Link { context_id, ..Link::default() })
    }
}
