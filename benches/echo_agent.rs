//! An echo agent in the gateway's own process, as the benchmark runs it.
//!
//! It answers a message with the message's parts, and the text `burst N` with an artifact in N chunks.

use std::net::SocketAddr;
use std::sync::Arc;

use a2a_gateway::agents::{Agent, AgentError, Call, Reply};
use a2a_gateway::protocol::{AgentCard, Artifact, Part, SendMessageRequest, TaskState, TaskStatus, Update};
use a2a_gateway::{Gateway, StartError, async_trait};
use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    /// Where clients connect
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The file that keeps the tasks, or `memory`
    #[arg(long, default_value = "a2a-gateway.db")]
    store: String,
}

struct Echo;

#[async_trait]
impl Agent for Echo {
    async fn card(&self) -> Result<Arc<AgentCard>, AgentError> {
        Ok(Arc::new(AgentCard {
            name: "Echo".into(),
            description: "Answers a message with its own parts.".into(),
            version: "1.0.0".into(),
            default_input_modes: vec!["text/plain".into()],
            default_output_modes: vec!["text/plain".into()],
            ..AgentCard::default()
        }))
    }

    async fn send(&self, request: SendMessageRequest, _: Call) -> Result<Reply, AgentError> {
        let parts = request.message.unwrap_or_default().parts;
        let completed = TaskStatus::new(TaskState::Completed).into();
        let burst = parts.first().and_then(|part| part.as_text()?.strip_prefix("burst ")?.parse().ok());
        Ok(match burst {
            Some(chunks) => Reply::of((0..chunks).map(move |at| chunk(at, chunks)).chain([completed])),
            None => Reply::of([Artifact::named("echo", parts).into(), completed]),
        })
    }
}

fn chunk(position: usize, chunks: usize) -> Update {
    let parts = vec![Part::text(format!("{position:064}"))];
    let artifact = Artifact { artifact_id: "echo".into(), parts, ..Artifact::default() };
    Update::chunk(artifact, position > 0, position + 1 == chunks)
}

/// The benchmark gives it one core, where the peers and the gateway's own binary use this runtime too.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), StartError> {
    let Options { listen, store } = Options::parse();
    let gateway = Gateway::new().listen(listen).admin_listen(([127, 0, 0, 1], 0)).agent("echo", Echo);
    if store == "memory" { gateway.in_memory() } else { gateway.store(store) }.serve().await
}
