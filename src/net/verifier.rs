//! Verifies a server's certificate against a file of certificates that the operator has named.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate;

/// The certificates in that file. Each is trusted both as an issuer and as a server's own certificate.
#[derive(Debug)]
pub(super) struct TrustedCertificates {
    certificates: Vec<CertificateDer<'static>>,
    issuers: RootCertStore,
}

#[derive(Debug)]
pub(super) enum Verifier {
    Anyone,
    Issuer(Arc<TrustedCertificates>),
    IssuerAndName(Arc<TrustedCertificates>),
}

impl TrustedCertificates {
    pub(super) fn new(certificates: Vec<CertificateDer<'static>>) -> Result<Arc<Self>, String> {
        let mut issuers = RootCertStore::empty();
        issuers.add_parsable_certificates(certificates.iter().cloned());
        match issuers.is_empty() {
            true => Err("the file holds no usable certificate".to_owned()),
            false => Ok(Arc::new(Self { certificates, issuers })),
        }
    }

    /// The host name is checked only if `name` is given.
    fn verify(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: Option<&ServerName>,
        now: UnixTime,
    ) -> Result<(), Error> {
        // The operator trusts this exact certificate, so accept it even if rustls would refuse its format.
        if self.certificates.iter().any(|trusted| trusted[..] == shown[..]) {
            certificate::check_dates(shown, now)?;
            return name.map_or(Ok(()), |name| certificate::check_name(shown, name));
        }
        let parsed = shown.try_into()?;
        verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.issuers,
            intermediates,
            now,
            algorithms().all,
        )?;
        name.map_or(Ok(()), |name| verify_server_name(&parsed, name))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self {
            Self::Anyone => {}
            Self::Issuer(trusted) => trusted.verify(shown, intermediates, None, now)?,
            Self::IssuerAndName(trusted) => trusted.verify(shown, intermediates, Some(name), now)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(shown).is_ok() {
            return crypto::verify_tls12_signature(message, shown, signed, &algorithms());
        }
        // rustls checks a signature against a bare key only for TLS 1.3.
        let key = certificate::public_key(shown)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).or(Err(CertificateError::BadEncoding))?;
        let of_scheme = algorithms().mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut candidates = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match candidates
            .any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok())
        {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(shown).is_ok() {
            return crypto::verify_tls13_signature(message, shown, signed, &algorithms());
        }
        let key = certificate::public_key(shown)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms().supported_schemes()
    }
}

fn algorithms() -> WebPkiSupportedAlgorithms {
    crypto::aws_lc_rs::default_provider().signature_verification_algorithms
}
