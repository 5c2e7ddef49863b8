//! A TOML file with `${VARIABLE}`s in its strings, whose errors give their line.

use std::cell::RefCell;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{ConfigError, Inputs, Setting};

/// How alike, from 0 to 1, a known key must be to be offered for an unknown one.
const ALIKE: f64 = 0.75;

/// The place of a problem with a table that came as JSON, and with none of its keys alone.
pub(super) const WHOLE_TABLE: &str = "the settings";

pub(super) struct Document {
    path: PathBuf,
    text: String,
    /// Where the text has its line breaks. Every setting notes its line, and a file may have very many.
    line_breaks: Vec<usize>,
    inputs: RefCell<Inputs>,
    /// For a table that came as JSON: where each key stands in the text. Its errors give the key in place of a line.
    keys: Option<Vec<Range<usize>>>,
}

/// A value with its place in the text. It wraps toml's type only to give it a schema.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(bound = "T: JsonSchema", description = "")]
pub(super) struct Spanned<T>(#[schemars(with = "T")] toml::Spanned<T>);

impl<T> Spanned<T> {
    pub(super) fn span(&self) -> Range<usize> {
        self.0.span()
    }

    pub(super) fn get_ref(&self) -> &T {
        self.0.get_ref()
    }

    pub(super) fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

pub(super) type Text = Option<Spanned<String>>;

/// Looks up a variable.
type Variables = fn(&str) -> Option<String>;

/// Each string that had variables: as it became, and as it was written.
type Expansions = Vec<(String, String)>;

impl Document {
    pub(super) fn open(path: &Path) -> Result<Self, ConfigError> {
        let unreadable =
            |error| ConfigError { place: path.display().to_string(), problem: format!("{error}") };
        let mut inputs = Inputs::default();
        inputs.note(path);
        Ok(Self { inputs: inputs.into(), ..Self::new(path, read_text(path).map_err(unreadable)?) })
    }

    pub(super) fn new(path: &Path, text: String) -> Self {
        let line_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Self { path: path.to_owned(), text, line_breaks, inputs: RefCell::default(), keys: None }
    }

    /// The same table as TOML, with a line for each value. A null counts as no value.
    pub(super) fn of_json(table: &serde_json::Map<String, serde_json::Value>) -> Result<Self, ConfigError> {
        // The first line is empty, so that a problem with the whole table is not taken for one with its first key.
        let mut document = Self { keys: Some(Vec::new()), ..Self::new(Path::new(""), "\n".to_owned()) };
        document.add_lines("", table)?;
        Ok(document)
    }

    fn add_lines(
        &mut self,
        prefix: &str,
        table: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<(), ConfigError> {
        for (name, value) in table.iter().filter(|(_, value)| !value.is_null()) {
            let is_bare =
                !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
            // JSON's strings are TOML's too, and stay on one line.
            let key = if is_bare {
                format!("{prefix}{name}")
            } else {
                format!("{prefix}{}", serde_json::json!(name))
            };
            if let Some(inner) = value.as_object().filter(|inner| inner.values().any(|it| !it.is_null())) {
                self.add_lines(&format!("{key}."), inner)?;
                continue;
            }
            let problem = "it has a null in a list, or a number that is too large".to_owned();
            let value =
                toml::Value::try_from(value).map_err(|_| ConfigError { place: key.clone(), problem })?;
            self.keys.get_or_insert_default().push(self.text.len()..self.text.len() + key.len());
            self.text += &format!("{key} = {value}\n");
        }
        Ok(())
    }

    /// What paths in the file are relative to.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The path of a file that this one names, which is watched from now on.
    pub(super) fn named(&self, file: impl AsRef<Path>) -> PathBuf {
        let path = self.folder().join(file);
        self.inputs.borrow_mut().note(&path);
        path
    }

    pub(super) fn inputs(&self) -> Inputs {
        self.inputs.borrow().clone()
    }

    pub(super) fn is_blank(&self) -> bool {
        DeTable::parse(&self.text).is_ok_and(|table| table.get_ref().is_empty())
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, variable: Variables) -> Result<T, ConfigError> {
        let located =
            |error: &toml::de::Error, problem| self.error(&error.span().unwrap_or_default(), problem);
        let mut table =
            DeTable::parse(&self.text).map_err(|error| located(&error, error.message().to_owned()))?;
        // Variables are filled in after parsing, so that their values cannot add TOML.
        let mut expansions = Expansions::new();
        for (_, value) in table.get_mut().iter_mut() {
            self.expand(value, variable, &mut expansions)?;
        }
        T::deserialize(Deserializer::from(table)).map_err(|error| {
            let message = expansions.iter().fold(error.message().to_owned(), hide);
            located(&error, unknown_key(&message).unwrap_or_else(|| in_toml_terms(&message)))
        })
    }

    /// Converts a string from the file. A problem gets the string's line.
    pub(super) fn read<T>(
        &self,
        text: Option<Spanned<String>>,
        convert: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<Setting<T>>, ConfigError> {
        let Some(text) = text else { return Ok(None) };
        let value = convert(text.get_ref()).map_err(|problem| self.error(&text.span(), problem))?;
        Ok(Some(Setting::new(value, self.place(&text.span()))))
    }

    pub(super) fn error(&self, span: &Range<usize>, problem: String) -> ConfigError {
        ConfigError { place: self.place(span), problem }
    }

    pub(super) fn place(&self, span: &Range<usize>) -> String {
        if let Some(keys) = &self.keys {
            let key = keys.iter().rfind(|key| key.start <= span.start);
            let written = key.and_then(|key| self.text.get(key.start..key.end.min(span.end)));
            return written.unwrap_or(WHOLE_TABLE).to_owned();
        }
        let line = 1 + self.line_breaks.partition_point(|&at| at < span.start);
        format!("{}, line {line}", self.path.display())
    }

    fn expand(
        &self,
        value: &mut toml::Spanned<DeValue>,
        variable: Variables,
        expansions: &mut Expansions,
    ) -> Result<(), ConfigError> {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => {
                let filled = fill(text, variable).map_err(|problem| match self.keys {
                    Some(_) => self.error(
                        &span,
                        "only the settings file can use variables; write `$${` for a plain `${`".into(),
                    ),
                    None => self.error(&span, problem),
                })?;
                if !filled.is_empty() {
                    expansions.push((filled.clone(), text.to_string()));
                }
                *text = filled.into();
                Ok(())
            }
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.expand(item, variable, expansions))
            }
            DeValue::Table(table) => {
                table.iter_mut().try_for_each(|(_, item)| self.expand(item, variable, expansions))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn value<T>(setting: Option<Setting<T>>) -> Option<T> {
    setting.map(|setting| setting.value)
}

/// A text file, without the byte order mark that some editors save.
pub(super) fn read_text(path: &Path) -> std::io::Result<String> {
    let not_text = |why| std::io::Error::other(format!("it {why}"));
    Ok(crate::protocol::text::utf8(&fs::read(path)?).map_err(not_text)?.to_owned())
}

/// Replaces each `${NAME}`. `$${` stands for a plain `${`.
fn fill(mut text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, after)) = text.split_once("${") {
        filled.push_str(before);
        text = after;
        if before.ends_with('$') {
            filled.push('{');
            continue;
        }
        let (name, after) = text.split_once('}').ok_or("a `${` has no `}`; write `$${` for a plain one")?;
        filled += &variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
        text = after;
    }
    Ok(filled + text)
}

/// A variable may hold a secret. Messages quote a string with escapes, or as it is between backticks.
fn hide(mut message: String, (value, written): &(String, String)) -> String {
    message = message.replace(&format!("{value:?}"), &format!("{written:?}"));
    message.replace(&format!("`{value}`"), &format!("`{written}`"))
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`", with the nearest known key.
fn unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let (key, known): (_, Vec<_>) = (quoted.next()?, quoted.collect());
    let likeness = |known: &str| strsim::jaro_winkler(&key.to_lowercase(), known);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(if likeness(nearest) >= ALIKE {
        format!("unknown key `{key}`; did you mean `{nearest}`?")
    } else {
        format!("unknown key `{key}`; the keys here are {}", known.join(", "))
    })
}

/// Serde says what it expected in Rust's terms.
fn in_toml_terms(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "f64" => "a number, without quotes",
        "usize" | "u32" => "a whole number, without quotes",
        "a nonzero u32" | "a nonzero usize" => "a whole number above zero, without quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => "a list in [brackets]",
        "a map" => "a table",
        other => other,
    };
    format!("{found}, expected {expected}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let fill = |text| fill(text, |name| (name == "A").then(|| "${B}".to_owned()));
        assert_eq!(fill("x ${A}${A} $${A} $A").as_deref(), Ok("x ${B}${B} ${A} $A"));
        assert_eq!(fill("${B}"), Err("the environment variable B is not set".to_owned()));
        assert!(fill("${A").is_err());
    }

    #[test]
    fn an_error_shows_a_variable_by_its_name() {
        #[derive(Debug, serde::Deserialize)]
        #[expect(dead_code, reason = "it is never read successfully")]
        struct File {
            b: bool,
        }
        let variables: [Variables; 3] = [
            |_| Some("secret\n".into()),
            |_| Some(r#"se"cr\et"#.into()),
            |name| Some(if name == "A" { "e" } else { "secret" }.into()),
        ];
        for variable in variables {
            let document = Document::new(Path::new("f"), "a = '${A}'\nb = 'Bearer ${B}'".into());
            assert_eq!(
                document.parse::<File>(variable).unwrap_err().problem,
                r#"invalid type: string "Bearer ${B}", expected true or false, without quotes"#
            );
        }
    }
}
