//! A message's parts, from arguments, files and stdin.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use serde::de::DeserializeOwned;

use super::{ExitStatus, Result};
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::{self, Part, text};

const STDIN: &str = "-";

#[derive(clap::Args)]
pub(super) struct ContentFlags {
    /// What to say; `-` reads stdin, and so does a command with nothing else to send
    text: Vec<String>,

    /// A file or URL to attach, typed by its name or by `PATH;type=image/png`; may be repeated
    #[arg(short, long = "file", value_name = "PATH", value_hint = clap::ValueHint::FilePath)]
    #[arg(allow_hyphen_values = true)]
    files: Vec<String>,

    /// JSON to attach, or @PATH to read it; may be repeated
    #[arg(short, long, value_name = "JSON")]
    data: Vec<String>,
}

impl ContentFlags {
    /// The text, then the files, then the data.
    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        let is_bare = self.text.is_empty() && self.files.is_empty() && self.data.is_empty();
        let mut reader = InputReader { bytes_left: MESSAGE_SIZE, has_read_stdin: false };
        let text = if self.text == [STDIN] || (is_bare && !io::stdin().is_terminal()) {
            let bytes = reader.read(STDIN)?;
            let not_text = |why| bad(STDIN, format_args!("{why}, or attach it with --file -"));
            text::utf8(&bytes).map_err(not_text)?.to_owned()
        } else {
            self.text.join(" ")
        };
        let mut parts = Vec::from_iter((!text.is_empty()).then(|| Part::text(text)));
        for file in &self.files {
            parts.push(reader.file(file)?);
        }
        for data in &self.data {
            let value = match data.strip_prefix('@') {
                Some(path) => parse(&reader.read(path)?).map_err(|why| bad(path, why))?,
                None => parse(data.as_bytes()).map_err(|why| bad("--data", why))?,
            };
            parts.push(protocol::Content::Data(value).into());
        }
        if parts.is_empty() {
            return Err(
                ExitStatus::Usage.because("nothing to send: give TEXT, --file or --data, or pipe text in")
            );
        }
        Ok(parts)
    }
}

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let text = text::utf8(bytes).map_err(|why| why.to_string())?;
    serde_json::from_str(text).map_err(|error| format!("invalid JSON: {error}"))
}

/// Reads no more than a message can hold.
struct InputReader {
    bytes_left: usize,
    has_read_stdin: bool,
}

impl InputReader {
    fn file(&mut self, argument: &str) -> Result<Part> {
        let (path, stated) = argument.rsplit_once(";type=").unwrap_or((argument, ""));
        let link = url::Url::parse(path).ok().filter(url::Url::has_host);
        let name =
            Path::new(link.as_ref().map_or(path, url::Url::path)).file_name().filter(|name| *name != STDIN);
        let filename = name.unwrap_or_default().to_string_lossy().into_owned();
        let media_type = match stated {
            "" => mime_guess::from_path(&filename).first_or_octet_stream().to_string(),
            _ if stated.parse::<mime_guess::Mime>().is_ok() => stated.to_owned(),
            _ => return Err(bad(path, format_args!("{stated:?} is not a media type such as image/png"))),
        };
        let content = match link {
            Some(_) => protocol::Content::Url(path.to_owned()),
            None => protocol::Content::Raw(self.read(path)?.into()),
        };
        Ok(Part { filename, media_type, ..content.into() })
    }

    fn read(&mut self, path: &str) -> Result<Vec<u8>> {
        let source: Box<dyn Read> = match path {
            STDIN if std::mem::replace(&mut self.has_read_stdin, true) => {
                return Err(bad(path, "can be read only once"));
            }
            STDIN => Box::new(io::stdin()),
            _ => Box::new(File::open(path).map_err(|error| bad(path, error))?),
        };
        let mut bytes = Vec::new();
        source.take(self.bytes_left as u64 + 1).read_to_end(&mut bytes).map_err(|error| bad(path, error))?;
        let too_large =
            || bad(path, format_args!("takes the message past its limit of {} MiB", MESSAGE_SIZE >> 20));
        self.bytes_left = self.bytes_left.checked_sub(bytes.len()).ok_or_else(too_large)?;
        Ok(bytes)
    }
}

fn bad(source: &str, problem: impl Display) -> super::CommandError {
    ExitStatus::Usage.because(format_args!("{}: {problem}", if source == STDIN { "stdin" } else { source }))
}
