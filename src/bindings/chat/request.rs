//! A chat request, and its messages as A2A parts. Sampling fields and `tools` mean nothing to an agent, and are ignored.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::bridge::input;
use crate::protocol::{Error, Part, Result, json};

/// The beginnings of the prompts with which Open WebUI and LibreChat ask the chat's model for a title, tags and the
/// like.
const BACKGROUND_PROMPTS: [&str; 3] = [
    "### Task:\n",
    "Provide a concise, 5-word-or-less title for the conversation",
    "Analyze this conversation and provide:",
];

/// Open WebUI puts this before a user's own question about an attached document.
const DOCUMENT_PROMPT: &str = "### Task:\nRespond to the user query";

#[derive(Deserialize)]
pub(super) struct ChatRequest {
    #[serde(default)]
    pub model: String,
    messages: Vec<ChatMessage>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    /// A string in OpenAI's API, but Open WebUI may send an object.
    #[serde(default)]
    pub user: Value,
    #[serde(default)]
    pub safety_identifier: Value,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Serialize, Deserialize)]
struct ChatMessage {
    role: String,
    #[serde(default)]
    content: Value,
}

impl ChatRequest {
    pub(super) fn read(text: &str) -> Result<Self> {
        let request: Self = json::read(text)?;
        if request.model.is_empty() {
            return Err(Error::invalid("model", "is required; `GET /v1/models` lists the agents"));
        }
        if request.messages.last().is_none_or(|last| last.role != "user") {
            return Err(Error::invalid("messages", "must end with a message whose role is `user`"));
        }
        let content = request.messages.last().map(|last| &last.content);
        let text =
            content.and_then(|it| it.as_str().or(it[0]["text"].as_str())).unwrap_or_default().trim_start();
        if BACKGROUND_PROMPTS.iter().any(|start| text.starts_with(start))
            && !text.starts_with(DOCUMENT_PROMPT)
        {
            let problem = "this starts as a chat UI's prompt for a title or tags does, and is not passed to an agent; \
                give the UI another model for those";
            return Err(Error::invalid("messages", problem));
        }
        Ok(request)
    }

    pub(super) fn messages(&self) -> &impl Serialize {
        &self.messages
    }

    /// Whether it has earlier turns.
    pub(super) fn has_history(&self) -> bool {
        self.messages.iter().any(|message| message.role == "assistant")
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.stream == Some(true)
    }

    pub(super) fn wants_usage(&self) -> bool {
        self.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true))
    }

    /// The last message, for an agent that has already received the others.
    pub(super) fn last_message(&self) -> Result<Vec<Part>> {
        let parts = self.parts_of(self.messages.len() - 1)?;
        match parts.is_empty() {
            true => Err(Error::invalid(format!("messages[{}].content", self.messages.len() - 1), "is empty")),
            false => Ok(parts),
        }
    }

    /// All messages as one text part, since many agents read only one, followed by their files.
    pub(super) fn transcript(&self) -> Result<Vec<Part>> {
        if self.messages.len() == 1 {
            return self.last_message();
        }
        let (mut turns, mut files) = (Vec::new(), Vec::new());
        for (index, message) in self.messages.iter().enumerate() {
            let parts =
                if index + 1 == self.messages.len() { self.last_message() } else { self.parts_of(index) };
            let (texts, own_files): (Vec<_>, _) =
                parts?.into_iter().partition(|part| part.as_text().is_some());
            files.extend::<Vec<_>>(own_files);
            if !texts.is_empty() {
                let texts: Vec<_> = texts.iter().filter_map(Part::as_text).collect();
                turns.push(format!("{}: {}", message.role, texts.join("\n")));
            }
        }
        Ok([Part::text(turns.join("\n\n"))].into_iter().chain(files).collect())
    }

    fn parts_of(&self, index: usize) -> Result<Vec<Part>> {
        let field = || format!("messages[{index}].content");
        let mut parts = match &self.messages[index].content {
            Value::Null => Vec::new(),
            Value::String(text) if self.messages[index].role == "assistant" => with_images_apart(text),
            Value::String(text) => vec![Part::text(text)],
            Value::Array(parts) => {
                let read = |(index, part)| read_part(&format!("{}[{index}]", field()), part);
                parts.iter().enumerate().map(read).collect::<Result<_>>()?
            }
            _ => return Err(Error::invalid(field(), "must be text or a list of parts")),
        };
        parts.retain(|part| part.as_text() != Some(""));
        Ok(parts)
    }
}

/// Splits an earlier reply's images, `![name](data:…)`, out of its text. Left as text, one image would overflow any
/// model's context.
fn with_images_apart(mut reply: &str) -> Vec<Part> {
    const START: &str = "](data:";
    let (mut text, mut images) = (String::new(), Vec::new());
    while let Some((before, rest)) = reply.split_once(START)
        && let Some((data, after)) = rest.split_once(')')
    {
        let name = before.rsplit('[').next().unwrap_or_default();
        match input::file_at("", &format!("data:{data}")) {
            Ok(image) => {
                images.push(input::named(image, name.to_owned()));
                text.extend([before, "]"]);
            }
            Err(_) => text.extend([before, START, data, ")"]),
        }
        reply = after;
    }
    [Part::text(text + reply)].into_iter().chain(images).collect()
}

fn read_part(field: &str, part: &Value) -> Result<Part> {
    let member = |path: &str| {
        let (text, field) =
            (path.split('.').fold(part, |value, name| &value[name]).as_str(), format!("{field}.{path}"));
        text.ok_or_else(|| Error::invalid(&field, "must be text")).map(|text| (field, text))
    };
    match member("type")?.1 {
        kind @ ("text" | "refusal") => Ok(Part::text(member(kind)?.1)),
        "image_url" => {
            let (field, url) =
                member(if part["image_url"].is_string() { "image_url" } else { "image_url.url" })?;
            input::file_at(&field, url)
        }
        "file" if part["file"]["file_id"].is_string() => Err(Error::invalid(
            format!("{field}.file.file_id"),
            "is not supported; send the file as `file_data`",
        )),
        "file" => {
            let (field, data) = member("file.file_data")?;
            // OpenAI's reference says base64, but its guides send a URL. Only a URL has a colon.
            let file = if data.contains(':') {
                input::file_at(&field, data)
            } else {
                input::file_of_base64(&field, data)
            };
            Ok(input::named(file?, member("file.filename").map_or("", |(_, name)| name).to_owned()))
        }
        "input_audio" => {
            let ((field, data), (_, format)) = (member("input_audio.data")?, member("input_audio.format")?);
            Ok(input::named(input::file_of_base64(&field, data)?, format!("audio.{format}")))
        }
        _ => Err(Error::invalid(format!("{field}.type"), "must be text, image_url, file or input_audio")),
    }
}
