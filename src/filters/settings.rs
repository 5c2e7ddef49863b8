//! The `[[filters]]` of the settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::agent::Filtered;
use super::guardrail::Guardrail;
use super::pattern::Pattern;
use super::rules::{Action, Detector, Rule, Rules};
use super::screen::{Direction, Screen};
use crate::access::AgentPattern;
use crate::agents::{Agent, FixedHeaders, HostedAgent, Policy};
use crate::net::{self, Connector, Proxy, Tls};
use crate::protocol::text;

const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `detect`, a `pattern` or a `url`")]
pub(crate) struct FilterSettings {
    /// What a block calls it. Otherwise `card_number`, or `pattern` or `service` and its place in the list.
    name: Option<String>,
    /// The directions that it applies to.
    #[schemars(length(min = 1), extend("default" = ["input", "output"]))]
    on: Option<Vec<Direction>>,
    /// The agents that it applies to. A name may end in `*`. Otherwise all.
    #[schemars(with = "Option<Vec<String>>", length(min = 1))]
    agents: Option<Vec<AgentPattern>>,
    /// A built-in check: `card_number`. Give this, `pattern` or `url`.
    detect: Option<BuiltIn>,
    /// A regular expression.
    #[schemars(with = "Option<String>")]
    pattern: Option<Pattern>,
    /// What a match leads to: `block` or `mask`. A service decides for itself.
    #[schemars(extend("default" = "block"))]
    action: Option<Action>,
    /// A service that speaks LiteLLM's generic guardrail format.
    url: Option<String>,
    /// Headers for that service, such as its key.
    headers: Option<BTreeMap<String, String>>,
    /// How long it may take.
    #[schemars(extend("default" = "10s"))]
    timeout: Option<String>,
    /// A PEM file of the authorities to trust for it.
    ca: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BuiltIn {
    CardNumber,
}

#[derive(Clone, Default)]
pub(crate) struct Filters(Vec<Filter>);

#[derive(Clone)]
struct Filter {
    on: Option<Vec<Direction>>,
    agents: Option<Vec<AgentPattern>>,
    check: Check,
}

#[derive(Clone)]
enum Check {
    Rule(Arc<Rule>),
    Guardrail(Arc<Guardrail>),
}

impl FilterSettings {
    pub(crate) fn agents(&self) -> &[AgentPattern] {
        self.agents.as_deref().unwrap_or_default()
    }
}

impl Filters {
    /// `path_of` finds a file that the settings name.
    pub(crate) fn add(
        &mut self,
        settings: FilterSettings,
        proxy: &Proxy,
        path_of: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<(), String> {
        let FilterSettings { name, on, agents, detect, pattern, action, url, headers, timeout, ca } =
            settings;
        if on.as_ref().is_some_and(Vec::is_empty) || agents.as_ref().is_some_and(Vec::is_empty) {
            return Err(
                "with an empty `on` or `agents` the filter does nothing; leave it out for all".to_owned()
            );
        }
        if url.is_none() && (headers.is_some() || timeout.is_some() || ca.is_some()) {
            return Err("`headers`, `timeout` and `ca` are for a filter with a `url`".to_owned());
        }
        // A pattern is not its own name, since it may be the secret that it looks for.
        let place = self.0.len() + 1;
        let named = |usual: String| Arc::from(name.unwrap_or(usual));
        let rule = |name, detector| {
            Check::Rule(Arc::new(Rule { name, detector, action: action.unwrap_or(Action::Block) }))
        };
        let check = match (detect, pattern, url) {
            (Some(BuiltIn::CardNumber), None, None) => {
                rule(named("card_number".to_owned()), Detector::CardNumber)
            }
            (None, Some(pattern), None) => {
                rule(named(format!("pattern {place}")), Detector::Pattern(pattern))
            }
            // Its verdict stands, whatever `action` says.
            (None, None, Some(url)) => {
                let not_a_url = || "`url` must be an http:// or https:// URL".to_owned();
                let mut url = Url::parse(&url)
                    .ok()
                    .filter(|url| matches!(url.scheme(), "http" | "https"))
                    .ok_or_else(not_a_url)?;
                let headers = FixedHeaders::new(&[&url], &headers.unwrap_or_default())?.headers;
                _ = url.set_username("").and(url.set_password(None));
                let timeout = timeout
                    .map_or(Ok(SERVICE_TIMEOUT), |it| text::duration(&it))
                    .map_err(|why| format!("`timeout`: {why}"))?;
                if timeout.is_zero() {
                    return Err("`timeout` must be above zero".to_owned());
                }
                let tls = Tls::from_files(ca.map(path_of).as_deref(), None, None)?;
                Check::Guardrail(Arc::new(Guardrail {
                    name: named(format!("service {place}")),
                    url: url.as_str().parse().map_err(|_| not_a_url())?,
                    headers,
                    timeout,
                    client: net::client().build(Connector::new(tls, proxy.clone())),
                }))
            }
            _ => return Err("a filter needs exactly one of `detect`, `pattern` and `url`".to_owned()),
        };
        self.0.push(Filter { on, agents, check });
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if no filter applies.
    pub(crate) fn screen(&self, agent: &str, direction: Direction) -> Option<Screen> {
        let (mut rules, mut guardrails) = (Vec::new(), Vec::new());
        for Filter { on, agents, check } in &self.0 {
            let applies = on.as_ref().is_none_or(|on| on.contains(&direction))
                && agents.as_ref().is_none_or(|all| all.iter().any(|pattern| pattern.matches(agent)));
            match check {
                Check::Rule(rule) if applies => rules.push(rule.clone()),
                Check::Guardrail(guardrail) if applies => guardrails.push(guardrail.clone()),
                _ => {}
            }
        }
        (rules.len() + guardrails.len() > 0).then(|| Screen {
            agent: agent.into(),
            direction,
            rules: Rules(rules),
            guardrails,
        })
    }

    /// The agent, behind the filters on its output if it has any.
    pub(crate) fn hosted(&self, name: Arc<str>, agent: Arc<dyn Agent>, policy: Policy) -> HostedAgent {
        let screen = self.screen(&name, Direction::Output);
        let policy = Policy { has_filters: screen.is_some(), ..policy };
        let agent = match screen {
            Some(screen) => {
                Arc::new(Filtered { inner: agent, screen: screen.into(), size_limit: policy.message_size })
            }
            None => agent,
        };
        HostedAgent { name, agent, policy: policy.into() }
    }
}
