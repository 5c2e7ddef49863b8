//! Reads, shortens and parses text from bodies and files. Only UTF-8 is accepted.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Why bytes are not UTF-8. The message is worded to follow a subject, such as "the file".
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotUtf8 {
    /// What Windows PowerShell's `>` writes.
    #[error("is UTF-16 or UTF-32: save it as UTF-8")]
    Wide,
    #[error("is not UTF-8 at line {0}: save it as UTF-8")]
    AtLine(usize),
}

/// The text, without the byte order mark that some editors save.
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str, NotUtf8> {
    let bytes = unmarked(bytes)?;
    let line_at = |offset| memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1;
    str::from_utf8(bytes).map_err(|error| NotUtf8::AtLine(line_at(error.valid_up_to())))
}

/// Removes a byte order mark and refuses UTF-16, without validating UTF-8. It is for PEM, whose comments may be in
/// any encoding that extends ASCII.
pub(crate) fn unmarked(bytes: &[u8]) -> Result<&[u8], NotUtf8> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => Ok(rest),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, ..] | [_, 0, ..] => Err(NotUtf8::Wide),
        _ => Ok(bytes),
    }
}

/// Shortens the text to about `length` bytes. It removes the middle, since a traceback has its cause at the end.
pub(crate) fn shortened(text: &str, length: usize) -> String {
    if text.len() <= length {
        return text.to_owned();
    }
    let (start, end) =
        (text.floor_char_boundary(length / 2), text.ceil_char_boundary(text.len() - length / 2));
    format!("{}…{}", &text[..start], &text[end..])
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let signed = text
        .to_lowercase()
        .parse()
        .and_then(|span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = signed.and_then(Duration::try_from);
    duration.map_err(|_| format!("{text:?} is not a duration such as \"90s\", \"15m\", \"24h\" or \"7d\""))
}
