//! What an operator may do, and to which agents.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each may do all that the ones before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// Sees states and figures, but nothing that callers or agents wrote.
    Viewer,
    /// Also reads content.
    Support,
    /// Also changes things.
    Operator,
}

/// An agent's name, or with a `*` at its end the beginning of names.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct AgentPattern(String);

/// A role, for some agents or for all.
#[derive(Clone, Serialize)]
pub(super) struct RoleGrant {
    pub role: Role,
    pub agents: Option<Vec<AgentPattern>>,
}

/// Whoever has signed in to the admin listener. A person may have several grants, by being in several groups.
#[derive(Serialize)]
pub(crate) struct Operator {
    pub name: Arc<str>,
    pub(super) grants: Vec<RoleGrant>,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Support => "support",
            Self::Operator => "operator",
        }
    }
}

impl TryFrom<String> for AgentPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        match !text.is_empty() && text.strip_suffix('*').unwrap_or(&text).chars().all(is_plain) {
            true => Ok(Self(text)),
            false => {
                Err(format!("{text:?} is not an agent's name, or the beginning of names with a `*` after it"))
            }
        }
    }
}

impl AgentPattern {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, agent: &str) -> bool {
        self.0.strip_suffix('*').map_or(self.0 == agent, |start| agent.starts_with(start))
    }
}

impl Operator {
    pub(crate) fn unrestricted(name: &str) -> Self {
        Self { name: name.into(), grants: vec![RoleGrant { role: Role::Operator, agents: None }] }
    }

    pub(crate) fn has_role_for(&self, role: Role, agent: &str) -> bool {
        self.grants_of(role)
            .any(|grant| grant.agents.as_ref().is_none_or(|all| all.iter().any(|it| it.matches(agent))))
    }

    pub(crate) fn has_role_for_some(&self, role: Role) -> bool {
        self.grants_of(role).next().is_some()
    }

    /// Whether it has the role with no list of agents. A list is a restriction even if it matches every agent.
    pub(crate) fn has_role_for_all(&self, role: Role) -> bool {
        self.grants_of(role).any(|grant| grant.agents.is_none())
    }

    fn grants_of(&self, role: Role) -> impl Iterator<Item = &RoleGrant> {
        self.grants.iter().filter(move |grant| grant.role >= role)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_for_all_agents_does_not_widen_a_higher_one_for_some() {
        let some = Some(["billing-*", "review"].map(|it| it.to_owned().try_into().unwrap()).into());
        let grants = vec![
            RoleGrant { role: Role::Viewer, agents: None },
            RoleGrant { role: Role::Operator, agents: some },
        ];
        let person = Operator { name: "ann".into(), grants };
        let reads = |agent| person.has_role_for(Role::Support, agent);
        assert_eq!(["billing-eu", "review", "billing", "reviewer"].map(reads), [true, true, false, false]);
        assert!(person.has_role_for_all(Role::Viewer) && !person.has_role_for_all(Role::Support));
    }
}
