//! Finds the agent and the endpoint for an HTTP method and path: `[/AGENT]/ENDPOINT`.

use std::borrow::Cow;

use http::Method;
use percent_encoding::percent_decode_str;

use super::cards::CardFile;
use crate::protocol::{Dialect, Operation};

/// First path segments that the gateway's own routes use, and that an agent therefore cannot have as its name.
const RESERVED: &[&str] =
    &["agents", "extendedAgentCard", "healthz", "mcp", "metrics", "readyz", "tasks", "v1"];

const AGENT_NAME_LENGTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) struct RequestTarget<'a> {
    pub agent: Option<Cow<'a, str>>,
    pub endpoint: HttpEndpoint,
}

#[derive(Debug, PartialEq)]
pub(super) enum HttpEndpoint {
    JsonRpc,
    Rest(RestCall),
    Card(CardFile),
    Mcp,
    /// A stored file, by its id.
    File(String),
    /// The path exists, with these methods.
    WrongMethod(Vec<Method>),
}

#[derive(Debug, PartialEq)]
pub(super) struct RestCall {
    pub operation: Operation,
    pub dialect: Dialect,
    /// The name and value of each placeholder in the route.
    pub fields: PathFields,
}

type PathFields = Vec<(&'static str, String)>;

impl<'a> RequestTarget<'a> {
    pub(super) fn find(method: &Method, path: &'a str) -> Option<Self> {
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        let segments: Vec<_> =
            segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
        if let Some(endpoint) = HttpEndpoint::find(method, &segments) {
            return Some(Self { agent: None, endpoint });
        }
        let (agent, rest) = segments.split_first().filter(|(agent, _)| !RESERVED.contains(&&***agent))?;
        // A client with a tenant appends it to a URL that already names the agent, so the name may come twice.
        let without_tenant = || HttpEndpoint::find(method, rest.strip_prefix(std::slice::from_ref(agent))?);
        let file = || match rest {
            [folder, _] if folder == "files" && !serves(&Method::GET, method) => {
                Some(HttpEndpoint::WrongMethod(vec![Method::GET]))
            }
            [folder, id] if folder == "files" => Some(HttpEndpoint::File(id.to_string())),
            _ => None,
        };
        let endpoint = HttpEndpoint::find(method, rest).or_else(without_tenant).or_else(file)?;
        Some(Self { agent: Some(agent.clone()), endpoint })
    }
}

impl HttpEndpoint {
    fn find(method: &Method, segments: &[Cow<str>]) -> Option<Self> {
        let only = |allowed: Method, endpoint| {
            Some(if serves(&allowed, method) { endpoint } else { Self::WrongMethod(vec![allowed]) })
        };
        match segments {
            [] if method == Method::POST => Some(Self::JsonRpc),
            // A GET of the agent's URL gives the card, for people who open it and for clients that take it for the
            // card's URL.
            [] if serves(&Method::GET, method) => Some(Self::Card(CardFile::AgentCard)),
            [] => Some(Self::WrongMethod(vec![Method::GET, Method::POST])),
            [name] if name == "mcp" => only(Method::POST, Self::Mcp),
            [folder, file] if folder == ".well-known" => {
                only(Method::GET, Self::Card(CardFile::named(file)?))
            }
            // 0.2 has no method for this, only a path.
            [folder, file] if folder == "agent" && file == "authenticatedExtendedCard" => {
                let (operation, dialect) = (Operation::GetExtendedAgentCard, Dialect::V03);
                only(Method::GET, Self::Rest(RestCall { operation, dialect, fields: Vec::new() }))
            }
            [first, ..] if first == "v1" => Self::rest(Dialect::V03Proto, method, segments),
            _ => Self::rest(Dialect::V1, method, segments),
        }
    }

    fn rest(dialect: Dialect, method: &Method, segments: &[Cow<str>]) -> Option<Self> {
        let routes = || Operation::ALL.iter().map(|&operation| (operation, operation.route_in(dialect)));
        // `/tasks/x:cancel` fits `/tasks/{id}` too, so the longest template wins.
        let fitting = routes().filter_map(|(_, (_, template))| Some((template, fit(template, segments)?)));
        let (path, fields) = fitting.max_by_key(|(template, _)| template.len())?;

        let mut allowed = Vec::new();
        for (operation, (own_method, _)) in routes().filter(|(_, (_, template))| *template == path) {
            let methods: &[Method] = match operation {
                // The specification's prose subscribes with POST, and its proto with GET.
                Operation::SubscribeToTask => &[Method::GET, Method::POST],
                _ => &[own_method],
            };
            if methods.iter().any(|allowed| serves(allowed, method)) {
                return Some(Self::Rest(RestCall { operation, dialect, fields }));
            }
            allowed.extend_from_slice(methods);
        }
        Some(Self::WrongMethod(allowed))
    }
}

fn serves(allowed: &Method, asked: &Method) -> bool {
    allowed == asked || (allowed == Method::GET && asked == Method::HEAD)
}

/// The values of the template's placeholders, if the path fits it.
fn fit(template: &'static str, segments: &[Cow<str>]) -> Option<PathFields> {
    let mut patterns = template.split('/').skip(1);
    let mut fields = PathFields::new();
    for segment in segments {
        let pattern = patterns.next()?;
        match pattern.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some((name, verb)) => fields.push((name, segment.strip_suffix(verb)?.to_owned())),
            None if pattern == segment => {}
            None => return None,
        }
    }
    patterns.next().is_none().then_some(fields)
}

/// Checks that `name` can be the first segment of a path, and means nothing else there.
pub(crate) fn check_agent_name(name: &str) -> Result<(), String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if name.is_empty() || name.len() > AGENT_NAME_LENGTH || !name.chars().all(is_plain) {
        return Err(format!(
            "the agent name {name:?} must be 1 to {AGENT_NAME_LENGTH} letters, digits, `-` or `_`"
        ));
    }
    if RESERVED.contains(&name) {
        return Err(format!(
            "the agent name {name:?} is reserved, since /{name} is one of the gateway's routes; rename the agent, for example to \"{name}-agent\""
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_is_found_under_every_prefix() {
        let in_both = |&operation| [(operation, Dialect::V1), (operation, Dialect::V03Proto)];
        for (operation, dialect) in Operation::ALL.iter().flat_map(in_both) {
            let (method, template) = operation.route_in(dialect);
            let path = template.replace("{id}", "a%2Fb").replace("{taskId}", "a%2Fb");
            let names = ["taskId", "id"].into_iter().filter(|name| template.contains(&format!("{{{name}}}")));
            let fields: PathFields = names.map(|name| (name, "a/b".to_owned())).collect();
            for (prefix, agent) in [("", None), ("/x", Some("x")), ("/x/x", Some("x"))] {
                let path = format!("{prefix}{path}/");
                let endpoint = HttpEndpoint::Rest(RestCall { operation, dialect, fields: fields.clone() });
                assert_eq!(
                    RequestTarget::find(&method, &path),
                    Some(RequestTarget { agent: agent.map(Cow::from), endpoint })
                );
            }
        }
    }

    #[test]
    fn no_agent_can_hide_an_operation() {
        for operation in Operation::ALL {
            let first = operation.route().1.split('/').nth(1).unwrap();
            assert!(check_agent_name(first).is_err(), "{first}");
        }
    }

    #[test]
    fn a_verb_is_not_part_of_an_id() {
        let route = RequestTarget::find(&Method::GET, "/tasks/t:cancel").unwrap();
        assert_eq!(route.endpoint, HttpEndpoint::WrongMethod(vec![Method::POST]));
    }
}
