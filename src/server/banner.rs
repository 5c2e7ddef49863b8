//! What a gateway prints once it serves.

use std::fmt::Display;
use std::io::{self, Write};

use futures_util::future::join_all;

use super::running::{Running, local_url};
use crate::agents::Remote;
use crate::config::ADMIN_LISTEN;
use crate::protocol::{Message, Part, Role, SendMessageRequest};

const SAMPLE: &str = "summarize: Agents fail. A gateway keeps their tasks. Tasks outlive agents.";

pub(super) async fn print(gateway: &Running) {
    let url = &gateway.url;
    say(format_args!("listening on {url}"));
    let note = if gateway.admin_moved {
        format!(" (port {} is in use)", ADMIN_LISTEN.port())
    } else {
        String::new()
    };
    say(format_args!("admin on {}{note}", local_url("http", gateway.admin_address())));

    let reports = gateway.agents.iter().map(|(name, remote)| report(gateway, name, remote.as_deref()));
    let ready = join_all(reports).await.into_iter().position(|is_ready| is_ready);

    if let Some((name, _)) = gateway.agents.get(ready.unwrap_or_default()) {
        let message = Some(Message::new(Role::User, vec![Part::text(SAMPLE)]));
        let body = serde_json::json!(SendMessageRequest { message, ..Default::default() });
        say(format_args!("try: curl {}/message:send -d '{body}'", url.of_agent(name)));
    }
}

/// Prints an agent's state once it is known, and tells whether the agent is ready.
async fn report(gateway: &Running, name: &str, remote: Option<&Remote>) -> bool {
    let card = gateway.engine.card(name).await;
    let state = match &card {
        Ok(_) => {
            format!("ready, {}", remote.and_then(Remote::describe).as_deref().unwrap_or("in this process"))
        }
        Err(error) => format!("not ready: {error}"),
    };
    // An agent's own words can be in here, and must not steer the terminal.
    let state = state.replace(char::is_control, " ");
    say(format_args!("agent {name} at {}: {state}", gateway.url.of_agent(name)));
    card.is_ok()
}

/// Unlike `println!`, this outlives a reader that has closed the pipe.
pub(crate) fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}
