//! Who may call, and what callers can see of each other. TLS and real providers are in `tests/interop`.

mod exposure;
mod isolation;
mod keys;
mod limits;
mod tokens;

use crate::support::*;

const CARD: &str = "/.well-known/agent-card.json";

/// Two callers. More `[auth]` keys may follow.
const KEYS: &str = "[auth]
keys = [{ caller = 'ann', key = 'key-of-ann', scopes = ['review'] }, { caller = 'bob', key = 'key-of-bob' }]
";

/// A gateway with the callers of [`KEYS`], in front of one agent whose table `agent_settings` continues.
async fn guarded(puppet: &Puppet, agent_settings: &str) -> Gateway {
    Gateway::start(&format!("{KEYS}[agents.puppet]\nurl = '{}'\n{agent_settings}", puppet.url)).await
}

fn acting_as(caller: &str, client: &Client) -> Client {
    client.with_header("x-api-key", &format!("key-of-{caller}"))
}

async fn get_with_token(gateway: &Gateway, token: &str) -> http::Response {
    http::get(&gateway.at("/tasks")).header("authorization", &format!("Bearer {token}")).send().await
}
