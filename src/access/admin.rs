//! Who may use the admin listener.

use http::HeaderValue;
use http::request::Parts;

use super::credentials::{Digest, authorization, digest};
use super::{Secret, Site};
use crate::protocol::{Error, ErrorKind, Result};

#[derive(Clone, Default)]
pub(crate) struct AdminRules {
    site: Site,
    token: Option<Digest>,
}

impl AdminRules {
    /// `Basic` makes a browser ask for the token, which it then sends as the password.
    pub(crate) const CHALLENGES: [HeaderValue; 2] = [
        HeaderValue::from_static(r#"Bearer realm="a2a-gateway admin""#),
        HeaderValue::from_static(r#"Basic realm="a2a-gateway admin""#),
    ];

    pub(crate) fn new(site: Site, token: Option<&Secret>) -> Self {
        Self { site, token: token.map(|token| digest(token.0.as_bytes())) }
    }

    pub(crate) fn check(&self, head: &Parts) -> Result<()> {
        self.site.check(head)?;
        let password = || {
            let login = base64_simd::STANDARD.decode_to_vec(authorization(&head.headers, "Basic")?).ok()?;
            login.splitn(2, |&byte| byte == b':').nth(1).map(digest)
        };
        match self.token {
            Some(token)
                if authorization(&head.headers, "Bearer").map(digest).or_else(password) != Some(token) =>
            {
                Err(Error::new(ErrorKind::Unauthenticated, "send the admin token as a bearer token"))
            }
            _ => Ok(()),
        }
    }
}
