//! Finds AWS keys by the standard chain.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential as Keys, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, Error, ProvideCredential, ProvideCredentialDyn};
use url::Url;

use super::provider::{metadata_url, provider_url, variable};
use super::reqsign_adapter::ReqsignAdapter;
use super::settings::AwsSettings;
use super::sigv4::{AwsService, AwsSigner};
use super::source::{Credential, CredentialSource, lifetime_until};
use crate::agents::AgentError;
use crate::agents::platform;
use crate::net::Proxy;

const SERVICE: &str = "bedrock-agentcore";

const AWS_ADVICE: &str = "they are looked for in AWS_ACCESS_KEY_ID, the `profile` of the agent's `aws` table, AWS_WEB_IDENTITY_TOKEN_FILE, the container's endpoint and the instance's metadata, in that order";

type KeyProvider = dyn ProvideCredentialDyn<Credential = Keys>;

pub(super) struct Aws {
    reqsign_adapter: ReqsignAdapter,
    service: Arc<AwsService>,
}

impl Aws {
    pub(super) fn new(settings: &AwsSettings, agent: &Url, proxy: &Proxy) -> Result<Self, String> {
        let own_region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
        let region = settings.region.clone().or_else(|| platform::aws_region(agent)).or(own_region.clone());
        let region = region.ok_or("`region` is needed, since the agent's URL names none")?;
        let service = settings.service.as_deref().unwrap_or(SERVICE);
        for (key, name) in [("region", &*region), ("service", service)] {
            if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
                return Err(format!("{name:?} is not the name of a {key}"));
            }
        }
        let variables = [
            // The region for STS, which is best called where the gateway runs.
            ("AWS_REGION", Some(own_region.unwrap_or_else(|| region.clone()))),
            ("AWS_PROFILE", settings.profile.clone()),
            // A profile that is set for this agent overrides the process's keys and roles, so blank those out.
            ("AWS_ACCESS_KEY_ID", settings.profile.as_ref().map(|_| String::new())),
            ("AWS_SECRET_ACCESS_KEY", settings.profile.as_ref().map(|_| String::new())),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", settings.profile.as_ref().map(|_| String::new())),
            ("AWS_ROLE_ARN", settings.profile.as_ref().map(|_| String::new())),
            (
                "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                settings.metadata_url.as_deref().map(metadata_url).transpose()?,
            ),
            (
                "AWS_ENDPOINT_URL_STS",
                settings.sts_url.as_ref().map(|url| provider_url("sts_url", url)).transpose()?,
            ),
        ];
        let variables: HashMap<_, _> =
            variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let reqsign_adapter = ReqsignAdapter::new(variables, Vec::new(), proxy);
        Ok(Self { reqsign_adapter, service: AwsService::new(service, &region).into() })
    }
}

#[async_trait]
impl CredentialSource for Aws {
    async fn fetch(&self) -> Result<(Credential, Duration), AgentError> {
        let outcome = self.reqsign_adapter.run(find_keys).await.and_then(|keys| {
            let lifetime = lifetime_until(keys.expires_in.map(Timestamp::as_system_time))?;
            Ok((Credential::Aws(AwsSigner::new(self.service.clone(), keys).into()), lifetime))
        });
        outcome.map_err(|failure| failure.into_error("AWS credentials", AWS_ADVICE))
    }
}

/// Follows the standard chain, but stops at a source that fails. reqsign's own chain goes on, so a pod whose role
/// is refused would silently call agents with its node's identity.
async fn find_keys(context: Context) -> Result<Option<Keys>, Error> {
    let of_profile =
        DefaultCredentialProvider::builder().no_web_identity().no_process().no_ecs().no_imds().build();
    match of_profile.provide_credential(&context).await {
        Ok(None) => {}
        // A profile's role may need one of the other sources. The full chain is safe here, since it stops at a role
        // that fails.
        Err(_) => return DefaultCredentialProvider::new().provide_credential(&context).await,
        found => return found,
    }
    let of_process: [&KeyProvider; 2] =
        [&AssumeRoleWithWebIdentityCredentialProvider::default(), &ProcessCredentialProvider::default()];
    let of_machine: [&KeyProvider; 2] =
        [&ECSCredentialProvider::default(), &IMDSv2CredentialProvider::default()];
    if let Some(keys) = first_keys(&of_process, &context).await? {
        return Ok(Some(keys));
    }
    match context.env_var("AWS_PROFILE").filter(|name| name != "default") {
        Some(name) => {
            Err(Error::config_invalid(format!("the profile {name:?} is missing, or names no credentials")))
        }
        None => first_keys(&of_machine, &context).await,
    }
}

async fn first_keys(providers: &[&KeyProvider], context: &Context) -> Result<Option<Keys>, Error> {
    for provider in providers {
        if let Some(keys) = provider.provide_credential_dyn(context).await? {
            return Ok(Some(keys));
        }
    }
    Ok(None)
}
