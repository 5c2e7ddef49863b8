//! Weights, and addresses that leave the settings.

use super::*;

fn weighted(weights: &[(&str, u32)]) -> Value {
    json!({"url": weights.iter().map(|(url, weight)| json!({"url": url, "weight": weight})).collect::<Value>()})
}

#[tokio::test]
async fn new_conversations_go_by_weight_and_old_ones_stay() {
    let (v1, v2, gateway) =
        (Recorder::start().await, Recorder::start().await, Gateway::start("store = 'memory'").await);
    put(&gateway, "review", json!({"url": v1.url})).await;
    let client = review(&gateway);
    let context = client.send(text("hi")).await["contextId"].clone();

    put(&gateway, "review", weighted(&[(&v1.url, 9), (&v2.url, 1)])).await;
    for number in 0..200 {
        client.send(text("plain")).await;
        client.send(with(text("named"), "message.contextId", format!("context-{number}"))).await;
    }
    for kind in ["plain", "named"] {
        let count = v2.texts().iter().filter(|text| *text == kind).count();
        assert!((3..=45).contains(&count), "{count} of 200 {kind}");
    }

    let (_port, down) = closed_port();
    put(&gateway, "review", weighted(&[(&v1.url, 0), (&down, 1)])).await;
    client.fault("SendMessage", text("new")).await.is("UNAVAILABLE", "");
    assert_eq!(answer(&client.send(with(text("old"), "message.contextId", context)).await), v1.url);
}

#[tokio::test]
async fn each_address_has_its_own_figures() {
    let (v1, v2, gateway) = (Recorder::start().await, Recorder::start().await, Gateway::demo().await);
    put(&gateway, "review", weighted(&[(&v1.url, 1), (&v2.url, 0)])).await;
    for words in ["hi", "hi", "ask"] {
        review(&gateway).send(text(words)).await;
    }
    put(&gateway, "review", weighted(&[(&v1.url, 0), (&v2.url, 1)])).await;
    http::post(&gateway.at("/review/message:send"), text("crash")).send().await;

    let figures = |address: &Value| {
        json!([
            address["weight"],
            address["openTasks"],
            address["outcomes"]["completed"],
            address["outcomes"]["failed"]
        ])
    };
    let addresses = shown(&gateway, "review").await["addresses"].clone();
    assert_eq!(items(&addresses).iter().map(figures).collect::<Value>(), json!([[0, 1, 2, 0], [1, 0, 0, 1]]));
    assert!(addresses[0]["duration"]["p50"].is_f64());
    let metrics = gateway.admin("GET /metrics").send().await.text;
    for line in [
        format!(r#"a2a_replica_outcomes_total{{agent="review",outcome="failed",replica="{}/"}} 1"#, v2.url),
        format!(r#"a2a_replica_duration_seconds_count{{agent="review",replica="{}/"}} 3"#, v1.url),
        format!(r#"a2a_replica_open_tasks{{agent="review",replica="{}/"}} 1"#, v1.url),
    ] {
        assert!(metrics.contains(&line), "{line}");
    }
}

#[tokio::test]
async fn an_address_that_left_the_file_while_the_gateway_was_down_serves_its_tasks() {
    let (v1, v2) = (Puppet::start().await, Recorder::start().await);
    let file = |url: &str| format!("agents.review.url = '{url}'");
    let gateway = Gateway::start(&file(&v1.url)).await;
    let held = review(&gateway).send(immediately(text("hold"))).await;
    eventually(async || (answer(&review(&gateway).get(&held).await) == "one ").then_some(())).await;
    let asked = review(&gateway).send(text("ask")).await;

    let gateway = serve_logged(gateway.crash().await, &file(&v2.url), "info").await;
    let (client, log) = (review(&gateway), || std::fs::read_to_string(gateway.folder().join("log")).unwrap());
    let former = shown(&gateway, "review").await["addresses"][1].clone();
    assert_eq!((&former["former"], &former["openTasks"]), (&json!(true), &json!(2)));
    eventually(async || log().contains("open_tasks=2").then_some(())).await;
    let in_old_context = with(text("hi"), "message.contextId", asked["contextId"].clone());
    assert_eq!(answer(&client.send(in_old_context).await), v2.url);

    assert_eq!(answer(&client.send(answer_to(&asked, "yes")).await), "yes");
    v1.release();
    eventually(async || (answer(&client.get(&held).await) == "one two").then_some(())).await;
    eventually(async || log().contains("has no open task any more").then_some(())).await;
    assert_eq!(items(&shown(&gateway, "review").await["addresses"]).len(), 1);
}

#[tokio::test]
async fn a_former_address_of_the_file_gets_only_credentials_that_it_has_had() {
    let (v1, v2) = (Recorder::start().await, Recorder::start().await);
    let file = |url: &str, more: &str| format!("[agents.review]\nurl = '{url}'\n{more}");
    for (now, expected) in [
        ("headers.X-Key = 'old-secret'", "old-secret"),
        ("headers.X-Key = 'new-secret'", ""),
        ("forward_headers = ['X-Key']", ""),
    ] {
        let gateway = Gateway::start(&file(&v1.url, "headers.X-Key = 'old-secret'")).await;
        let asked = review(&gateway).send(text("ask")).await;
        let gateway = serve_logged(gateway.crash().await, &file(&v2.url, now), "error").await;
        let follow_up = http::post(&gateway.at("/review/message:send"), answer_to(&asked, "yes"));
        assert_eq!(answer(&follow_up.header("x-key", "the caller's").json().await["task"]), v1.url);
        assert_eq!(v1.last_key(), expected, "{now}");
        for store in ["a2a-gateway.db", "a2a-gateway.db-wal"] {
            let bytes = std::fs::read(gateway.folder().join(store)).unwrap();
            assert!(memchr::memmem::find(&bytes, b"-secret").is_none());
        }
    }
}
