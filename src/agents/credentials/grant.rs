//! One request for a token, by OAuth2 client credentials.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use serde_json::Value;
use tower::BoxError;

use super::secrets::sensitive;
use super::settings::ClientCredentials;
use crate::agents::{AgentError, Cause};
use crate::net::{self, Connector, Tls};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_SIZE: usize = 256 << 10;

/// For a token that comes without `expires_in`. If it ends sooner, the agent's 401 says so.
const ASSUMED_LIFE: Duration = Duration::from_secs(600);

/// The errors of RFC 6749 and RFC 8707. Other words of a provider's are not repeated, as they may quote a secret.
const KNOWN_ERRORS: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
];

pub(super) struct TokenRequest {
    client: Client<Connector, Full<Bytes>>,
    uri: Uri,
    /// The URL without secrets.
    shown_url: String,
    headers: HeaderMap,
    form: Bytes,
}

impl TokenRequest {
    pub(super) fn new(settings: &ClientCredentials) -> Result<Self, String> {
        // A variable that was filled from a file often ends in a newline.
        let (client_id, client_secret) = (settings.client_id.trim(), settings.client_secret.trim());
        let url =
            net::provider_url(&settings.token_url).map_err(|problem| format!("token_url: {problem}"))?;
        if client_id.is_empty() || client_secret.is_empty() {
            return Err("client_id and client_secret must not be empty".to_owned());
        }
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json")),
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
            (USER_AGENT, net::USER_AGENT),
        ]);
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("grant_type", "client_credentials").extend_pairs(&settings.params);
        if !settings.scopes.is_empty() {
            form.append_pair("scope", &settings.scopes.join(" "));
        }
        if settings.secret_in_body {
            form.append_pair("client_id", client_id).append_pair("client_secret", client_secret);
        } else {
            headers.insert(AUTHORIZATION, net::client_login(client_id, client_secret));
        }
        Ok(Self {
            client: net::client().build(Connector::new(Tls::from_files(settings.ca.as_deref(), None, None)?)),
            uri: url.as_str().parse().map_err(|error| format!("token_url: {error}"))?,
            shown_url: net::without_secrets(&url),
            headers,
            form: form.finish().into(),
        })
    }

    /// An `Authorization` value, and how long it lives.
    pub(super) async fn send(&self) -> Result<(HeaderValue, Duration), AgentError> {
        let reason = |why: &str| {
            let for_operators = format!("getting a token for the agent from {}: {why}", self.shown_url);
            Cause::new("the gateway could not get a token for the agent", for_operators)
        };
        let away = |why: &str, retry_after| AgentError::Undelivered { reason: reason(why), retry_after };
        let response = match tokio::time::timeout(TOKEN_TIMEOUT, self.exchange()).await {
            Ok(response) => response.map_err(|error| away(&net::root_cause(&*error), None))?,
            Err(_) => return Err(away(&format!("no answer within {} s", TOKEN_TIMEOUT.as_secs()), None)),
        };
        let (status, reply) = (response.status(), response.body());
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            return Err(away(&format!("HTTP {status}"), net::retry_after(response.headers())));
        }
        let token = reply["access_token"].as_str().filter(|token| status.is_success() && !token.is_empty());
        let Some(header) = token.and_then(|token| sensitive(&format!("Bearer {token}"))) else {
            let error = KNOWN_ERRORS.into_iter().find(|known| reply["error"] == *known).unwrap_or("no token");
            let why = format!("HTTP {status} with {error}: check the agent's `oauth` settings");
            return Err(AgentError::Credentials(reason(&why)));
        };
        Ok((header, life(&reply["expires_in"])))
    }

    /// A body that is not JSON reads as null.
    async fn exchange(&self) -> Result<Response<Value>, BoxError> {
        let mut request = Request::new(Full::new(self.form.clone()));
        (*request.method_mut(), *request.uri_mut()) = (Method::POST, self.uri.clone());
        *request.headers_mut() = self.headers.clone();
        let (head, body) = self.client.request(request).await?.into_parts();
        let body = Limited::new(body, REPLY_SIZE).collect().await?.to_bytes();
        Ok(Response::from_parts(head, serde_json::from_slice(&body).unwrap_or_default()))
    }
}

/// Some providers write the seconds as a string, and some write zero for "no end".
fn life(expires_in: &Value) -> Duration {
    let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok());
    seconds
        .filter(|seconds| *seconds >= 1.0)
        .map_or(ASSUMED_LIFE, |it| Duration::from_secs((it as u32).into()))
}
