//! Checks whether a client has mentioned a URL. Otherwise a client could get an agent to echo a private URL, and
//! the gateway would fetch it for that client.

use serde_json::Value;
use url::{Position, Url};

use crate::agents::fully_decoded;
use crate::protocol::Content;
use crate::store::{Detail, ListQuery, Result, Storage, StoredLog};
use crate::task::{ClientMessage, Event, TaskId, TaskRecord};

/// How many bytes after a host name are examined as the rest of its URL.
const LONGEST_MENTION: usize = 4096;

/// A file is searched in windows of this size, since a search copies its text. Windows overlap by enough for a URL
/// in any encoding.
const SEARCH_WINDOW: usize = 512 << 10;
const OVERLAP: usize = 16 * LONGEST_MENTION;

const LONGEST_HOST: usize = 512;
const ENDS_OF_URLS: [char; 6] = [' ', '"', '\'', '<', '>', ')'];

/// A text that mentions the host more often than this is assumed to mention every URL on it.
const MOST_MENTIONS: usize = 1000;

/// Looks through every message that a client has sent in the task's context.
pub(super) async fn has_client_named(storage: &Storage, record: &TaskRecord, url: &Url) -> Result<bool> {
    for entry in record.messages.all() {
        if is_in_message(storage, record.id, &entry.sent, url).await? {
            return Ok(true);
        }
    }
    let query = ListQuery {
        owner: record.owner.clone(),
        context_id: Some(record.context_id().to_owned()),
        state: None,
        with_unlisted: true,
        updated_since: None,
        below: None,
        // One page, since a task that is updated between two pages would move to the one already read, and be
        // missed.
        limit: usize::MAX,
    };
    for head in storage.store.list(query).await?.heads.into_iter().filter(|head| head.id != record.id) {
        let mut log = StoredLog::new(storage, head.id, 0, Detail::Outline, Default::default());
        while let Some(event) = log.next().await? {
            if let Event::Received(sent) = event
                && is_in_message(storage, head.id, &sent, url).await?
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

async fn is_in_message(storage: &Storage, task: TaskId, sent: &ClientMessage, url: &Url) -> Result<bool> {
    for part in &sent.message.parts {
        let bytes = match (&part.content, part.as_stored_file()) {
            (_, Some(file)) => storage.files.load(task, file).await?,
            (Some(Content::Raw(bytes)), _) => bytes.clone(),
            _ => continue,
        };
        for start in (0..bytes.len()).step_by(SEARCH_WINDOW) {
            let window = &bytes[start..bytes.len().min(start + SEARCH_WINDOW + OVERLAP)];
            if is_in_text(&String::from_utf8_lossy(window), url) {
                return Ok(true);
            }
            tokio::task::yield_now().await;
        }
    }
    // A message that cannot be read here, as with half a surrogate pair, counts as a mention. The agent may still
    // read it.
    Ok(serde_json::to_value(sent).map_or(true, |json| is_in_json(&json, url)))
}

fn is_in_json(json: &Value, url: &Url) -> bool {
    match json {
        Value::String(text) => is_in_text(text, url),
        Value::Array(items) => items.iter().any(|item| is_in_json(item, url)),
        Value::Object(members) => {
            members.iter().any(|(key, value)| is_in_text(key, url) || is_in_json(value, url))
        }
        _ => false,
    }
}

/// Whether the text mentions the URL. In doubt it says yes: letter case, encoding, the port, the query and anything
/// after the path are ignored.
fn is_in_text(text: &str, url: &Url) -> bool {
    let is_same = |named: Url| named.host() == url.host() && comparable(&named).starts_with(&comparable(url));
    let leads_there = |rest: &str| {
        Url::parse(&format!("http://{}{rest}", url.host_str().unwrap_or_default())).is_ok_and(is_same)
    };
    let begins_with_path = |rest: &str| {
        let near = &rest[..rest.floor_char_boundary(LONGEST_MENTION)];
        // A space or quote may end the URL or be part of it, so try each as the end.
        let ends: Vec<_> = near.match_indices(ENDS_OF_URLS).map(|(end, _)| end).take(8).collect();
        let is_too_long_to_tell = ends.is_empty() && near.len() < rest.len();
        is_too_long_to_tell || ends.into_iter().chain([near.len()]).any(|end| leads_there(&near[..end]))
    };
    // Search the text both raw and decoded. Decoding can also hide a URL: `%3F` becomes the start of a query.
    [text.to_owned(), fully_decoded(text)].iter().any(|text| {
        let text = text.replace("\\/", "/").replace(['\t', '\r', '\n'], "").to_lowercase();
        Url::parse(&text).is_ok_and(is_same)
            || after_host(&text, url)
                .enumerate()
                .any(|(count, rest)| count >= MOST_MENTIONS || begins_with_path(rest))
    })
}

/// The text after each mention of the URL's host. After a scheme, other spellings such as `127.1` count too.
fn after_host<'a>(text: &'a str, url: &'a Url) -> impl Iterator<Item = &'a str> {
    let host = url.host_str().unwrap_or_default();
    let respelt = text.match_indices(':').filter_map(move |(colon, _)| {
        let has_scheme = text[..colon].trim_end_matches('s').ends_with("http");
        let after = has_scheme.then(|| text[colon + 1..].trim_start_matches(['/', '\\']))?;
        let end = after[..after.floor_char_boundary(LONGEST_HOST)].find(['/', '\\'])?;
        let (authority, rest) = after.split_at(end);
        let is_host = Url::parse(&format!("http://{authority}")).is_ok_and(|it| it.host() == url.host());
        (is_host && !authority.contains(host)).then_some(rest)
    });
    text.match_indices(host).map(|(start, host)| &text[start + host.len()..]).chain(respelt)
}

fn comparable(url: &Url) -> String {
    let path = fully_decoded(&url[Position::BeforePath..Position::AfterPath]).to_lowercase();
    path.split('/').filter(|segment| !segment.is_empty()).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_recognized_however_it_is_spelt() {
        let url = Url::parse("http://review:9999/files/my%20report.pdf?v=2").unwrap();
        for text in [
            "see (HTTP://REVIEW:9999/files/My Report.pdf).",
            "review:9999/files/x/../my%20report.pdf and /../more",
            r#"{"at": "http:\/\/review:9999\/files\/\/my report.pdf"}"#,
            "http%3A%2F%2Freview%3A9999%2Ffiles%2Fmy%2520report.pdf",
            "see http://review:9999/files/x%3F/../my%20report.pdf",
            "see http://review:9999/files/a%2Fb/../my%20report.pdf",
            "see https://ｒｅ\u{ad}view:9999/files/my%20report.pdf",
            &format!("see http://review/files/{}my%20report.pdf", "./".repeat(LONGEST_MENTION)),
            &format!("http://review/files/a b/../{}my%20report.pdf", "./".repeat(LONGEST_MENTION)),
            &"review ".repeat(MOST_MENTIONS + 1),
        ] {
            assert!(is_in_text(text, &url), "{text:.60}");
        }
        for text in
            ["review my report.pdf", "http://review:9999/files/other.pdf", "http://review:9999/files/"]
        {
            assert!(!is_in_text(text, &url), "{text}");
        }
        assert!(is_in_text("get http://127.1/files/a%23b", &"http://127.0.0.1/files/a%23b".parse().unwrap()));
    }
}
