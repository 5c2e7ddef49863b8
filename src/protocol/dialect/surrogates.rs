//! Repairs lone surrogates, which an agent produces when it splits a pair such as `\ud83d\ude00` between two
//! chunks.
//!
//! JavaScript and Python read and write such JSON, but no Rust or protobuf string can hold it.

use std::fmt::Write;
use std::ops::RangeInclusive;

use memchr::memchr2;

const FIRST_HALVES: RangeInclusive<u16> = 0xD800..=0xDBFF;
const SECOND_HALVES: RangeInclusive<u16> = 0xDC00..=0xDFFF;

/// The length of `\uXXXX`.
const ESCAPE: usize = 6;

/// Repairs the documents of one answer. A character that was split moves whole to the start of the later text, and
/// any other lone surrogate becomes U+FFFD.
#[derive(Clone, Copy, Default)]
pub(crate) struct Surrogates {
    /// The latest high surrogate that ended a text. It is kept after use, since some agents send each chunk in two
    /// places.
    first_half: Option<u16>,
}

impl Surrogates {
    /// Calls `read` on the document. Only if that fails is the document repaired and read again.
    pub(crate) fn read<T, E>(
        &mut self,
        json: &str,
        mut read: impl FnMut(&str) -> Result<T, E>,
    ) -> Result<T, E> {
        read(json).or_else(|error| match self.repair(json) {
            repaired if repaired == json => Err(error),
            repaired => read(&repaired),
        })
    }

    /// Users' `data` and `metadata` are never decoded, so they stay as they are.
    fn repair(&mut self, json: &str) -> String {
        let (mut repaired, mut rest) = (String::with_capacity(json.len()), json);
        // `users_depth` counts the brackets that are open inside a user's value.
        let (mut is_users_next, mut users_depth) = (false, 0_usize);
        while let Some((between, after_quote)) = rest.split_once('"') {
            for byte in between.bytes() {
                match byte {
                    b'{' | b'[' if is_users_next || users_depth > 0 => users_depth += 1,
                    b'}' | b']' => users_depth = users_depth.saturating_sub(1),
                    _ => {}
                }
                is_users_next &= byte == b':' || byte.is_ascii_whitespace();
            }
            let Some(length) = string_length(after_quote) else { break };
            let string = &after_quote[..length];
            repaired.extend([between, "\""]);
            if is_users_next || users_depth > 0 {
                repaired.push_str(string);
            } else {
                self.repair_string(string, &mut repaired);
            }
            repaired.push('"');
            is_users_next = matches!(string, "data" | "metadata");
            rest = &after_quote[length + 1..];
        }
        repaired + rest
    }

    fn repair_string(&mut self, string: &str, repaired: &mut String) {
        let mut rest = string;
        while let Some(start) = rest.find('\\') {
            let (plain, escape) = rest.split_at(start);
            repaired.push_str(plain);
            let is_first = escape.len() == string.len();
            let length = match half(escape, &FIRST_HALVES) {
                Some(_) if half(&escape[ESCAPE..], &SECOND_HALVES).is_some() => 2 * ESCAPE,
                None if half(escape, &SECOND_HALVES).is_none() => escape.ceil_char_boundary(2),
                first_half => {
                    match (first_half, self.first_half) {
                        (Some(_), _) if escape.len() == ESCAPE => self.first_half = first_half,
                        (None, Some(held)) if is_first => {
                            _ = write!(repaired, "\\u{held:x}{}", &escape[..ESCAPE]);
                        }
                        _ => repaired.push(char::REPLACEMENT_CHARACTER),
                    }
                    rest = &escape[ESCAPE..];
                    continue;
                }
            };
            repaired.push_str(&escape[..length]);
            rest = &escape[length..];
        }
        repaired.push_str(rest);
    }
}

/// The number of bytes before the closing quote.
fn string_length(text: &str) -> Option<usize> {
    let mut length = 0;
    loop {
        length += memchr2(b'"', b'\\', text.as_bytes().get(length..)?)?;
        if text.as_bytes()[length] == b'"' {
            return Some(length);
        }
        length += 2;
    }
}

/// The `\uXXXX` escape at the start of `text`, if it is in this range.
fn half(text: &str, halves: &RangeInclusive<u16>) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok().filter(|unit| halves.contains(unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_joined_or_replaced_but_never_in_users_data() {
        for (json, expected) in [
            (r#"["a\ud83d", "\uDE00b"]"#, r#"["a", "\ud83d\uDE00b"]"#),
            (r#"["\ud83d", "\ude00\ud83e", "\udd80"]"#, r#"["", "\ud83d\ude00", "\ud83e\udd80"]"#),
            (r#"["\ude00", "\ud83dx\ude00", "\ud83d\ud83d\ude00"]"#, r#"["�", "�x�", "�\ud83d\ude00"]"#),
            (r#"{"kind": "data", "text": "\ude00"}"#, r#"{"kind": "data", "text": "�"}"#),
            (
                r#"{"data": "\ude00", "metadata": {"a": ["}\ude00"]}, "b": "\ude00"}"#,
                r#"{"data": "\ude00", "metadata": {"a": ["}\ude00"]}, "b": "�"}"#,
            ),
        ] {
            assert_eq!(Surrogates::default().repair(json), expected);
        }
        for json in [r#""\\ud83d \" \u00e9 \ud83d\ude00""#, r#""\é\ud8é" "cut \ud83d"#, r#"]"\"#] {
            assert_eq!(Surrogates::default().repair(json), json);
        }
    }
}
