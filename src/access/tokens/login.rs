//! Signs operators in at an OIDC provider, by the authorization code flow with PKCE.
//!
//! The resulting ID token is the operator's bearer token, so the gateway keeps no session.

use std::path::PathBuf;
use std::sync::Arc;

use base64_simd::URL_SAFE_NO_PAD;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::TokenVerifier;
use super::provider::{IssuerClient, ProviderUrl};
use crate::access::allow::PossibleCallers;
use crate::access::error::CredentialError;
use crate::access::identity::Label;
use crate::access::secret_hash::digest;
use crate::access::settings::Jwt;
use crate::access::{Allow, Identity, Secret};
use crate::net::{self, Proxy, Tls};

/// The names of OIDC users begin with this and a `#`.
const ISSUER_NAME: &str = "oidc";

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with an `issuer` and a `client_id`")]
pub(crate) struct OidcSettings {
    /// The provider's URL, as in its tokens.
    issuer: ProviderUrl,
    /// The console's name at the provider.
    client_id: String,
    /// Its password there, unless it is a public client.
    client_secret: Option<Secret>,
    /// Scopes to ask for besides `openid`.
    #[serde(default)]
    scopes: Vec<String>,
    /// The claim that lists a person's groups: its name, or a path with dots.
    #[schemars(extend("default" = "groups"))]
    groups_claim: Option<String>,
    /// Where people come back to. Otherwise `/login-callback` at the address that they used.
    redirect_url: Option<ProviderUrl>,
    /// A PEM file of the authorities to trust for the provider.
    pub ca: Option<PathBuf>,
}

pub(crate) struct Login {
    settings: OidcSettings,
    provider: IssuerClient,
    tokens: TokenVerifier,
}

#[derive(Deserialize)]
struct Endpoints {
    authorization_endpoint: ProviderUrl,
    token_endpoint: ProviderUrl,
}

impl Login {
    pub(in crate::access) fn new(settings: OidcSettings, proxy: &Proxy) -> Result<Self, String> {
        let issuer = Jwt {
            issuer: settings.issuer.clone(),
            audience: Some(settings.client_id.clone()),
            client_ids: Vec::new(),
            name: Some(Label(ISSUER_NAME.to_owned())),
            groups_claim: settings.groups_claim.clone(),
            jwks_url: None,
            jwks_file: None,
            jwks_token_file: None,
            ca: settings.ca.clone(),
            token_url: None,
        };
        let provider = IssuerClient::new(Tls::from_files(settings.ca.as_deref(), None, None)?, proxy);
        Ok(Self { tokens: TokenVerifier::new(vec![issuer], None, None, proxy)?, provider, settings })
    }

    /// Where the provider is to send people back to, if the settings say so.
    pub(crate) fn redirect_url(&self) -> Option<&str> {
        self.settings.redirect_url.as_ref().map(ProviderUrl::as_str)
    }

    /// The URL of the provider's sign-in page. `verifier` is the PKCE secret, which the person's browser keeps.
    pub(crate) async fn page(&self, redirect_url: &str, state: &str, verifier: &str) -> Result<Url, String> {
        let endpoint = self.endpoints().await?.authorization_endpoint;
        let scopes: Vec<_> =
            ["openid"].into_iter().chain(self.settings.scopes.iter().map(String::as_str)).collect();
        let query = [
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", redirect_url),
            ("scope", &scopes.join(" ")),
            ("state", state),
            ("code_challenge", &URL_SAFE_NO_PAD.encode_to_string(digest(verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ];
        Url::parse_with_params(endpoint.as_str(), query).map_err(|error| error.to_string())
    }

    /// Exchanges an authorization `code` for an ID token, which is not verified yet.
    pub(crate) async fn redeem(
        &self,
        redirect_url: &str,
        code: &str,
        verifier: &str,
    ) -> Result<String, String> {
        #[derive(Deserialize)]
        struct Answer {
            id_token: String,
        }

        let (endpoint, OidcSettings { client_id, client_secret, .. }) =
            (self.endpoints().await?.token_endpoint, &self.settings);
        let mut head =
            Request::post(endpoint.as_str()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_url),
            ("code_verifier", verifier),
        ];
        match client_secret {
            Some(secret) => head = head.header(AUTHORIZATION, net::client_login(client_id, &secret.0)),
            None => form.push(("client_id", client_id)),
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let answer: Answer =
            self.provider.call(head, form).await.map_err(|why| format!("{}: {why}", endpoint.as_str()))?;
        Ok(answer.id_token)
    }

    pub(in crate::access) async fn verify(&self, token: &[u8]) -> Result<Arc<Identity>, CredentialError> {
        self.tokens.verify(digest(token), token, None).await
    }

    pub(in crate::access) fn useless_entries(&self, allow: &Allow) -> Vec<(String, String)> {
        allow.useless_entries(&PossibleCallers {
            keys: Vec::new(),
            has_registered_keys: false,
            token_prefixes: self.tokens.name_prefixes(),
            has_certificates: false,
            has_anonymous: false,
        })
    }

    async fn endpoints(&self) -> Result<Endpoints, String> {
        self.provider.get(&self.settings.issuer.discovery(), None).await
    }
}
