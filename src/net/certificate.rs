//! Checks server certificates that OpenSSL accepts and rustls does not, and explains why others are refused.

use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::{CertificateError, Error};
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};

pub(super) fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
    Ok(key.or(Err(CertificateError::BadEncoding))?.into())
}

pub(super) fn check_dates(certificate: &CertificateDer, time: UnixTime) -> Result<(), Error> {
    let validity = parse(certificate)?.tbs_certificate.validity;
    let [not_before, not_after] =
        [validity.not_before, validity.not_after].map(|it| UnixTime::since_unix_epoch(it.to_unix_duration()));
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before }.into())
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after }.into())
    } else {
        Ok(())
    }
}

/// Checks the host name. As in curl, the common name is used only if there is no subjectAltName.
pub(super) fn check_name(certificate: &CertificateDer, server: &ServerName) -> Result<(), Error> {
    let content = parse(certificate)?.tbs_certificate;
    if content.extensions.iter().flatten().any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME) {
        return rustls::client::verify_server_name(&certificate.try_into()?, server);
    }
    let attributes = content.subject.0.iter().flat_map(|set| set.0.iter());
    let names =
        attributes.filter(|it| it.oid == COMMON_NAME).map(|it| String::from_utf8_lossy(it.value.value()));
    let presented: Vec<_> = names.map(String::from).collect();
    match presented.iter().any(|name| name.eq_ignore_ascii_case(&server.to_str())) {
        true => Ok(()),
        false => {
            Err(CertificateError::NotValidForNameContext { expected: server.to_owned(), presented }.into())
        }
    }
}

fn parse(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Ok(Certificate::from_der(certificate).or(Err(CertificateError::BadEncoding))?)
}

/// A clearer message for the rustls errors that would puzzle someone whose `curl` or `psql` accepts the server.
pub(super) fn explain(error: &Error) -> Option<&'static str> {
    let Error::InvalidCertificate(error) = error else { return None };
    Some(match error {
        CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
            "the certificate has no subjectAltName, and a common name does not count; issue it again with the host there, or trust this very certificate"
        }
        CertificateError::Other(other) => match other.0.downcast_ref()? {
            webpki::Error::UnsupportedCertVersion => {
                "the certificate is X.509 version 1; issue it again with a subjectAltName, or trust this very certificate"
            }
            webpki::Error::CaUsedAsEndEntity => {
                "the certificate is self-signed or an authority's own; it is trusted only if `ca` or `sslrootcert` has this very certificate, and never by SSL_CERT_FILE"
            }
            _ => return None,
        },
        _ => return None,
    })
}
