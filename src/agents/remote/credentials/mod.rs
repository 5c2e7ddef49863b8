//! What tells an agent who is calling: the gateway's own credentials, its caller's name, and forwarded headers.

mod caller;
mod grant;
mod secrets;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

use super::address::Address;
use crate::agents::{AgentError, Call};

pub(crate) use caller::Voucher;
pub(super) use secrets::Secrets;
pub(super) use tokens::Tokens;

/// Headers that frame a request, which a setting must not contradict.
const FRAMING: [&str; 5] = ["connection", "content-length", "te", "transfer-encoding", "upgrade"];

/// Further headers, and beginnings of headers, that describe one hop or that the gateway writes itself.
const OWN: [&str; 4] = ["accept", "accept-encoding", "expect", "host"];
const OWN_PREFIXES: [&str; 4] = ["a2a-", "x-a2a-", "content-", "grpc-"];

/// The headers that go with every request to one URL.
#[derive(Clone)]
pub(super) struct Fixed {
    pub headers: HeaderMap,
    pub secrets: Secrets,
}

impl Fixed {
    pub(super) fn new(address: &Address, settings: &BTreeMap<String, String>) -> Result<Self, String> {
        let urls =
            || [&address.url].into_iter().chain(address.endpoint.as_ref().map(|endpoint| &endpoint.url));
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
pub(super) struct Credentials {
    pub tokens: Option<Arc<Tokens>>,
    pub voucher: Option<Voucher>,
}

impl Credentials {
    /// Leaves in `call.headers` exactly what is to be sent on top of the fixed ones.
    pub(super) async fn present(&self, call: &mut Call) -> Result<(), AgentError> {
        while let Some(name) = call.headers.keys().find(|name| is_own_header(name)).cloned() {
            call.headers.remove(name);
        }
        if !call.caller.is_empty() {
            call.headers.insert(caller::NAME, caller::name(&call.caller));
            if let Some(voucher) = &self.voucher {
                call.headers.insert(caller::TOKEN, voucher.token(&call.caller));
            }
        }
        match &self.tokens {
            Some(tokens) => tokens.authorize(&mut call.headers).await,
            None => Ok(()),
        }
    }
}

/// Whether a client's header of this name must never reach an agent.
pub(crate) fn is_own_header(name: &HeaderName) -> bool {
    // Servers in the CGI tradition read `_` as `-`.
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
    let value = secret(value.trim())
        .ok_or_else(|| format!("headers: the value of {name} has a control character"))?;
    Ok((name, value))
}

fn secret(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn basic_login(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = base64_simd::STANDARD.encode_to_string(percent_decode_str(&login).collect::<Vec<_>>());
    (login != ":").then(|| format!("Basic {encoded}"))
}
