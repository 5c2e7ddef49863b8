//! What tells an agent who is calling: the gateway's own credentials, its caller's name, and forwarded headers.

mod caller;
mod grant;
mod headers;
mod secrets;
mod settings;
mod tokens;

pub(crate) use caller::CallerTokenSigner;
pub(crate) use headers::is_own_header;
pub(super) use headers::{Credentials, FixedHeaders};
pub(super) use secrets::Secrets;
pub(crate) use settings::ClientCredentials;
pub(super) use tokens::Tokens;
