//! What survives `kill -9`.

use crate::support::*;

#[tokio::test]
async fn finished_tasks_read_back_whole_with_the_agent_gone() {
    let rig = Rig::start().await;
    let mut tasks = Vec::new();
    for client in rig.gateway.clients() {
        rig.puppet.release();
        tasks.extend([client.send(text("hold")).await, client.send(text("fail")).await]);
    }
    rig.puppet.stop().await;
    let gateway = rig.gateway.crash_and_restart().await;
    for client in gateway.clients() {
        for task in &tasks {
            assert_eq!(&client.get(task).await, task);
        }
    }
}

#[tokio::test]
async fn numbers_and_key_order_are_exact_after_a_restart() {
    const DATA: &str =
        r#"{"data":{"n":1,"id":9007199254740993,"f":1.0,"big":123456789012345678901234567890}}"#;
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let body = format!(r#"{{"message":{{"messageId":"m","role":"ROLE_USER","parts":[{DATA}]}}}}"#);
    let mut paths = Vec::new();
    for agent in ["jsonrpc", "rest"] {
        let sent = http::post(&gateway.at(&format!("/{agent}/message:send")), &body).send().await;
        assert_eq!(sent.text.matches(DATA).count(), 2, "in the history and the artifact: {}", sent.text);
        paths.push(format!("/{agent}/tasks/{}", sent.json()["task"]["id"].as_str().unwrap()));
    }
    let gateway = gateway.crash_and_restart().await;
    for path in paths {
        assert_eq!(http::get(&gateway.at(&path)).send().await.text.matches(DATA).count(), 2);
    }
}

#[tokio::test]
async fn an_open_task_goes_on_with_no_chunk_lost_or_doubled() {
    let Rig { gateway, puppet } = Rig::start().await;
    let client = gateway.client(Binding::Grpc);
    let task = client.send(immediately(text("hold"))).await;
    eventually(async || (answer(&client.get(&task).await) == "one ").then_some(())).await;
    let gateway = gateway.crash_and_restart().await;
    puppet.release();
    assert_eq!(answer(&gateway.client(Binding::Rest).until(&task, "COMPLETED").await), "one two");
}
