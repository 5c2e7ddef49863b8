//! Splits code into tokens, so that no rule looks inside a string or a comment.

use super::language::Language;

#[derive(Clone, Copy, Default)]
pub(super) struct Token<'a> {
    /// A string keeps its quotes, so it never equals a word.
    pub text: &'a str,
    pub line: usize,
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    language: Language,
    line: usize,
    previous: &'a str,
    /// For each open `${` of a template literal, how many `{` are open inside it.
    templates: Vec<u32>,
}

const OPERATORS: [&str; 7] = ["===", "!==", "==", "!=", "<=", ">=", "=>"];

impl<'a> Tokens<'a> {
    pub(super) fn new(code: &'a str, language: Language) -> Self {
        Self { rest: code, language, line: 1, previous: "", templates: Vec::new() }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.ceil_char_boundary(length));
        self.rest = rest;
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    /// The length of the white space or comment that comes next.
    fn blank(&self) -> usize {
        let through = |end: &str, from: usize| {
            self.rest[from..].find(end).map_or(self.rest.len(), |at| from + at + end.len())
        };
        match (self.language, self.rest.as_bytes()) {
            (Language::Python, [b'#', ..]) | (Language::TypeScript, [b'/', b'/', ..]) => through("\n", 0),
            (Language::TypeScript, [b'/', b'*', ..]) => through("*/", 2),
            _ => self.rest.len() - self.rest.trim_start().len(),
        }
    }

    fn token_length(&mut self) -> usize {
        let rest = self.rest;
        match (self.language, rest.as_bytes()) {
            (Language::Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => {
                quoted(rest, 3, &[&rest[..3]])
            }
            (_, [b'"' | b'\'', ..]) => quoted(rest, 1, &[&rest[..1], "\n"]),
            (Language::TypeScript, [b'`', ..]) => self.template(),
            (Language::TypeScript, [b'}', ..]) if self.templates.last() == Some(&0) => {
                self.templates.pop();
                self.template()
            }
            (_, [brace @ (b'{' | b'}'), ..]) => {
                if let Some(open) = self.templates.last_mut() {
                    *open = if *brace == b'{' { *open + 1 } else { *open - 1 };
                }
                1
            }
            (Language::TypeScript, [b'/', ..]) if self.expects_value() => regex(rest),
            _ => {
                let word =
                    rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(rest.len());
                OPERATORS
                    .iter()
                    .find(|operator| rest.starts_with(**operator))
                    .map_or(word.max(1), |o| o.len())
            }
        }
    }

    /// The text of a template literal, up to its end or to the next piece of code inside it.
    fn template(&mut self) -> usize {
        let length = quoted(self.rest, 1, &["`", "${"]);
        if self.rest.as_bytes()[..length].ends_with(b"${") {
            self.templates.push(0);
        }
        length
    }

    /// A slash opens a regular expression where a value must come, and divides elsewhere.
    fn expects_value(&self) -> bool {
        matches!(self.previous, "" | "return" | "case" | "=>")
            || self.previous.ends_with(['(', '[', '{', ',', ';', ':', '=', '!', '&', '|', '?'])
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        while let length @ 1.. = self.blank() {
            self.take(length);
        }
        if self.rest.is_empty() {
            return None;
        }
        let (line, length) = (self.line, self.token_length());
        self.previous = self.take(length);
        Some(Token { text: self.previous, line })
    }
}

/// The length of `text` through the first of `ends` that comes after `from` and is not escaped.
fn quoted(text: &str, from: usize, ends: &[&str]) -> usize {
    let (bytes, mut at) = (text.as_bytes(), from);
    while at < bytes.len() {
        if let Some(end) = ends.iter().find(|end| bytes[at..].starts_with(end.as_bytes())) {
            return at + end.len();
        }
        at += match bytes[at..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
    bytes.len()
}

/// The length of a regular expression, in which a slash between brackets is a plain character.
fn regex(text: &str) -> usize {
    let mut length = quoted(text, 1, &["/", "[", "\n"]);
    while text.as_bytes()[length - 1] == b'[' && length < text.len() {
        length = quoted(text, length, &["]", "\n"]);
        if text.as_bytes()[length - 1] == b']' {
            length = quoted(text, length, &["/", "[", "\n"]);
        }
    }
    length
}
