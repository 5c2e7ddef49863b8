//! Tells an agent on whose behalf the gateway calls.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use quick_cache::sync::Cache;
use serde_json::json;

use super::secrets::sensitive;
use crate::agents::Call;
use crate::signing::Signer;

pub(super) const TOKEN: HeaderName = HeaderName::from_static("a2a-caller-token");

/// With `%` escaped too, two different names never give the same header value.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

const TOKEN_LIFETIME: Duration = Duration::from_secs(300);

/// How long a token is reused. It is well below the lifetime, so the agent always gets one with minutes left.
const TOKEN_REUSE_TIME: Duration = Duration::from_secs(120);

/// How many tokens are cached for each agent. An evicted one costs another signature.
const CACHED_CALLERS: usize = 4096;

pub(super) fn name(caller: &str) -> HeaderValue {
    let escaped = utf8_percent_encode(caller, ESCAPED).to_string();
    escaped.try_into().expect("only visible ASCII is left")
}

/// Signs short-lived JWTs that tell one agent whom a call is for, and through which agents it came.
pub(crate) struct CallerTokenSigner {
    signer: Arc<Signer>,
    issuer: String,
    audience: String,
    /// Tokens with the second in which they were signed, keyed by the user followed by the actors.
    signed: Cache<Vec<Arc<str>>, (u64, HeaderValue)>,
}

impl CallerTokenSigner {
    pub(crate) fn new(signer: Arc<Signer>, issuer: String, audience: String) -> Self {
        Self { signer, issuer, audience, signed: Cache::new(CACHED_CALLERS) }
    }

    pub(super) fn token(&self, call: &Call) -> HeaderValue {
        let names = match &call.lineage {
            Some(lineage) => {
                let actors = lineage.ancestors.iter().map(|ancestor| &ancestor.called_as);
                [&lineage.user.name].into_iter().chain(actors).cloned().collect()
            }
            None => vec![call.caller.clone()],
        };
        self.token_at(names, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
    }

    fn token_at(&self, names: Vec<Arc<str>>, now: u64) -> HeaderValue {
        if let Some((signed_at, token)) = self.signed.get(&names)
            && (signed_at..signed_at + TOKEN_REUSE_TIME.as_secs()).contains(&now)
        {
            return token;
        }
        let expiry = now + TOKEN_LIFETIME.as_secs();
        let mut claims =
            json!({"iss": self.issuer, "sub": names[0], "aud": self.audience, "iat": now, "exp": expiry});
        // In RFC 8693 the latest actor is the outermost.
        let mut inner = &mut claims;
        for actor in names[1..].iter().rev() {
            inner = &mut inner["act"];
            *inner = json!({"sub": actor});
        }
        let token = sensitive(&self.signer.jwt(&claims)).expect("a JWT is base64url");
        self.signed.insert(names, (now, token.clone()));
        token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_fits_in_a_header_and_stays_distinct() {
        let names = ["corp#ann", "Zoë \r\n", "Zo%C3%AB"].map(name);
        assert_eq!(names, ["corp#ann", "Zo%C3%AB%20%0D%0A", "Zo%25C3%25AB"]);
    }

    #[test]
    fn a_token_is_kept_for_its_caller_and_replaced_well_before_it_expires() {
        let signer = Signer::from_pem(&Signer::generate()).unwrap();
        let tokens = CallerTokenSigner::new(signer.into(), "gateway".into(), "review".into());
        let token = |caller: &str, now| tokens.token_at(vec![caller.into()], now);
        let first = token("ann", 1000);
        assert_ne!(token("bob", 1000), first);
        assert_eq!(token("ann", 1119), first);
        assert_ne!(token("ann", 1120), first);

        (0..2 * CACHED_CALLERS).for_each(|caller| drop(token(&caller.to_string(), 1200)));
        assert!(tokens.signed.len() <= CACHED_CALLERS);
    }
}
