//! Keeps credentials out of errors, in which an agent may quote them back.

use bytes::Bytes;
use http::header::{AUTHORIZATION, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Request};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::agents::AgentError;
use crate::protocol::headers::PARENT_TASK;
use crate::protocol::trace_context::{TRACE_PARENT, TRACE_STATE};
use crate::protocol::{OriginalError, Value};

/// A shorter value, such as an API version, is too likely to occur by chance to be blanked out.
const SHORTEST_SECRET: usize = 6;

/// A quotation may be truncated, so a long secret is recognized by this many of its first bytes.
const RECOGNIZABLE_PREFIX: usize = 16;

pub(super) const CALLER_NAME: HeaderName = HeaderName::from_static("a2a-caller");
pub(super) const USER_NAME: HeaderName = HeaderName::from_static("a2a-user");

/// The headers for an agent whose values are not secret.
static NOT_SECRET: [HeaderName; 5] = [CALLER_NAME, USER_NAME, PARENT_TASK, TRACE_PARENT, TRACE_STATE];

/// A header value marked sensitive, so that it is not logged or indexed by HTTP/2 compression. `None` if the text
/// is not a valid value.
pub(super) fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The secrets in headers: each value without its scheme, and each cookie's value.
    pub fn of_headers(headers: &HeaderMap) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in headers.iter().filter(|(name, _)| !NOT_SECRET.contains(name)) {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == COOKIE {
                secrets.extend(values(&value, ';').map(str::to_owned));
            } else {
                secrets.extend(value.split_whitespace().last().map(str::to_owned));
            }
        }
        Self(secrets)
    }

    /// The secrets in a token request, both as encoded and as decoded.
    pub(super) fn of_token_request(request: &Request<Bytes>) -> Self {
        let is_secret = |name: &str| {
            let name = name.to_ascii_lowercase();
            ["secret", "token", "assertion", "authorization", "identity-header"]
                .iter()
                .any(|it| name.ends_with(it))
        };
        let mut headers = HeaderMap::new();
        headers.extend(
            request
                .headers()
                .iter()
                .filter(|(name, _)| is_secret(name.as_str()))
                .map(|(name, value)| (name.clone(), value.clone())),
        );
        let Self(mut secrets) = Self::of_headers(&headers);

        let login = request.headers().get(AUTHORIZATION).and_then(|it| it.as_bytes().strip_prefix(b"Basic "));
        let login = base64_simd::STANDARD.decode_to_vec(login.unwrap_or_default()).unwrap_or_default();
        let password = String::from_utf8_lossy(&login).replacen(':', "&secret=", 1);
        let (query, body) =
            (request.uri().query().unwrap_or_default(), String::from_utf8_lossy(request.body()));
        for pair in [&password, query, &body].into_iter().flat_map(|form| form.split('&')) {
            if let Some((_, value)) =
                form_urlencoded::parse(pair.as_bytes()).find(|(name, _)| is_secret(name))
            {
                secrets.extend(values(pair, '&').map(str::to_owned).chain([value.into_owned()]));
            }
        }
        Self(secrets)
    }

    /// Adds passwords and the values in queries, as written and as decoded.
    pub(super) fn and_of_urls<'a>(mut self, urls: impl Iterator<Item = &'a Url>) -> Self {
        for value in urls.flat_map(|url| values(url.query().unwrap_or_default(), '&').chain(url.password())) {
            self.0.extend([value.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()]);
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn scrub(&self, text: &str) -> String {
        let secrets = || self.0.iter().filter(|secret| secret.len() >= SHORTEST_SECRET);
        let (mut scrubbed, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            // Take the longest match, since tokens often begin alike.
            let length = secrets().filter_map(|secret| quoted_length(secret, rest)).max();
            match length {
                Some(_) => scrubbed.push_str("***"),
                None => scrubbed.push(next),
            }
            rest = &rest[length.unwrap_or(next.len_utf8())..];
        }
        scrubbed
    }

    pub fn scrub_error(&self, error: AgentError) -> AgentError {
        let scrub_json = |json: &Value| serde_json::from_str(&self.scrub(json.as_str())).ok();
        let scrub_original = |original: &OriginalError| {
            let [data, body] = [&original.data, &original.body].map(|it| it.as_ref().and_then(scrub_json));
            let challenge = original.challenge.iter().map(|(name, value)| (name.clone(), self.scrub(value)));
            Box::new(OriginalError { data, body, challenge: challenge.collect(), ..*original })
        };
        error.reworded(|cause| {
            cause.map(|words| self.scrub(words)).with_original(cause.original().map(scrub_original))
        })
    }
}

/// How many bytes of `secret` the text begins with, if that is enough to count as a quotation.
fn quoted_length(secret: &str, text: &str) -> Option<usize> {
    let shared = secret.chars().zip(text.chars()).take_while(|(ours, theirs)| ours == theirs);
    let length = shared.map(|(letter, _)| letter.len_utf8()).sum();
    (length >= secret.len().min(RECOGNIZABLE_PREFIX)).then_some(length)
}

fn values(pairs: &str, separator: char) -> impl Iterator<Item = &str> {
    pairs.split(separator).filter_map(|pair| Some(pair.split_once('=')?.1.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_blanked_even_when_cut_short_or_alike() {
        let headers = [
            ("authorization", "Bearer eyJhbGciOiJFUzI1NiJ9.first.signature"),
            ("a2a-caller-token", "eyJhbGciOiJFUzI1NiJ9.second.signature"),
            ("a2a-caller", "billing"),
            ("cookie", "theme=dark; session=hunter2"),
        ];
        let headers =
            headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let text = "billing: dark hunter2 é Bearer eyJhbGciOiJFUzI1NiJ9.second.sig…";
        assert_eq!(Secrets::of_headers(&headers.collect()).scrub(text), "billing: dark *** é Bearer ***…");
    }
}
