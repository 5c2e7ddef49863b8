//! Gets Google's access tokens and ID tokens, from the application default credentials.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{HeaderName, Request};
use percent_encoding::percent_decode_str;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, Error, ProvideCredential, SignRequest};
use reqsign_google::{
    Credential as Found, IdTokenCredentialProvider, RequestSigner, ServiceAccountTokenCredentialProvider,
    StaticCredentialProvider, VmIdTokenFormat, VmMetadataCredentialProvider,
};
use serde_json::{Map, Value};
use url::Url;

use super::provider::{metadata_url, provider_url};
use super::reqsign_adapter::ReqsignAdapter;
use super::settings::GoogleSettings;
use super::source::{Credential, CredentialSource, lifetime_until};
use crate::agents::AgentError;
use crate::agents::platform::Platform;
use crate::net::Proxy;
use crate::signing::CompactJws;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const IAM_URL: &str = "https://iamcredentials.googleapis.com";

/// Cloud Run also accepts its ID token in this header, which leaves `Authorization` for the agent.
const SERVERLESS_AUTHORIZATION: HeaderName = HeaderName::from_static("x-serverless-authorization");

const GOOGLE_ADVICE: &str = "credentials are looked for in `credentials_file` of the agent's `google` table, GOOGLE_APPLICATION_CREDENTIALS, gcloud's file and the metadata server, in that order";

pub(super) struct Google {
    reqsign_adapter: ReqsignAdapter,
    /// Set for an ID token.
    audience: Option<String>,
    pub header: HeaderName,
}

/// A token, and when it expires.
type ExpiringToken = (String, Option<SystemTime>);

impl Google {
    pub(super) fn new(
        settings: &GoogleSettings,
        agent: &Url,
        is_authorization_taken: bool,
        proxy: &Proxy,
    ) -> Result<Self, String> {
        let is_cloud_run = Platform::of(agent) == Some(Platform::CloudRun);
        let audience =
            settings.audience.clone().or_else(|| is_cloud_run.then(|| agent.origin().ascii_serialization()));
        let mut variables = HashMap::new();
        if let Some(file) = &settings.credentials_file {
            variables.insert("GOOGLE_APPLICATION_CREDENTIALS", file.display().to_string());
        }
        if let Some(url) = &settings.metadata_url {
            variables.insert("GCE_METADATA_HOST", metadata_url(url)?.replacen("http://", "", 1));
        }
        let mut url_overrides = Vec::new();
        for (key, usual, chosen) in
            [("token_url", TOKEN_URL, &settings.token_url), ("iam_url", IAM_URL, &settings.iam_url)]
        {
            if let Some(url) = chosen {
                url_overrides.push((usual, provider_url(key, url)?));
            }
        }
        let header = if audience.is_some() && is_authorization_taken {
            SERVERLESS_AUTHORIZATION
        } else {
            AUTHORIZATION
        };
        Ok(Self { reqsign_adapter: ReqsignAdapter::new(variables, url_overrides, proxy), audience, header })
    }

    /// Uses the credentials file if there is one, and fails if that is unusable. reqsign's own chain would silently
    /// fall back to the machine's identity.
    async fn token(&self, context: Context) -> Result<Option<ExpiringToken>, Error> {
        let file = credentials_file(&context).await?;
        match &self.audience {
            None => access_token(&context, file).await,
            Some(audience) => id_token(&context, file, audience).await,
        }
    }
}

#[async_trait]
impl CredentialSource for Google {
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError> {
        let outcome = self.reqsign_adapter.run(|context| self.token(context)).await;
        let outcome = outcome.and_then(|(token, end)| {
            Ok((Credential::bearer(self.header.clone(), &token)?, lifetime_until(end)?))
        });
        outcome.map_err(|failure| failure.into_error("a Google token", GOOGLE_ADVICE))
    }
}

/// The file that is named, or else gcloud's if there is one.
async fn credentials_file(context: &Context) -> Result<Option<Map<String, Value>>, Error> {
    let of_gcloud = || {
        let folder =
            context.env_var("CLOUDSDK_CONFIG").or_else(|| context.expand_home_dir("~/.config/gcloud"))?;
        Some(format!("{folder}/application_default_credentials.json")).filter(|file| Path::new(file).exists())
    };
    let Some(file) = context.env_var("GOOGLE_APPLICATION_CREDENTIALS").or_else(of_gcloud) else {
        return Ok(None);
    };
    let content = serde_json::from_slice(&context.file_read(&file).await?);
    content.map(Some).map_err(|_| Error::config_invalid(format!("{file} is not a JSON file of credentials")))
}

fn provider_of(file: Map<String, Value>) -> StaticCredentialProvider {
    StaticCredentialProvider::new(Value::Object(file).to_string())
}

async fn access_token(
    context: &Context,
    file: Option<Map<String, Value>>,
) -> Result<Option<ExpiringToken>, Error> {
    let mut found = match file {
        None => VmMetadataCredentialProvider::new().provide_credential(context).await?,
        Some(file) => provider_of(file).provide_credential(context).await?,
    };
    if let Some(key) = found.as_ref().and_then(Found::service_account) {
        found = ServiceAccountTokenCredentialProvider::new(key.clone()).provide_credential(context).await?;
    }
    let token = found.as_ref().and_then(Found::token);
    Ok(token
        .map(|token| (token.access_token().to_owned(), token.expires_at().map(Timestamp::as_system_time))))
}

async fn id_token_provider(
    context: &Context,
    mut file: Map<String, Value>,
    audience: &str,
) -> Result<IdTokenCredentialProvider, Error> {
    // With impersonation, the ID token must be requested by the source identity, so remove the impersonation from
    // the file.
    let url = file.remove("service_account_impersonation_url").unwrap_or_default();
    let account = url.as_str().and_then(|url| url.split_once("/serviceAccounts/")?.1.split(':').next());
    if let Some(Value::Object(source)) = file.remove("source_credentials") {
        file = source;
    }
    file.remove("service_account_impersonation");
    let is_key = file.get("type").is_some_and(|kind| kind == "service_account");
    let provider = provider_of(file);
    match account.map(|account| percent_decode_str(account).decode_utf8_lossy()) {
        Some(account) if is_key => {
            let source = ServiceAccountTokenCredentialProvider::from_provider(provider);
            Ok(IdTokenCredentialProvider::from_impersonation(source, account, audience)
                .with_include_email(true))
        }
        Some(account) => Ok(IdTokenCredentialProvider::from_impersonation(provider, account, audience)
            .with_include_email(true)),
        None => {
            let key = provider
                .provide_credential(context)
                .await?
                .and_then(|found| found.service_account().cloned());
            let why = "an ID token needs a service account, and these credentials neither are one nor impersonate one";
            Ok(IdTokenCredentialProvider::from_service_account(
                key.ok_or(Error::config_invalid(why))?,
                audience,
            ))
        }
    }
}

async fn id_token(
    context: &Context,
    file: Option<Map<String, Value>>,
    audience: &str,
) -> Result<Option<ExpiringToken>, Error> {
    let source = match file {
        Some(file) => id_token_provider(context, file, audience).await?,
        None => IdTokenCredentialProvider::from_vm(VmMetadataCredentialProvider::new(), audience)
            .with_vm_format(VmIdTokenFormat::Full),
    };
    // reqsign exposes an ID token only by signing a request with it.
    let (found, (mut head, ())) =
        (source.provide_credential(context).await?, Request::get(TOKEN_URL).body(())?.into_parts());
    let signer = RequestSigner::new("run").with_id_token_audience(audience);
    signer.sign_request(context, &mut head, found.as_ref(), None).await?;
    let token =
        head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    Ok(token.map(|token| (token.to_owned(), end_of(token))))
}

fn end_of(jwt: &str) -> Option<SystemTime> {
    let claims: Value = serde_json::from_slice(&CompactJws::parse(jwt.as_bytes())?.payload).ok()?;
    UNIX_EPOCH.checked_add(Duration::from_secs(claims["exp"].as_u64()?))
}
