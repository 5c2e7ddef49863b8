//! The `[push]` table.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::net::{AllowedDestination, Proxy};
use crate::store::Vault;

/// With the waits between them, these take about a day.
const ATTEMPTS: NonZeroU32 = NonZeroU32::new(36).unwrap();

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Settings {
    /// Private destinations that webhooks may use.
    pub allow: Vec<AllowedDestination>,
    /// How often one notification is tried before its webhook becomes a dead letter.
    pub attempts: NonZeroU32,
    #[serde(rename = "encryption_keys")]
    pub vault: Vault,
    /// The top-level setting.
    #[serde(skip)]
    pub proxy: Proxy,
}

impl Default for Settings {
    fn default() -> Self {
        Self { allow: Vec::new(), attempts: ATTEMPTS, vault: Vault::default(), proxy: Proxy::default() }
    }
}
