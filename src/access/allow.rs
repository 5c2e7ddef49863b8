//! The lists that say which callers may use an agent.

use serde::Deserialize;

use super::identity::Identity;
use crate::task::{ANONYMOUS, CallerPattern, Entitlements};

/// An agent's `allow` or `allow_users`.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Allow(Vec<CallerPattern>);

/// Who may use one agent. A missing list allows every caller that the gateway accepts.
#[derive(Clone, Default)]
pub(crate) struct AgentAccess {
    pub allow: Option<Allow>,
    /// The users on whose behalf the agent may be called.
    pub allow_users: Option<Allow>,
}

impl AgentAccess {
    /// The lists that are set, each with its key in the settings.
    pub(crate) fn lists(&self) -> impl Iterator<Item = (&'static str, &Allow)> {
        let lists = [("allow", &self.allow), ("allow_users", &self.allow_users)];
        lists.into_iter().filter_map(|(key, list)| Some((key, list.as_ref()?)))
    }

    /// The scopes that give access to the agent.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = &str> {
        self.lists().flat_map(|(_, list)| list.scopes())
    }
}

/// The kinds of caller that the settings accept, for finding list entries that can never match.
pub(super) struct PossibleCallers<'a> {
    pub keys: Vec<&'a Identity>,
    /// Whether more keys can be created at run time.
    pub has_registered_keys: bool,
    /// The prefix of callers' names, for each source of tokens.
    pub token_prefixes: Vec<String>,
    pub has_certificates: bool,
    pub has_anonymous: bool,
}

impl CallerPattern {
    fn why_useless(&self, callers: &PossibleCallers) -> Option<String> {
        if callers.keys.iter().any(|key| self.admits(&key.name, &key.entitlements)) {
            return None;
        }
        let certificates = callers.has_certificates.then_some("cert:");
        let sources: Vec<_> = callers.token_prefixes.iter().map(String::as_str).chain(certificates).collect();
        let why = match self {
            Self::Name(name) if name == ANONYMOUS => {
                return (!callers.has_anonymous).then(|| "`anonymous` is not set under [auth]".to_owned());
            }
            Self::Name(text) | Self::Prefix(text) if text.contains('*') => "`*` works only at the end",
            Self::Name(text) | Self::Prefix(text)
                if callers.has_registered_keys && !text.contains([':', '#']) =>
            {
                return None;
            }
            Self::Name(name)
                if sources.iter().any(|it| name.strip_prefix(it).is_some_and(|rest| !rest.is_empty())) =>
            {
                return None;
            }
            Self::Prefix(prefix)
                if sources.iter().any(|it| prefix.starts_with(it) || it.starts_with(prefix)) =>
            {
                return None;
            }
            Self::Name(_) | Self::Prefix(_) if sources.is_empty() => "no key has such a caller",
            Self::Name(_) | Self::Prefix(_) => {
                return Some(format!(
                    "no key has such a caller, and other names begin with {}",
                    sources.join(" or ")
                ));
            }
            Self::Scope(text) | Self::Role(text) | Self::Group(text)
                if text.is_empty() || text.trim() != text =>
            {
                "its name is empty, or has a space at one end"
            }
            Self::Scope(scope) if scope.contains(' ') => "a scope is one word",
            Self::Role(text) | Self::Group(text) if text.ends_with('*') => "`*` works only in callers' names",
            Self::Scope(_) | Self::Group(_) if callers.has_registered_keys => return None,
            _ if !callers.token_prefixes.is_empty() => return None,
            _ => "no key has it, and there is no [[auth.jwt]] or [auth.introspection]",
        };
        Some(why.to_owned())
    }
}

impl From<CallerPattern> for Allow {
    fn from(entry: CallerPattern) -> Self {
        Self(vec![entry])
    }
}

impl Allow {
    pub(super) fn admits(&self, name: &str, held: &Entitlements) -> bool {
        self.0.iter().any(|entry| entry.admits(name, held))
    }

    /// Whether an entry matches this caller by its name or a prefix of it.
    pub(crate) fn names(&self, caller: &str) -> bool {
        self.admits(caller, &Entitlements::default())
    }

    pub(super) fn admits_anonymous(&self) -> bool {
        self.names(ANONYMOUS)
    }

    pub(super) fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|entry| if let CallerPattern::Scope(scope) = entry { Some(&**scope) } else { None })
    }

    /// The entries that none of these callers can match, each with the reason.
    pub(super) fn useless_entries(&self, callers: &PossibleCallers) -> Vec<(String, String)> {
        self.0.iter().filter_map(|entry| Some((entry.to_string(), entry.why_useless(callers)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::identity::Label;

    fn allow(entry: &str) -> Allow {
        Allow(vec![entry.to_owned().into()])
    }

    fn billing() -> Identity {
        let entitlements = Entitlements { groups: vec!["finance".into()], ..Entitlements::default() };
        Identity::of_key(&Label("billing".into()), entitlements)
    }

    #[test]
    fn an_entry_admits_one_kind_of_caller() {
        let (review, none) = (|| vec!["review".to_owned()], Entitlements::default);
        let callers = [
            billing(),
            Identity::of_token("corp", "billing", Entitlements { scopes: review(), ..none() }).unwrap(),
            Identity::of_token("corporate", "scope:review", Entitlements { roles: review(), ..none() })
                .unwrap(),
            Identity::of_certificate("billing").unwrap(),
            Identity::anonymous("ip:192.0.2.1".into()),
        ];
        for (entry, admitted) in [
            ("billing", &[0][..]),
            ("group:finance", &[0]),
            ("corp#billing", &[1]),
            ("corp#*", &[1]),
            ("scope:review", &[1]),
            ("role:review", &[2]),
            ("group:review", &[]),
            ("cert:billing", &[3]),
            ("anonymous", &[4]),
            ("*", &[0, 1, 2, 3]),
        ] {
            let is_admitted =
                |&index: &usize| allow(entry).admits(&callers[index].name, &callers[index].entitlements);
            assert_eq!((0..callers.len()).filter(is_admitted).collect::<Vec<_>>(), admitted, "{entry}");
        }
    }

    #[test]
    fn an_entry_is_useless_if_no_possible_caller_can_match_it() {
        let key = billing();
        let is_useless = |entry: &str, token_prefixes: &[&str]| {
            let token_prefixes = token_prefixes.iter().map(ToString::to_string).collect();
            let callers = PossibleCallers {
                keys: vec![&key],
                has_registered_keys: false,
                token_prefixes,
                has_certificates: false,
                has_anonymous: false,
            };
            !allow(entry).useless_entries(&callers).is_empty()
        };
        for entry in ["billing", "bill*", "*", "group:finance"] {
            assert!(!is_useless(entry, &[]), "{entry}");
        }
        for entry in ["corp#ann", "corp#a*", "co*", "role:review", "group:Sales Team", "scope:review"] {
            assert!(is_useless(entry, &[]) && !is_useless(entry, &["corp#"]), "{entry}");
        }
        for entry in [
            "Billing",
            "corp#",
            "corp#*@a.example",
            "cert:a",
            "anonymous",
            "roles:a",
            "role:",
            "role: a",
            "group:a*",
        ] {
            assert!(is_useless(entry, &["corp#"]), "{entry}");
        }
    }
}
