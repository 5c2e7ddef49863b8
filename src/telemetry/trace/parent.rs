//! The `traceparent` header of W3C Trace Context.

use std::fmt;

use http::{HeaderMap, HeaderName, HeaderValue};

const HEADER: HeaderName = HeaderName::from_static("traceparent");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::telemetry) struct TraceId(pub u128);

impl TraceId {
    pub(super) fn new() -> Self {
        Self(fastrand::u128(1..))
    }
}

impl fmt::Display for TraceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::telemetry) struct TraceParent {
    pub trace: TraceId,
    pub span: u64,
    pub is_sampled: bool,
}

impl TraceParent {
    /// A header that is not valid counts as none.
    pub(in crate::telemetry) fn read(headers: &HeaderMap) -> Option<Self> {
        let mut fields = headers.get(HEADER)?.to_str().ok()?.trim().split('-');
        let mut hex = |digits| {
            let is_valid =
                |field: &&str| field.len() == digits && field.bytes().all(|b| b.is_ascii_hexdigit());
            u128::from_str_radix(fields.next().filter(is_valid)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // Later versions may add fields.
        let is_whole = version != 0xff && (version > 0 || fields.next().is_none());
        let parent = Self { trace: TraceId(trace), span: span as u64, is_sampled: flags & 1 == 1 };
        (is_whole && trace != 0 && span != 0).then_some(parent)
    }

    pub(super) fn write(self, headers: &mut HeaderMap) {
        let text = format!("00-{}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.is_sampled));
        headers.insert(HEADER, HeaderValue::try_from(text).expect("hex digits and hyphens fit a header"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_header_is_a_parent() {
        let read = |text: &str| TraceParent::read(&[(HEADER, text.parse().unwrap())].into_iter().collect());
        let (parent, mut headers) =
            (TraceParent { trace: TraceId(0xab), span: 7, is_sampled: true }, HeaderMap::new());
        parent.write(&mut headers);
        let text = headers[HEADER].to_str().unwrap();
        assert_eq!(text, "00-000000000000000000000000000000ab-0000000000000007-01");
        assert_eq!(read(text), Some(parent));
        assert_eq!(read(&format!("01{}-more", &text[2..])), Some(parent));
        let broken =
            [("ab", "00"), ("07", "00"), ("ab", "a"), ("00-", "ff-"), ("-01", "-+1"), ("-01", "-01-x")];
        for (good, bad) in broken {
            assert_eq!(read(&text.replace(good, bad)), None, "{bad}");
        }
    }
}
