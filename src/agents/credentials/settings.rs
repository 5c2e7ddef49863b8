//! What an operator says about where the gateway gets its credentials for an agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::agents::platform::{self, Platform};

/// An agent has at most one of these tables. It holds secrets, and is serialized only to be hashed.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) enum CredentialSettings {
    OAuth(OAuthSettings),
    Aws(AwsSettings),
    Google(GoogleSettings),
    Azure(AzureSettings),
}

impl CredentialSettings {
    pub(crate) fn table(&self) -> &'static str {
        match self {
            Self::OAuth(_) => "oauth",
            Self::Aws(_) => "aws",
            Self::Google(_) => "google",
            Self::Azure(_) => "azure",
        }
    }

    /// One credential serves all replicas, so what it takes from a URL must be the same for each.
    pub(crate) fn check_fits_all(&self, urls: &[&Url]) -> Result<(), String> {
        let differ = |of: fn(&Url) -> Option<String>| urls.iter().any(|url| of(url) != of(urls[0]));
        let cloud_run = |url: &Url| {
            Some(url.origin().ascii_serialization()).filter(|_| Platform::of(url) == Some(Platform::CloudRun))
        };
        match self {
            Self::Aws(_) if differ(platform::aws_region) => {
                Err("`aws` signs for one region, and these URLs are in several: make an agent of each"
                    .to_owned())
            }
            Self::Google(GoogleSettings { audience: None, .. }) if differ(cloud_run) => Err(
                "google: these URLs would need different tokens; set an `audience` that all of them accept"
                    .to_owned(),
            ),
            _ => Ok(()),
        }
    }

    /// Whether a call's credential is made from its caller's token.
    pub(crate) fn exchanges_tokens(&self) -> bool {
        matches!(self, Self::OAuth(oauth) if oauth.grant != Grant::ClientCredentials)
    }
}

/// The gateway as an OAuth2 client.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `token_url`, a `client_id` and a `client_secret`")]
pub(crate) struct OAuthSettings {
    /// `client_credentials`, or `token_exchange` or `on_behalf_of` to act for the caller.
    #[serde(default)]
    pub grant: Grant,
    /// The provider's token endpoint.
    pub token_url: String,
    /// The only issuer whose tokens are exchanged. Needed if callers have tokens of several.
    pub issuer: Option<String>,
    /// The gateway's name at the provider.
    pub client_id: String,
    /// Its password there.
    pub client_secret: Option<String>,
    /// A file with a JWT that stands in for the password.
    pub client_assertion_file: Option<PathBuf>,
    /// Sends the name and password in the form, for a provider that takes no Basic authentication.
    #[serde(default)]
    pub secret_in_body: bool,
    /// The scopes to ask for.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Further fields of the form, such as `audience`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// A PEM file of the authorities to trust for the provider.
    pub ca: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grant {
    /// RFC 6749, section 4.4.
    #[default]
    ClientCredentials,
    /// RFC 8693.
    TokenExchange,
    /// Entra ID's form of an exchange.
    OnBehalfOf,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct AwsSettings {
    /// Otherwise the one in the agent's URL, or else `AWS_REGION`.
    pub region: Option<String>,
    /// The name to sign for.
    #[schemars(extend("default" = "bedrock-agentcore"))]
    pub service: Option<String>,
    /// A profile in AWS's own files. Otherwise the standard chain.
    pub profile: Option<String>,
    /// The metadata service's `http://HOST`, if it is not the usual one.
    pub metadata_url: Option<String>,
    /// Where roles are assumed, if not at the usual address.
    pub sts_url: Option<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct GoogleSettings {
    /// Makes it an ID token for this audience. For a `run.app` host, the default is the agent's origin.
    pub audience: Option<String>,
    /// A key or federation file. Otherwise the application default credentials.
    pub credentials_file: Option<PathBuf>,
    /// The metadata service's `http://HOST`, if it is not the usual one.
    pub metadata_url: Option<String>,
    /// Replaces `https://oauth2.googleapis.com/token`.
    pub token_url: Option<String>,
    /// Replaces `https://iamcredentials.googleapis.com`.
    pub iam_url: Option<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct AzureSettings {
    /// What the token is for. Needed unless the agent is Foundry's.
    pub scope: Option<String>,
    /// Which identity, if there are several. Otherwise `AZURE_CLIENT_ID`.
    pub client_id: Option<String>,
    /// The metadata service's `http://HOST`, if it is not the usual one.
    pub metadata_url: Option<String>,
    /// Entra ID's address. Otherwise `AZURE_AUTHORITY_HOST`, or the public cloud's.
    pub authority_url: Option<String>,
}
