//! The connections to one agent, and the credentials that go with each request.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::address::{Address, shown};
use super::failure::Failure;
use crate::agents::AgentError;
use crate::net::{self, Connector, Tls};

const REDIRECTS: usize = 5;

/// HTTP/2 servers announce a close, so their connections can safely idle for long.
const GRPC_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// A shorter value, such as an API version, is too likely to occur by chance to be blanked out.
const SHORTEST_SECRET: usize = 6;

/// Headers that frame a request, which a setting must not contradict.
const RESERVED: [&str; 5] = ["connection", "content-length", "te", "transfer-encoding", "upgrade"];

pub(super) struct Peer {
    http: Client<Connector, Full<Bytes>>,
    pub grpc: Client<Connector, tonic::body::Body>,
    pub connector: Connector,
    pub headers: HeaderMap,
    secrets: Vec<String>,
}

impl Peer {
    pub(super) fn new(
        address: &Address,
        settings: BTreeMap<String, String>,
        tls: Tls,
    ) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        headers
            .insert(USER_AGENT, HeaderValue::from_static(concat!("a2a-gateway/", env!("CARGO_PKG_VERSION"))));
        let urls = [Some(&address.url), address.endpoint.as_ref().map(|endpoint| &endpoint.url)];
        let mut secrets: Vec<String> = urls.into_iter().flatten().flat_map(url_secrets).collect();
        let login =
            urls.into_iter().flatten().find_map(basic_login).map(|login| (AUTHORIZATION.to_string(), login));
        for (name, value) in login.into_iter().chain(settings) {
            let (name, header) = header(&name, &value)?;
            headers.insert(name, header);
            secrets.extend(value.split_whitespace().last().map(str::to_owned));
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        let connector = Connector::new(tls);
        // Some hand-written servers look for "Content-Length" in exactly that spelling.
        let http = net::client().http1_title_case_headers(true).build(connector.clone());
        let grpc =
            net::client().http2_only(true).pool_idle_timeout(GRPC_IDLE_TIMEOUT).build(connector.clone());
        Ok(Self { http, grpc, connector, headers, secrets })
    }

    /// `text` without our credentials, which an agent's error may quote back.
    pub(super) fn scrub(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// Makes a request, following redirects within its host. Also returns where they led, if anywhere.
    pub(super) async fn request(
        &self,
        method: Method,
        uri: &Uri,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
    ) -> Result<(Response<Incoming>, Option<Uri>), Failure> {
        let mut moved = None;
        for _ in 0..=REDIRECTS {
            let uri = moved.as_ref().unwrap_or(uri);
            let mut request = Request::new(Full::new(body.clone()));
            (*request.method_mut(), *request.uri_mut()) = (method.clone(), uri.clone());
            *request.headers_mut() = headers();
            let response = self.http.request(request).await?;
            // "See Other" means that the request was carried out, so it must not be posted again.
            let is_done = response.status() == StatusCode::SEE_OTHER && method != Method::GET;
            if !response.status().is_redirection() || is_done {
                return Ok((response, moved));
            }
            let Some(location) = response.headers().get(LOCATION) else { return Ok((response, moved)) };
            moved = Some(follow(uri, location.to_str().unwrap_or_default())?);
        }
        Err(Failure::Misdirected(format!("more than {REDIRECTS} redirects")))
    }
}

/// Credentials stay with the configured origin. A server behind a TLS proxy gets its own scheme wrong, so
/// only host and port are compared, and the scheme stays ours.
fn follow(from: &Uri, location: &str) -> Result<Uri, Failure> {
    let unreadable = || Failure::Misdirected("a redirect to an invalid URL".into());
    let from = Url::parse(&from.to_string()).map_err(|_| unreadable())?;
    let to = from.join(location).map_err(|_| unreadable())?;
    let target = &to[Position::BeforePath..Position::AfterQuery];
    if (to.host(), to.port()) != (from.host(), from.port()) || target == &from[Position::BeforePath..] {
        let advice = "which is not followed: if the agent is there, put that address in its `url`";
        return Err(Failure::Misdirected(format!("a redirect to {}, {advice}", shown(&to))));
    }
    format!("{}{target}", &from[..Position::BeforePath]).parse().map_err(|_| unreadable())
}

pub(super) fn uri(text: &str) -> Result<Uri, Failure> {
    text.parse()
        .map_err(|error| AgentError::Invalid(format!("no URL can be made for the call: {error}")).into())
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name: HeaderName =
        name.parse().map_err(|_| format!("headers: {name:?} is not a valid header name"))?;
    if RESERVED.contains(&name.as_str()) {
        return Err(format!("headers: {name} is set by the gateway itself"));
    }
    let mut value: HeaderValue =
        value.trim().parse().map_err(|_| format!("headers: the value of {name} has a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn basic_login(url: &Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = base64_simd::STANDARD.encode_to_string(percent_decode_str(&login).collect::<Vec<_>>());
    (login != ":").then(|| format!("Basic {encoded}"))
}

/// The password and the query's values, as written and as decoded.
fn url_secrets(url: &Url) -> impl Iterator<Item = String> {
    let values = url.query().unwrap_or_default().split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
    let both_forms =
        |value: &str| [value.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()];
    values.chain(url.password()).flat_map(both_forms)
}
