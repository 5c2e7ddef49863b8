//! Context ids: the ones that the gateway hands out, the ones that clients make up, and the agent's.

use uuid::Uuid;

use super::caller::Caller;
use crate::protocol::{Error, Result};
use crate::store::{ContextSummary, ListQuery, Store};
use crate::task::{Link, Millis, Owner, PARENT_FIELD};

/// Bytes at the end of one of the gateway's ids that prove that it was made for its owner.
const CHECKSUM_SIZE: usize = 3;

/// A new context id: the time, for compact indexes; random bits; and a checksum.
///
/// The checksum lets the gateway tell an expired id of its own from one that a client made up, with nothing
/// stored. To another owner the id looks made up, so it reveals nothing.
pub(super) fn new_id(owner: &Owner, now: Millis) -> String {
    let mut bytes = Uuid::new_v4().into_bytes();
    bytes[..6].copy_from_slice(&now.to_be_bytes()[2..]);
    with_checksum(owner, Uuid::new_v8(bytes)).to_string()
}

pub(super) fn is_ours(owner: &Owner, id: &str) -> bool {
    Uuid::try_parse(id).is_ok_and(|uuid| uuid.get_version_num() == 8 && with_checksum(owner, uuid) == uuid)
}

fn with_checksum(owner: &Owner, id: Uuid) -> Uuid {
    let mut bytes = id.into_bytes();
    let (body, checksum) = bytes.split_at_mut(16 - CHECKSUM_SIZE);
    checksum.copy_from_slice(&owner.hasher("seal").update(body).finalize().as_bytes()[..CHECKSUM_SIZE]);
    Uuid::from_bytes(bytes)
}

/// What the agent calls the context that a client named, and where it is. Empty if the agent has yet to say.
/// `stored` is what the store knows of the context for the caller's user.
pub(super) async fn link(
    store: &dyn Store,
    caller: &Caller,
    id: &str,
    stored: Option<&ContextSummary>,
) -> Result<Link> {
    let is_ours = is_ours(&caller.owner, id);
    // The store cannot tell apart the ids that different anonymous callers make up.
    let context_id = match stored.filter(|_| is_ours || !caller.is_anonymous()) {
        Some(ContextSummary { link: Some(link), .. }) => return Ok(link.clone()),
        Some(_) if is_ours => String::new(),
        None if is_ours && !has_tasks(store, &caller.owner, id).await? => {
            return Err(Error::invalid("message.contextId", "has expired; leave it out to start afresh"));
        }
        // It is one user's conversation or another's, and nothing says whose this message is.
        None if is_ours && *caller.user() == caller.owner.caller => {
            let problem =
                format!("was opened for a user, so its messages need {PARENT_FIELD} with an open task");
            return Err(Error::invalid("message.contextId", problem));
        }
        _ if caller.namespace().caller.is_empty() => id.to_owned(),
        // Two callers, or two users of one caller, who both pick "session-1" must not share a conversation.
        _ => caller.namespace().uuid_for("context", id.as_bytes()).to_string(),
    };
    Ok(Link { context_id, ..Link::default() })
}

/// Whether the context has tasks for any of the owner's users.
async fn has_tasks(store: &dyn Store, owner: &Owner, id: &str) -> Result<bool> {
    let query = ListQuery {
        owner: owner.clone(),
        context_id: Some(id.to_owned()),
        state: None,
        with_unlisted: true,
        updated_since: None,
        below: None,
        limit: 0,
    };
    Ok(store.list(query).await?.total > 0)
}
