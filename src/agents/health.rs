//! What operators are told about an agent's servers.

use serde::{Deserialize, Serialize};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Up,
    /// It can be reached, but its calls fail.
    Degraded,
    /// It cannot be reached, so no message is sent to it.
    Down,
}

/// What is known of one of an agent's servers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaStatus {
    /// Its URL without secrets, and its IP address if the name has several.
    pub endpoint: String,
    /// Its URL's share of the new conversations, if the settings give weights.
    pub weight: Option<u32>,
    /// How it is called, such as "JSON-RPC 1.0 at http://review:9999/". `None` until its card has been read.
    pub speaks: Option<String>,
    pub health: Health,
    /// False while it is down, or has failed several messages in a row.
    pub is_up: bool,
    /// Why it is degraded or down. It never quotes a message.
    pub problem: Option<String>,
}
