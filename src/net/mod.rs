//! Outbound connections, shared by calls to agents, webhooks and the database.

mod backoff;
mod certificate;
mod connector;
mod descriptors;
mod driver;
mod guard;
mod outgoing;
mod pool;
mod provider;
mod proxy;
mod resolver;
#[cfg(test)]
pub(crate) mod simulated;
mod tcp;
mod tls;
mod trust;
mod verifier;

use std::error::Error;
use std::iter;
use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, HeaderValue};
use hyper_util::client::legacy::{Builder, Client};
use hyper_util::rt::{TokioExecutor, TokioTimer};

pub(crate) use backoff::Backoff;
#[cfg(not(test))]
pub(crate) use connector::Connector;
pub(crate) use descriptors::{are_descriptors_scarce, incoming_limit};
pub(crate) use guard::{AddressGuard, AllowedDestination, PrivateAddress};
pub(crate) use pool::{ClientPool, PooledBody};
pub(crate) use provider::{client_login, provider_url, read_token};
pub(crate) use proxy::{DirectHosts, Proxy, ProxyError};
pub(crate) use resolver::Resolver;
#[cfg(test)]
pub(crate) use simulated::Connector;
pub(crate) use tls::Tls;
pub(crate) use trust::Trust;

pub(crate) const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("a2a-gateway/", env!("CARGO_PKG_VERSION")));

/// How long a pooled connection may stay unused. Gunicorn closes an idle connection after 2 s, and Uvicorn and Node
/// after 5 s. A request that is written just as the server closes has an unknown outcome, so the gateway closes
/// first. Polls come at least once a second, so their connections stay open.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_millis(1500);

/// The HTTP/2 flow-control window of one reply: how much it can buffer, outside the memory budget, while nobody
/// reads it. It is small so that unread replies do not use up the connection's window, which they share.
const REPLY_STREAM_WINDOW: u32 = 256 << 10;
const READ_BUFFER: usize = 64 << 10;
const REPLY_CONNECTION_WINDOW: u32 = 64 << 20;

/// A builder for a pooled HTTP client, to `build` on a [`Connector`]. The client follows no redirects.
pub(crate) fn client() -> Builder {
    configured(Client::builder(TokioExecutor::new()))
}

/// A builder for a [`ClientPool`] whose HTTP/1 responses are long streams. See [`driver`] for how it differs.
pub(crate) fn streaming_client() -> Builder {
    configured(Client::builder(driver::Executor))
}

fn configured(mut builder: Builder) -> Builder {
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(POOL_IDLE_TIMEOUT)
        .http1_max_buf_size(READ_BUFFER)
        .http2_initial_stream_window_size(REPLY_STREAM_WINDOW)
        .http2_max_frame_size(REPLY_STREAM_WINDOW)
        .http2_initial_connection_window_size(REPLY_CONNECTION_WINDOW);
    builder
}

/// An error and what caused it, outermost first.
pub(crate) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        // An I/O error's `source` skips the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// A URL for logs and errors, without its user, password, query and fragment, which can hold secrets.
pub(crate) fn without_secrets(url: &url::Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The innermost cause of an error, such as "Connection refused (os error 111)". It never contains the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let explained = causes(error).find_map(|cause| certificate::explain(cause.downcast_ref()?));
    explained.map_or_else(|| causes(error).last().unwrap_or(error).to_string(), str::to_owned)
}

/// Reads a `Retry-After` header, which may give seconds or a date.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into())).or_else(until_date)
}
