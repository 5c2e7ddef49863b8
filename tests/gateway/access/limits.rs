//! What one caller, address or agent may use up.

use serde_json::json;

use super::*;

#[tokio::test]
async fn a_rate_is_one_callers_on_all_bindings_together() {
    let gateway = Gateway::start(&format!("{KEYS}[limits]\nrequests_per_second = 0.001\nburst = 3")).await;
    for caller in ["ann", "bob"] {
        let clients = gateway.clients().map(|client| acting_as(caller, &client));
        for client in &clients {
            client.call("ListTasks", json!({})).await;
        }
        for client in &clients {
            client.fault("ListTasks", json!({})).await.is("RATE_LIMITED", "per second");
        }
    }
    let response = http::post(&gateway.url, "{}").header("x-api-key", "key-of-ann").send().await;
    let wait: u32 = response.header("retry-after").parse().unwrap();
    assert!(response.status == 429 && (500..=1000).contains(&wait), "{response:?}");
}

#[tokio::test]
async fn failed_logins_are_limited_but_lock_nobody_out() {
    let gateway = Gateway::start(&format!("{KEYS}[limits]\nfailed_logins_per_minute = 1")).await;
    assert_eq!(get_with_token(&gateway, "guess").await.status, 401);
    eventually(async || (get_with_token(&gateway, "guess").await.status == 429).then_some(())).await;
    assert_eq!(get_with_token(&gateway, "key-of-bob").await.status, 200);
    assert_eq!(http::get(&gateway.at("/tasks")).send().await.status, 401);
}

#[tokio::test]
async fn anonymous_callers_go_by_the_address_that_a_trusted_proxy_gives() {
    let limits = "auth.anonymous = true\nlimits = { requests_per_second = 0.001, burst = 4 }";
    for (proxies, is_believed) in [("['127.0.0.0/8']", true), ("[]", false)] {
        let gateway = Gateway::start(&format!("trusted_proxies = {proxies}\n{limits}")).await;
        let from = |address| gateway.client(Binding::Rest).with_header("x-forwarded-for", address);
        let (first, second, params) = (from("192.0.2.1"), from("192.0.2.2"), text("summarize: Hi."));
        let task = first.send(params.clone()).await;
        assert_eq!(second.send(params).await["id"] != task["id"], is_believed);

        first.fault("ListTasks", json!({})).await.is("INVALID_PARAMS", "contextId");
        assert_eq!(first.call("ListTasks", json!({"contextId": task["contextId"]})).await["totalSize"], 1);
        let reason = if is_believed { "INVALID_PARAMS" } else { "RATE_LIMITED" };
        second.fault("ListTasks", json!({})).await.is(reason, "");
    }
}

#[tokio::test]
async fn tasks_streams_sizes_and_an_agents_queue_have_limits() {
    let puppet = Puppet::start().await;
    let limits = "[limits]\nopen_tasks = 2\nstreams = 1\nmessage_size = '2KiB'";
    let gateway = guarded(&puppet, &format!("concurrency = 1\nqueue = 2\n{limits}")).await;
    let (ann, hold) = (acting_as("ann", &gateway.client(Binding::Rest)), || immediately(text("hold")));
    let working = ann.until(&ann.send(hold()).await, "WORKING").await;
    let queued = ann.send(hold()).await;
    acting_as("bob", &ann).send(hold()).await;
    let mut stream = ann.open("SubscribeToTask", json!({"id": working["id"]})).await;
    stream.next().await;

    for client in gateway.clients() {
        let (ann, bob) = (acting_as("ann", &client), acting_as("bob", &client));
        ann.fault("SendMessage", hold()).await.is("RATE_LIMITED", "2 open tasks");
        ann.fault("SubscribeToTask", json!({"id": queued["id"]})).await.is("RATE_LIMITED", "1 open streams");
        bob.fault("SendMessage", hold()).await.is("UNAVAILABLE", "queue is full");
        bob.fault("SendMessage", text(&"a".repeat(2048))).await.is("REQUEST_TOO_LARGE", "2048 bytes");
    }
    assert_eq!(state(&ann.get(&queued).await), "SUBMITTED");
}
