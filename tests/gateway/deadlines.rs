//! `grpc-timeout` ends a call, and never its task.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_deadline_ends_a_waiting_send_and_the_retry_gets_the_result() {
    let rig = Rig::start().await;
    for client in rig.gateway.clients() {
        let params = text("hold");
        let hasty = client.with_header("grpc-timeout", "200m");
        hasty.fault("SendMessage", params.clone()).await.is("DEADLINE_EXCEEDED", "runs on");
        rig.puppet.release();
        assert_eq!(answer(&client.send(params).await), "one two");
    }
}

#[tokio::test]
async fn a_deadline_ends_a_stream() {
    let rig = Rig::start().await;
    let task = rig.gateway.client(Binding::Rest).send(text("ask")).await;
    for client in rig.gateway.clients() {
        let hasty = client.with_header("grpc-timeout", "300000u");
        hasty.fault("SubscribeToTask", json!({"id": task["id"]})).await.is("DEADLINE_EXCEEDED", "");
        assert_eq!(
            state(&client.with_header("grpc-timeout", "99999999H").get(&task).await),
            "INPUT_REQUIRED"
        );
    }
}
