//! `a2a-gateway check`.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::error::Result;
use super::runtime::block_on;
use super::settings::SettingsFlags;
use crate::agents::{AgentError, Call, HostedAgent};
use crate::config::{Member, Roster};
use crate::server::{printable, say};

const EXAMPLES: &str = "Examples:
  a2a-gateway check --config gateway.toml
  a2a-gateway check --config gateway.toml --agents
  a2a-gateway check --agent review=http://127.0.0.1:9999 --agents";

/// How long an agent may take to answer a `GetTask`.
const GET_TASK_TIMEOUT: Duration = Duration::from_secs(10);

/// Check the settings that `serve` would run with, without opening their store
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("source").args(["config", "agent"]).multiple(true).required(true))]
pub(super) struct CheckCommand {
    /// Also contact each agent, and report what is there; no message is sent
    #[arg(long)]
    agents: bool,

    #[command(flatten)]
    settings: SettingsFlags,
}

impl CheckCommand {
    pub(super) fn run(self) -> Result {
        let mut config = self.settings.read()?;
        let Roster { members, rules, .. } = config.resolve(&[])?;
        let names: Vec<_> = members.iter().map(|member| &*member.hosted.name).collect();
        let mut useless: Vec<_> = config.useless_entries(&rules).iter().map(ToString::to_string).collect();
        for problem in config.unmatched_filter_entries(&names) {
            if config.has_registry() {
                say(format_args!("warning: {problem} in the file, so it is only for one that is registered"));
            } else {
                useless
                    .push(format!("{problem}; if it is for one that is registered, add a [registry] table"));
            }
        }
        if !useless.is_empty() {
            return Err(useless.join("\n").into());
        }
        let subject =
            config.file.map_or("the settings are".to_owned(), |file| format!("{} is", file.display()));
        say(format_args!("{subject} valid; agents: {}", names.join(", ")));
        if !self.agents {
            return Ok(());
        }

        let findings = block_on(join_all(members.iter().map(examine)))?;
        let mut unusable = Vec::new();
        for (name, finding) in names.into_iter().zip(findings) {
            let (verdict, lines) = match finding {
                Ok(lines) => ("ready", lines),
                Err(error) => {
                    unusable.push(name);
                    ("cannot be used", vec![error.to_string()])
                }
            };
            say(format_args!("\n{name}: {verdict}"));
            lines.iter().for_each(|line| say(format_args!("  {}", printable(line))));
        }
        match unusable[..] {
            [] => Ok(()),
            _ => Err(format!("these agents cannot be used: {}", unusable.join(", ")).into()),
        }
    }
}

/// The lines to report for a usable agent. One replica that answers makes it usable.
async fn examine(member: &Member) -> std::result::Result<Vec<String>, AgentError> {
    let HostedAgent { agent, policy, .. } = &*member.hosted;
    let replicas = agent.probe_replicas(!policy.forward_headers.is_empty()).await;
    let card = agent.card().await?;
    try_calling(&member.hosted).await?;
    let skills: Vec<_> = card.skills.iter().map(|skill| &*skill.id).collect();
    let streams = card.capabilities.as_ref().is_some_and(|it| it.streaming == Some(true));
    let mut lines = vec![
        format!("card       {} {}", card.name, card.version),
        format!("skills     {}", if skills.is_empty() { "none".to_owned() } else { skills.join(", ") }),
    ];
    if member.remote.is_some() {
        lines.push(format!("streaming  {}", if streams { "yes" } else { "no" }));
    }
    if let Some(problem) = member.remote.as_ref().and_then(|remote| remote.own_token_problem()) {
        lines.push(format!(
            "warning    exchanges were not tried, and the client gets no token of its own: {problem}"
        ));
    }
    lines.extend(replicas.into_iter().map(|replica| match replica.problem {
        None => format!("speaks     {}", replica.speaks.unwrap_or(replica.endpoint)),
        Some(problem) => format!("down       {}: {problem}", replica.endpoint),
    }));
    Ok(lines)
}

/// Tests the address and the credentials by asking for a task that does not exist. The card alone proves little,
/// since most are public.
async fn try_calling(HostedAgent { agent, policy, .. }: &HostedAgent) -> std::result::Result<(), AgentError> {
    let asking = timeout(GET_TASK_TIMEOUT, agent.get_task(uuid::Uuid::new_v4().to_string(), Call::default()));
    match asking.await.map_err(|_| AgentError::Broken("it takes connections, but does not answer".into()))? {
        // An agent that needs forwarded headers is expected to refuse this call, which has none.
        Err(error @ AgentError::Credentials(_)) if policy.forward_headers.is_empty() => Err(error),
        Err(error @ AgentError::Undelivered { .. }) => Err(error),
        // Agents report a missing task in many ways, so use the probe to tell those from an outage.
        _ => agent
            .probe(Call::default())
            .await
            .or_else(|error| if error.is_not_delivered() { Err(error) } else { Ok(()) }),
    }
}
