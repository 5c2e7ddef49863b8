//! Reads a bridge's request: its JSON, and the files in it.

use data_url::DataUrl;

use crate::protocol::{Content, Error, ErrorKind, Part, Result, json};

/// The most JSON values in a request. It is parsed into a tree, where a small value takes many times its size in
/// text.
const MAX_JSON_VALUES: usize = 100_000;

/// The body's text, unless it has too many values.
pub(in crate::bindings) fn json_text(body: &[u8]) -> Result<&str> {
    let text = json::text(body)?;
    if text.len() > MAX_JSON_VALUES && count_values(text) > MAX_JSON_VALUES {
        let message =
            format!("the request has more than {MAX_JSON_VALUES} JSON values; send large data as a file");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(text)
}

/// An upper bound on the number of values: each but the outermost follows a comma or an opening bracket.
fn count_values(json: &str) -> usize {
    let (mut rest, mut count) = (json.as_bytes(), 1);
    while let Some((byte, after)) = rest.split_first() {
        rest = if *byte == b'"' { after_string(after) } else { after };
        count += usize::from(matches!(byte, b',' | b'[' | b'{'));
    }
    count
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// The file at a URL. A `data:` URL gives its bytes; any other goes to the agent as it is.
pub(in crate::bindings) fn file_at(field: &str, url: &str) -> Result<Part> {
    let Ok(data) = DataUrl::process(url) else {
        let parsed = url::Url::parse(url).ok().filter(url::Url::has_host);
        let parsed =
            parsed.ok_or_else(|| Error::invalid(field, "must be a URL with a host, or a data: URL"))?;
        let media_type = mime_guess::from_path(parsed.path()).first_raw().unwrap_or_default().to_owned();
        return Ok(Part { media_type, ..Content::Url(url.to_owned()).into() });
    };
    let (bytes, _) =
        data.decode_to_vec().map_err(|_| Error::invalid(field, "is a data: URL whose base64 is broken"))?;
    Ok(Part { media_type: data.mime_type().to_string(), ..Content::Raw(bytes.into()).into() })
}

pub(in crate::bindings) fn file_of_base64(field: &str, base64: &str) -> Result<Part> {
    let bytes = base64_simd::forgiving_decode_to_vec(base64.as_bytes());
    Ok(Content::Raw(bytes.map_err(|_| Error::invalid(field, "is not base64"))?.into()).into())
}

/// Gives a file its name and, if it has no media type yet, the one that the name implies.
pub(in crate::bindings) fn named(mut file: Part, filename: String) -> Part {
    if file.media_type.is_empty() {
        mime_guess::from_path(&filename).first_raw().unwrap_or_default().clone_into(&mut file.media_type);
    }
    Part { filename, ..file }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stands_in_a_string_is_no_value() {
        assert_eq!(count_values(r#"{"a,[": [1, "\",{\\", {"b": 2}]}"#), 6);
        assert_eq!(count_values(r#"["open\"#), 2);
    }
}
