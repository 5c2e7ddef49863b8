//! The `[push]` table.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::net::{AllowedDestination, Proxy};
use crate::store::Vault;

/// With the waits between them, these take about a day.
const ATTEMPTS: NonZeroU32 = NonZeroU32::new(36).unwrap();

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Settings {
    /// The private networks and hosts that webhooks may use.
    #[schemars(with = "Vec<String>")]
    pub allow: Vec<AllowedDestination>,
    /// How often one notification is tried.
    pub attempts: NonZeroU32,
    /// Keys for webhooks' credentials in the store. The first encrypts, and each decrypts.
    #[serde(rename = "encryption_keys")]
    #[schemars(with = "Vec<String>")]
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
