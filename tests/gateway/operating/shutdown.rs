//! The order in which a gateway stops.

use futures_util::StreamExt;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus};

use super::*;

#[tokio::test]
async fn readiness_goes_false_while_requests_are_still_served() {
    let gateway = logged(folder_with("shutdown_delay = '1h'"), &["--config=gateway.toml"]).await;
    signal(&gateway, "TERM");
    eventually(async || {
        let request = HealthCheckRequest::default();
        let opened =
            grpc::call(&gateway.url, "grpc.health.v1.Health/Check", Default::default(), request).await;
        let reply: HealthCheckResponse = opened.unwrap().1.next().await.unwrap().unwrap();
        (reply.status() == ServingStatus::NotServing).then_some(())
    })
    .await;
    assert_eq!(http::get(&gateway.at("/readyz")).send().await.status, 503);
    assert_eq!(state(&gateway.client(Binding::Rest).send(text("summarize: Hi.")).await), "COMPLETED");
}

#[tokio::test]
async fn a_call_that_cannot_be_handed_over_is_waited_for_with_the_listener_open() {
    let (asked, mut questions) = tokio::sync::mpsc::unbounded_channel();
    let url = serve(|url| {
        let interface =
            serde_json::json!({"url": url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"});
        let card = serde_json::json!({"name": "slow", "supportedInterfaces": [interface]}).to_string();
        let send = async move || {
            let (reply, replied) = tokio::sync::oneshot::channel::<&str>();
            asked.send(reply).unwrap();
            ([("content-type", "application/json")], replied.await.unwrap())
        };
        axum::Router::new().fallback(axum::routing::get(async move || card).post(send))
    })
    .await;
    let mut gateway = logged(TempDir::new().unwrap(), &["--drain=1h", &format!("--agent=slow={url}")]).await;
    let client = gateway.client(Binding::Rest);
    let stopping = async {
        let reply = patiently(questions.recv()).await.unwrap();
        signal(&gateway, "TERM");
        eventually(async || (http::get(&gateway.at("/readyz")).send().await.status == 503).then_some(()))
            .await;
        assert_eq!(http::get(&gateway.at("/healthz")).send().await.status, 200);
        reply
            .send(r#"{"task": {"id": "t", "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED"}}}"#)
            .unwrap();
    };
    let (task, ()) = tokio::join!(client.send(text("hi")), stopping);
    assert_eq!(state(&task), "COMPLETED");
    assert!(gateway.stop("TERM").await.success());
}
