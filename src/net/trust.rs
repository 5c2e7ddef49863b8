//! TLS where the operator chooses how strictly the server's certificate is checked, as PostgreSQL's `sslmode` does.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper_rustls::ConfigBuilderExt;
use rustls::ClientConfig;

use super::verifier::{TrustedCertificates, Verifier};

/// Whose certificate is accepted. A path names a PEM file of roots.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Trust {
    /// The connection is encrypted, and the server is not identified.
    Anyone,
    Issuer(PathBuf),
    /// With no file, the system's roots.
    IssuerAndName(Option<PathBuf>),
}

impl Trust {
    /// This reads files, so it blocks.
    pub(crate) fn client_config(&self) -> io::Result<ClientConfig> {
        let builder = super::tls::builder()?;
        let verifier = match self {
            Self::IssuerAndName(None) => return Ok(builder.with_native_roots()?.with_no_client_auth()),
            Self::IssuerAndName(Some(file)) => Verifier::IssuerAndName(read(file)?),
            Self::Issuer(file) => Verifier::Issuer(read(file)?),
            Self::Anyone => Verifier::Anyone,
        };
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
    }
}

fn read(file: &Path) -> io::Result<Arc<TrustedCertificates>> {
    super::tls::trusted(file)
        .map_err(|cause| io::Error::other(format!("cannot use {}: {cause}", file.display())))
}
