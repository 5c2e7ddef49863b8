//! What all calls to an identity provider have in common.

use std::io;
use std::path::Path;

use http::HeaderValue;
use url::{Host, Url};

/// Parses an identity provider's URL. It must use TLS unless it is on loopback, because secrets are sent there and
/// its answers are trusted.
pub(crate) fn provider_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.fragment().is_none() && !url.authority().contains('@');
    let is_private = |url: &Url| match (url.scheme(), url.host()) {
        ("https", _) | ("http", Some(Host::Domain("localhost"))) => true,
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    };
    let url = Url::parse(text).ok().filter(is_plain).filter(is_private);
    url.ok_or("expected a URL such as https://login.example.com; plain http is for loopback only")
}

/// The Basic `Authorization` header of an OAuth2 client. The id and secret are form-encoded first (RFC 6749,
/// section 2.3.1).
pub(crate) fn client_login(id: &str, secret: &str) -> HeaderValue {
    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let login = base64_simd::STANDARD.encode_to_string(format!("{}:{}", encode(id), encode(secret)));
    let mut value = HeaderValue::try_from(format!("Basic {login}")).expect("base64 fits in a header");
    value.set_sensitive(true);
    value
}

/// Reads a token that a platform keeps in a file.
pub(crate) async fn read_token(file: &Path) -> io::Result<String> {
    let bytes = tokio::fs::read(file).await?;
    let text = crate::protocol::text::utf8(&bytes).map_err(|why| io::Error::other(format!("it {why}")))?;
    Ok(text.trim().to_owned())
}
