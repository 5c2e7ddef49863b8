//! Why a credential was not accepted.

/// Why a credential was not accepted. It never quotes the credential.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum CredentialError {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("the token has expired")]
    Expired,
    #[error("the API key has expired")]
    ExpiredKey,
    #[error("the token cannot be checked, because its issuer does not answer; try again")]
    Unreachable,
    #[error("the token was not checked, because this address has failed too often")]
    Throttled,
}
