//! The connections to one server, and the credentials that go with each request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, LOCATION};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use url::{Position, Url};

use super::decompress::{ReplyBody, decompressed};
use super::evidence::Evidence;
use crate::agents::Cause;
use crate::agents::credentials::{Authorizer, AwsSigner, FixedHeaders};
use crate::net::{self, ClientPool, Connector, PooledBody, Proxy, Resolver, Tls};
use crate::task::Session;

const REDIRECTS: usize = 5;

/// HTTP/2 servers announce a close, so their connections can safely idle for long.
const GRPC_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// What is needed to connect to a server.
#[derive(Clone)]
pub struct ConnectionSettings {
    pub fixed: FixedHeaders,
    pub authorizer: Option<Arc<Authorizer>>,
    pub advice_on_credentials: &'static str,
    /// Whether each call may reach another instance, which knows other tasks.
    pub has_hidden_instances: bool,
    /// For calls that belong to no context, so that a platform does not start an instance for each.
    pub own_session: Session,
    pub tls: Tls,
    pub resolver: Resolver,
    pub proxy: Proxy,
}

pub struct Connections {
    http: ClientPool<Full<Bytes>>,
    pub(super) grpc: Arc<ClientPool<tonic::body::Body>>,
    pub connector: Connector,
    pub fixed: FixedHeaders,
    pub authorizer: Option<Arc<Authorizer>>,
    pub advice_on_credentials: &'static str,
    /// Whether each call may reach another instance, which knows other tasks.
    pub has_hidden_instances: bool,
    /// For calls that belong to no context, so that a platform does not start an instance for each.
    pub own_session: Session,
}

impl Connections {
    pub fn new(settings: ConnectionSettings) -> Self {
        let ConnectionSettings {
            fixed,
            authorizer,
            advice_on_credentials,
            has_hidden_instances,
            own_session,
            ..
        } = settings;
        let connector = Connector::with_resolver(settings.resolver, settings.tls, settings.proxy);
        // Some hand-written servers look for "Content-Length" in exactly that spelling.
        let http = ClientPool::new(net::streaming_client().http1_title_case_headers(true), connector.clone());
        let grpc = ClientPool::new(
            net::client().http2_only(true).pool_idle_timeout(GRPC_IDLE_TIMEOUT),
            connector.clone(),
        );
        Self {
            http,
            grpc: grpc.into(),
            connector,
            fixed,
            authorizer,
            advice_on_credentials,
            has_hidden_instances,
            own_session,
        }
    }

    /// Makes a request, following redirects within its host. Also returns where they led, if anywhere.
    pub async fn request(
        &self,
        method: Method,
        uri: &Uri,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
        signer: Option<&AwsSigner>,
    ) -> Result<(Response<ReplyBody>, Option<Uri>), Evidence> {
        let mut moved = None;
        for _ in 0..=REDIRECTS {
            let uri = moved.as_ref().unwrap_or(uri);
            let response = self.once(method.clone(), uri.clone(), headers(), body.clone(), signer).await?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok((decompressed(response)?, moved)) };
            moved = Some(follow(&method, uri, response.status(), location.to_str().unwrap_or_default())?);
        }
        Err(Evidence::Redirect(StatusCode::TEMPORARY_REDIRECT, format!("more than {REDIRECTS} redirects")))
    }

    /// It follows no redirect.
    pub async fn get(
        &self,
        url: &Url,
        headers: HeaderMap,
        signer: Option<&AwsSigner>,
    ) -> Result<Response<ReplyBody>, Evidence> {
        decompressed(
            self.once(Method::GET, uri(&url[..Position::AfterQuery])?, headers, Bytes::new(), signer).await?,
        )
    }

    async fn once(
        &self,
        method: Method,
        uri: Uri,
        headers: HeaderMap,
        body: Bytes,
        signer: Option<&AwsSigner>,
    ) -> Result<Response<PooledBody>, Evidence> {
        let mut request = Request::new(());
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
        request.headers_mut().entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("identity"));
        if let Some(signer) = signer {
            let unsigned = |error| {
                Evidence::NoConnection(Cause::new(
                    "it cannot be signed",
                    format!("it cannot be signed: {error}"),
                ))
            };
            // Boxed, so that it does not add to the size of every call's future.
            Box::pin(signer.sign(&mut request, &body)).await.map_err(unsigned)?;
        }
        Ok(self.http.request(request.map(|()| Full::new(body))).await?)
    }
}

/// Where a redirect leads, if it may be followed.
///
/// Credentials stay with the configured origin. A server behind a TLS proxy gets its own scheme wrong, so only
/// host and port are compared, and the scheme stays ours.
fn follow(method: &Method, from: &Uri, status: StatusCode, location: &str) -> Result<Uri, Evidence> {
    let invalid = || Evidence::Redirect(status, "a redirect to an invalid URL".into());
    let from = Url::parse(&from.to_string()).map_err(|_| invalid())?;
    let to = from.join(location).map_err(|_| invalid())?;
    let target = &to[Position::BeforePath..Position::AfterQuery];
    let stays =
        (to.host(), to.port()) == (from.host(), from.port()) && target != &from[Position::BeforePath..];
    // A 302 or 303 can also point to the result of a POST that was carried out.
    let is_repeatable = method == Method::GET
        || matches!(status.as_u16(), 301 | 307 | 308)
        || (status == StatusCode::FOUND && differs_only_in_final_slash(from.path(), to.path()));
    if !(stays && is_repeatable) {
        let advice = "which is not followed: if the agent is there, put that address in its `url`";
        return Err(Evidence::Redirect(
            status,
            format!("a redirect to {}, {advice}", net::without_secrets(&to)),
        ));
    }
    format!("{}{target}", &from[..Position::BeforePath]).parse().map_err(|_| invalid())
}

pub(super) fn differs_only_in_final_slash(path: &str, other: &str) -> bool {
    path != other && path.trim_end_matches('/') == other.trim_end_matches('/')
}

pub(super) fn uri(text: &str) -> Result<Uri, Evidence> {
    text.parse().map_err(|error| Evidence::Unreadable(format!("no URL can be made for the call: {error}")))
}
