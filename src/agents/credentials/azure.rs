//! Gets Entra ID's tokens for the identity of the pod, app or machine that the gateway runs on.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, StatusCode};

use super::oauth::{OAuthClient, token_in};
use super::provider::{ProviderClient, metadata_url, provider_url, variable};
use super::secrets::sensitive;
use super::settings::{AzureSettings, OAuthSettings};
use super::source::{Credential, CredentialSource, ProviderError};
use crate::agents::AgentError;
use crate::agents::platform::Platform;
use crate::net::{Proxy, Tls};

const FOUNDRY_SCOPE: &str = "https://ai.azure.com/.default";
const AUTHORITY: &str = "https://login.microsoftonline.com";
const METADATA_SERVICE: &str = "http://169.254.169.254";

pub(super) enum Azure {
    /// On Kubernetes, the pod's token authenticates an OAuth client.
    Workload(Box<OAuthClient>),
    /// App Service, Container Apps and virtual machines answer a GET.
    Managed { provider: Box<ProviderClient>, request: Box<Request<Bytes>>, advice: &'static str },
}

impl Azure {
    /// The platform's environment variables determine which kind of identity is used.
    pub(super) fn new(
        settings: &AzureSettings,
        platform: Option<Platform>,
        proxy: &Proxy,
    ) -> Result<Self, String> {
        let usual_scope = Some(FOUNDRY_SCOPE).filter(|_| platform == Some(Platform::Foundry));
        let scope = settings.scope.as_deref().or(usual_scope);
        let scope = scope.ok_or("`scope` is needed, such as \"api://APPLICATION_ID/.default\"")?;
        let resource = scope.trim_end_matches("/.default");
        let client_id = settings.client_id.clone().or_else(|| variable("AZURE_CLIENT_ID"));
        let metadata = settings.metadata_url.as_deref().map(metadata_url).transpose()?;
        let authority = settings.authority_url.clone().or_else(|| {
            variable("AZURE_AUTHORITY_HOST")
                .map(|it| if it.contains("://") { it } else { format!("https://{it}") })
        });
        let authority = provider_url("authority_url", authority.as_deref().unwrap_or(AUTHORITY))?;

        if let Some(file) = variable("AZURE_FEDERATED_TOKEN_FILE") {
            let lacks = |what| format!("AZURE_FEDERATED_TOKEN_FILE is set, but {what} is not");
            let tenant = variable("AZURE_TENANT_ID").ok_or_else(|| lacks("AZURE_TENANT_ID"))?;
            let client = OAuthSettings {
                token_url: format!("{authority}/{tenant}/oauth2/v2.0/token"),
                client_id: client_id.ok_or_else(|| lacks("`client_id` or AZURE_CLIENT_ID"))?,
                client_assertion_file: Some(file.into()),
                scopes: vec![format!("{resource}/.default")],
                ..OAuthSettings::default()
            };
            return Ok(Self::Workload(
                OAuthClient::new(client, proxy, &crate::net::Resolver::default())?.into(),
            ));
        }

        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("resource", resource).extend_pairs(client_id.map(|id| ("client_id", id)));
        let query = query.finish();
        let (request, advice) = match variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER")) {
            Some((endpoint, secret)) => (
                Request::get(format!("{endpoint}?api-version=2019-08-01&{query}")).header(
                    "x-identity-header",
                    sensitive(&secret).ok_or("IDENTITY_HEADER is not one line")?,
                ),
                "check the app's managed identity, and `scope` and `client_id` in the agent's `azure` table",
            ),
            None => {
                let service = metadata.as_deref().unwrap_or(METADATA_SERVICE);
                let url = format!("{service}/metadata/identity/oauth2/token?api-version=2018-02-01&{query}");
                (
                    Request::get(url).header("metadata", "true"),
                    "neither AZURE_FEDERATED_TOKEN_FILE nor IDENTITY_ENDPOINT is set, so check the machine's managed identity, and `scope` and `client_id` in the agent's `azure` table",
                )
            }
        };
        let request =
            request.body(Bytes::new()).map_err(|error| format!("IDENTITY_ENDPOINT: {error}"))?.into();
        Ok(Self::Managed { provider: ProviderClient::new(Tls::system(), proxy).into(), request, advice })
    }
}

#[async_trait]
impl CredentialSource for Azure {
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError> {
        let (outcome, advice) = match self {
            Self::Workload(client) => (
                client.own_token().await,
                "check the identity's federated credential, and `scope` and `client_id` in the agent's `azure` table",
            ),
            Self::Managed { provider, request, advice } => (managed_token(provider, request).await, *advice),
        };
        outcome.map_err(|failure| failure.into_error("an Azure token", advice))
    }
}

async fn managed_token(
    provider: &ProviderClient,
    request: &Request<Bytes>,
) -> Result<(Credential, Duration), ProviderError> {
    let answer = provider.send(request.clone()).await?;
    token_in(&answer).map_err(|failure| match (failure, answer.response.status()) {
        // The metadata service gives these statuses while it is being updated, so they are temporary.
        (ProviderError::Refused { why, .. }, StatusCode::NOT_FOUND | StatusCode::GONE) => {
            ProviderError::Unavailable { why, retry_after: None }
        }
        (failure, _) => failure,
    })
}
