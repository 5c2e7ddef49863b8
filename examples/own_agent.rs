//! Serves an agent of your own over gRPC, HTTP+JSON and JSON-RPC, with durable tasks.
//!
//! Run it with `cargo run --example own_agent`, and try the curl line that it prints.

use std::sync::Arc;

use a2a_gateway::agents::{Agent, AgentError, Call, Reply};
use a2a_gateway::protocol::{AgentCard, Artifact, Part, SendMessageRequest, TaskState, TaskStatus};
use a2a_gateway::{Gateway, StartError, async_trait};

struct WordCounter;

#[async_trait]
impl Agent for WordCounter {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(Arc::new(AgentCard {
            name: "Word counter".into(),
            description: "Counts the words in a text.".into(),
            version: "1.0.0".into(),
            default_input_modes: vec!["text/plain".into()],
            default_output_modes: vec!["text/plain".into()],
            ..AgentCard::default()
        }))
    }

    async fn send(&self, request: SendMessageRequest, _: Call) -> Result<Reply, AgentError> {
        let parts = request.message.unwrap_or_default().parts;
        let words = parts.iter().filter_map(Part::as_text).flat_map(str::split_whitespace).count();
        if words == 0 {
            return Ok(Reply::of([TaskStatus::saying(TaskState::InputRequired, "Send some text.").into()]));
        }
        let count = Artifact::named("count", vec![Part::text(words.to_string())]);
        Ok(Reply::of([count.into(), TaskStatus::new(TaskState::Completed).into()]))
    }
}

#[tokio::main]
async fn main() -> Result<(), StartError> {
    Gateway::new().agent("words", WordCounter).serve().await
}
