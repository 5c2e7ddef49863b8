//! TLS for the listeners, from files that may be replaced while the gateway runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::{SubjectAltName, name::GeneralName};

use super::Identity;
use crate::protocol::text;

/// A handshake reads the files again if they were last read longer ago than this.
const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The three PEM files: as paths, or as what they hold.
#[derive(PartialEq)]
pub(crate) struct TlsFiles<T = PathBuf> {
    pub cert: T,
    pub key: T,
    pub client_ca: Option<T>,
}

type ReadTlsFiles = Result<TlsFiles<Vec<u8>>, String>;

pub(crate) struct ServerTls {
    files: TlsFiles,
    current: Mutex<(Arc<ServerConfig>, Instant)>,
    /// The files as last read, so that each change is loaded, or warned about, only once.
    seen: Mutex<ReadTlsFiles>,
}

impl ServerTls {
    pub(crate) fn load(files: TlsFiles) -> Result<Self, String> {
        let contents = files.read()?;
        let current = Mutex::new((contents.config()?, Instant::now()));
        Ok(Self { files, current, seen: Mutex::new(Ok(contents)) })
    }

    pub(super) fn checks_clients(&self) -> bool {
        self.files.client_ca.is_some()
    }

    /// Performs the TLS handshake, and returns the caller that the client's certificate names, if any.
    pub(crate) async fn accept(
        self: Arc<Self>,
        stream: TcpStream,
    ) -> io::Result<(Box<TlsStream<TcpStream>>, Option<Arc<Identity>>)> {
        if self.claim_recheck() {
            let this = self.clone();
            tokio::task::spawn_blocking(move || this.reload()).await?;
        }
        let config = self.current.lock().0.clone();
        let stream = TlsAcceptor::from(config).accept(stream).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let identity = certificate.and_then(|der| Identity::of_certificate(&name(der)?));
        Ok((stream.into(), identity.map(Arc::new)))
    }

    fn claim_recheck(&self) -> bool {
        let checked = &mut self.current.lock().1;
        (checked.elapsed() >= FILE_CHECK_INTERVAL).then(|| *checked = Instant::now()).is_some()
    }

    /// If the files do not match, as in the middle of a renewal, the last good ones stay in use.
    fn reload(&self) {
        let mut seen = self.seen.lock();
        let found = self.files.read();
        if found == *seen {
            return;
        }
        match found.as_ref().map_err(String::clone).and_then(TlsFiles::config) {
            Ok(config) => {
                self.current.lock().0 = config;
                tracing::info!("reloaded the TLS files");
            }
            Err(why) => tracing::warn!(why, "the changed TLS files cannot be used; keeping the old ones"),
        }
        *seen = found;
    }
}

impl TlsFiles {
    fn read(&self) -> ReadTlsFiles {
        // Errors do not quote the path, since someone may have pasted a private key in its place.
        let read = |what: &str, path: &Path| {
            let bytes =
                fs::read(path).map_err(|error| format!("cannot read the file of `{what}`: {error}"))?;
            text::unmarked(&bytes).map(<[u8]>::to_vec).map_err(|why| format!("the file of `{what}` {why}"))
        };
        Ok(TlsFiles {
            cert: read("cert", &self.cert)?,
            key: read("key", &self.key)?,
            client_ca: self.client_ca.as_ref().map(|path| read("client_ca", path)).transpose()?,
        })
    }
}

impl TlsFiles<Vec<u8>> {
    fn config(&self) -> Result<Arc<ServerConfig>, String> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder =
            ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let builder = match &self.client_ca {
            None => builder.with_no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates("client_ca", pem)?);
                // A client certificate is optional: cards and health checks need none, and other callers may use a
                // token.
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                let verifier = verifier.allow_unauthenticated().build();
                builder.with_client_cert_verifier(verifier.map_err(|error| format!("`client_ca`: {error}"))?)
            }
        };
        let key =
            PrivateKeyDer::from_pem_slice(&self.key).or(Err("`key` holds no unencrypted PEM private key"))?;
        let config = builder.with_single_cert(certificates("cert", &self.cert)?, key);
        let mut config =
            config.map_err(|error| format!("`cert` and `key` cannot be used together: {error}"))?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config.into())
    }
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| format!("`{what}` holds no PEM certificate"))
}

/// The name in a certificate: a SPIFFE id, else the first URI, DNS name or email address, else the subject.
fn name(der: &[u8]) -> Option<String> {
    let certificate = Certificate::from_der(der).ok()?.tbs_certificate;
    let alternatives = certificate.get::<SubjectAltName>().ok()?.map(|(_, names)| names.0);
    let names = alternatives.into_iter().flatten().filter_map(|name| match name {
        GeneralName::UniformResourceIdentifier(text)
        | GeneralName::DnsName(text)
        | GeneralName::Rfc822Name(text) => Some(text.to_string()),
        _ => None,
    });
    Some(
        names
            .min_by_key(|name| !name.starts_with("spiffe://"))
            .unwrap_or_else(|| certificate.subject.to_string()),
    )
}
