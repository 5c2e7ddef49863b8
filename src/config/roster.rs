//! Makes the agents that the settings describe.

use std::collections::HashMap;
use std::sync::Arc;

use super::{AgentConfig, Config, ConfigError, Setting, Source};
use crate::access::{AccessRules, AgentAccess};
use crate::agents::{
    Agent, CallerTokenSigner, CallsAs, CredentialSettings, Demo, HostedAgent, Policy, Remote, RemoteSettings,
    Schemas,
};
use crate::bindings;
use crate::protocol::Binding;

/// Who signs the tokens that name callers, when there is no `public_url`.
const ISSUER: &str = "a2a-gateway";

/// The agents, ready to be served, and who may call them.
pub(crate) struct Roster {
    pub members: Vec<Member>,
    pub default_agent: Option<String>,
    pub rules: AccessRules,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub hosted: Arc<HostedAgent>,
    pub access: AgentAccess,
    pub offer: Vec<Binding>,
    /// The same agent, if it is not in this process.
    pub remote: Option<Arc<Remote>>,
    recipe: Option<Arc<Recipe>>,
}

impl Member {
    pub(super) fn remote_settings(&self) -> Option<&RemoteSettings> {
        self.recipe.as_ref().map(|recipe| &recipe.settings)
    }
}

/// All that goes into a [`Remote`]. While it stays the same, so do the agent's connections and its card.
#[derive(Clone, PartialEq)]
struct Recipe {
    settings: RemoteSettings,
    pem_files: [Option<blake3::Hash>; 4],
    /// The public key and the issuer of callers' tokens.
    caller_tokens: Option<(serde_json::Value, String)>,
}

impl Config {
    /// Checks the settings as a whole, and makes the agents that `earlier` lacks. Nothing is called yet.
    pub(crate) fn resolve(&mut self, earlier: &[Member]) -> Result<Roster, ConfigError> {
        let rules = self.rules()?;
        if self.agents.is_empty() && self.registry.is_none() {
            let schemas = Schemas::compile(Demo::artifact_schemas()).expect("the demo's schemas are valid");
            let policy = Policy { schemas, ..Policy::default() };
            self.add("demo", Source::Local(Arc::new(Demo::new())), policy, "demo");
            self.is_demo = true;
        }
        let default_agent = self.default_agent()?;
        let earlier: HashMap<_, _> = earlier.iter().map(|member| (&*member.hosted.name, member)).collect();
        let members = self
            .agents
            .iter()
            .map(|(name, agent)| self.member(name, agent, &rules, earlier.get(&**name).copied()));
        Ok(Roster { members: members.collect::<Result<_, _>>()?, default_agent, rules })
    }

    fn default_agent(&self) -> Result<Option<String>, ConfigError> {
        let names: Vec<_> = self.agents.keys().map(String::as_str).collect();
        match (&self.default_agent, &names[..]) {
            (Some(name), _) if names.contains(&&*name.value) => Ok(Some(name.value.clone())),
            (Some(name), _) => Err(name.error(format!("default_agent must be one of: {}", names.join(", ")))),
            (None, [only]) => Ok(Some((*only).to_owned())),
            (None, _) => Ok(None),
        }
    }

    pub(super) fn member(
        &self,
        name: &str,
        agent: &Setting<AgentConfig>,
        rules: &AccessRules,
        earlier: Option<&Member>,
    ) -> Result<Member, ConfigError> {
        bindings::check_agent_name(name).map_err(|problem| agent.error(problem))?;
        agent.value.check_access(rules).map_err(|problem| agent.error(problem))?;
        let AgentConfig { source, policy, offer, access } = &agent.value;
        let (agent, remote, recipe): (Arc<dyn Agent>, _, _) = match source {
            Source::Local(agent) => (agent.clone(), None, None),
            Source::Remote(settings) => {
                let recipe = Some(Arc::new(self.recipe(settings)));
                let same = earlier.filter(|member| member.recipe == recipe);
                let remote = same.and_then(|member| member.remote.clone());
                let remote = remote.map_or_else(|| self.remote(name, settings), Ok);
                let remote = remote.map_err(|problem| agent.error(format!("agent {name}: {problem}")))?;
                (remote.clone(), Some(remote), recipe)
            }
        };
        // A small limit for requests does not lower it, since a reply repeats the request beside its answer.
        let message_size = policy.message_size.max(self.access.value.limits.message_size);
        let calls_as = if rules.authenticates() { policy.calls_as.clone() } else { CallsAs::Anyone };
        let session_header =
            if let Source::Remote(settings) = source { settings.session_header() } else { None };
        let policy = Policy { message_size, calls_as, session_header, ..policy.clone() };
        let hosted = Arc::new(self.filters.hosted(name.into(), agent, policy));
        Ok(Member { hosted, access: access.clone(), offer: offer.clone(), remote, recipe })
    }

    pub(super) fn remote(&self, name: &str, settings: &RemoteSettings) -> Result<Arc<Remote>, String> {
        let signer =
            self.signer.clone().map(|signer| CallerTokenSigner::new(signer, self.issuer(), name.to_owned()));
        Ok(Arc::new(
            Remote::new(&RemoteSettings { proxy: self.proxy.clone(), ..settings.clone() })?
                .with_caller_tokens(signer),
        ))
    }

    fn recipe(&self, settings: &RemoteSettings) -> Recipe {
        let provider_ca = match &settings.credentials {
            Some(CredentialSettings::OAuth(oauth)) => oauth.ca.as_ref(),
            _ => None,
        };
        let paths = [settings.ca.as_ref(), settings.cert.as_ref(), settings.key.as_ref(), provider_ca];
        Recipe {
            settings: settings.clone(),
            pem_files: paths.map(|path| self.inputs.hash(path?)),
            caller_tokens: self.signer.as_ref().map(|signer| (signer.jwk().clone(), self.issuer())),
        }
    }

    fn issuer(&self) -> String {
        self.public_url.as_ref().map_or(ISSUER.to_owned(), |url| url.value.to_string())
    }
}
