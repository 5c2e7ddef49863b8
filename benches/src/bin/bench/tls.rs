//! The certificate that the gateway serves with `--tls`, and a client that trusts it.

use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rcgen::{CertifiedKey, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> = LazyLock::new(|| {
    rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()]).expect("a key can be made")
});

/// Writes the certificate and its key into `directory`, and gives the gateway's settings for them.
pub fn settings(directory: &Path) -> Result<String> {
    let (cert, key) = (directory.join("server.pem"), directory.join("server.key"));
    fs::write(&cert, IDENTITY.cert.pem())?;
    fs::write(&key, IDENTITY.signing_key.serialize_pem())?;
    Ok(format!("[tls]\ncert = {cert:?}\nkey = {key:?}\n"))
}

#[expect(deprecated, reason = "the peers build ring already, and the handshake is not timed")]
pub async fn connect(stream: TcpStream) -> Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add(IDENTITY.cert.der().clone())?;
    let config = ClientConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)).connect(Ipv4Addr::LOCALHOST.into(), stream).await?)
}
