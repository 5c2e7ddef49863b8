//! What tells an agent who is calling: the gateway's own credentials, its caller's name, and forwarded headers.
//!
//! | module | its job |
//! |---|---|
//! | [`headers`] | puts together what goes with a call |
//! | [`authorizer`] | picks a call's credential: the gateway's own, or one for the caller's token |
//! | [`cache`] | keeps one credential ready, and renews it |
//! | [`source`] | the trait that [`oauth`], [`aws`], [`google`] and [`azure`] implement |
//! | [`provider`], [`reqsign_adapter`] | requests to providers, by our code and by reqsign |

mod authorizer;
mod aws;
mod azure;
mod cache;
mod caller;
mod crypto;
mod google;
mod headers;
mod oauth;
mod provider;
mod reqsign_adapter;
mod secrets;
mod settings;
mod sigv4;
mod source;

pub(super) use authorizer::Authorizer;
pub(super) use cache::CredentialCache;
pub(crate) use caller::CallerTokenSigner;
pub(super) use headers::CallHeaders;
pub(crate) use headers::{FixedHeaders, is_own_header};
pub(super) use secrets::Secrets;
pub(crate) use settings::{AwsSettings, AzureSettings, CredentialSettings, GoogleSettings, OAuthSettings};
pub(crate) use sigv4::AwsSigner;
