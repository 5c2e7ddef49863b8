//! What a gateway prints once it serves.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use futures_util::future::join_all;

use super::running::{Running, local_url};
use crate::agents::Remote;
use crate::bindings::PublicUrl;
use crate::config::{ADMIN_LISTEN, Member};
use crate::protocol::{Message, Part, Role, SendMessageRequest};

const SAMPLE: &str = "summarize: Agents fail. A gateway keeps their tasks. Tasks outlive agents.";

/// Prints the addresses. The future prints the agents' states, which may take a while.
pub(super) fn print(gateway: &Running) -> impl Future<Output = ()> + use<> {
    let url = &gateway.url;
    say(format_args!("listening on {url}"));
    let note = if gateway.admin_moved {
        format!(" (port {} is in use)", ADMIN_LISTEN.port())
    } else {
        String::new()
    };
    let rules = gateway.access.rules();
    let admin_url =
        local_url(if rules.admin.tls.is_some() { "https" } else { "http" }, gateway.admin_address());
    // Create the token before printing the address, since whoever reads that may look for the token at once.
    let made =
        (rules.authenticates() && !rules.admin.has_credentials()).then(|| gateway.made_token.get().ok());
    say(format_args!("admin on {admin_url}{note}"));
    if let Some(kept) = made.flatten() {
        say(format_args!("admin token in {}", kept.file.display()));
        // Output that is not a terminal is probably a log, where the token must not appear.
        if io::stdout().is_terminal() {
            say(format_args!("sign in at {admin_url}/#token={}", kept.token));
        }
    }
    let members = gateway.registry.members_in_file();
    if let registered @ 1.. = gateway.registry.names().len() - members.len() {
        say(format_args!("registered agents: {registered}; `a2a-gateway agents list` shows them"));
    }
    print_agents(url.clone(), members, rules.curl_options())
}

async fn print_agents(url: PublicUrl, members: Vec<Member>, credentials: String) {
    let reports = members.iter().map(|member| report(&url, member));
    let ready = join_all(reports).await.into_iter().position(|is_ready| is_ready);

    if let Some(Member { hosted, .. }) = members.get(ready.unwrap_or_default()) {
        let message = Some(Message::new(Role::User, vec![Part::text(SAMPLE)]));
        let body = serde_json::json!(SendMessageRequest { message, ..Default::default() });
        say(format_args!("try: curl {}/message:send{credentials} -d '{body}'", url.of_agent(&hosted.name)));
        say(format_args!(
            r#"MCP clients: {{"mcpServers": {{"agents": {{"type": "http", "url": "{url}/mcp"}}}}}}"#
        ));
        say(format_args!("openai SDK, Open WebUI, LibreChat: base URL {url}/v1, model {}", hosted.name));
    }
}

/// Prints an agent's state once it is known, and tells whether the agent is ready.
async fn report(url: &PublicUrl, member: &Member) -> bool {
    let (name, remote) = (&member.hosted.name, member.remote.as_deref());
    let card = member.hosted.agent.card().await.map_err(|error| error.to_string());
    // The card may be a stored copy, which does not show that the agent is reachable.
    let problem = card.err().or_else(|| Remote::card_problem(remote?));
    let state = match &problem {
        None => {
            format!("ready, {}", remote.and_then(Remote::describe).as_deref().unwrap_or("in this process"))
        }
        Some(problem) => format!("not ready: {problem}"),
    };
    say(format_args!("agent {name} at {}: {}", url.of_agent(name), printable(&state)));
    problem.is_none()
}

/// Removes control characters, so that text from an agent cannot send escape sequences to the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Prints a line. Unlike `println!`, it does not panic if the reader has closed the pipe.
pub(crate) fn say(line: impl Display) {
    _ = writeln!(io::stdout(), "{line}");
}
