//! The connections to one server, and the credentials that go with each request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use url::{Position, Url};

use super::address::shown;
use super::credentials::{Fixed, Tokens};
use super::failure::Failure;
use super::pool::{Inbound, Pool};
use crate::agents::AgentError;
use crate::net::{self, Connector, Resolver, Tls};

const REDIRECTS: usize = 5;

/// HTTP/2 servers announce a close, so their connections can safely idle for long.
const GRPC_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// What a [`Peer`] is made from.
#[derive(Clone)]
pub(super) struct Wiring {
    pub fixed: Fixed,
    pub tokens: Option<Arc<Tokens>>,
    pub tls: Tls,
    pub resolver: Resolver,
}

pub(super) struct Peer {
    http: Pool<Full<Bytes>>,
    pub grpc: Arc<Pool<tonic::body::Body>>,
    pub connector: Connector,
    pub fixed: Fixed,
    pub tokens: Option<Arc<Tokens>>,
}

impl Peer {
    pub(super) fn new(Wiring { fixed, tokens, tls, resolver }: Wiring) -> Self {
        let connector = Connector::with_resolver(resolver, tls);
        // Some hand-written servers look for "Content-Length" in exactly that spelling.
        let http = Pool::new(net::client().http1_title_case_headers(true), connector.clone());
        let grpc =
            Pool::new(net::client().http2_only(true).pool_idle_timeout(GRPC_IDLE_TIMEOUT), connector.clone());
        Self { http, grpc: grpc.into(), connector, fixed, tokens }
    }

    /// Makes a request, following redirects within its host. Also returns where they led, if anywhere.
    pub(super) async fn request(
        &self,
        method: Method,
        uri: &Uri,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
    ) -> Result<(Response<Inbound>, Option<Uri>), Failure> {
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
    text.parse().map_err(|error| {
        AgentError::Invalid(format!("no URL can be made for the call: {error}").into()).into()
    })
}
