//! The peer that keeps tasks in a database: `a2a-protocol-server`, with an echo agent in its process.

use std::net::Ipv4Addr;
use std::sync::Arc;

use a2a_gateway_bench::{Binding, Chunk, Script, grpc_path, runtime, serve};
use a2a_protocol_server::{
    CombinedDispatcher, EventEmitter, GrpcConfig, GrpcDispatcher, PostgresTaskStore, RequestHandlerBuilder,
    SqliteTaskStore, agent_executor,
};
use a2a_protocol_types::{Part, TaskState};
use anyhow::Result;
use axum::Router;
use axum::routing::get;
use clap::Parser;

#[derive(Parser)]
struct Options {
    /// The loopback port to serve.
    #[arg(long)]
    port: u16,
    /// What the clients speak.
    #[arg(long)]
    binding: Binding,
    /// A SQLite file or a PostgreSQL URL.
    #[arg(long)]
    store: String,
    /// The events that a task may queue. A longer burst is cut, and a longer queue slows every call.
    #[arg(long)]
    queue: Option<usize>,
}

struct Echo;

agent_executor!(Echo, |context, queue| async {
    let emit = EventEmitter::new(context, queue);
    let parts = &context.message.parts;
    match parts.first().and_then(Part::text_content).map(Script::from_text) {
        Some(Script::Burst(chunks)) => {
            for position in 0..chunks {
                let parts = vec![Part::text(Chunk::in_burst(position).text())];
                emit.artifact("echo", parts, Some(position > 0), Some(position + 1 == chunks)).await?;
            }
        }
        _ => emit.artifact("echo", parts.clone(), None, Some(true)).await?,
    }
    emit.status(TaskState::Completed).await
});

fn main() -> Result<()> {
    let Options { port, binding, store, queue } = Options::parse();
    runtime()?.block_on(async {
        let mut builder = RequestHandlerBuilder::new(Echo).without_agent_card();
        if let Some(queue) = queue {
            builder = builder.with_event_queue_capacity(queue);
        }
        let builder = if store.starts_with("postgres://") {
            builder.with_task_store(PostgresTaskStore::with_migrations(&store).await?)
        } else {
            builder.with_task_store(SqliteTaskStore::with_migrations(&format!("sqlite:{store}")).await?)
        };
        let handler = Arc::new(builder.build()?);
        if binding != Binding::Grpc {
            let dispatcher = CombinedDispatcher::new(handler);
            return Ok(a2a_protocol_server::serve((Ipv4Addr::LOCALHOST, port), dispatcher).await?);
        }
        // Our listener sets `TCP_NODELAY`, without which a gRPC call waits 40 ms.
        let grpc = GrpcDispatcher::new(handler, GrpcConfig::default()).into_service();
        let routes = Router::new().route_service(&grpc_path("{method}"), grpc);
        Ok(serve(port, routes.route("/health", get(async || ()))).await?)
    })
}
