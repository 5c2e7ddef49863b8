//! Where an agent's card is looked for, and where its calls go. No I/O.
//!
//! Cards often name an address that only the agent itself can reach, so no host is ever taken from one.

use url::Url;

use crate::agents::platform::{Paths, Platform};
use crate::net;
use crate::protocol::Binding;

const CARD_FILES: [&str; 2] = ["agent-card.json", "agent.json"];

/// Where the settings say that the agent is.
pub struct Address {
    /// As it was given, so it may hold secrets: see [`net::without_secrets`].
    pub url: Url,
    pub(super) endpoint: Option<CallAddress>,
    pub binding: Option<Binding>,
    /// Set if a platform decides them.
    paths: Option<Paths>,
}

/// The `endpoint` setting.
pub(super) struct CallAddress {
    pub url: Url,
    /// Without a path of its own, an endpoint takes the card's.
    has_path: bool,
}

/// A place where a card may be.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct CardLocation {
    pub url: Url,
    /// Whether this is above the configured path, and so may describe another agent of the same host.
    pub is_above: bool,
}

impl CardLocation {
    /// Whether the path says that a card is there.
    pub(super) fn is_likely(&self) -> bool {
        let path = self.url.path().to_ascii_lowercase();
        path.contains("card") || path.ends_with(".json")
    }
}

impl Address {
    pub fn new(url: &str, endpoint: Option<&str>, binding: Option<Binding>) -> Result<Self, String> {
        let url = parse("url", url)?;
        let endpoint = endpoint.map(|text| {
            let text = text.trim();
            let whole =
                if text.contains("://") { text.to_owned() } else { format!("{}://{text}", url.scheme()) };
            parse("endpoint", &whole)
                .map(|url| CallAddress { url, has_path: !CardUrl::read(text).path.is_empty() })
        });
        let paths = Platform::of(&url).and_then(|platform| platform.paths(&url));
        Ok(Self { endpoint: endpoint.transpose()?, url, binding, paths })
    }

    /// The URLs as they were given.
    pub fn urls(&self) -> Vec<&Url> {
        [&self.url].into_iter().chain(self.endpoint.as_ref().map(|endpoint| &endpoint.url)).collect()
    }

    /// The same without logins, and with the paths at or below which the agent is.
    pub fn base_urls(&self) -> Vec<Url> {
        let mut urls = vec![self.at(self.base())];
        urls.extend(self.endpoint.as_ref().map(|endpoint| without_login(&endpoint.url)));
        if self.binding == Some(Binding::Grpc) {
            // No path holds a gRPC call to one agent of a server.
            urls.last_mut().into_iter().for_each(|url| url.set_path(""));
        }
        urls
    }

    /// What stays the same as long as the agent's tasks stay where they are.
    pub fn identity(&self) -> String {
        net::without_secrets(self.origin())
    }

    /// The host that calls go to, if it is a name that may stand for several servers.
    pub fn name(&self) -> Option<&str> {
        self.origin().domain().filter(|name| *name != "localhost")
    }

    /// Every place to look for the card, likeliest first.
    pub(super) fn card_locations(&self) -> Vec<CardLocation> {
        if let Some(paths) = &self.paths {
            return paths
                .cards
                .iter()
                .map(|path| CardLocation { url: self.at(path), is_above: false })
                .collect();
        }
        let in_folder = |folder: &str, is_above| {
            CARD_FILES
                .map(|file| CardLocation { url: self.at(&format!("{folder}/.well-known/{file}")), is_above })
        };
        let itself = CardLocation { url: self.at(self.url.path()), is_above: false };
        let base = self.base().trim_end_matches('/');
        let mut places = Vec::from(in_folder(base, false));
        if self.is_card_file() {
            // The same folder may hold the card under its other name, but no other folder holds this card.
            places.retain(|place| place != &itself && folder(place.url.path()) == folder(self.url.path()));
            places.insert(0, itself);
            return places;
        }
        places.insert(if itself.is_likely() { 0 } else { places.len() }, itself);
        places.extend(base.rmatch_indices('/').flat_map(|(at, _)| in_folder(&base[..at], true)));
        places
    }

    /// Whether the card's URL `named` is the configured path or lies below it.
    pub(super) fn covers(&self, named: &str) -> bool {
        let rest = CardUrl::read(named).path.strip_prefix(self.base().trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Where HTTP calls may go when the card says `named`, likeliest first.
    pub(super) fn http_urls(&self, named: &str, card: &CardLocation) -> Vec<Url> {
        let origin = self.origin();
        if self.endpoint.as_ref().is_some_and(|endpoint| endpoint.has_path) {
            return vec![without_login(origin)];
        }
        let (is_covered, base) = (self.covers(named), self.base());
        let is_on_configured_origin =
            named.starts_with('/') || Url::parse(named).is_ok_and(|url| url.origin() == self.url.origin());
        let CardUrl { path, query, .. } = CardUrl::read(named);
        let below_base = format!("{}{path}", base.trim_end_matches('/'));
        // An agent on a platform may know only its address inside its container.
        let is_hosted_elsewhere = self.paths.is_some() && !is_covered;
        let paths = if named.is_empty() || (card.is_above && !is_covered) || is_hosted_elsewhere {
            vec![base]
        } else if is_on_configured_origin {
            vec![path]
        } else if is_covered {
            // The card may name a public URL whose prefix the agent itself does not have.
            vec![path, base]
        } else if path.len() <= 1 {
            // A proxy takes the configured prefix off, so the agent believes that it is at the root.
            vec![&below_base, path]
        } else {
            vec![path, &below_base, base]
        };
        let on_origin = |path: &str| {
            let mut url = without_login(origin);
            url.set_path(path);
            url.set_query(joined_queries(query, origin.query().unwrap_or_default()).as_deref());
            url
        };
        paths.into_iter().map(on_origin).collect()
    }

    /// Where gRPC calls go when the card says `named`.
    pub(super) fn grpc_url(&self, named: &str) -> Url {
        let mut url = without_login(self.origin());
        url.set_path("");
        url.set_query(None);
        let named = CardUrl::read(named.trim_start_matches("dns:///"));
        let (host, port) = named.authority.rsplit_once(':').unwrap_or_default();
        if let (None, Ok(port)) = (&self.endpoint, port.parse()) {
            // A card can turn TLS on for the configured host, but never off. Both setters accept any HTTP URL.
            if matches!(named.scheme, "https" | "grpcs") && url.host_str() == Some(host) {
                url.set_scheme("https").ok();
            }
            url.set_port(Some(port)).ok();
        }
        url
    }

    /// The URL whose host calls go to.
    pub fn origin(&self) -> &Url {
        self.endpoint.as_ref().map_or(&self.url, |endpoint| &endpoint.url)
    }

    fn is_card_file(&self) -> bool {
        self.url.path().contains("/.well-known/") || self.url.path().ends_with(".json")
    }

    /// The configured path, without the card's file if it names one.
    fn base(&self) -> &str {
        let path = self.paths.as_ref().map_or(self.url.path(), |paths| &paths.calls);
        match path.split_once("/.well-known/") {
            Some((base, _)) => base,
            None if path.ends_with(".json") => folder(path),
            None => path,
        }
    }

    fn at(&self, path: &str) -> Url {
        let mut url = without_login(&self.url);
        url.set_path(path);
        url
    }
}

/// An address as a card writes it, which need not be a valid URL: `:::8000`, `host:50051`, `/a2a`.
struct CardUrl<'a> {
    scheme: &'a str,
    authority: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> CardUrl<'a> {
    fn read(text: &'a str) -> Self {
        let text = text.trim().split('#').next().unwrap_or_default();
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        Self { scheme, authority, path, query }
    }
}

/// The text is never quoted, since it can hold a password.
fn parse(setting: &str, text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            Err(format!("{setting} must start with http:// or https://"))
        }
        Err(error) => Err(format!("{setting} is not a valid URL: {error}")),
    }
}

/// Without user, password and fragment, none of which goes into a request's target.
fn without_login(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_username("").and(url.set_password(None)).ok();
    url.set_fragment(None);
    url
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The card's query, with the configured one's other keys: a key or an API version is needed on calls too.
fn joined_queries(card: &str, configured: &str) -> Option<String> {
    let key = |pair: &str| pair.split('=').next().map(str::to_owned);
    let added = configured.split('&').filter(|pair| card.split('&').all(|own| key(own) != key(pair)));
    let pairs: Vec<_> = card.split('&').chain(added).filter(|pair| !pair.is_empty()).collect();
    (!pairs.is_empty()).then(|| pairs.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(url: &str, endpoint: &str) -> Address {
        Address::new(url, Some(endpoint).filter(|text| !text.is_empty()), None).unwrap()
    }

    #[test]
    fn the_card_is_looked_for_below_the_url_then_at_it_then_above_it() {
        let places = |url| {
            let places = address(url, "").card_locations();
            places
                .iter()
                .map(|place| place.url[url::Position::BeforePath..].replace(".well-known", "~"))
                .collect::<Vec<_>>()
        };
        assert_eq!(places("http://a"), ["/~/agent-card.json", "/~/agent.json", "/"]);
        assert_eq!(
            places("http://u:p@a/rpc/?k=1"),
            [
                "/rpc/~/agent-card.json?k=1",
                "/rpc/~/agent.json?k=1",
                "/rpc/?k=1",
                "/~/agent-card.json?k=1",
                "/~/agent.json?k=1"
            ]
        );
        assert_eq!(places("http://a/.well-known/agent.json"), ["/~/agent.json", "/~/agent-card.json"]);
        assert_eq!(places("http://a/api/.well-known/ID/agent-card.json"), ["/api/~/ID/agent-card.json"]);
        assert_eq!(places("http://a/agentCard/v1.0")[0], "/agentCard/v1.0");
    }

    #[test]
    fn http_calls_go_to_the_configured_origin() {
        for (url, endpoint, named, expected) in [
            ("http://a:19999", "", "http://localhost:8000/", "http://a:19999/"),
            ("http://a:19999", "", "http://:::8000", "http://a:19999/"),
            ("http://a", "", "0.0.0.0:80/rpc/", "http://a/rpc/"),
            ("https://a", "", "/arn%3Aaws%2Fx/invocations", "https://a/arn%3Aaws%2Fx/invocations"),
            ("http://a/review", "", "http://localhost:8000/", "http://a/review/"),
            ("http://a/review", "", "http://a/", "http://a/"),
            ("http://a/review", "", "", "http://a/review"),
            ("http://a/api/.well-known/ID/agent-card.json", "", "/api/a2a/ID", "http://a/api/a2a/ID"),
            ("http://u:p@a/?key=s&v=1", "", "http://b/rpc?v=2", "http://a/rpc?v=2&key=s"),
            ("https://a?key=s", "b:1", "http://c/rpc", "https://b:1/rpc"),
            ("https://a", "http://b/", "http://c/rpc", "http://b/"),
        ] {
            let address = address(url, endpoint);
            assert_eq!(
                address.http_urls(named, &address.card_locations()[0])[0].as_str(),
                expected,
                "{url} {named}"
            );
        }
    }

    #[test]
    fn a_card_from_above_never_moves_calls_out_of_the_configured_path() {
        let address = address("http://a/rpc", "");
        let above = address.card_locations().pop().unwrap();
        assert_eq!(address.http_urls("http://a/rpc2", &above), [Url::parse("http://a/rpc").unwrap()]);
        assert_eq!(address.http_urls("http://a/rpc/v1", &above), [Url::parse("http://a/rpc/v1").unwrap()]);
    }

    #[test]
    fn grpc_calls_go_to_the_configured_host_and_the_cards_port() {
        for (url, endpoint, named, expected) in [
            ("http://a:1/x?k=1", "", "[::]:50051", "http://a:50051/"),
            ("http://a:1", "", "dns:///localhost:2", "http://a:2/"),
            ("http://a:1", "", "https://public.example", "http://a:1/"),
            ("http://a:1", "", "https://a:443", "https://a/"),
            ("https://a", "", "http://a:2", "https://a:2/"),
            ("http://a:1", "b:3", "a:2", "http://b:3/"),
        ] {
            assert_eq!(address(url, endpoint).grpc_url(named).as_str(), expected, "{url} {named}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in ["localhost:9999", "ftp://u:hunter2@a", "http://u:hunter2@a:99999", ""] {
            let error = Address::new(url, None, None).err().unwrap();
            assert!(error.starts_with("url ") && !error.contains("hunter2"), "{error}");
        }
    }
}
