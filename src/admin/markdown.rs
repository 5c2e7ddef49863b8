//! Parses Markdown for the console, which builds elements from the tokens. So no text is ever read as HTML.

use axum::body::{Body, to_bytes};
use http::StatusCode;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::reply::{Json, Problem, Reply};

/// In bytes.
const LONGEST_TEXT: usize = 256 << 10;

/// A short text can stand for very much, since a table's rows are filled up with empty cells. So the result has limits
/// of its own.
const MOST_TOKENS: usize = 30_000;
const MOST_CELLS: usize = 200_000;

pub(super) async fn parse(body: Body) -> Reply {
    let bytes = to_bytes(body, LONGEST_TEXT).await.map_err(|_| {
        let problem = format!("the text must be whole, and {} KiB at most", LONGEST_TEXT >> 10);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, problem)
    })?;
    // On a thread of its own, since a contrived text takes long enough to hold up clients' calls.
    let parsing = tokio::task::spawn_blocking(move || str::from_utf8(&bytes).map(tokens));
    match parsing.await {
        Ok(Ok(Some(tokens))) => Ok(Json([("tokens", tokens)].into_iter().collect())),
        Ok(Ok(None)) => Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "the text has too much formatting")),
        Ok(Err(_)) => Err(Problem::new(StatusCode::BAD_REQUEST, "the text is not UTF-8")),
        Err(_) => Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "the text cannot be read as Markdown")),
    }
}

/// A flat list, so that neither side needs recursion for a deeply nested text. `None` if it would be over a limit.
fn tokens(text: &str) -> Option<Vec<Value>> {
    // The parser makes every cell before it gives the first, so these are estimated beforehand.
    let lines = || text.split(['\n', '\r']).filter(|line| !line.is_empty());
    let most_columns = lines().map(|line| line.matches('|').count()).max().unwrap_or(0);
    if most_columns * lines().count() > MOST_CELLS {
        return None;
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut tokens, close) = (Vec::new(), || json!({"close": true}));
    for event in Parser::new_ext(text.trim_start_matches('\u{feff}'), options) {
        if tokens.len() >= MOST_TOKENS {
            return None;
        }
        match event {
            Event::Start(tag) => tokens.push(opening(&tag)),
            Event::End(_) => tokens.push(close()),
            Event::Code(code) => tokens.extend([open("code"), json!(*code), close()]),
            Event::SoftBreak => tokens.push("\n".into()),
            Event::HardBreak => tokens.extend([open("br"), close()]),
            Event::Rule => tokens.extend([open("hr"), close()]),
            Event::TaskListMarker(is_done) => tokens.push(if is_done { "☑ " } else { "☐ " }.into()),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => tokens.push(json!(*text)),
        }
    }
    Some(tokens)
}

fn opening(tag: &Tag) -> Value {
    let with_url = |name, url: &str| json!({"open": name, "url": url});
    match tag {
        Tag::Heading { level, .. } => open(&level.to_string()),
        Tag::BlockQuote(_) => open("blockquote"),
        Tag::CodeBlock(_) | Tag::HtmlBlock => open("pre"),
        Tag::List(Some(start)) => json!({"open": "ol", "start": start}),
        Tag::List(None) => open("ul"),
        Tag::Item => open("li"),
        Tag::Table(_) => open("table"),
        Tag::TableHead => open("thead"),
        Tag::TableRow => open("tr"),
        Tag::TableCell => open("td"),
        Tag::Emphasis => open("em"),
        Tag::Strong => open("strong"),
        Tag::Strikethrough => open("del"),
        Tag::Link { dest_url, .. } => with_url("a", dest_url),
        Tag::Image { dest_url, .. } => with_url("img", dest_url),
        // Paragraphs, and the tags of extensions that are off.
        _ => open("p"),
    }
}

fn open(name: &str) -> Value {
    json!({"open": name})
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each token as `<tag`, `>` or its text.
    fn outline(text: &str) -> String {
        let brief = |token: &Value| match (token.as_str(), token["open"].as_str()) {
            (Some(text), _) => format!("{text:?}"),
            (_, Some(tag)) => {
                format!("<{tag}{}", token["url"].as_str().map(|url| format!("={url}")).unwrap_or_default())
            }
            _ => ">".to_owned(),
        };
        Vec::from_iter(tokens(text).unwrap().iter().map(brief)).join(" ")
    }

    #[test]
    fn markup_is_tokens_and_html_is_text() {
        assert_eq!(outline("\u{feff}## a\r\n\r\n- `b`"), r#"<h2 "a" > <ul <li <code "b" > > >"#);
        assert_eq!(outline("x <b>y</b>"), r#"<p "x " "<b>" "y" "</b>" >"#);
        assert_eq!(outline("<script>1</script>"), r#"<pre "<script>1</script>" >"#);
        assert_eq!(outline("![alt](http://a/b.png)"), r#"<p <img=http://a/b.png "alt" > >"#);
    }

    #[test]
    fn a_short_text_that_stands_for_very_much_is_refused() {
        let table = "|a".repeat(512) + "|\n" + &"|-".repeat(512) + "|\n" + &"x\n".repeat(512) + "\n";
        for text in [table.repeat(85), table, ">".repeat(100_000)] {
            assert_eq!(tokens(&text), None);
        }
        assert_eq!(tokens(&">".repeat(10_000)).unwrap().len(), 20_000);
    }
}
