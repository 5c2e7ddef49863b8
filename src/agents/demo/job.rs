//! Decides what a conversation asks for.

use super::input::{DemoInput, InputSource, Skill};
use super::language::{Kind, Language};
use super::review::SourceFile;
use crate::protocol::{Message, Role};

pub(super) enum DemoJob {
    Review(Vec<SourceFile>),
    Summarize(String),
    Ask(String),
}

impl DemoJob {
    /// What the latest message leaves open is taken from the client's earlier ones.
    pub(super) fn choose(mut input: DemoInput, history: &[Message]) -> Self {
        for earlier in
            history.iter().rev().filter(|message| message.role() == Role::User).map(DemoInput::read)
        {
            input.skill = input.skill.or(earlier.skill);
            input.label = input.label.or(earlier.label);
            if input.sources.is_empty() {
                input.sources = earlier.sources;
            }
        }
        let kind =
            |source: &InputSource| source.label.or(input.label).or_else(|| Kind::of_text(&source.text));
        let mut sources: Vec<_> = input.sources.into_iter().map(|source| (kind(&source), source)).collect();
        // Beside a file or a fenced block, a line of words is only the request.
        if sources.iter().any(|(_, source)| !source.is_loose) {
            sources.retain(|(_, source)| !source.is_loose || Kind::of_text(&source.text).is_some());
        }
        let evident = if sources.iter().any(|(kind, _)| matches!(kind, Some(Kind::Code(_) | Kind::OtherCode)))
        {
            Some(Skill::Review)
        } else {
            sources.iter().any(|(kind, _)| *kind == Some(Kind::Prose)).then_some(Skill::Summarize)
        };
        match input.skill.or(evident) {
            None => ask("Should I review this as code, or summarize it? Say \"review\" or \"summarize\"."),
            Some(Skill::Review) => review(sources),
            Some(Skill::Summarize) => summarize(sources),
        }
    }
}

fn ask(question: &str) -> DemoJob {
    DemoJob::Ask(question.to_owned())
}

fn review(sources: Vec<(Option<Kind>, InputSource)>) -> DemoJob {
    let (mut files, mut is_unclear, mut has_other_code) = (Vec::new(), false, false);
    for (kind, source) in sources {
        let language = match kind {
            Some(Kind::Code(language)) => Some(language),
            None => Language::likeliest(&source.text),
            Some(Kind::OtherCode | Kind::Prose) => None,
        };
        is_unclear |= kind.is_none() && language.is_none();
        has_other_code |= kind == Some(Kind::OtherCode);
        // The report names the files that it covers, so words around the code are left out of it.
        if language.is_some() || !source.is_loose {
            files.push(SourceFile { name: source.name, language, code: source.text });
        }
    }
    if files.iter().any(|file| file.language.is_some()) {
        DemoJob::Review(files)
    } else if is_unclear {
        ask("Is this Python or TypeScript? Name the language, or send other code.")
    } else if has_other_code {
        ask("I can review only Python and TypeScript. Send code in one of them.")
    } else {
        ask("What should I review? Send Python or TypeScript code.")
    }
}

fn summarize(mut sources: Vec<(Option<Kind>, InputSource)>) -> DemoJob {
    let is_code = |kind: &Option<Kind>| matches!(kind, Some(Kind::Code(_) | Kind::OtherCode));
    if !sources.iter().all(|(kind, _)| is_code(kind)) {
        sources.retain(|(kind, _)| !is_code(kind));
    }
    let texts: Vec<_> = sources.into_iter().map(|(_, source)| source.text).collect();
    if texts.is_empty() {
        ask("What should I summarize? Send the text.")
    } else {
        DemoJob::Summarize(texts.join("\n\n"))
    }
}
