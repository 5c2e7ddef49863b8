//! The flags that say which agent to call, and as whom.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{CommandError, ExitStatus, Result};
use crate::agents::{Agent, Remote, RemoteSettings};
use crate::protocol::security_scheme::Scheme;
use crate::protocol::{AgentCard, Binding};

/// The time-out for a call that does not wait for a task.
const QUICK_CALL_TIMEOUT: Duration = Duration::from_secs(30);

const API_KEY_HEADER: &str = "x-api-key";

#[derive(clap::Args)]
pub(super) struct ConnectionFlags {
    /// The agent's base URL, or its card's
    url: String,

    /// jsonrpc, rest or grpc [default: the card's choice]
    #[arg(long, help_heading = "Connection")]
    binding: Option<Binding>,

    /// Where calls go, if not where URL and the card say
    #[arg(long, value_name = "ADDRESS", help_heading = "Connection")]
    endpoint: Option<String>,

    /// A bearer token
    #[arg(long, env = "A2A_TOKEN", hide_env_values = true, help_heading = "Connection")]
    #[arg(allow_hyphen_values = true)]
    token: Option<String>,

    /// An API key, sent where the card asks for it, or else as X-API-Key
    #[arg(
        long,
        value_name = "KEY",
        env = "A2A_API_KEY",
        hide_env_values = true,
        help_heading = "Connection"
    )]
    #[arg(allow_hyphen_values = true)]
    api_key: Option<String>,

    /// Any header; may be repeated, or hold one header a line
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", help_heading = "Connection")]
    #[arg(env = "A2A_HEADERS", hide_env_values = true)]
    headers: Vec<String>,

    #[command(flatten)]
    tls: TlsFlags,
}

#[derive(clap::Args)]
pub(super) struct TlsFlags {
    /// A PEM file of the authorities to trust, in place of the system's
    #[arg(long, global = true, value_name = "FILE", env = "A2A_CA", help_heading = "Connection")]
    pub ca: Option<PathBuf>,

    /// A PEM file with a client certificate
    #[arg(long, global = true, value_name = "FILE", env = "A2A_CERT", help_heading = "Connection")]
    pub cert: Option<PathBuf>,

    /// A PEM file with its private key [default: the certificate's file]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Connection")]
    #[arg(env = "A2A_CERT_KEY", hide_env_values = true)]
    key: Option<PathBuf>,
}

impl TlsFlags {
    pub(super) fn key(&self) -> Option<&Path> {
        self.key.as_deref().or(self.cert.as_deref())
    }
}

impl ConnectionFlags {
    /// Finds the agent by its card.
    pub(super) async fn open(&self) -> Result<Remote> {
        let mut settings = self.settings()?;
        let remote = Remote::new(&settings).map_err(|why| ExitStatus::Usage.because(why))?;
        let card = remote.card().await?;
        match given(&self.api_key) {
            Some(key) if place_key(&mut settings, &card, key) => {
                Remote::new(&settings).map_err(|why| ExitStatus::Usage.because(why))
            }
            _ => Ok(remote),
        }
    }

    fn settings(&self) -> Result<RemoteSettings> {
        let mut headers = BTreeMap::new();
        headers.extend(given(&self.token).map(|token| ("authorization".into(), format!("Bearer {token}"))));
        headers.extend(given(&self.api_key).map(|key| (API_KEY_HEADER.into(), key.into())));
        for header in
            self.headers.iter().flat_map(|lines| lines.lines()).filter(|line| !line.trim().is_empty())
        {
            // The value may be a secret, so it is not quoted.
            let (name, value) = header
                .split_once(':')
                .ok_or_else(|| ExitStatus::Usage.because("--header: expected NAME: VALUE"))?;
            headers.insert(name.trim().to_lowercase(), value.to_owned());
        }
        Ok(RemoteSettings {
            url: self.url.clone(),
            endpoint: self.endpoint.clone(),
            binding: self.binding,
            headers,
            ca: self.tls.ca.clone(),
            cert: self.tls.cert.clone(),
            key: self.tls.key().map(Path::to_owned),
            ..RemoteSettings::default()
        })
    }
}

/// A credential, unless it is blank, as `--token "$UNSET"` is.
pub(super) fn given(secret: &Option<String>) -> Option<&str> {
    secret.as_deref().map(str::trim).filter(|secret| !secret.is_empty())
}

/// Puts the key where the card wants it, and says whether that changed anything.
fn place_key(settings: &mut RemoteSettings, card: &AgentCard, key: &str) -> bool {
    let places = card.security_schemes.values().filter_map(|scheme| match &scheme.scheme {
        Some(Scheme::ApiKeySecurityScheme(place)) => Some((place.location.to_lowercase(), &place.name)),
        _ => None,
    });
    // A header works on every binding, and stays out of access logs.
    let Some((location, name)) = places.min_by_key(|(location, _)| location != "header") else {
        return false;
    };
    let (header, value) = match location.as_str() {
        "header" if name.eq_ignore_ascii_case(API_KEY_HEADER) => return false,
        "header" => (name.to_lowercase(), key.to_owned()),
        "cookie" => ("cookie".to_owned(), format!("{name}={key}")),
        _ => {
            let Ok(mut url) = url::Url::parse(&settings.url) else { return false };
            url.query_pairs_mut().append_pair(name, key);
            settings.url = url.into();
            return true;
        }
    };
    settings.headers.entry(header).or_insert(value);
    true
}

/// Runs a call that should be answered at once, with a time-out.
pub(super) async fn with_timeout<T>(
    call: impl Future<Output = Result<T, impl Into<CommandError>>>,
) -> Result<T> {
    let late = |_| {
        ExitStatus::Unreachable.because(format_args!("no answer within {} s", QUICK_CALL_TIMEOUT.as_secs()))
    };
    tokio::time::timeout(QUICK_CALL_TIMEOUT, call).await.map_err(late)?.map_err(Into::into)
}
