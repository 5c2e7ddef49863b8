//! Starting, probing and stopping the process, and who may talk to it.

use std::process::Stdio;

use futures_util::StreamExt;
use serde_json::json;
use tempfile::TempDir;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus};
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, ServerReflectionResponse};

use crate::support::*;

#[tokio::test]
async fn the_printed_curl_line_works() {
    let mut gateway = Gateway::demo().await;
    assert!(gateway.printed("agent demo ").await.contains(": ready"));
    let line = gateway.printed("try: curl ").await;
    let (url, body) = line.split_once(" -d ").unwrap();
    assert_eq!(state(&http::post(url, body.trim_matches('\'')).json().await), "COMPLETED");
    assert!(gateway.folder().join("a2a-gateway.db").exists());
}

#[tokio::test]
async fn the_curl_line_names_the_header_for_a_key() {
    let mut gateway = Gateway::start("auth.keys = [{ caller = 'ann', key = 'key-of-ann' }]").await;
    assert!(gateway.printed("try: curl ").await.contains(" -H 'X-API-Key: YOUR_KEY' "));
}

#[tokio::test]
async fn the_curl_line_is_for_an_agent_that_is_ready() {
    let (puppet, (_socket, down)) = (Puppet::start().await, closed_port());
    let mut gateway =
        Gateway::start(&format!("agents.a.url = '{down}'\nagents.b.url = '{}'", puppet.url)).await;
    assert!(gateway.printed("agent a ").await.contains(": not ready: "));
    assert!(gateway.printed("try: curl ").await.starts_with(&gateway.at("/b/")));
}

#[tokio::test]
async fn health_is_served_over_http_and_grpc() {
    let gateway = Gateway::demo().await;
    for path in ["/healthz", "/readyz"] {
        assert_eq!(http::get(&gateway.at(path)).send().await.status, 200);
        assert_eq!(http::get(&gateway.at(path)).over_http2().send().await.status, 200);
    }
    for service in ["", grpc::SERVICE] {
        let request = HealthCheckRequest { service: service.to_owned() };
        let opened =
            grpc::call(&gateway.url, "grpc.health.v1.Health/Check", Default::default(), request).await;
        let reply: HealthCheckResponse = opened.unwrap().1.next().await.unwrap().unwrap();
        assert_eq!(reply.status(), ServingStatus::Serving);
    }
}

#[tokio::test]
async fn both_versions_of_reflection_describe_the_service() {
    let gateway = Gateway::demo().await;
    for (version, symbol) in
        [("v1", grpc::SERVICE), ("v1alpha", grpc::SERVICE), ("v1", "google.rpc.ErrorInfo")]
    {
        let path = format!("grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        let message_request = Some(MessageRequest::FileContainingSymbol(symbol.to_owned()));
        let request = ServerReflectionRequest { message_request, ..Default::default() };
        let opened = grpc::call(&gateway.url, &path, Default::default(), request).await;
        let reply: ServerReflectionResponse = opened.unwrap().1.next().await.unwrap().unwrap();
        assert!(
            matches!(reply.message_response, Some(MessageResponse::FileDescriptorResponse(_))),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_signal_ends_open_streams_with_an_error_and_exits_0() {
    for signal in ["TERM", "INT"] {
        let mut gateway = Gateway::demo().await;
        let task = gateway.client(Binding::Rest).send(text("summarize")).await;
        let mut streams = Vec::new();
        for client in gateway.clients() {
            streams.push(client.open("SubscribeToTask", json!({"id": task["id"]})).await);
        }
        assert!(gateway.stop(signal).await.success());
        for stream in streams {
            stream.fault().await.is("UNAVAILABLE", "shutting down");
        }
    }
}

#[tokio::test]
async fn closed_outputs_do_no_harm() {
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("gateway.toml"), "").unwrap();
    let mut check = command(folder.path());
    assert!(
        check.args(["check", "--config=gateway.toml"]).stdout(closed()).status().await.unwrap().success()
    );

    let mut serve = command(folder.path());
    serve.args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
    serve.env("RUST_LOG", "info").stderr(closed());
    assert!(Gateway::run(serve, folder).await.stop("TERM").await.success());
}

#[tokio::test]
async fn two_gateways_start_without_an_admin_port_each() {
    let start = async || {
        let folder = TempDir::new().unwrap();
        let mut serve = command(folder.path());
        serve.args(["serve", "--listen=localhost:0", "--store=memory"]);
        Gateway::run(serve, folder).await
    };
    let (first, second) = (start().await, start().await);
    assert_ne!(first.admin_url, second.admin_url);
}

#[tokio::test]
async fn foreign_hosts_and_origins_are_refused_on_both_ports() {
    let gateway = Gateway::start("public_url = 'https://agents.example'\nauth.anonymous = true").await;
    let admin = format!("{}/api/dead-letters", gateway.admin_url);
    for (url, status) in [(gateway.at("/agents"), 200), (admin, 403)] {
        for (name, value) in [("host", "other.example"), ("origin", "https://other.example")] {
            let response = http::get(&url).header(name, value).send().await;
            assert_eq!(response.failure(), (403, "PERMISSION_DENIED".into()));
        }
        for (name, value) in [("host", "agents.example"), ("origin", "https://agents.example")] {
            assert_eq!(http::get(&url).header(name, value).send().await.status, status);
        }
    }
    for client in gateway.clients() {
        let page = client.with_header("origin", "https://other.example");
        page.fault("SendMessage", text("hi")).await.is("PERMISSION_DENIED", "other.example");
    }
}
