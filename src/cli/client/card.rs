//! `a2a-gateway card`.

use super::connection::ConnectionFlags;
use super::{ExitStatus, Result, output};
use crate::agents::Agent;
use crate::protocol::CardForm;
use crate::protocol::security_scheme::Scheme;
use crate::protocol::{AgentCard, AgentInterface, AgentSkill, SecurityScheme};

const EXAMPLES: &str = "Examples:
  a2a-gateway card http://127.0.0.1:8080
  a2a-gateway card http://127.0.0.1:8080/review --json | jq '.skills[].id'";

/// Show what an agent can do, and how it is called
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(in crate::cli) struct Card {
    /// Print the card as A2A 1.0 JSON, whichever version the agent speaks
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: ConnectionFlags,
}

impl Card {
    pub(super) async fn run(self) -> Result<ExitStatus> {
        let remote = self.connection.open().await?;
        let card = remote.card().await?;
        if self.json {
            output::json(&card.to_json(CardForm::V1))?;
        } else {
            show(&card, remote.describe().unwrap_or_default())?;
        }
        Ok(ExitStatus::Done)
    }
}

fn show(card: &AgentCard, route: String) -> Result {
    let capabilities = card.capabilities.clone().unwrap_or_default();
    let features = [
        (capabilities.streaming(), "streaming"),
        (capabilities.push_notifications(), "push notifications"),
        (capabilities.extended_agent_card(), "extended card"),
    ];
    let features: Vec<_> = features.into_iter().filter_map(|(has, name)| has.then_some(name)).collect();
    let mut fields = vec![
        ("name", card.name.clone()),
        ("description", card.description.clone()),
        ("version", card.version.clone()),
        (
            "provider",
            card.provider.as_ref().map(|provider| provider.organization.clone()).unwrap_or_default(),
        ),
        ("docs", card.documentation_url().to_owned()),
        ("takes", card.default_input_modes.join(", ")),
        ("gives", card.default_output_modes.join(", ")),
        ("features", features.join(", ")),
    ];
    fields.extend(capabilities.extensions.iter().map(|extension| {
        ("extension", format!("{}{}", extension.uri, if extension.required { " (required)" } else { "" }))
    }));
    fields.extend(card.security_schemes.values().map(|scheme| ("credentials", credentials(scheme))));
    fields.extend(card.supported_interfaces.iter().map(|interface| ("offers", offer(interface))));
    fields.push(("called by", route));
    output::fields(fields)?;
    card.skills.iter().try_for_each(show_skill)
}

fn offer(AgentInterface { url, protocol_binding, protocol_version, tenant }: &AgentInterface) -> String {
    let tenant = if tenant.is_empty() { String::new() } else { format!(", tenant {tenant}") };
    format!("{} at {url}{tenant}", format!("{protocol_binding} {protocol_version}").trim())
}

fn credentials(scheme: &SecurityScheme) -> String {
    match &scheme.scheme {
        Some(Scheme::ApiKeySecurityScheme(key)) => {
            format!("API key in {} {} (--api-key)", key.location, key.name)
        }
        Some(Scheme::HttpAuthSecurityScheme(http)) if !http.scheme.eq_ignore_ascii_case("bearer") => {
            format!("HTTP {} (--header)", http.scheme)
        }
        Some(Scheme::HttpAuthSecurityScheme(_)) => "bearer token (--token)".to_owned(),
        Some(Scheme::Oauth2SecurityScheme(_)) => "OAuth 2.0 token (--token)".to_owned(),
        Some(Scheme::OpenIdConnectSecurityScheme(oidc)) => {
            format!("OpenID Connect token, see {} (--token)", oidc.open_id_connect_url)
        }
        Some(Scheme::MtlsSecurityScheme(_)) => "client certificate (--cert)".to_owned(),
        None => String::new(),
    }
}

fn show_skill(skill: &AgentSkill) -> Result {
    output::write("\n")?;
    output::line(format_args!("skill {}: {}", skill.id, skill.name))?;
    output::line(format_args!("  {}", skill.description))?;
    skill.examples.iter().try_for_each(|example| output::line(format_args!("  example: {example}")))
}
