//! Turns what an agent gives in one turn into text, whole or piece by piece.
//!
//! The text is that of the artifacts, followed by the final status message: the agent's question, its result, or
//! why it failed. Some agents give their answer only in progress reports, so those are used if there is no other
//! text.

use std::fmt::Write;

use indexmap::IndexMap;

use crate::protocol::{Artifact, Content, Message, Part, Role, Task, TaskState, TaskStatus};
use crate::task;

const PARAGRAPH: &str = "\n\n";

/// The text of one turn so far. Add artifacts and reports in the order of their events, then call `close`. Each of
/// these returns the new text for a streaming client, and `into_whole` gives all of it for the others.
#[derive(Default)]
pub(in crate::bindings) struct TurnText {
    /// The current text of each artifact, by id.
    artifacts: IndexMap<String, String>,
    /// The index of the artifact that the latest piece came from.
    latest: Option<usize>,
    reports: String,
    /// The id of the latest report, and where its text starts.
    latest_report: (String, usize),
    /// The files and data in the reports. `close` keeps them only if the reports are the answer.
    parts_of_reports: Vec<Part>,
    closing: String,
    size: usize,
}

impl TurnText {
    /// The text of a task as it stands.
    pub(in crate::bindings) fn of_task(task: &Task) -> String {
        Self::read(task).into_whole()
    }

    pub(in crate::bindings) fn read(task: &Task) -> Self {
        let mut text = Self::default();
        for artifact in &task.artifacts {
            text.add_artifact(artifact, false);
        }
        let turn =
            task.history.iter().rposition(|message| message.role() == Role::User).map_or(0, |at| at + 1);
        for report in &task.history[turn..] {
            text.add_report(report);
        }
        task.status.iter().for_each(|status| _ = text.close(status));
        // The status holds the gateway's notice that a follow-up was refused. The agent's question is still open,
        // so show it too.
        if task.status.as_ref().is_some_and(|status| task::refusal_in(status).is_some()) {
            let mut said =
                task.history.iter().filter(|it| it.role() == Role::Agent && task::outcome_in(it).is_none());
            if let Some(question) = said.next_back() {
                text.closing = format!("{}{PARAGRAPH}{}", text.closing, of_parts(&question.parts));
            }
        }
        text
    }

    /// Adds an artifact or a chunk of one, and returns the text that a streaming client has not seen yet.
    pub(in crate::bindings) fn add_artifact(&mut self, artifact: &Artifact, is_chunk: bool) -> String {
        let index = self.artifacts.get_index_of(&artifact.artifact_id);
        let index = index
            .unwrap_or_else(|| self.artifacts.insert_full(artifact.artifact_id.clone(), String::new()).0);
        let (text, mut piece) = (&mut self.artifacts[index], of_parts(&artifact.parts));
        let mut goes_on = self.latest == Some(index);
        self.size += piece.len();
        if is_chunk {
            if piece.starts_with("```json\n") && !text.is_empty() && !text.ends_with('\n') {
                piece.insert(0, '\n');
            }
            text.push_str(&piece);
        } else {
            // Streamed text cannot be taken back, so a new version that does not extend the old one is sent in
            // full.
            let earlier = std::mem::replace(text, piece.clone());
            self.size -= earlier.len();
            match piece.starts_with(&earlier) {
                true => drop(piece.drain(..earlier.len())),
                false => goes_on = false,
            }
        }
        if !piece.is_empty() && self.latest.replace(index).is_some() && !goes_on {
            piece.insert_str(0, PARAGRAPH);
        }
        piece
    }

    /// Adds a progress report, and returns the text that is new.
    pub(in crate::bindings) fn add_report(&mut self, report: &Message) -> &str {
        let text: String = report.parts.iter().filter_map(Part::as_text).collect();
        for part in report.parts.iter().filter(|part| part.as_text().is_none()) {
            self.size += prost::Message::encoded_len(part);
            self.parts_of_reports.push(part.clone());
        }
        let (end, (latest_id, latest_start)) = (self.reports.len(), &mut self.latest_report);
        if *latest_id == report.message_id {
            // The same message again, with either the next piece or all of its text so far.
            let new = text.strip_prefix(&self.reports[*latest_start..]).unwrap_or(&text);
            self.reports.push_str(new);
        } else {
            // A report may be one token or a whole phrase. Only a phrase starts a new line.
            let is_phrase = text.starts_with(char::is_uppercase) && text.trim_end().contains(' ');
            if is_phrase && self.reports.ends_with(|last: char| !last.is_whitespace()) {
                self.reports.push('\n');
            }
            latest_id.clone_from(&report.message_id);
            *latest_start = self.reports.len();
            self.reports.push_str(&text);
        }
        self.size += self.reports.len() - end;
        &self.reports[end..]
    }

    /// Adds the final status, and returns the last piece of text.
    pub(in crate::bindings) fn close(&mut self, status: &TaskStatus) -> String {
        let words = status.message.as_ref().map(|message| of_parts(&message.parts)).unwrap_or_default();
        let texts = || self.artifacts.values().filter(|text| !text.is_empty());
        if words.is_empty() && texts().next().is_none() && status.state() == TaskState::Completed {
            let reports = Part::text(std::mem::take(&mut self.reports));
            self.closing = of_parts(&[&[reports], &self.parts_of_reports[..]].concat());
        } else {
            let is_repeated = texts().any(|text| text.trim() == words.trim());
            self.closing = if is_repeated { String::new() } else { words };
            self.parts_of_reports.clear();
        }
        let gap = if self.latest.is_some() && !self.closing.is_empty() { PARAGRAPH } else { "" };
        format!("{gap}{}", self.closing)
    }

    /// After [`close`](Self::close): the files and data of the reports, if those are the answer.
    pub(in crate::bindings) fn parts_of_reports(&self) -> &[Part] {
        &self.parts_of_reports
    }

    /// The bytes held in memory.
    pub(in crate::bindings) fn size(&self) -> usize {
        self.size
    }

    /// The whole text, with only the last version of each artifact.
    pub(in crate::bindings) fn into_whole(self) -> String {
        let texts = self.artifacts.into_values().chain([self.closing]).filter(|text| !text.is_empty());
        texts.reduce(|whole, text| whole + PARAGRAPH + &text).unwrap_or_default()
    }
}

/// Text as it is, and data as a block of JSON. Files are left out.
pub(in crate::bindings) fn of_parts(parts: &[Part]) -> String {
    let mut text = String::new();
    for part in parts {
        match &part.content {
            Some(Content::Text(more)) => text.push_str(more),
            Some(Content::Data(data)) => {
                let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
                _ = write!(text, "{gap}```json\n{}\n```\n", data.as_str());
            }
            _ => {}
        }
    }
    text
}

pub(in crate::bindings) fn is_file(part: &Part) -> bool {
    matches!(part.content, Some(Content::Raw(_) | Content::Url(_)))
}

/// What to call a file.
pub(in crate::bindings) fn file_name(file: &Part) -> &str {
    if file.filename.is_empty() { "file" } else { &file.filename }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn artifact(id: &str, text: &str) -> Artifact {
        Artifact::named(id, vec![Part::text(text)])
    }

    #[test]
    fn pieces_never_repeat_what_was_shown_and_the_whole_has_the_last_versions() {
        let mut text = TurnText::default();
        let steps = [
            ("a", "He", false, "He"),
            ("a", "llo", true, "llo"),
            ("a", "Hello you", false, " you"),
            ("b", "draft", false, "\n\ndraft"),
            ("b", "final", false, "\n\nfinal"),
            ("a", "Hello you", false, ""),
        ];
        for (id, given, is_chunk, piece) in steps {
            assert_eq!(text.add_artifact(&artifact(id, given), is_chunk), piece);
        }
        assert_eq!(text.close(&TaskStatus::saying(TaskState::InputRequired, "More?")), "\n\nMore?");
        assert_eq!(text.into_whole(), "Hello you\n\nfinal\n\nMore?");
    }

    #[test]
    fn reports_are_the_answer_only_if_there_is_no_other() {
        let said = |role, text| Message::new(role, vec![Part::text(text)]);
        let tokens = ["Sun", "ny", " in", " Oslo.", "Take a hat."].map(|token| said(Role::Agent, token));
        let history = [&[said(Role::Agent, "Where?"), said(Role::User, "Oslo")][..], &tokens].concat();
        let task = Task { history, status: Some(TaskStatus::new(TaskState::Completed)), ..Task::default() };
        assert_eq!(TurnText::of_task(&task), "Sunny in Oslo.\nTake a hat.");

        let status = Some(TaskStatus::saying(TaskState::Completed, "Sunny"));
        assert_eq!(TurnText::of_task(&Task { status: status.clone(), ..task.clone() }), "Sunny");
        assert_eq!(
            TurnText::of_task(&Task { status, artifacts: vec![artifact("a", "Sunny")], ..task }),
            "Sunny"
        );
    }
}
