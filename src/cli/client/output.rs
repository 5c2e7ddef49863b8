//! Prints text from servers and agents, escaped so that it cannot control a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::exit::{CommandError, ExitStatus, Result};
use crate::protocol::{Message, Part, TaskState, json};

pub(super) fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Writes to stdout. Control characters are escaped only if that is a terminal.
pub(super) fn write(text: &str) -> Result {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(escape(text).as_bytes())?;
    } else {
        stdout.write_all(text.as_bytes())?;
    }
    Ok(stdout.flush()?)
}

/// One line on stdout.
pub(super) fn line(text: impl Display) -> Result {
    write(&format!("{}\n", one_line(&text.to_string())))
}

/// One line on stderr. Errors are ignored, since a closed stderr should not stop the command.
pub(super) fn note(text: impl Display) {
    _ = io::stderr().write_all(format!("{}\n", one_line(&text.to_string())).as_bytes());
}

/// JSON on stdout: indented on a terminal, and otherwise on one line.
pub(super) fn json(value: &impl Serialize) -> Result {
    #[derive(Deserialize, Serialize)]
    #[serde(untagged)]
    enum Ordered {
        Object(IndexMap<String, Ordered>),
        Array(Vec<Ordered>),
        Scalar(serde_json::Value),
    }

    let mut bytes = Vec::new();
    json::write(&mut bytes, value);
    // Users' data is kept as text, so it has to be parsed to be indented.
    let indent = || serde_json::to_vec_pretty(&serde_json::from_slice::<Ordered>(&bytes).ok()?).ok();
    let indented = is_terminal().then(indent).flatten();
    write(&format!("{}\n", String::from_utf8_lossy(indented.as_ref().unwrap_or(&bytes))))
}

/// Rows in aligned columns.
pub(super) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result {
    /// One very long cell must not pad every other row.
    const WIDEST: usize = 64;

    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST)
    });
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        line(cells.join("  ").trim_end())
    })
}

/// Labelled values, without the empty ones.
pub(super) fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> Result {
    table(
        fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| [label.into(), value]),
    )
}

/// Such as `input-required`.
pub(super) fn state_name(state: TaskState) -> String {
    state.as_str_name().trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-")
}

pub(super) fn text_of(message: Option<&Message>) -> String {
    message.iter().flat_map(|message| &message.parts).filter_map(Part::as_text).collect()
}

/// Escapes control characters and bidirectional overrides as JSON does. Newlines and tabs are kept.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (letter.is_control() && !matches!(letter, '\n' | '\t')) {
            _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// The text on one line, so that it cannot imitate a further line of the command's output.
fn one_line(text: &str) -> String {
    escape(text).replace(['\n', '\t'], " ")
}

impl CommandError {
    /// Prints the error on stderr, and returns its exit status.
    pub(super) fn report(self) -> ExitStatus {
        match self.exit {
            ExitStatus::ClosedPipe => {}
            ExitStatus::Interrupted => note(self.reason),
            _ => note(format_args!("error: {}", self.reason)),
        }
        self.exit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(escape("\x1b[2J\u{9b}1m\r\x07\u{202e}"), r"\u001b[2J\u009b1m\u000d\u0007\u202e");
        assert_eq!(escape("é\t日本\r\n🙂\n"), "é\t日本\n🙂\n");
        assert_eq!(one_line("a\nerror: b"), "a error: b");
    }
}
