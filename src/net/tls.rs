//! Outbound TLS: which servers are trusted, and which client certificate is presented.

use std::io;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use hyper_rustls::ConfigBuilderExt;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};
use tokio::sync::OnceCell;

use super::verifier::{TrustedCertificates, Verifier};

/// TLS client settings. They are built at the first `https` connection, since loading the roots costs time and
/// memory.
#[derive(Clone, Default)]
pub(crate) struct Tls {
    trusted: Option<Arc<TrustedCertificates>>,
    identity: Option<Arc<CertifiedKey>>,
    config: Arc<OnceCell<Arc<ClientConfig>>>,
}

impl Tls {
    /// Trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    pub(crate) fn system() -> Self {
        static SYSTEM: LazyLock<Tls> = LazyLock::new(Tls::default);
        SYSTEM.clone()
    }

    /// Trusts `ca` in place of the system's roots, and presents `cert` to a server that asks. The files are PEM.
    pub(crate) fn from_files(
        ca: Option<&Path>,
        cert: Option<&Path>,
        key: Option<&Path>,
    ) -> Result<Self, String> {
        let identity = match (cert, key) {
            (None, None) if ca.is_none() => return Ok(Self::system()),
            (None, None) => None,
            (Some(cert), Some(key)) => Some(Arc::new(identity(cert, key)?)),
            _ => return Err("a client certificate needs both `cert` and `key`".to_owned()),
        };
        let trusted = ca.map(trusted).transpose().map_err(|problem| format!("ca: {problem}"))?;
        Ok(Self { trusted, identity, config: Arc::default() })
    }

    pub(super) async fn config(&self) -> io::Result<Arc<ClientConfig>> {
        let load = async || {
            let tls = self.clone();
            tokio::task::spawn_blocking(move || tls.load()).await?
        };
        self.config.get_or_try_init(load).await.cloned()
    }

    fn load(self) -> io::Result<Arc<ClientConfig>> {
        let builder = match self.trusted {
            Some(trusted) => builder()?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(Verifier::IssuerAndName(trusted))),
            None => builder()?.with_native_roots()?,
        };
        Ok(with_alpn(match self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        }))
    }
}

pub(super) fn trusted(file: &Path) -> Result<Arc<TrustedCertificates>, String> {
    TrustedCertificates::new(read::<CertificateDer>("certificate", file)?)
}

fn identity(cert: &Path, key: &Path) -> Result<CertifiedKey, String> {
    let chain = read("certificate", cert).map_err(|problem| format!("cert: {problem}"))?;
    let key = read::<PrivateKeyDer>("unencrypted private key", key);
    let key = key.map_err(|problem| format!("key: {problem}"))?.swap_remove(0);
    CertifiedKey::from_der(chain, key, &rustls::crypto::aws_lc_rs::default_provider())
        .map_err(|error| format!("`key` cannot be used with `cert`: {error}"))
}

/// Reads a PEM file that must have at least one item. Errors do not quote the path, since someone may have pasted a
/// private key in its place.
fn read<T: PemObject>(kind: &str, file: &Path) -> Result<Vec<T>, String> {
    let bytes = std::fs::read(file).map_err(|error| format!("cannot read the file: {error}"))?;
    let text = crate::protocol::text::unmarked(&bytes).map_err(|why| format!("the file {why}"))?;
    let items: Result<Vec<_>, pem::Error> = T::pem_slice_iter(text).collect();
    items.ok().filter(|items| !items.is_empty()).ok_or_else(|| format!("the file holds no {kind} in PEM"))
}

pub(super) fn builder() -> io::Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    // Naming the provider keeps this working in a program that links a second one.
    ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)
}

fn with_alpn(mut config: ClientConfig) -> Arc<ClientConfig> {
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config)
}
