//! The review's rules, and its report.

use serde::Serialize;
use serde_json::json;

use super::language::Language::{self, Python, TypeScript};
use super::tokens::{Token, Tokens};

/// Findings past this many are counted, but not listed.
const LISTED: usize = 1000;

/// A file's name is repeated in each of its findings.
const NAME_LENGTH: usize = 256;

pub(super) struct SourceFile {
    pub name: String,
    /// `None` if there are no rules for it.
    pub language: Option<Language>,
    pub code: String,
}

#[derive(Serialize)]
pub(super) struct ReviewReport {
    pub summary: String,
    files: Vec<Reviewed>,
    total: usize,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Reviewed {
    name: String,
    language: Language,
    lines: usize,
}

#[derive(Serialize)]
struct Finding {
    file: String,
    line: usize,
    #[serde(flatten)]
    rule: ReviewRule,
}

#[derive(Serialize)]
struct ReviewRule {
    rule: &'static str,
    severity: &'static str,
    message: &'static str,
}

pub(super) fn schema() -> serde_json::Value {
    let list_of = |properties: serde_json::Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
        json!({"type": "array", "items": {"type": "object", "required": required, "properties": properties}})
    };
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer", "minimum": 0}));
    let (language, severity) =
        (json!({"enum": ["python", "typescript"]}), json!({"enum": ["error", "warning"]}));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "required": ["summary", "files", "total", "findings"],
        "properties": {
            "summary": text,
            "files": list_of(json!({"name": text, "language": language, "lines": number})),
            "total": number,
            "findings": list_of(json!({"file": text, "line": number, "rule": text, "severity": severity, "message": text})),
        },
    })
}

pub(super) fn review(files: &[SourceFile]) -> ReviewReport {
    let (mut reviewed, mut findings, mut total) = (Vec::new(), Vec::new(), 0);
    for (number, file) in (1..).zip(files) {
        let Some(language) = file.language else { continue };
        let name = match &file.name[..file.name.floor_char_boundary(NAME_LENGTH)] {
            "" => format!("snippet {number}"),
            name => name.to_owned(),
        };
        for (line, rule) in check(&file.code, language) {
            total += 1;
            if total <= LISTED {
                findings.push(Finding { file: name.clone(), line, rule });
            }
        }
        reviewed.push(Reviewed { name, language, lines: file.code.lines().count() });
    }
    let mut summary = format!("{} in {}.", count(total, "finding"), count(reviewed.len(), "file"));
    if total > LISTED {
        summary += &format!(" The first {LISTED} are listed.");
    }
    if let left_out @ 1.. = files.len() - reviewed.len() {
        summary += &format!(" Left out {} not known to be Python or TypeScript.", count(left_out, "file"));
    }
    ReviewReport { summary, files: reviewed, total, findings }
}

/// Slides a window over the tokens. A rule judges the third of four, so it sees two back and one ahead.
fn check(code: &str, language: Language) -> impl Iterator<Item = (usize, ReviewRule)> {
    let mut window = [Token::default(); 4];
    // How many brackets are open in a Python function's parameters.
    let mut signature_depth = 0;
    Tokens::new(code, language).chain([Token::default()]).filter_map(move |token| {
        window.rotate_left(1);
        window[3] = token;
        let texts = window.map(|token| token.text);
        match texts {
            ["def", _, "(", _] => signature_depth = 1,
            [_, _, "(" | "[" | "{", _] if signature_depth > 0 => signature_depth += 1,
            [_, _, ")" | "]" | "}", _] if signature_depth > 0 => signature_depth -= 1,
            _ => {}
        }
        Some((window[2].line, broken_rule(language, texts, signature_depth == 1)?))
    })
}

fn broken_rule(language: Language, window: [&str; 4], in_parameters: bool) -> Option<ReviewRule> {
    let error = |rule, message| Some(ReviewRule { rule, severity: "error", message });
    let warning = |rule, message| Some(ReviewRule { rule, severity: "warning", message });
    match (language, window) {
        (_, [_, "." | "def" | "function", _, _]) => None,
        (_, [_, _, "eval", "("]) | (Python, [_, _, "exec", "("]) => {
            error("eval", "This runs text as code. Parse the value instead.")
        }
        (_, [name, "=", value, _])
            if is_secret(name) && value.len() > 2 && value.starts_with(['"', '\'']) =>
        {
            error(
                "hard-coded-secret",
                "A secret in the source reaches everyone who reads it. Load it at run time.",
            )
        }
        (Python, ["shell", "=", "True", _]) => error(
            "shell-true",
            "The shell interprets this command's arguments. Pass a list, without a shell.",
        ),
        (Python, [_, _, "except", ":"]) => {
            warning("bare-except", "This also catches KeyboardInterrupt and SystemExit. Name the exception.")
        }
        (Python, [_, _, "=", "[" | "{"]) if in_parameters => {
            warning("mutable-default", "All calls share this default value. Default to None.")
        }
        (Python, [_, _, "==" | "!=", "None"]) => warning("none-comparison", "Compare with `is None`."),
        (Python, [_, _, "import", "*"]) => warning("wildcard-import", "Import the names that are used."),
        (TypeScript, [_, _, "==" | "!=", "null"]) => None,
        (TypeScript, [_, _, "==" | "!=", _]) => {
            warning("loose-equality", "This converts types. Use === or !==.")
        }
        (TypeScript, [_, ":" | "as" | "<", "any", next]) if next != "(" => {
            warning("explicit-any", "`any` turns type checking off. Use a type, or `unknown`.")
        }
        (TypeScript, [_, _, "var", next]) if next != ":" => {
            warning("var", "`var` ignores block scope. Use `const` or `let`.")
        }
        (TypeScript, [_, _, "debugger", next]) if next != ":" => {
            warning("debugger", "Remove this breakpoint.")
        }
        _ => None,
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('_', "");
    ["password", "secret", "secretkey", "apikey", "accesstoken"].iter().any(|end| name.ends_with(end))
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
