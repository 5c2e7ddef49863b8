//! Adapts reqsign, which implements the credential chains of AWS and Google, to the gateway's connections and
//! settings.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use parking_lot::Mutex;
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, Error, FileRead, HttpSend, StaticEnv};

use super::crypto::Crypto;
use super::provider::{ProviderClient, ProviderResponse};
use super::source::ProviderError;
use crate::net::{Proxy, Tls};

/// The time limit for an external program that prints credentials.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct ReqsignAdapter {
    provider: ProviderClient,
    environment: StaticEnv,
    url_overrides: Arc<[UrlOverride]>,
}

/// A URL prefix that is hard-coded in reqsign, and the configured one that replaces it.
pub(super) type UrlOverride = (&'static str, String);

/// Sends reqsign's HTTP requests during one fetch.
#[derive(Clone)]
struct HttpAdapter {
    provider: ProviderClient,
    url_overrides: Arc<[UrlOverride]>,
    /// Set if the latest request failed. reqsign's own errors either omit the provider's reason, or quote it with
    /// its secrets.
    failure: Arc<Mutex<Option<ProviderError>>>,
}

#[derive(Debug)]
struct FileAdapter;

impl ReqsignAdapter {
    /// `settings` override the environment variables of the same names. An empty value counts as unset.
    pub(super) fn new(
        settings: HashMap<&str, String>,
        url_overrides: Vec<UrlOverride>,
        proxy: &Proxy,
    ) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let settings = settings.into_iter().map(|(name, value)| (name.to_owned(), value));
        let mut envs: HashMap<_, _> = std::env::vars_os().filter_map(text).chain(settings).collect();
        envs.retain(|_, value| !value.is_empty());
        let environment = StaticEnv { home_dir: std::env::home_dir(), envs };
        Self {
            provider: ProviderClient::new(Tls::system(), proxy),
            environment,
            url_overrides: url_overrides.into(),
        }
    }

    /// `work` gives `None` if it finds no credentials.
    pub(super) async fn run<T, F>(&self, work: impl FnOnce(Context) -> F) -> Result<T, ProviderError>
    where
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let requests = HttpAdapter {
            provider: self.provider.clone(),
            url_overrides: self.url_overrides.clone(),
            failure: Arc::default(),
        };
        let context = Context::new()
            .with_env(self.environment.clone())
            .with_file_read(FileAdapter)
            .with_command_execute(TokioCommandExecute.with_timeout(COMMAND_TIMEOUT))
            .with_http_send(requests.clone())
            .with_crypto(Crypto);
        let outcome = work(context).await;
        let failure = requests.failure.lock().take();
        match (outcome, failure) {
            (Ok(Some(found)), _) => Ok(found),
            // STS reports overload in the body of a 400, which is a temporary failure.
            (Err(error), Some(ProviderError::Refused { why, .. })) if error.is_retryable() => {
                Err(ProviderError::Unavailable { why, retry_after: None })
            }
            (_, Some(failure)) => Err(failure),
            (Ok(None), None) => Err(ProviderError::refused("none were found")),
            (Err(error), None) => Err(ProviderError::refused(error.to_string())),
        }
    }
}

impl HttpSend for HttpAdapter {
    async fn http_send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, Error> {
        let url = request.uri().to_string();
        if let Some(url_overrides) =
            self.url_overrides.iter().find_map(|(from, to)| Some(format!("{to}{}", url.strip_prefix(from)?)))
        {
            *request.uri_mut() = url_overrides.parse()?;
        }
        let answer = self.provider.send(request).await;
        *self.failure.lock() =
            answer.as_ref().map_or_else(|failure| Some(failure.clone()), ProviderResponse::failure);
        answer.map(|answer| answer.response).map_err(|_| Error::unexpected("the provider cannot be reached"))
    }
}

impl fmt::Debug for HttpAdapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Requests")
    }
}

impl FileRead for FileAdapter {
    /// reqsign recognizes a missing file by the error's source, so keep that.
    async fn file_read(&self, path: &str) -> Result<Vec<u8>, Error> {
        let unreadable = |why: &dyn fmt::Display| Error::config_invalid(format!("cannot read {path}: {why}"));
        let bytes = tokio::fs::read(path).await.map_err(|error| unreadable(&error).with_source(error))?;
        Ok(crate::protocol::text::unmarked(&bytes)
            .map_err(|why| unreadable(&format_args!("it {why}")))?
            .to_vec())
    }
}
