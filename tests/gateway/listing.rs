//! ListTasks: filters and cursors.

use serde_json::{Value, json};

use crate::support::*;

fn ids(tasks: &[Value]) -> Vec<Value> {
    let mut ids: Vec<_> = tasks.iter().map(|task| task["id"].clone()).collect();
    ids.sort_by_key(Value::to_string);
    ids
}

#[tokio::test]
async fn filters_narrow_the_list() {
    let rig = Rig::start().await;
    let sender = rig.gateway.client(Binding::Rest);
    let in_context = |words| with(text(words), "message.contextId", "a b&c");
    let tasks = [
        sender.send(in_context("ask")).await,
        sender.send(in_context("hi")).await,
        sender.send(text("hi")).await,
    ];
    for client in rig.gateway.clients() {
        let list = async |filter| client.call("ListTasks", filter).await;
        let found = async |filter| ids(items(&list(filter).await["tasks"]));
        assert_eq!(found(json!({"contextId": "a b&c"})).await, ids(&tasks[..2]));
        assert_eq!(found(json!({"status": "TASK_STATE_COMPLETED"})).await, ids(&tasks[1..]));
        assert_eq!(
            found(json!({"contextId": "a b&c", "status": "TASK_STATE_COMPLETED"})).await,
            ids(&tasks[1..2])
        );
        assert_eq!(found(json!({"statusTimestampAfter": "2001-01-01T00:00:00+01:00"})).await, ids(&tasks));
        let none = list(json!({"statusTimestampAfter": "2999-01-01T00:00:00Z"})).await;
        assert_eq!(
            (&none["tasks"], &none["nextPageToken"], &none["totalSize"]),
            (&json!([]), &json!(""), &json!(0))
        );

        let first =
            async |options| list(with(options, "status", "TASK_STATE_COMPLETED")).await["tasks"][0].take();
        assert_eq!(answer(&first(json!({})).await), "");
        let task = first(json!({"includeArtifacts": "True", "historyLength": 0})).await;
        assert_eq!((&*answer(&task), items(&task["history"]).len()), ("hi", 0));
    }
}

#[tokio::test]
async fn pages_hold_each_task_once_while_new_ones_arrive() {
    let gateway = Gateway::demo().await;
    let clients = gateway.clients();
    let send = async || clients[0].send(text("summarize: One sentence.")).await;
    let mut tasks = Vec::new();
    for _ in 0..5 {
        tasks.push(send().await);
    }
    let (mut listed, mut token) = (Vec::new(), json!(""));
    for client in &clients {
        let mut page = client.call("ListTasks", json!({"pageSize": 2, "pageToken": token})).await;
        listed.extend_from_slice(items(&page["tasks"]));
        token = page["nextPageToken"].take();
        send().await;
    }
    assert_eq!((ids(&listed), token), (ids(&tasks), json!("")));
    assert!(
        listed.is_sorted_by(|a, b| a["status"]["timestamp"].as_str() >= b["status"]["timestamp"].as_str())
    );
}

#[tokio::test]
async fn a_page_fits_a_default_grpc_client() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let (client, mut listed, mut token) = (gateway.client(Binding::Grpc), 0, json!(""));
    for _ in 0..25 {
        client.send(text(&"x".repeat(200_000))).await;
    }
    while listed < 25 {
        let page = client.call("ListTasks", json!({"pageToken": token})).await;
        assert!(page.to_string().len() < 4 << 20 && !items(&page["tasks"]).is_empty());
        (listed, token) = (listed + items(&page["tasks"]).len(), page["nextPageToken"].clone());
    }
    assert_eq!(listed, 25);
}
