//! Signs requests with AWS Signature Version 4.

use std::fmt;
use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST};
use http::{HeaderName, HeaderValue, Request};
use reqsign_aws_v4::{
    Credential as Keys, PayloadChecksumMode, PayloadHash, PercentEncodingMode, RequestSigner,
    UriPathNormalizationMode,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Error, SignRequest};

use super::crypto::Crypto;

pub(super) const SESSION_TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
const DATE: HeaderName = HeaderName::from_static("x-amz-date");

/// A service in a region.
pub(super) struct AwsService {
    signer: RequestSigner,
    context: Context,
}

/// Keys, and the service that they sign for.
pub struct AwsSigner {
    service: Arc<AwsService>,
    keys: Keys,
}

impl AwsService {
    /// Paths are percent-encoded twice, as every AWS service but S3 requires.
    pub(super) fn new(name: &str, region: &str) -> Self {
        let signer = RequestSigner::new(name, region)
            .with_percent_encoding_mode(PercentEncodingMode::Double)
            .with_uri_path_normalization_mode(UriPathNormalizationMode::Enabled)
            .with_payload_checksum_mode(PayloadChecksumMode::NoHeader);
        Self { signer, context: Context::new().with_crypto(Crypto) }
    }
}

impl AwsSigner {
    pub(super) fn new(service: Arc<AwsService>, keys: Keys) -> Self {
        // Drop the expiry, since the cache handles it and reqsign would refuse the keys in their last seconds.
        Self { service, keys: Keys { expires_in: None, ..keys } }
    }

    pub(super) fn session_token(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::from_str(self.keys.session_token.as_ref()?).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    /// Signs a request. Only `Host` and AWS's own headers are signed, since proxies may change the others.
    pub async fn sign(&self, request: &mut Request<()>, body: &[u8]) -> Result<(), Error> {
        let (mut head, ()) = Request::new(()).into_parts();
        (head.method, head.uri) = (request.method().clone(), request.uri().clone());
        for (name, value) in request.headers() {
            if name == HOST || (name.as_str().starts_with("x-amz") && name != "x-amzn-trace-id") {
                head.headers.append(name, value.clone());
            }
        }
        head.extensions.insert(PayloadHash::new(blake3::Hash::from_bytes(Crypto.sha256(body)?).to_hex())?);
        self.service.signer.sign_request(&self.service.context, &mut head, Some(&self.keys), None).await?;
        for name in [AUTHORIZATION, DATE] {
            request.headers_mut().extend(head.headers.remove(&name).map(|value| (name, value)));
        }
        Ok(())
    }
}

impl PartialEq for AwsSigner {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.keys, &other.keys);
        ours.secret_access_key == theirs.secret_access_key && ours.session_token == theirs.session_token
    }
}

impl fmt::Debug for AwsSigner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("AwsSigner")
    }
}
