//! The admin API: dead letters and erasure.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

fn task_ids(page: &Value) -> Vec<&Value> {
    items(&page["deadLetters"]).iter().map(|letter| &letter["taskId"]).collect()
}

#[tokio::test]
async fn failed_tasks_are_listed_filtered_and_grouped() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let mut ids = Vec::new();
    for (agent, words) in [("rest", "fail"), ("grpc", "fail"), ("rest", "fail"), ("rest", "echo")] {
        ids.push(gateway.client(Binding::Rest).of_agent(agent).send(text(words)).await["id"].take());
    }
    let get = async |path: &str| gateway.admin(&format!("GET /api/dead-letters{path}")).json().await;

    let first = get("?pageSize=2").await;
    let last = get(&format!("?pageSize=2&pageToken={}", first["nextPageToken"].as_str().unwrap())).await;
    assert_eq!((task_ids(&first), task_ids(&last)), (vec![&ids[2], &ids[1]], vec![&ids[0]]));
    assert_eq!(last["nextPageToken"], "");
    assert_eq!(task_ids(&get("?agent=grpc&kind=agent_failed&since=2020-01-01T00:00:00Z").await), [&ids[1]]);
    for none in ["?kind=timed_out", "?until=2020-01-01T00:00:00Z", "?caller=nobody"] {
        assert_eq!(get(none).await["deadLetters"], json!([]));
    }

    let (letter, path) = gateway.dead_letter().await;
    assert!(letter["reason"].as_str().unwrap().contains("as told"), "{letter}");
    let mut whole = gateway.admin(&format!("GET {path}")).json().await;
    let added = ["firstTaskId", "contextId"].map(|key| whole.as_object_mut().unwrap().remove(key).unwrap());
    assert_eq!((&whole, &added[0]), (&letter, &letter["taskId"]));

    let group = |agent, count| json!({"start": "1970-01-01T00:00:00.000Z", "agent": agent, "kind": "agent_failed", "count": count});
    assert_eq!(
        get("/groups?intervalSeconds=4000000000").await["groups"],
        json!([group("grpc", 1), group("rest", 2)])
    );
}

#[tokio::test]
async fn a_letter_is_replayed_once_however_often_it_is_asked_for() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let client = gateway.client(Binding::JsonRpc);
    let failed = client.send(text("fail again")).await;
    let (_, path) = gateway.dead_letter().await;

    let mut replies = join_all((0..10).map(|_| gateway.admin(&format!("POST {path}:replay")).send())).await;
    replies.retain(|reply| reply.status != 404);
    let [replayed] = &replies[..] else { panic!("{replies:?}") };
    let rerun = client.until(&json!({"id": replayed.json()["taskId"]}), "FAILED").await;
    assert_ne!(rerun["id"], failed["id"]);
    assert_eq!(text_of(&rerun["history"][0]), "fail again");
    assert_eq!(client.call("ListTasks", json!({})).await["totalSize"], 2);

    gateway.admin(&format!("DELETE {}", gateway.dead_letter().await.1)).json().await;
    assert!(gateway.dead_letters().await.is_empty());
    assert_eq!(client.get(&rerun).await, rerun);
}

#[tokio::test]
async fn an_erased_task_is_gone_with_its_letter_and_its_retry_key() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let (client, params) = (gateway.client(Binding::Rest), text("fail"));
    let (task, kept) = (client.send(params.clone()).await, client.send(text("echo")).await);
    let erase = format!("DELETE /api/tasks/{}", task["id"].as_str().unwrap());
    assert_eq!(gateway.admin(&erase).json().await, json!({"erased": 1}));
    assert_eq!(gateway.admin(&erase).send().await.status, 404);

    client.fault("GetTask", json!({"id": task["id"]})).await.is("TASK_NOT_FOUND", "");
    assert!(gateway.dead_letters().await.is_empty());
    assert_ne!(client.send(params).await["id"], task["id"]);
    assert_eq!(client.get(&kept).await, kept);
}

#[tokio::test]
async fn erasing_a_caller_covers_every_agent_and_ends_streams() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let client = gateway.client(Binding::Rest);
    client.of_agent("grpc").send(text("echo")).await;
    let mut stream = client.open("SendStreamingMessage", text("hold")).await;
    stream.next().await;

    assert_eq!(gateway.admin("DELETE /api/tasks?caller=another").json().await["erased"], 0);
    assert_eq!(gateway.admin("DELETE /api/tasks?anonymous=true").json().await["erased"], 2);
    stream.fault().await.is("TASK_NOT_FOUND", "");
    assert_eq!(client.call("ListTasks", json!({})).await["totalSize"], 0);
}

#[tokio::test]
async fn bad_requests_get_json_that_names_the_cause() {
    let gateway = Gateway::demo().await;
    for (request, status, cause) in [
        ("GET /api/dead-letters?agnet=demo", 400, "agnet"),
        ("GET /api/dead-letters?agent=a&agent=b", 400, "twice"),
        ("GET /api/dead-letters?kind=bad", 400, "timed_out"),
        ("GET /api/dead-letters?since=yesterday", 400, "since"),
        ("GET /api/dead-letters?pageSize=0", 400, "pageSize"),
        ("GET /api/dead-letters?pageToken=x", 400, "pageToken"),
        ("GET /api/dead-letters/groups?intervalSeconds=0", 400, "intervalSeconds"),
        ("GET /api/dead-letters/%FF", 400, "UTF-8"),
        ("POST /api/dead-letters/1", 404, ":replay"),
        ("POST /api/dead-letters/1:replay", 404, "no such dead letter"),
        ("DELETE /api/dead-letters/x", 404, "no such dead letter"),
        ("DELETE /api/tasks", 400, "caller"),
        ("DELETE /api/tasks?caller=", 400, "caller"),
        ("DELETE /api/tasks/x", 404, "task not found"),
        ("PUT /api/dead-letters", 405, "method"),
        ("GET /api/nothing", 404, "path"),
    ] {
        let response = gateway.admin(request).send().await;
        let error = &response.json()["error"];
        assert_eq!((response.status, &error["code"]), (status, &status.into()), "{request}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{request}: {error}");
    }
}

#[tokio::test]
async fn a_cancel_or_an_erasure_that_has_no_effect_says_why() {
    let puppet = Puppet::start().await;
    let gateway =
        Gateway::start(&format!("agents.a = {{ url = '{}', forward_headers = ['X-Token'] }}", puppet.url))
            .await;
    let client = gateway.client(Binding::Rest).with_header("x-token", "secret");
    let task = client.send(immediately(text("hold"))).await;
    eventually(async || (answer(&client.get(&task).await) == "one ").then_some(())).await;

    // The header's value does not outlast the process.
    let gateway = gateway.crash_and_restart().await;
    let cancel = format!("POST /api/tasks/{}:cancel", task["id"].as_str().unwrap());
    let canceled = gateway.admin(&cancel).send().await;
    assert!(canceled.status == 503 && canceled.text.contains("credentials (x-token)"), "{}", canceled.text);

    let erased = gateway.admin("DELETE /api/tasks?caller=corp").json().await;
    assert!(erased["note"].as_str().unwrap().ends_with(r#""corp"; in a URL, write # as %23"#), "{erased}");
}
