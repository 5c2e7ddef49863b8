//! Whom outbound TLS trusts.

use std::io;
use std::sync::{Arc, LazyLock};

use hyper_rustls::ConfigBuilderExt;
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};
use tokio::sync::OnceCell;

/// Client settings that are made at the first `https` connection, since the roots cost time and memory.
#[derive(Clone)]
pub(crate) struct Tls(Arc<OnceCell<Arc<ClientConfig>>>);

impl Tls {
    /// Trusts the system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    pub(crate) fn system() -> Self {
        static SYSTEM: LazyLock<Tls> = LazyLock::new(|| Tls(Arc::default()));
        SYSTEM.clone()
    }

    /// Trusts `root` alone.
    #[cfg(test)]
    pub(crate) fn trusting(root: rustls::pki_types::CertificateDer<'static>) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(root).unwrap();
        let config = builder().unwrap().with_root_certificates(roots).with_no_client_auth();
        Self(Arc::new(OnceCell::from(with_alpn(config))))
    }

    pub(super) async fn config(&self) -> io::Result<Arc<ClientConfig>> {
        let load = || Ok(with_alpn(builder()?.with_native_roots()?.with_no_client_auth()));
        self.0.get_or_try_init(async || tokio::task::spawn_blocking(load).await?).await.cloned()
    }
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
