//! Every operation, from every client binding to every agent binding.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn every_kind_of_part_comes_back_as_sent() {
    let rig = Rig::start().await;
    let parts = json!([
        {"text": "héllo\n\u{2028}", "metadata": {"kind": "x"}},
        {"raw": "AP8Q", "filename": "a.bin", "mediaType": "application/octet-stream"},
        {"url": "https://files.example/a.txt"},
        {"data": {"n": 1, "list": [null, 1.5, "x"]}},
        {"data": null},
    ]);
    for client in rig.pairs() {
        let task = client.send(message(parts.clone())).await;
        assert_eq!((state(&task), &task["artifacts"][0]["parts"]), ("COMPLETED", &parts));
        assert_eq!(client.get(&task).await, task);
    }
}

#[tokio::test]
async fn a_stream_opens_with_the_task_and_ends_with_the_turn() {
    let rig = Rig::start().await;
    for client in rig.pairs() {
        let mut stream = client.open("SendStreamingMessage", text("hold")).await;
        let first = stream.next().await;
        assert!(first["task"]["id"].is_string(), "{first}");
        rig.puppet.release();
        let events = [vec![first], stream.rest().await].concat();
        assert_eq!((&*streamed_answer(&events), state(events.last().unwrap())), ("one two", "COMPLETED"));
    }
}

#[tokio::test]
async fn a_task_that_asks_takes_a_second_turn() {
    let rig = Rig::start().await;
    for client in rig.pairs() {
        let asking = client.send(text("ask")).await;
        assert_eq!((state(&asking), &*text_of(&asking["status"]["message"])), ("INPUT_REQUIRED", "what?"));
        let done = client.send(with(text("this"), "message.taskId", asking["id"].clone())).await;
        assert_eq!((&done["id"], state(&done), &*answer(&done)), (&asking["id"], "COMPLETED", "this"));
        let latest = client.call("GetTask", json!({"id": done["id"], "historyLength": 1})).await;
        assert_eq!(items(&latest["history"]).iter().map(text_of).collect::<Vec<_>>(), ["this"]);
    }
}

#[tokio::test]
async fn a_bare_message_is_passed_on() {
    let rig = Rig::start().await;
    for client in rig.pairs() {
        assert_eq!(text_of(&client.call("SendMessage", text("reply")).await["message"]), "hello");
    }
}

#[tokio::test]
async fn a_working_task_can_be_canceled_and_a_finished_one_cannot() {
    let rig = Rig::start().await;
    for client in rig.pairs() {
        let task = client.send(immediately(text("hold"))).await;
        client.until(&task, "WORKING").await;
        assert_eq!(state(&client.call("CancelTask", json!({"id": task["id"]})).await), "CANCELED");
        let done = client.send(text("hi")).await;
        client.fault("CancelTask", json!({"id": done["id"]})).await.is("TASK_NOT_CANCELABLE", "");
    }
}

#[tokio::test]
async fn a_task_made_over_grpc_is_read_over_rest_and_followed_over_json_rpc() {
    let rig = Rig::start().await;
    let [json_rpc, rest, grpc] = rig.gateway.clients();
    let task = grpc.send(immediately(text("hold"))).await;
    rest.until(&task, "WORKING").await;
    let following = json_rpc.open("SubscribeToTask", json!({"id": task["id"]})).await;
    rig.puppet.release();
    let events = following.rest().await;
    assert_eq!((&*streamed_answer(&events), state(events.last().unwrap())), ("one two", "COMPLETED"));
}

#[tokio::test]
async fn a_stream_resumes_after_its_last_event_id_on_any_binding() {
    let rig = Rig::start().await;
    let clients = rig.gateway.clients();
    let mut stream = clients[0].open("SendStreamingMessage", text("hold")).await;
    let mut seen = vec![stream.next().await];
    while streamed_answer(&seen).is_empty() {
        seen.push(stream.next().await);
    }
    let (task, position) = (&seen[0]["task"], stream.last_id.unwrap().to_string());
    drop(stream);
    rig.puppet.release();
    clients[0].until(task, "COMPLETED").await;
    for client in clients {
        let client = client.with_header("last-event-id", &position);
        let events = client.open("SubscribeToTask", json!({"id": task["id"]})).await.rest().await;
        assert_eq!((&*streamed_answer(&events[..1]), &*streamed_answer(&events[1..])), ("one ", "two"));
    }
}

#[tokio::test]
async fn a_retry_on_another_binding_is_marked_as_replayed() {
    let (gateway, params) = (Gateway::demo().await, text("summarize: One sentence."));
    let task = gateway.client(Binding::Rest).send(params.clone()).await;
    for client in gateway.clients() {
        for method in ["SendMessage", "SendStreamingMessage"] {
            let mut again = client.open(method, params.clone()).await;
            assert_eq!(again.headers["a2a-replayed"], "true");
            assert_eq!(again.next().await["task"]["id"], task["id"]);
        }
    }
}

#[tokio::test]
async fn fifty_copies_of_a_message_at_once_start_one_task() {
    let (gateway, params) = (Gateway::demo().await, text("summarize: One sentence."));
    let clients = gateway.clients();
    let send = async |client: &Client| {
        let mut answer = client.open("SendMessage", params.clone()).await;
        (answer.headers.contains_key("a2a-replayed"), answer.next().await)
    };
    let answers = futures_util::future::join_all(clients.iter().cycle().take(50).map(send)).await;
    assert_eq!(answers.iter().filter(|(is_replayed, _)| !is_replayed).count(), 1);
    assert!(answers.iter().all(|(_, answer)| *answer == answers[0].1));
    assert_eq!(clients[0].call("ListTasks", json!({})).await["totalSize"], 1);
}

#[tokio::test]
async fn extensions_go_both_ways_under_either_name() {
    let rig = Rig::start().await;
    for client in rig.pairs() {
        let client = client
            .with_header("a2a-extensions", "urn:a, urn:b")
            .with_header("x-a2a-extensions", "urn:b,urn:c");
        let headers = client.open("SendMessage", text("hi")).await.headers;
        assert_eq!([&headers["a2a-extensions"], &headers["x-a2a-extensions"]], ["urn:a,urn:b,urn:c"; 2]);
    }
}

#[tokio::test]
async fn webhooks_are_created_read_listed_and_deleted() {
    let gateway = Gateway::start("push.allow = ['127.0.0.1/32']").await;
    let (_socket, url) = closed_port();
    for client in gateway.clients() {
        let task = client.send(text("summarize: One sentence.")).await;
        let key = json!({"taskId": task["id"], "id": "a/b c%"});
        let created = client.call("CreateTaskPushNotificationConfig", with(key.clone(), "url", &*url)).await;
        assert_eq!(client.call("GetTaskPushNotificationConfig", key.clone()).await, created);
        let list =
            async || client.call("ListTaskPushNotificationConfigs", json!({"taskId": task["id"]})).await;
        assert_eq!(items(&list().await["configs"]), [created]);
        assert_eq!(client.call("DeleteTaskPushNotificationConfig", key).await, json!({}));
        assert!(items(&list().await["configs"]).is_empty());
    }
}

#[tokio::test]
async fn one_agents_task_is_missing_at_another() {
    let rig = Rig::start().await;
    for client in rig.gateway.clients() {
        let id = json!({"id": client.of_agent("rest").send(text("hi")).await["id"]});
        client.of_agent("grpc").fault("GetTask", id.clone()).await.is("TASK_NOT_FOUND", "");
        assert_eq!(answer(&client.with_header("a2a-agent", "rest").call("GetTask", id).await), "hi");
    }
}
