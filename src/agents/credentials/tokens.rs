//! Keeps an OAuth2 access token ready, with one request to the provider at a time.

use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::grant::TokenRequest;
use super::settings::ClientCredentials;
use crate::agents::AgentError;

/// For how long a provider's failure answers further calls, so that they do not add to its trouble.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// An agent that refuses every token gets a new one no more often than this.
const REPLACEMENT_PAUSE: Duration = Duration::from_secs(5);

pub struct Tokens {
    request: TokenRequest,
    state: Mutex<TokenState>,
    /// Held while the provider is asked.
    asking: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct TokenState {
    token: Option<Token>,
    failure: Option<(Instant, AgentError)>,
    /// When a token was last given up because the agent had refused it.
    replaced_at: Option<Instant>,
}

#[derive(Clone)]
struct Token {
    header: HeaderValue,
    renew_at: Instant,
    last_use: Instant,
}

impl Tokens {
    pub fn new(settings: &ClientCredentials) -> Result<Arc<Self>, String> {
        let request = TokenRequest::new(settings).map_err(|problem| format!("oauth: {problem}"))?;
        Ok(Arc::new(Self { request, state: Mutex::default(), asking: Arc::default() }))
    }

    /// Puts a live token in `headers`. Only a call that finds none waits for the provider.
    pub async fn authorize(self: &Arc<Self>, headers: &mut HeaderMap) -> Result<(), AgentError> {
        let (now, known) = (Instant::now(), self.state.lock().token.clone());
        let token = match known.filter(|token| now < token.last_use) {
            Some(token) => {
                if now >= token.renew_at {
                    self.renew_in_background();
                }
                token
            }
            None => {
                let _guard = self.asking.lock().await;
                Box::pin(self.renew()).await?
            }
        };
        headers.insert(AUTHORIZATION, token.header);
        Ok(())
    }

    /// After a 401: puts another token in `headers`, if one can be had. Says whether it did.
    pub async fn replace(self: &Arc<Self>, headers: &mut HeaderMap) -> Result<bool, AgentError> {
        let refused = headers.get(AUTHORIZATION).cloned();
        {
            let mut state = self.state.lock();
            let is_current = state.token.as_ref().map(|token| &token.header) == refused.as_ref();
            if is_current && state.replaced_at.is_none_or(|at| at.elapsed() >= REPLACEMENT_PAUSE) {
                (state.token, state.replaced_at) = (None, Some(Instant::now()));
            }
        }
        self.authorize(headers).await?;
        Ok(headers.get(AUTHORIZATION) != refused.as_ref())
    }

    fn renew_in_background(self: &Arc<Self>) {
        let Ok(guard) = self.asking.clone().try_lock_owned() else { return };
        let tokens = self.clone();
        tokio::spawn(async move {
            // A failure is logged, and the old token serves meanwhile.
            tokens.renew().await.ok();
            drop(guard);
        });
    }

    /// Asks the provider, unless whoever held the lock before has just done so.
    async fn renew(&self) -> Result<Token, AgentError> {
        let now = Instant::now();
        match &*self.state.lock() {
            TokenState { token: Some(token), .. } if now < token.renew_at => return Ok(token.clone()),
            TokenState { failure: Some((at, error)), .. } if now < *at + FAILURE_PAUSE => {
                return Err(error.clone());
            }
            _ => {}
        }
        // The last tenth of a token's life is left for the request's journey and for clocks that differ.
        let token = |(header, life): (_, Duration)| Token {
            header,
            renew_at: now + life * 3 / 4,
            last_use: now + life * 9 / 10,
        };
        let outcome = self.request.send().await.map(token);
        let mut state = self.state.lock();
        match &outcome {
            Ok(token) => (state.token, state.failure) = (Some(token.clone()), None),
            Err(error) => {
                if state.failure.replace((Instant::now(), error.clone())).is_none() {
                    tracing::warn!("{error}");
                }
            }
        }
        outcome
    }
}
