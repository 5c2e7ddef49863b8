//! Tells code from prose, by a label or by the look of the text.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Language {
    Python,
    TypeScript,
}

/// What a text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Code(Language),
    /// Code that no rule here is written for.
    OtherCode,
    Prose,
}

/// The opening lines are enough to recognise a text.
const SAMPLE_LINES: usize = 200;

impl Kind {
    /// Reads a language's name, a file name or a media type. `text/plain` says nothing: clients put it on anything.
    pub(super) fn of_label(label: &str) -> Option<Self> {
        let label = label.split(';').next()?.trim().to_ascii_lowercase();
        match label.rsplit(['.', '/', '-']).next()? {
            "py" | "pyi" | "python" | "python3" => Some(Self::Code(Language::Python)),
            "ts" | "tsx" | "mts" | "typescript" | "js" | "jsx" | "mjs" | "javascript" => {
                Some(Self::Code(Language::TypeScript))
            }
            "c" | "cpp" | "cs" | "go" | "java" | "kt" | "php" | "rb" | "ruby" | "rs" | "rust" | "sh"
            | "bash" | "sql" | "swift" => Some(Self::OtherCode),
            "md" | "markdown" | "rst" => Some(Self::Prose),
            _ => None,
        }
    }

    /// Judges an unlabelled text. `None` unless the case is clear.
    pub(super) fn of_text(text: &str) -> Option<Self> {
        let lines = sample(text).count();
        let code_lines = sample(text).filter(|line| is_python(line) || is_typescript(line)).count();
        if code_lines * 5 >= lines.max(1) {
            return Language::likeliest(text).map(Self::Code);
        }
        let is_word =
            |word: &&str| word.trim_matches(|c: char| !c.is_alphabetic()).chars().all(char::is_alphabetic);
        let all = || sample(text).flat_map(str::split_whitespace);
        let (total, words) =
            (all().count(), all().filter(is_word).filter(|w| w.contains(char::is_alphabetic)).count());
        let is_long = total >= 40 || super::summary::sentences(text).nth(2).is_some();
        (is_long && words * 4 >= total * 3).then_some(Self::Prose)
    }
}

impl Language {
    /// The language of a text that is said to be code, on any evidence at all.
    pub(super) fn likeliest(code: &str) -> Option<Self> {
        let score = |is_typical: fn(&str) -> bool, hints: &[&str]| -> usize {
            let has_hint = |line: &str| hints.iter().any(|hint| line.contains(hint));
            sample(code).map(|line| 2 * usize::from(is_typical(line)) + usize::from(has_hint(line))).sum()
        };
        let python =
            score(is_python, &["None", "True", "False", "self.", "input(", "print(", "lambda ", "exec("]);
        let typescript = score(is_typescript, &["=>", "===", "null", "this.", ": any", ";", "// "]);
        (python != typescript).then_some(if python > typescript { Self::Python } else { Self::TypeScript })
    }
}

fn sample(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_LINES)
}

fn opens_with(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.starts_with(start))
}

fn is_python(line: &str) -> bool {
    let blocks = ["class ", "if ", "elif ", "else:", "for ", "while ", "with ", "try:", "except", "finally:"];
    let is_import = match line.split_whitespace().take(5).collect::<Vec<_>>()[..] {
        ["import", module] | ["import", module, "as", _] => !module.contains(['"', '\'', ';']),
        ["from", _, "import", ..] => true,
        _ => false,
    };
    is_import
        || (opens_with(line, &["def ", "async def "]) && line.contains('('))
        || (opens_with(line, &blocks) && line.ends_with(':'))
        || opens_with(line, &["print(", "except:"])
}

fn is_typescript(line: &str) -> bool {
    let declarations =
        ["const ", "let ", "var ", "type ", "export ", "interface ", "function ", "async function "];
    (opens_with(line, &declarations) && line.contains(['=', '{']))
        || (line.starts_with("import ") && line.contains(['"', '\'']))
        || line.starts_with("console.")
        || [");", ") {", "=> {", "};"].iter().any(|end| line.ends_with(end))
}
