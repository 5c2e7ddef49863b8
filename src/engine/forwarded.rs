//! The caller's headers that go on to an agent. Only digests of them are stored, which is enough to notice that
//! a later request is for another user.

use http::{HeaderMap, HeaderName};

use super::caller::Caller;
use crate::agents::Policy;
use crate::task::{ClientMessage, HeaderDigests, Owner};

pub(super) fn digests(caller: &Caller, policy: &Policy) -> HeaderDigests {
    let digest_of = |name: &HeaderName| {
        let is_login = caller.login_header.as_ref() == Some(name);
        (name.to_string(), (!is_login).then(|| digest(&caller.owner, &caller.headers, name)))
    };
    policy.forward_headers.iter().filter(|name| caller.headers.contains_key(*name)).map(digest_of).collect()
}

/// Whether `message` came with a header that is still forwarded, so that it must not be sent without.
pub(super) fn are_needed(message: &ClientMessage, policy: &Policy) -> bool {
    message.needs_credentials && policy.forward_headers.iter().any(|name| may_have_had(message, name))
}

/// Those of a later request's `headers` that may stand in for the ones that came with `message`. `None` if they
/// differ in anything but the caller's own login.
pub(super) fn matching(
    message: &ClientMessage,
    owner: &Owner,
    headers: &HeaderMap,
    policy: &Policy,
) -> Option<HeaderMap> {
    if have_changed(message, owner, headers) {
        return None;
    }
    let mut matching = headers.clone();
    for name in &policy.forward_headers {
        match message.forwarded.get(name.as_str()) {
            Some(_) if !headers.contains_key(name) => return None,
            _ if !may_have_had(message, name) => _ = matching.remove(name),
            _ => {}
        }
    }
    policy.forwards_any(&matching).then_some(matching)
}

/// Whether a later request has another value for a header that came with `message`, the caller's login aside.
pub(super) fn have_changed(message: &ClientMessage, owner: &Owner, headers: &HeaderMap) -> bool {
    headers.keys().any(|name| {
        matches!(message.forwarded.get(name.as_str()), Some(Some(stored)) if *stored != digest(owner, headers, name))
    })
}

/// A message from store format 1 says only that it had some header.
fn may_have_had(message: &ClientMessage, name: &HeaderName) -> bool {
    message.forwarded.is_empty() || message.forwarded.contains_key(name.as_str())
}

fn digest(owner: &Owner, headers: &HeaderMap, name: &HeaderName) -> u64 {
    let (mut hasher, mut digest) = (owner.hasher(name.as_str()), [0; 8]);
    for value in headers.get_all(name) {
        hasher.update(value.as_bytes()).update(b"\n");
    }
    hasher.finalize_xof().fill(&mut digest);
    u64::from_le_bytes(digest)
}
