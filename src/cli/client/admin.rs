//! Calls to a gateway's admin API.

use std::path::PathBuf;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use percent_encoding::percent_decode;
use serde_json::Value;
use url::{Host, Url};

use super::connection::{TlsFlags, given, with_timeout};
use super::list::Paging;
use super::{ExitStatus, Result};
use crate::access::generate_key;
use crate::admin::{CHALLENGE_HEADER, PROOF_HEADER, TOKEN_FILE, TOKEN_FILE_HEADER, token_proof};
use crate::net::{self, Connector, Tls};
use crate::protocol::limits::MESSAGE_SIZE;

#[derive(clap::Args)]
pub(super) struct AdminClient {
    /// The gateway's admin listener
    #[arg(long, global = true, value_name = "URL", default_value = "http://127.0.0.1:8081")]
    #[arg(env = "A2A_GATEWAY_ADMIN_URL", hide_env_values = true, value_parser = base_url)]
    admin_url: Url,

    /// Its bearer token
    #[arg(
        long,
        global = true,
        value_name = "TOKEN",
        env = "A2A_GATEWAY_ADMIN_TOKEN",
        hide_env_values = true
    )]
    #[arg(allow_hyphen_values = true)]
    admin_token: Option<String>,

    #[command(flatten)]
    tls: TlsFlags,
}

impl AdminClient {
    /// Calls `/api/` and then `path`. Parameters without a value are left out.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
    ) -> Result<Value> {
        self.send(method, path, query, None).await
    }

    /// Like [`call`](Self::call), with a body.
    pub(super) async fn send(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
        body: Option<&Value>,
    ) -> Result<Value> {
        let mut url = self.admin_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("api").extend(path);
        }
        url.query_pairs_mut().extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        let body = Bytes::from(body.map(Value::to_string).unwrap_or_default());
        let challenge = generate_key();
        let ask = async |token: Option<&str>| {
            let head =
                Request::builder().method(&method).uri(url.as_str()).header(CHALLENGE_HEADER, &challenge);
            let head =
                token.iter().fold(head, |head, token| head.header(AUTHORIZATION, format!("Bearer {token}")));
            with_timeout(self.exchange(
                head.body(Full::new(body.clone())).map_err(|error| ExitStatus::Usage.because(error))?,
            ))
            .await
        };
        let mut response = ask(given(&self.admin_token)).await?;
        if let (None, Some(token)) = (given(&self.admin_token), self.token_named_by(&response, &challenge)) {
            response = ask(Some(&token)).await?;
        }
        let (status, body) = (response.status(), response.into_body());
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) && body["error"].is_object() {
            let words = body["error"]["message"].as_str().unwrap_or_default();
            return Err(
                ExitStatus::Denied.because(format_args!("access denied ({words}): check --admin-token"))
            );
        }
        // An A2A error looks similar but has a `status`, and means that this is not the admin API.
        match body["error"]["message"].as_str().filter(|_| body["error"]["status"].is_null()) {
            Some(words) if status.is_server_error() => Err(ExitStatus::Unreachable.because(words)),
            Some(words) => Err(ExitStatus::Refused.because(words)),
            None if status.is_success() && body.is_object() => Ok(body),
            None => Err(self.unreachable(&format!("HTTP {status}, and not an admin API's answer"))),
        }
    }

    /// Reads the pages of the list at `path`, and returns its items and the token for the rest.
    pub(super) async fn collect(
        &self,
        path: &str,
        (filter, value): (&str, &str),
        paging: &Paging,
    ) -> Result<(Vec<Value>, String)> {
        let fetch = async |token, size: usize| {
            let query = [(filter, value.to_owned()), ("pageToken", token), ("pageSize", size.to_string())];
            let page = self.call(Method::GET, &[path], &query).await?;
            Ok((items(&page[path]).to_vec(), cell(&page["nextPageToken"])))
        };
        paging.collect(fetch).await
    }

    /// The token that a gateway on this machine has generated, if its 401 names a file that this user can read.
    fn token_named_by(&self, response: &Response<Value>, challenge: &str) -> Option<String> {
        let is_local = match self.admin_url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let named = response
            .headers()
            .get(TOKEN_FILE_HEADER)
            .filter(|_| response.status() == StatusCode::UNAUTHORIZED)?;
        let file = PathBuf::from(&*percent_decode(named.as_bytes()).decode_utf8().ok()?);
        // Check the file's name, so that a server cannot make this command send it any other file.
        (is_local && file.file_name()? == TOKEN_FILE).then_some(())?;
        let token = std::fs::read_to_string(file).ok()?.trim().to_owned();
        // The server must prove that it knows the token, since another user's process may have taken the port.
        let proof = token_proof(&token, self.admin_url.port_or_known_default()?, challenge.as_bytes());
        (response.headers().get(PROOF_HEADER)? == proof).then_some(token)
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Result<Response<Value>> {
        let tls = Tls::from_files(self.tls.ca.as_deref(), self.tls.cert.as_deref(), self.tls.key());
        let client = net::client()
            .build(Connector::new(tls.map_err(|why| ExitStatus::Usage.because(why))?, net::Proxy::default()));
        let response =
            client.request(request).await.map_err(|error| self.unreachable(&net::root_cause(&error)))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MESSAGE_SIZE).collect().await;
        let body = body.map_err(|error| self.unreachable(&net::root_cause(&*error)))?.to_bytes();
        Ok(Response::from_parts(head, serde_json::from_slice(&body).unwrap_or_default()))
    }

    fn unreachable(&self, cause: &str) -> super::CommandError {
        let origin = self.admin_url.origin().ascii_serialization();
        ExitStatus::Unreachable
            .because(format_args!("calling the admin API at {origin}: {cause}; check --admin-url"))
    }
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL such as http://127.0.0.1:8081")
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A value as a table shows it.
pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
