//! Gets tokens from an OAuth2 provider: the gateway's own, and those for which it exchanges a caller's.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use async_trait::async_trait;
use http::Request;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde_json::Value;

use super::provider::{ProviderClient, ProviderResponse};
use super::settings::{Grant, OAuthSettings};
use super::source::{Credential, CredentialSource, DEFAULT_LIFETIME, ProviderError, lifetime_until};
use crate::agents::{AgentError, Cause};
use crate::net::{self, Proxy, Resolver, Tls};
use crate::protocol::OriginalError;

const OAUTH_ADVICE: &str = "check the agent's `oauth` settings";

/// The OAuth errors that mean a problem with the gateway's client or settings, not with the caller's token.
const ERRORS_OF_THE_CLIENT: [&str; 6] = [
    "invalid_client",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
    "invalid_resource",
];

pub(super) struct OAuthClient {
    provider: ProviderClient,
    settings: OAuthSettings,
    authentication: ClientAuthentication,
}

/// How the client authenticates to the provider.
enum ClientAuthentication {
    Secret(String),
    /// Read for each request, since the platform replaces the file before its token expires.
    AssertionFile(PathBuf),
}

/// The gateway's own token.
pub(super) struct OwnToken(pub Arc<OAuthClient>);

/// The token that a caller's is exchanged for.
pub(super) struct ExchangedToken {
    pub client: Arc<OAuthClient>,
    pub callers_token: String,
}

impl OAuthClient {
    pub(super) fn new(
        mut settings: OAuthSettings,
        proxy: &Proxy,
        resolver: &Resolver,
    ) -> Result<Self, String> {
        net::provider_url(&settings.token_url).map_err(|problem| format!("token_url: {problem}"))?;
        // A variable that was filled from a file often ends in a newline.
        settings.client_id = settings.client_id.trim().to_owned();
        let authentication =
            match (settings.client_secret.as_deref().map(str::trim), &settings.client_assertion_file) {
                (secret, _) if settings.client_id.is_empty() || secret == Some("") => {
                    return Err("client_id and client_secret must not be empty".to_owned());
                }
                (Some(secret), None) => ClientAuthentication::Secret(secret.to_owned()),
                (None, Some(file)) => ClientAuthentication::AssertionFile(file.clone()),
                _ => return Err("give either `client_secret` or `client_assertion_file`".to_owned()),
            };
        if settings.grant == Grant::OnBehalfOf && settings.scopes.is_empty() {
            return Err("on_behalf_of needs `scopes`, such as \"api://review/.default\"".to_owned());
        }
        let tls = Tls::from_files(settings.ca.as_deref(), None, None)?;
        let provider = ProviderClient::with_resolver(resolver.clone(), tls, proxy);
        Ok(Self { provider, settings, authentication })
    }

    pub(super) async fn own_token(&self) -> Result<(Credential, Duration), ProviderError> {
        let scope = match (self.settings.grant, self.settings.scopes.first()) {
            // Entra ID issues an application's own token only for a resource's `.default` scope.
            (Grant::OnBehalfOf, Some(scope)) => {
                format!("{}/.default", scope.rsplit_once('/').map_or(&**scope, |(resource, _)| resource))
            }
            _ => self.settings.scopes.join(" "),
        };
        self.ask(&[("grant_type", "client_credentials")], &scope).await
    }

    async fn exchange(&self, token: &str) -> Result<(Credential, Duration), ProviderError> {
        let grant = match self.settings.grant {
            Grant::OnBehalfOf => [
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                ("requested_token_use", "on_behalf_of"),
                ("assertion", token),
            ],
            Grant::TokenExchange | Grant::ClientCredentials => [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("subject_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                ("subject_token", token),
            ],
        };
        self.ask(&grant, &self.settings.scopes.join(" ")).await
    }

    async fn ask(
        &self,
        grant: &[(&str, &str)],
        scope: &str,
    ) -> Result<(Credential, Duration), ProviderError> {
        let OAuthSettings { token_url, client_id, secret_in_body, params, .. } = &self.settings;
        let mut request = Request::post(token_url)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        // `params` may replace a field, as `subject_token_type` for a provider that wants another.
        let mut form: Vec<_> =
            grant.iter().copied().filter(|(name, _)| !params.contains_key(*name)).collect();
        form.extend(params.iter().map(|(name, value)| (&**name, &**value)));
        form.extend(Some(("scope", scope)).filter(|_| !scope.is_empty()));
        let assertion;
        match &self.authentication {
            ClientAuthentication::Secret(secret) if *secret_in_body => {
                form.extend([("client_id", &**client_id), ("client_secret", secret)]);
            }
            ClientAuthentication::Secret(secret) => {
                request = request.header(AUTHORIZATION, net::client_login(client_id, secret));
            }
            ClientAuthentication::AssertionFile(file) => {
                let unreadable =
                    |error| ProviderError::refused(format!("cannot read {}: {error}", file.display()));
                assertion = net::read_token(file).await.map_err(unreadable)?;
                let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
                form.extend([
                    ("client_id", &**client_id),
                    ("client_assertion_type", kind),
                    ("client_assertion", &assertion),
                ]);
            }
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request
            .body(form.into())
            .map_err(|error| ProviderError::refused(format!("token_url: {error}")))?;
        token_in(&self.provider.send(request).await?)
    }
}

#[async_trait]
impl CredentialSource for OwnToken {
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError> {
        match self.0.own_token().await {
            // A client that exchanges tokens may not be allowed a token of its own. Most cards are public, so go on
            // without one.
            Err(ProviderError::Refused { why, code })
                if self.0.settings.grant != Grant::ClientCredentials
                    && !["", "invalid_client", "invalid_resource"].contains(&&*code) =>
            {
                tracing::info!("the agent's card is read without a token: {why}");
                Ok((Credential::Absent(why), DEFAULT_LIFETIME))
            }
            outcome => outcome.map_err(|failure| failure.into_error("a token", OAUTH_ADVICE)),
        }
    }
}

#[async_trait]
impl CredentialSource for ExchangedToken {
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError> {
        self.client.exchange(&self.callers_token).await.map_err(|failure| match failure {
            ProviderError::Refused { why, code }
                if !code.is_empty() && !ERRORS_OF_THE_CLIENT.contains(&&*code) =>
            {
                unauthenticated(Cause::new(
                    "the identity provider would not exchange this call's token for one for the agent",
                    format!(
                        "exchanging a caller's token: {why}; if that happens to every caller, {OAUTH_ADVICE}"
                    ),
                ))
            }
            failure => failure.into_error("a token in exchange for a caller's", OAUTH_ADVICE),
        })
    }
}

/// The error that gives a caller a 401.
pub(super) fn unauthenticated(cause: Cause) -> AgentError {
    let original = OriginalError { http_status: Some(401), ..OriginalError::default() };
    AgentError::Credentials(cause.with_original(Some(original.into())))
}

/// Reads a token response. Azure gives `expires_on` in place of `expires_in`, and some providers write zero for no
/// expiry.
pub(super) fn token_in(answer: &ProviderResponse) -> Result<(Credential, Duration), ProviderError> {
    answer.failure().map_or(Ok(()), Err)?;
    let reply = answer.json();
    let credential = Credential::bearer(AUTHORIZATION, reply["access_token"].as_str().unwrap_or_default())?;
    let lifetime = match seconds(&reply["expires_in"]) {
        Some(lifetime) => lifetime,
        None => lifetime_until(seconds(&reply["expires_on"]).map(|end| UNIX_EPOCH + end))?,
    };
    Ok((credential, lifetime))
}

/// Reads a number of seconds, which some providers write as a string.
fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    seconds.filter(|seconds| *seconds >= 1.0).map(|seconds| Duration::from_secs((seconds as u32).into()))
}
