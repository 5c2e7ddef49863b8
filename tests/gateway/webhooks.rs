//! Webhook delivery, to receivers on loopback.

use std::time::{Duration, Instant};

use ::http::StatusCode;
use serde_json::json;

use crate::support::*;

async fn stage(more_settings: &str) -> (Gateway, Puppet, Receiver) {
    let puppet = Puppet::start().await;
    let settings = format!("agents.puppet.url = '{}'\n{ALLOW_LOOPBACK}{more_settings}", puppet.url);
    (Gateway::start(&settings).await, puppet, Receiver::start().await)
}

#[tokio::test]
async fn updates_arrive_in_order_on_every_binding() {
    let (gateway, puppet, mut receiver) = stage("").await;
    for client in gateway.clients() {
        puppet.release();
        let task = client.send(notifying(&receiver.url, "hold")).await;
        let (ids, bodies) = receiver.until("COMPLETED").await;
        assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
        assert_eq!(streamed_answer(&bodies), "one two");
        assert_eq!(bodies[bodies.len() - 1]["statusUpdate"]["taskId"], task["id"]);
    }
}

#[tokio::test]
async fn a_webhook_added_later_hears_what_follows_with_its_credentials() {
    let (gateway, puppet, mut receiver) = stage("").await;
    let client = gateway.client(Binding::Grpc);
    let task = client.send(immediately(text("hold"))).await;
    eventually(async || (answer(&client.get(&task).await) == "one ").then_some(())).await;
    let authentication = json!({"scheme": "Bearer", "credentials": "s3cret"});
    let url = format!("{}/hook?a=1#part", receiver.url);
    let config =
        json!({"taskId": task["id"], "url": url, "token": "t0ken", "authentication": authentication});
    client.call("CreateTaskPushNotificationConfig", config).await;
    puppet.release();

    let notification = receiver.next().await;
    assert_eq!(streamed_answer(std::slice::from_ref(&notification.body)), "two");
    assert_eq!(notification.uri, "/hook?a=1");
    for (name, value) in [
        ("authorization", "Bearer s3cret"),
        ("x-a2a-notification-token", "t0ken"),
        ("a2a-notification-token", "t0ken"),
        ("content-type", "application/a2a+json"),
        ("content-length", &notification.body.to_string().len().to_string()),
    ] {
        assert_eq!(notification.headers[name], value);
    }
}

#[tokio::test]
async fn a_webhook_from_a_0_3_client_gets_the_task_in_0_3() {
    let (gateway, _puppet, mut receiver) = stage("").await;
    let params = json!({
        "message": {"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "echo"}]},
        "configuration": {"pushNotificationConfig": {"url": receiver.url}},
    });
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params});
    let reply = http::post(&gateway.url, call).json().await;
    assert_eq!(reply["result"]["kind"], "task");
    assert_eq!(receiver.until("completed").await.1.last(), Some(&reply["result"]));
}

#[tokio::test]
async fn a_refused_notification_is_repeated_no_sooner_than_asked() {
    let (gateway, _puppet, mut receiver) = stage("").await;
    gateway.client(Binding::Rest).send(notifying(&receiver.url, "echo")).await;
    let (first, refused_at) = (receiver.next().await, Instant::now());
    let id = first.answer((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]));
    assert_eq!(receiver.until("COMPLETED").await.0[0], id);
    assert!(refused_at.elapsed() > Duration::from_millis(1900));
}

#[tokio::test]
async fn delivery_goes_on_after_a_crash() {
    let (gateway, puppet, mut receiver) = stage("").await;
    puppet.release();
    let client = gateway.client(Binding::JsonRpc);
    let task = client.send(notifying(&receiver.url, "hold")).await;
    let unanswered = receiver.next().await;
    client.until(&task, "COMPLETED").await;
    puppet.stop().await;

    let _gateway = gateway.crash_and_restart().await;
    let (ids, bodies) = receiver.until("COMPLETED").await;
    assert_eq!((ids[0], streamed_answer(&bodies)), (unanswered.id, "one two".into()));
}

#[tokio::test]
async fn dead_and_silent_receivers_hold_up_no_other() {
    let (gateway, _puppet, mut healthy) = stage("").await;
    let (mut silent, (_socket, dead)) = (Receiver::start().await, closed_port());
    let client = gateway.client(Binding::Rest);
    for url in [&silent.url, &dead].repeat(40) {
        client.send(notifying(url, "echo")).await;
    }
    let mut unanswered = Vec::new();
    for _ in 0..32 {
        unanswered.push(silent.next().await);
    }
    client.send(notifying(&healthy.url, "echo")).await;
    assert_eq!(streamed_answer(&healthy.until("COMPLETED").await.1), "echo");
    assert!(silent.is_quiet(), "it gets 32 requests at once, and none of them has timed out yet");
}

#[tokio::test]
async fn giving_up_makes_a_dead_letter_whose_replay_resumes() {
    let (gateway, puppet, mut receiver) = stage("attempts = 2").await;
    let elsewhere = Receiver::start().await;
    puppet.release();
    let task =
        gateway.client(Binding::Rest).send(notifying(&format!("{}/s3cret", receiver.url), "hold")).await;
    receiver.next().await;
    let missed = receiver.next().await.answer(StatusCode::INTERNAL_SERVER_ERROR);
    receiver.next().await.answer((StatusCode::TEMPORARY_REDIRECT, [("location", &*elsewhere.url)]));

    let (letter, path) = gateway.dead_letter().await;
    assert_eq!([&letter["kind"], &letter["webhookId"]], ["webhook_undeliverable", "hook"]);
    let reason = letter["reason"].as_str().unwrap();
    assert!(reason.contains("307") && !reason.contains("s3cret"), "{reason}");
    assert!(elsewhere.is_quiet());

    let gateway = gateway.crash_and_restart().await;
    assert_eq!(gateway.admin(&format!("POST {path}:replay")).json().await["taskId"], task["id"]);
    assert_eq!(receiver.until("COMPLETED").await.0[0], missed);
    assert!(gateway.dead_letters().await.is_empty());
}

#[tokio::test]
async fn discarding_a_dead_letter_skips_what_was_missed() {
    let (gateway, puppet, mut receiver) = stage("").await;
    let client = gateway.client(Binding::Rest);
    let task = client.send(notifying(&receiver.url, "hold")).await;
    receiver.next().await.answer(StatusCode::GONE);
    eventually(async || (answer(&client.get(&task).await) == "one ").then_some(())).await;
    gateway.admin(&format!("DELETE {}", gateway.dead_letter().await.1)).json().await;
    puppet.release();
    assert_eq!(streamed_answer(&receiver.until("COMPLETED").await.1), "two");
}

#[tokio::test]
async fn loopback_is_refused_unless_it_is_allowed() {
    let (gateway, receiver) = (Gateway::demo().await, Receiver::start().await);
    for client in gateway.clients() {
        let task = client.send(text("summarize")).await;
        for url in [receiver.url.clone(), receiver.url.replace("127.0.0.1", "localhost")] {
            client.fault("SendMessage", notifying(&url, "hi")).await.is("INVALID_PARAMS", "[push] allow");
            let config = json!({"taskId": task["id"], "url": url});
            client
                .fault("CreateTaskPushNotificationConfig", config)
                .await
                .is("INVALID_PARAMS", "[push] allow");
        }
    }
}

#[tokio::test]
async fn credentials_are_encrypted_and_wait_for_their_key() {
    let [old, new] = ["o", "n"].map(|letter| format!("'{}'", letter.repeat(32)));
    let (gateway, puppet, mut receiver) = stage("").await;
    let settings = std::fs::read_to_string(gateway.folder().join("gateway.toml")).unwrap();
    let restart = async |gateway: Gateway, keys: &str| {
        let settings = format!("{settings}encryption_keys = [{keys}]");
        std::fs::write(gateway.folder().join("gateway.toml"), settings).unwrap();
        gateway.crash_and_restart().await
    };
    let task = gateway.client(Binding::Rest).send(text("ask")).await;
    let config = |id: &str| {
        let authentication = json!({"scheme": "Bearer", "credentials": format!("{id}-s3cret")});
        let (url, token) = (&receiver.url, format!("{id}-t0ken"));
        json!({"taskId": task["id"], "id": id, "url": url, "token": token, "authentication": authentication})
    };
    let (plain, sealed) = (config("plain"), config("sealed"));
    gateway.client(Binding::Rest).call("CreateTaskPushNotificationConfig", plain.clone()).await;

    let gateway = restart(gateway, &old).await;
    let client = gateway.client(Binding::JsonRpc);
    assert_eq!(client.call("CreateTaskPushNotificationConfig", sealed.clone()).await, sealed);
    let listed = client.call("ListTaskPushNotificationConfigs", json!({"taskId": task["id"]})).await;
    assert_eq!(listed["configs"], json!([plain, sealed]));
    let files = std::fs::read_dir(gateway.folder()).unwrap().map(|file| std::fs::read(file.unwrap().path()));
    let stored = String::from_utf8_lossy(&files.flatten().flatten().collect::<Vec<_>>()).into_owned();
    assert!(
        stored.contains("plain-t0ken")
            && !stored.contains("sealed-t0ken")
            && !stored.contains("sealed-s3cret")
    );
    client.call("DeleteTaskPushNotificationConfig", json!({"taskId": task["id"], "id": "plain"})).await;

    let gateway = restart(gateway, &new).await;
    let client = gateway.client(Binding::JsonRpc);
    let fault =
        client.fault("GetTaskPushNotificationConfig", json!({"taskId": task["id"], "id": "sealed"})).await;
    assert!(fault.message.contains("encryption_keys"), "{fault:?}");
    client.send(with(text("echo"), "message.taskId", task["id"].clone())).await;
    let (letter, path) = gateway.dead_letter().await;
    assert!(
        letter["reason"].as_str().unwrap().contains("encryption_keys") && receiver.is_quiet(),
        "{letter}"
    );

    let gateway = restart(gateway, &format!("{new}, {old}")).await;
    gateway.admin(&format!("POST {path}:replay")).json().await;
    let headers = receiver.next().await.headers;
    assert_eq!(headers["authorization"], "Bearer sealed-s3cret");
    assert_eq!(headers["a2a-notification-token"], "sealed-t0ken");
    puppet.stop().await;
}
