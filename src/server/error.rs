//! Why a gateway did not start.

use std::io;
use std::net::SocketAddr;

use crate::config::ConfigError;
use crate::protocol;
use crate::store::{OpenError, StoreError};

/// Why a gateway did not start. Its message is meant for the operator.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct StartError(Box<StartFailure>);

/// Shows only the message, because this is what `main` prints when it returns the error.
impl std::fmt::Debug for StartError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum StartFailure {
    #[error(transparent)]
    Config(ConfigError),
    #[error(transparent)]
    Store(OpenError),
    #[error("cannot record the encryption key in the store: {0}")]
    Key(crate::store::StoreError),
    #[error("{0}")]
    Files(String),
    #[error("cannot listen on {address}: {error}; choose another address with {flag}")]
    Listen { address: SocketAddr, flag: &'static str, error: io::Error },
    #[error("cannot read the registered agents and keys: {0}")]
    Registry(StoreError),
    #[error("cannot resume the stored tasks: {0}")]
    Recovery(protocol::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
}

impl From<StartFailure> for StartError {
    fn from(cause: StartFailure) -> Self {
        Self(Box::new(cause))
    }
}

impl From<ConfigError> for StartError {
    fn from(error: ConfigError) -> Self {
        StartFailure::Config(error).into()
    }
}
