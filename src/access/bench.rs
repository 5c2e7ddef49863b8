//! Lets `benches/credentials.rs` time the check of a request.

use std::net::Ipv4Addr;

use http::request::Parts;

use super::{Access, AccessRules, AdminRules, HostPolicy, Peer, Settings};

/// A check that tells whether `head` is let in under the `[auth]` table in `auth`.
pub fn admission(auth: &str, mut head: Parts) -> Result<impl AsyncFn() -> bool + use<>, String> {
    let auth = toml::from_str(auth).map_err(|error| error.to_string())?;
    let rules = AccessRules::new(
        Settings { auth, ..Settings::default() },
        HostPolicy::default(),
        AdminRules::default(),
    )?;
    let access = Access::new(rules);
    head.extensions.insert(Peer { address: Ipv4Addr::LOCALHOST.into(), certified: None });
    Ok(async move || access.admit(&head, 1).await.is_ok())
}
