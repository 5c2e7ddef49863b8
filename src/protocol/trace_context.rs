//! The two headers of W3C Trace Context.

use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

pub(crate) const TRACE_PARENT: HeaderName = HeaderName::from_static("traceparent");
pub(crate) const TRACE_STATE: HeaderName = HeaderName::from_static("tracestate");

/// The limits of `tracestate`. Past them, OpenTelemetry's SDKs drop the whole header.
const STATE_LENGTH: usize = 512;
const STATE_ENTRIES: usize = 32;

/// When a `tracestate` is too long, entries that are longer than this go first.
const LONG_ENTRY: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraceId(pub u128);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TraceParent {
    pub trace: TraceId,
    pub span: u64,
    pub is_sampled: bool,
}

/// A valid `traceparent`, and the `tracestate` that came with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TraceContext {
    parent: Box<str>,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    state: Box<str>,
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl TraceParent {
    /// A header that is not valid counts as none.
    pub(crate) fn read(headers: &HeaderMap) -> Option<Self> {
        Self::parse(headers.get(TRACE_PARENT)?.to_str().ok()?)
    }

    pub(crate) fn write(self, headers: &mut HeaderMap) {
        set(
            headers,
            TRACE_PARENT,
            &format!("00-{}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.is_sampled)),
        );
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-');
        let mut hex = |digits| {
            let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next().filter(|field| field.len() == digits && field.bytes().all(is_digit));
            u128::from_str_radix(field?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // Later versions may add fields.
        let is_whole = version != 0xff && (version > 0 || fields.next().is_none());
        let parent = Self { trace: TraceId(trace), span: span as u64, is_sampled: flags & 1 == 1 };
        (is_whole && trace != 0 && span != 0).then_some(parent)
    }
}

impl TraceContext {
    /// `None` without a valid `traceparent`. A `tracestate` that is over its limits is cut down to them.
    pub(crate) fn read(headers: &HeaderMap) -> Option<Self> {
        let parent = headers.get(TRACE_PARENT)?.to_str().ok().filter(|text| text.len() <= STATE_LENGTH)?;
        TraceParent::parse(parent)?;
        Some(Self { parent: parent.into(), state: within_limits(state_entries(headers).collect()).into() })
    }

    /// Puts this trace in `headers`, unless they are already part of it.
    pub(crate) fn continue_in(&self, headers: &mut HeaderMap) {
        let trace = |parent: Option<TraceParent>| parent.map(|parent| parent.trace);
        if trace(TraceParent::read(headers)) != trace(TraceParent::parse(&self.parent)) {
            set(headers, TRACE_PARENT, &self.parent);
            set(headers, TRACE_STATE, &self.state);
        }
    }
}

/// The value of one vendor's entry in `tracestate`.
pub(crate) fn state_value<'a>(headers: &'a HeaderMap, key: &str) -> Option<&'a str> {
    state_entries(headers).find_map(|entry| value_of(entry, key))
}

/// Puts a vendor's entry first in `tracestate`, in place of any that it had.
pub(crate) fn set_state_value(headers: &mut HeaderMap, key: &str, value: &str) {
    let own = [key, "=", value].concat();
    let others = state_entries(headers).filter(|entry| value_of(entry, key).is_none());
    let state = within_limits([own.as_str()].into_iter().chain(others).collect());
    set(headers, TRACE_STATE, &state);
}

fn value_of<'a>(entry: &'a str, key: &str) -> Option<&'a str> {
    entry.strip_prefix(key)?.strip_prefix('=')
}

fn state_entries(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lists = headers.get_all(TRACE_STATE).into_iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

/// Drops whole entries in the order that the standard gives: the long ones, and then from the end.
fn within_limits(mut entries: Vec<&str>) -> String {
    entries.truncate(STATE_ENTRIES);
    while entries.iter().map(|entry| entry.len() + 1).sum::<usize>() > STATE_LENGTH + 1 {
        entries
            .remove(entries.iter().rposition(|entry| entry.len() > LONG_ENTRY).unwrap_or(entries.len() - 1));
    }
    entries.join(",")
}

fn set(headers: &mut HeaderMap, name: HeaderName, text: &str) {
    match HeaderValue::from_str(text).ok().filter(|value| !value.is_empty()) {
        Some(value) => headers.insert(name, value),
        None => headers.remove(name),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_header_is_a_parent() {
        let (parent, mut headers) =
            (TraceParent { trace: TraceId(0xab), span: 7, is_sampled: true }, HeaderMap::new());
        parent.write(&mut headers);
        let text = headers[TRACE_PARENT].to_str().unwrap();
        assert_eq!(text, "00-000000000000000000000000000000ab-0000000000000007-01");
        assert_eq!(TraceParent::read(&headers), Some(parent));
        assert_eq!(TraceParent::parse(&format!("01{}-more", &text[2..])), Some(parent));
        let broken = [
            ("ab", "00"),
            ("ab", "AB"),
            ("07", "00"),
            ("ab", "a"),
            ("00-", "ff-"),
            ("-01", "-+1"),
            ("-01", "-01-x"),
        ];
        for (good, bad) in broken {
            assert_eq!(TraceParent::parse(&text.replace(good, bad)), None, "{bad}");
        }
    }

    #[test]
    fn our_entry_comes_first_and_others_stay_as_far_as_they_fit() {
        let with_ours = |lists: &[&str]| {
            let mut headers = lists.iter().map(|list| (TRACE_STATE, list.parse().unwrap())).collect();
            set_state_value(&mut headers, "a2a", "new");
            assert_eq!(state_value(&headers, "a2a"), Some("new"));
            headers[TRACE_STATE].to_str().unwrap().strip_prefix("a2a=new").unwrap().to_owned()
        };
        assert_eq!(with_ours(&[]), "");
        assert_eq!(with_ours(&["b=1 2, a2a=old,", "a2ab=t:x;y,t@v=3"]), ",b=1 2,a2ab=t:x;y,t@v=3");

        let numbered = |count| (0..count).map(|number| format!(",k{number}=v")).collect::<String>();
        assert_eq!(with_ours(&[&numbered(32)]), numbered(31));
        let sized = |key, length: usize| format!(",{key}={}", "v".repeat(length - 2));
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|key| sized(key, 126));
        assert_eq!(with_ours(&[&a, &b, &c, &d]), [&*a, &b, &c].concat());
        assert_eq!(with_ours(&[&a, &sized("l", 129), &c, &d]), [&*a, &c, &d].concat());
        assert_eq!(with_ours(&[&a, &b, &c, &sized("d", 123)]).len() + "a2a=new".len(), STATE_LENGTH);
    }
}
