//! Reads a message's parts into what is asked and what to work on.

use serde::Deserialize;

use super::language::Kind;
use crate::protocol::{Content, Message, Part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Skill {
    Review,
    Summarize,
}

impl Skill {
    fn named(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "review" => Some(Self::Review),
            "summarize" | "summarise" => Some(Self::Summarize),
            _ => None,
        }
    }
}

/// One text to work on.
#[derive(Debug, Default)]
pub(super) struct InputSource {
    pub name: String,
    pub text: String,
    /// What its file name, media type or fence says that it is.
    pub label: Option<Kind>,
    /// Whether it was typed as the message's own words, and so may be no more than the request.
    pub is_loose: bool,
}

#[derive(Debug, Default)]
pub(super) struct DemoInput {
    pub skill: Option<Skill>,
    /// The language that the request names.
    pub label: Option<Kind>,
    pub sources: Vec<InputSource>,
    /// A sentence for each part that could not be read, up to [`UNREADABLE_NAMED`].
    pub unreadable: Vec<String>,
}

const UNREADABLE_NAMED: usize = 5;

/// Words that a request has around its verb, as in "please review this Python code:".
const FILLER: &str =
    "a as attached can code could file following for in is it me my please s text that the this you";

/// The members of a data part that mean something here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct InputFields {
    skill: Option<String>,
    #[serde(alias = "source")]
    code: Option<String>,
    text: Option<String>,
    language: Option<String>,
    filename: Option<String>,
}

impl DemoInput {
    pub(super) fn read(message: &Message) -> Self {
        let mut input = Self::default();
        for (number, part) in (1..).zip(&message.parts) {
            if let Err(why) = input.read_part(part)
                && input.unreadable.len() < UNREADABLE_NAMED
            {
                input.unreadable.push(format!("Part {number} was not read: {why}."));
            }
        }
        input
    }

    fn read_part(&mut self, part: &Part) -> Result<(), &'static str> {
        let label = Kind::of_label(&part.filename).or_else(|| Kind::of_label(&part.media_type));
        match &part.content {
            Some(Content::Text(text)) if label.is_none() && part.filename.is_empty() => self.read_words(text),
            Some(Content::Text(text)) => self.add(&part.filename, text, label, false),
            Some(Content::Raw(bytes)) => {
                let is_text = |text: &&str| !text.contains('\0') && !text.starts_with("%PDF-");
                let text = str::from_utf8(bytes).ok().filter(is_text).ok_or("the file is not UTF-8 text")?;
                self.add(&part.filename, text, label, false);
            }
            Some(Content::Data(data)) => match serde_json::from_str::<String>(data.as_str()) {
                Ok(text) => self.read_words(&text),
                Err(_) => {
                    self.read_fields(data.as_str()).ok_or("data needs a string \"code\" or \"text\"")?;
                }
            },
            Some(Content::Url(_)) => return Err("this agent fetches no URLs, so send the content itself"),
            None => return Err("it is empty"),
        }
        Ok(())
    }

    fn read_fields(&mut self, json: &str) -> Option<()> {
        let fields: InputFields = serde_json::from_str(json).ok().filter(|_| json.starts_with('{'))?;
        let skill =
            fields.skill.as_deref().and_then(Skill::named).or(fields.code.as_ref().map(|_| Skill::Review));
        let (name, language) = (fields.filename.unwrap_or_default(), fields.language.unwrap_or_default());
        let text = fields.code.or(fields.text);
        let label = Kind::of_label(&language).or_else(|| Kind::of_label(&name));
        self.skill = self.skill.or(skill);
        match text {
            Some(text) => self.add(&name, &text, label, false),
            None if skill.is_some() || label.is_some() => self.label = label,
            None => return None,
        }
        Some(())
    }

    /// Reads typed text: a request, then prose or code, with fenced blocks anywhere in it.
    fn read_words(&mut self, text: &str) {
        let text = self.read_request(text.trim_start_matches('\u{feff}'));
        // Fences inside a program are its own strings.
        if !text.trim_start().starts_with("```")
            && matches!(Kind::of_text(before_fence(text)), Some(Kind::Code(_)))
        {
            return self.add("", text, None, true);
        }
        let (mut words, mut block) = (String::new(), String::new());
        let mut open_fence = None;
        for line in text.split_inclusive('\n') {
            match (line.trim_start().strip_prefix("```"), open_fence) {
                (Some(info), None) => open_fence = Some(Kind::of_label(info.trim_start_matches('`'))),
                (Some(_), Some(label)) => {
                    self.add("", &std::mem::take(&mut block), label, false);
                    open_fence = None;
                }
                (None, Some(_)) => block.push_str(line),
                (None, None) => words.push_str(line),
            }
        }
        self.add("", &block, open_fence.flatten(), false);
        self.add("", &words, None, true);
    }

    /// Takes a leading request such as "Please summarise this:" off `text`.
    fn read_request<'a>(&mut self, text: &'a str) -> &'a str {
        let (mut skill, mut label) = (None, None);
        let (mut rest, mut after_verb) = (text.trim_start(), text);
        loop {
            let (word, tail) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            let is_whole_word = !tail.starts_with(|c: char| c.is_alphanumeric() || "_(=[".contains(c));
            match (Skill::named(word), Kind::of_label(word)) {
                _ if !is_whole_word => break,
                (Some(named), _) if skill.is_none() => (skill, after_verb) = (Some(named), tail),
                (_, Some(named)) => label = Some(named),
                _ if FILLER.split(' ').any(|filler| filler.eq_ignore_ascii_case(word)) => {}
                _ => break,
            }
            rest = tail.trim_start_matches([' ', '\t', '\r', ',', '\'', '.', '?', '!']);
            let is_over = rest.is_empty() || rest.starts_with([':', '\n', '`']);
            if is_over && (skill.is_some() || (label.is_some() && rest.trim().is_empty())) {
                (self.skill, self.label) = (self.skill.or(skill), self.label.or(label));
                let rest = rest.trim_start_matches(':').trim_start_matches([' ', '\t', '\r']);
                return rest.strip_prefix('\n').unwrap_or(rest);
            }
        }
        self.skill = self.skill.or(skill);
        after_verb
    }

    fn add(&mut self, name: &str, text: &str, label: Option<Kind>, is_loose: bool) {
        let text = text.trim_start_matches('\u{feff}');
        if !text.trim().is_empty() {
            self.sources.push(InputSource { name: name.to_owned(), text: text.to_owned(), label, is_loose });
        }
    }
}

fn before_fence(text: &str) -> &str {
    text.split("```").next().unwrap_or(text)
}
