//! A settings file is accepted, or refused at one of its lines, alike with CRLF. A value in the wrong place is
//! never shown if it came from a variable.
//!
//! This only parses. The variables are made up, and values that name a file or a host to look up are left alone.

use std::path::Path;

use super::ConfigError;
use super::document::Document;
use super::file::File;
use super::values::{duration, store_location};
use crate::bindings::PublicUrl;
use crate::protocol::text;

/// Inputs that spell it out themselves are passed over.
const SECRET: &str = "Hunter2hunter2";

fn variable(name: &str) -> Option<String> {
    Some(match name {
        "SECRET" => SECRET.to_owned(),
        "QUOTED" => format!("\"{SECRET}`\\\n"),
        "URL" => format!("postgres://me:{SECRET}@db/tasks"),
        "LETTER" => "e".to_owned(),
        "EMPTY" => String::new(),
        _ => return None,
    })
}

pub(crate) fn check(input: &[u8]) -> bool {
    let Some(text) = text::utf8(input).ok().filter(|text| !tells_secret(text)) else { return false };
    let outcome = parse(text);
    if let Err(error) = &outcome {
        let line: usize = error.place.rsplit(' ').next().and_then(|line| line.parse().ok()).expect("a line");
        assert!((1..=text.split('\n').count()).contains(&line), "{error}");
    }
    if !text.contains('\r') {
        let with_crlf = parse(&text.replace('\n', "\r\n"));
        assert_eq!(with_crlf.is_ok(), outcome.is_ok(), "{with_crlf:?}, but {outcome:?}");
    }
    outcome.is_ok()
}

fn tells_secret(text: &str) -> bool {
    text.to_lowercase().contains("r2hunt")
}

fn parse(text: &str) -> Result<(), ConfigError> {
    let document = Document::new(Path::new("settings.toml"), text.to_owned());
    let file: File = document
        .parse(variable)
        .inspect_err(|error| assert!(!tells_secret(&error.problem), "a variable is shown: {error}"))?;
    if let Some(url) = document.read(file.public_url, str::parse::<PublicUrl>)? {
        let shown = url.value.to_string();
        assert_eq!(shown.parse::<PublicUrl>().map(|url| url.to_string()), Ok(shown));
        document.read(file.public_grpc_url, |address| url.value.with_grpc(address))?;
    }
    document.read(file.store, |text| store_location(text, document.folder()))?;
    document.read(file.retention, duration)?;
    Ok(())
}
