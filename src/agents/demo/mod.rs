//! The built-in agent: it reviews code and summarises text, with no model and no network.

mod input;
mod job;
mod language;
mod review;
mod summary;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Agent, AgentError, Call, Reply};
use crate::protocol::{
    AgentCard, AgentSkill, Artifact, Content, Error, ErrorKind, Message, Part, SendMessageRequest, TaskState,
    TaskStatus, Update, Value,
};
use input::DemoInput;
use job::DemoJob;
use review::count;

const FINDINGS: &str = "findings";
const SUMMARY: &str = "summary";

/// An agent that needs nothing else to run. The same message always gets the same answer.
pub(crate) struct Demo {
    card: Arc<AgentCard>,
}

impl Demo {
    pub(crate) fn new() -> Self {
        let strings = |all: &[&str]| all.iter().map(|&text| text.to_owned()).collect();
        let review = AgentSkill {
            id: "review".into(),
            name: "Code review".into(),
            description: "Checks Python or TypeScript against a few rules, and lists the findings as JSON."
                .into(),
            tags: strings(&["code", "review", "python", "typescript"]),
            examples: strings(&["review: def add(item, items=[]): return eval(item)"]),
            input_modes: strings(&["text/plain", "text/x-python", "text/x-typescript", "application/json"]),
            output_modes: strings(&["application/json"]),
            ..AgentSkill::default()
        };
        let summarize = AgentSkill {
            id: "summarize".into(),
            name: "Summary".into(),
            description: "Picks the sentences that say most about a text, and streams them.".into(),
            tags: strings(&["text", "summary"]),
            examples: strings(&[
                "summarize: Agents fail. A gateway keeps their tasks. Tasks outlive agents.",
            ]),
            input_modes: strings(&["text/plain", "text/markdown", "application/json"]),
            output_modes: strings(&["text/plain"]),
            ..AgentSkill::default()
        };
        let card = AgentCard {
            name: "demo".into(),
            description: "Reviews Python and TypeScript, and summarises text, by fixed rules.".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            default_input_modes: strings(&["text/plain", "application/json"]),
            default_output_modes: strings(&["text/plain", "application/json"]),
            skills: vec![review, summarize],
            ..AgentCard::default()
        };
        Self { card: Arc::new(card) }
    }

    /// The JSON Schemas of its artifacts, by artifact name.
    pub(crate) fn artifact_schemas() -> BTreeMap<String, serde_json::Value> {
        [(FINDINGS.to_owned(), review::schema())].into()
    }
}

#[async_trait]
impl Agent for Demo {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(self.card.clone())
    }

    async fn send(&self, request: SendMessageRequest, call: Call) -> Result<Reply, AgentError> {
        let message = request.message.unwrap_or_default();
        // A message can be megabytes long, and other tasks share this thread.
        let work = tokio::task::spawn_blocking(move || answer(&message, &call.history));
        let updates = work.await.map_err(|error| AgentError::Broken(error.to_string().into()))??;
        Ok(Reply::of(updates))
    }
}

fn answer(message: &Message, history: &[Message]) -> Result<Vec<Update>, Error> {
    let input = DemoInput::read(message);
    let skipped = input.unreadable.join(" ");
    if input.sources.is_empty() && !skipped.is_empty() {
        return Err(Error::new(ErrorKind::ContentTypeNotSupported, skipped));
    }
    let status =
        |state, words: &str| TaskStatus::saying(state, format!("{words} {skipped}").trim_end()).into();
    let (artifacts, outcome) = match DemoJob::choose(input, history) {
        DemoJob::Ask(question) => return Ok(vec![status(TaskState::InputRequired, &question)]),
        DemoJob::Review(files) => {
            let report = review::review(&files);
            let data =
                Value::new(&report).map_err(|error| Error::new(ErrorKind::Internal, error.to_string()))?;
            let part = Part { media_type: "application/json".into(), ..Content::Data(data).into() };
            (vec![Artifact::named(FINDINGS, vec![part]).into()], report.summary)
        }
        DemoJob::Summarize(text) => {
            let (sentences, total) = summary::summarize(&text);
            (chunks(&sentences), format!("Kept {} of {}.", sentences.len(), count(total, "sentence")))
        }
    };
    let working = TaskStatus::new(TaskState::Working).into();
    Ok([vec![working], artifacts, vec![status(TaskState::Completed, &outcome)]].concat())
}

fn chunks(sentences: &[String]) -> Vec<Update> {
    let chunk = |(index, sentence): (usize, &String)| {
        let is_last = index + 1 == sentences.len();
        let text = if is_last { sentence.clone() } else { format!("{sentence} ") };
        Update::chunk(Artifact::named(SUMMARY, vec![Part::text(text)]), index > 0, is_last)
    };
    sentences.iter().enumerate().map(chunk).collect()
}
