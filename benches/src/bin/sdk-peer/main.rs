//! The official Rust SDK's server, as a forwarding gateway or with an echo agent in its process.

mod echo;
mod forward;

use std::sync::Arc;

use a2a::{A2AError, StreamResponse};
use a2a_client::jsonrpc::JsonRpcTransport;
use a2a_client::rest::RestTransport;
use a2a_client::transport::Transport;
use a2a_gateway_bench::{Binding, grpc_path, runtime, serve};
use a2a_grpc::{GrpcHandler, GrpcTransport};
use a2a_pb::proto::a2a_service_server::A2aServiceServer;
use a2a_server::{DefaultRequestHandler, InMemoryTaskStore, jsonrpc, rest};
use anyhow::Result;
use clap::Parser;
use futures::stream::{self, BoxStream, StreamExt};

use crate::echo::Echo;
use crate::forward::Forward;

type Events = BoxStream<'static, Result<StreamResponse, A2AError>>;

#[derive(Parser)]
struct Options {
    /// The loopback port that serves all three bindings.
    #[arg(long)]
    port: u16,
    /// The agent's loopback port. Without it, the server echoes by itself.
    #[arg(long)]
    agent_port: Option<u16>,
    /// How to call the agent.
    #[arg(long)]
    binding: Binding,
    /// Call the agent with a blocking send. That is cheaper, but no client sees a task's progress.
    #[arg(long)]
    blocking: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    runtime()?.block_on(async {
        let store = InMemoryTaskStore::new();
        let handler = Arc::new(match options.agent_port {
            Some(port) => {
                let agent = connect(port, options.binding).await?;
                DefaultRequestHandler::new(Forward { agent, blocking: options.blocking }, store)
            }
            None => DefaultRequestHandler::new(Echo, store),
        });
        let grpc = A2aServiceServer::new(GrpcHandler::new(handler.clone()));
        let routes = jsonrpc::jsonrpc_router(handler.clone())
            .merge(rest::rest_router(handler))
            .route_service(&grpc_path("{method}"), grpc);
        Ok(serve(options.port, routes).await?)
    })
}

async fn connect(port: u16, binding: Binding) -> Result<Arc<dyn Transport>> {
    let url = format!("http://127.0.0.1:{port}/");
    let http = reqwest::Client::builder().no_proxy().build()?;
    Ok(match binding {
        Binding::Jsonrpc => Arc::new(JsonRpcTransport::new(http, url)),
        Binding::Rest => Arc::new(RestTransport::new(http, url)),
        Binding::Grpc => Arc::new(GrpcTransport::connect(url).await?),
    })
}

fn only(event: Result<StreamResponse, A2AError>) -> Events {
    stream::iter([event]).boxed()
}
