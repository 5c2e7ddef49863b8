//! Gives each call to an agent the credential that its settings ask for.

use std::sync::Arc;

use http::header::AUTHORIZATION;
use quick_cache::sync::Cache;
use url::Url;

use super::aws::Aws;
use super::azure::Azure;
use super::cache::CredentialCache;
use super::google::Google;
use super::oauth::{ExchangedToken, OAuthClient, OwnToken, unauthenticated};
use super::settings::CredentialSettings;
use crate::agents::platform::Platform;
use crate::agents::policy::{NEEDS_USERS_TOKEN, bearer_token};
use crate::agents::{AgentError, Call};
use crate::net::{Proxy, Resolver};

/// How many exchanged tokens are cached for each agent. An evicted one costs another request to the provider.
const CACHED_EXCHANGES: usize = 10_000;

pub struct Authorizer {
    /// The gateway's own credential. With token exchange it is used only for cards and probes.
    own: Arc<CredentialCache>,
    exchange: Option<TokenExchange>,
    /// Whether its credential goes in `Authorization`.
    pub sets_authorization: bool,
}

struct TokenExchange {
    client: Arc<OAuthClient>,
    /// By the hash of the token that was presented.
    tokens: Cache<[u8; 32], Arc<CredentialCache>>,
}

impl Authorizer {
    /// `is_authorization_taken` says whether other settings already give the agent an `Authorization` header.
    pub fn new(
        settings: &CredentialSettings,
        agent: &Url,
        is_authorization_taken: bool,
        proxy: &Proxy,
        resolver: &Resolver,
    ) -> Result<Self, String> {
        let plain = |own| Self { own, exchange: None, sets_authorization: true };
        Ok(match settings {
            CredentialSettings::OAuth(oauth) => {
                let client = Arc::new(OAuthClient::new(oauth.clone(), proxy, resolver)?);
                let own = CredentialCache::new(OwnToken(client.clone()));
                let exchange = settings
                    .exchanges_tokens()
                    .then(|| TokenExchange { client, tokens: Cache::new(CACHED_EXCHANGES) });
                Self { exchange, ..plain(own) }
            }
            CredentialSettings::Aws(aws) => plain(CredentialCache::new(Aws::new(aws, agent, proxy)?)),
            CredentialSettings::Azure(azure) => {
                plain(CredentialCache::new(Azure::new(azure, Platform::of(agent), proxy)?))
            }
            CredentialSettings::Google(google) => {
                let google = Google::new(google, agent, is_authorization_taken, proxy)?;
                Self {
                    sets_authorization: google.header == AUTHORIZATION,
                    ..plain(CredentialCache::new(google))
                }
            }
        })
    }

    pub fn exchanges_tokens(&self) -> bool {
        self.exchange.is_some()
    }

    /// Why the provider refused the gateway a token of its own, if it did.
    pub fn own_token_problem(&self) -> Option<String> {
        self.own.why_absent()
    }

    /// Adds the credential to the call. It returns the cache that held it, so that it can be replaced if the agent
    /// refuses it.
    pub async fn authorize(&self, call: &mut Call) -> Result<Arc<CredentialCache>, AgentError> {
        let cache = match &self.exchange {
            // A call on behalf of a caller never falls back to the gateway's own token, which may have more rights.
            Some(exchange) if call.forwards_headers => exchange.take_token_of(call)?,
            _ => self.own.clone(),
        };
        cache.add_to(call).await?;
        Ok(cache)
    }
}

impl TokenExchange {
    fn take_token_of(&self, call: &mut Call) -> Result<Arc<CredentialCache>, AgentError> {
        let token = bearer_token(&call.headers).ok_or_else(|| unauthenticated(NEEDS_USERS_TOKEN.into()))?;
        let new = || {
            Ok(CredentialCache::new(ExchangedToken {
                client: self.client.clone(),
                callers_token: token.to_owned(),
            }))
        };
        let cache = self.tokens.get_or_insert_with(blake3::hash(token.as_bytes()).as_bytes(), new);
        call.headers.remove(AUTHORIZATION);
        cache
    }
}
