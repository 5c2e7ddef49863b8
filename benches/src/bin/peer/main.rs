//! The peer: a forwarding gateway made of the official Rust SDK's server and client.

mod forward;

use std::sync::Arc;

use a2a_client::jsonrpc::JsonRpcTransport;
use a2a_client::rest::RestTransport;
use a2a_client::transport::Transport;
use a2a_gateway_bench::{Binding, grpc_path, runtime, serve};
use a2a_grpc::{GrpcHandler, GrpcTransport};
use a2a_pb::proto::a2a_service_server::A2aServiceServer;
use a2a_server::{DefaultRequestHandler, InMemoryTaskStore, jsonrpc, rest};
use anyhow::Result;
use clap::Parser;

use crate::forward::Forward;

#[derive(Parser)]
struct Options {
    /// The loopback port that serves all three bindings.
    #[arg(long)]
    port: u16,
    /// The agent's loopback port.
    #[arg(long)]
    agent_port: u16,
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
        let forward = Forward { agent: connect(&options).await?, blocking: options.blocking };
        let handler = Arc::new(DefaultRequestHandler::new(forward, InMemoryTaskStore::new()));
        let grpc = A2aServiceServer::new(GrpcHandler::new(handler.clone()));
        let routes = jsonrpc::jsonrpc_router(handler.clone())
            .merge(rest::rest_router(handler))
            .route_service(&grpc_path("{method}"), grpc);
        Ok(serve(options.port, routes).await?)
    })
}

async fn connect(options: &Options) -> Result<Arc<dyn Transport>> {
    let url = format!("http://127.0.0.1:{}/", options.agent_port);
    let http = reqwest::Client::builder().no_proxy().build()?;
    Ok(match options.binding {
        Binding::Jsonrpc => Arc::new(JsonRpcTransport::new(http, url)),
        Binding::Rest => Arc::new(RestTransport::new(http, url)),
        Binding::Grpc => Arc::new(GrpcTransport::connect(url).await?),
    })
}
