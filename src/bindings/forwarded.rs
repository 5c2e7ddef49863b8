//! Selects the few request headers that are forwarded to the agent.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::access::Admission;
use crate::agents::{Policy, is_own_header};
use crate::protocol::trace_context::{TRACE_PARENT, TRACE_STATE, TraceContext};

/// The headers to forward for this caller, under the agent's policy.
pub(super) fn for_agent(headers: &HeaderMap, policy: &Policy, admission: &Admission) -> HeaderMap {
    let mut picked = pick(headers, &policy.forward_headers);
    let is_login = admission.login_header == Some(AUTHORIZATION);
    // Token exchange sends `Authorization` to an identity provider, which must see neither the gateway's own API
    // keys nor another provider's tokens.
    if policy.exchanges_tokens
        && (admission.has_key_as_bearer(headers) || !policy.may_exchange(headers, is_login))
    {
        picked.remove(AUTHORIZATION);
    }
    picked
}

/// The trace context, and the headers in `named`. Those are often credentials, so they are marked sensitive.
fn pick(headers: &HeaderMap, named: &[HeaderName]) -> HeaderMap {
    let mut picked = HeaderMap::new();
    TraceContext::read(headers).inspect(|trace| trace.continue_in(&mut picked));
    for name in named {
        // Copy each value. The original shares the connection's read buffer, and would keep it alive as long as the
        // task.
        for mut value in
            headers.get_all(name).iter().flat_map(|value| HeaderValue::from_bytes(value.as_bytes()))
        {
            value.set_sensitive(true);
            picked.append(name, value);
        }
    }
    picked
}

/// Reads an agent's `forward_headers`.
pub(crate) fn forwardable(names: &[String]) -> Result<Vec<HeaderName>, String> {
    let mut headers = Vec::new();
    for name in names {
        let header = HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header's name"))?;
        if is_own_header(&header) {
            return Err(format!("{name} cannot be forwarded, since the gateway sets it"));
        }
        if !headers.contains(&header) && ![TRACE_PARENT, TRACE_STATE].contains(&header) {
            headers.push(header);
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

    fn picked(parent: &str) -> HeaderMap {
        let sent = [("traceparent", parent), ("tracestate", "a=1"), ("authorization", "x"), ("x-user", "y")];
        let sent = sent.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        pick(&sent.collect(), &forwardable(&["X-User".into(), "x-user".into()]).unwrap())
    }

    #[test]
    fn only_named_headers_and_a_valid_trace_go_on() {
        let headers = picked(PARENT);
        assert!(headers.len() == 3 && headers["x-user"].is_sensitive() && headers["tracestate"] == "a=1");
        let no_span = PARENT.replace("-0123456789abcdef-", "-0000000000000000-");
        for bad in ["", &PARENT[1..], &PARENT.to_uppercase(), &PARENT.replacen("00", "ff", 1), &no_span] {
            assert_eq!(picked(bad).keys().collect::<Vec<_>>(), ["x-user"], "{bad}");
        }
    }
}
