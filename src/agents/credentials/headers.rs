//! The headers that go with every request to an agent, and those that are made for each call.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use super::authorizer::Authorizer;
use super::cache::CredentialCache;
use super::caller::{self, CallerTokenSigner};
use super::secrets::{CALLER_NAME, Secrets, USER_NAME, sensitive};
use crate::agents::{AgentError, Call};
use crate::protocol::headers::PARENT_TASK;

/// Headers that frame a request, which a setting must not contradict.
const FRAMING: [&str; 5] = ["connection", "content-length", "te", "transfer-encoding", "upgrade"];

/// More headers, and header prefixes, that apply to one hop or that the gateway writes itself.
const OWN: [&str; 4] = ["accept", "accept-encoding", "expect", "host"];
const OWN_PREFIXES: [&str; 4] = ["a2a-", "x-a2a-", "content-", "grpc-"];

/// The headers that go with every request to one URL.
#[derive(Clone)]
pub struct FixedHeaders {
    pub headers: HeaderMap,
    pub secrets: Secrets,
}

impl FixedHeaders {
    /// `urls` are the configured ones, which may hold a login or a key.
    pub fn new(urls: &[&Url], settings: &BTreeMap<String, String>) -> Result<Self, String> {
        let urls = || urls.iter().copied();
        let login = urls().find_map(basic_login).map(|login| (AUTHORIZATION.to_string(), login));
        let mut headers = HeaderMap::new();
        for (name, value) in login.into_iter().chain(settings.clone()) {
            let (name, value) = header(&name, &value)?;
            headers.insert(name, value);
        }
        let secrets = Secrets::of_headers(&headers).and_of_urls(urls());
        headers.entry(USER_AGENT).or_insert(crate::net::USER_AGENT);
        Ok(Self { headers, secrets })
    }
}

/// The headers that are made for each call.
pub struct CallHeaders {
    pub authorizer: Option<Arc<Authorizer>>,
    pub signer: Option<CallerTokenSigner>,
    /// Callers' headers that must not be forwarded.
    pub withheld: Vec<HeaderName>,
}

impl CallHeaders {
    /// Leaves in `call.headers` exactly what is to be sent on top of the fixed ones. Returns what
    /// [`Authorizer::authorize`] does.
    pub async fn add_to(&self, call: &mut Call) -> Result<Option<Arc<CredentialCache>>, AgentError> {
        while let Some(name) =
            call.headers.keys().find(|name| **name != PARENT_TASK && is_own_header(name)).cloned()
        {
            call.headers.remove(name);
        }
        for name in &self.withheld {
            call.headers.remove(name);
        }
        if !call.caller.is_empty() {
            call.headers.insert(CALLER_NAME, caller::name(&call.caller));
            call.headers.insert(USER_NAME, caller::name(call.user()));
            if let Some(signer) = &self.signer {
                call.headers.insert(caller::TOKEN, signer.token(call));
            }
        }
        match &self.authorizer {
            // Boxed, so that it does not add to the size of every call's future.
            Some(authorizer) => Box::pin(authorizer.authorize(call)).await.map(Some),
            None => Ok(None),
        }
    }
}

/// Whether a client's header of this name must never reach an agent.
pub(crate) fn is_own_header(name: &HeaderName) -> bool {
    // CGI-style servers treat `_` as `-`.
    let spelled = || name.as_str().bytes().map(|byte| if byte == b'_' { b'-' } else { byte });
    FRAMING.iter().chain(&OWN).any(|own| spelled().eq(own.bytes()))
        || OWN_PREFIXES.iter().any(|prefix| spelled().take(prefix.len()).eq(prefix.bytes()))
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name: HeaderName =
        name.parse().map_err(|_| format!("headers: {name:?} is not a valid header name"))?;
    if FRAMING.contains(&name.as_str()) {
        return Err(format!("headers: {name} is set by the gateway itself"));
    }
    let value = sensitive(value.trim())
        .ok_or_else(|| format!("headers: the value of {name} has a character that a header cannot hold"))?;
    Ok((name, value))
}

fn basic_login(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = base64_simd::STANDARD.encode_to_string(percent_decode_str(&login).collect::<Vec<_>>());
    (login != ":").then(|| format!("Basic {encoded}"))
}
