//! TLS for a server whose certificate is checked as far as its operator chose, as a database's is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hyper_rustls::ConfigBuilderExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};

use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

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
    /// Blocks.
    pub(crate) fn client_config(&self) -> io::Result<ClientConfig> {
        let builder = super::tls::builder()?;
        let algorithms = builder.crypto_provider().signature_verification_algorithms;
        let roots = match self {
            Self::IssuerAndName(None) => return Ok(builder.with_native_roots()?.with_no_client_auth()),
            Self::IssuerAndName(Some(file)) => {
                return Ok(builder.with_root_certificates(read_roots(file)?).with_no_client_auth());
            }
            Self::Issuer(file) => Some(read_roots(file)?),
            Self::Anyone => None,
        };
        let verifier = Arc::new(AnyName { roots, algorithms });
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}

fn read_roots(file: &Path) -> io::Result<RootCertStore> {
    super::tls::roots(file)
        .map_err(|cause| io::Error::other(format!("cannot use {}: {cause}", file.display())))
}

/// Checks the issuer if there are `roots`, and never the name.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = certificate.try_into()?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
