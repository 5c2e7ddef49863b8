//! Agents that fail: what their clients and their operators are told.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::response::IntoResponse;

use super::*;

async fn health(gateway: &Gateway) -> (String, String) {
    let agent = gateway.admin("GET /api/agents").json().await["agents"][0].take();
    ["health", "problem"].map(|key| agent[key].as_str().unwrap_or_default().to_owned()).into()
}

#[tokio::test]
async fn a_client_on_any_binding_is_told_which_outcome_it_was() {
    let agent = Agent::start(card(), |heard| match &*heard.words() {
        "not_delivered" => ([("retry-after", "1")], http_status(503)).into_response(),
        "refused" => error(-32602, "no"),
        "unknown" => error(-32603, "it crashed"),
        "silent" => http_status(504),
        _ => error(-32001, "no such task"),
    });
    let gateway = agent.await.gateway().await;
    for outcome in ["not_delivered", "refused", "unknown"] {
        let rest = http::post(&gateway.at("/message:send"), text(outcome)).send().await;
        assert_eq!(rest.json()["error"]["details"][0]["metadata"], json!({"outcome": outcome}));
        for client in gateway.clients() {
            for method in ["SendMessage", "SendStreamingMessage"] {
                assert_eq!(client.open(method, text(outcome)).await.headers["a2a-outcome"], outcome);
            }
        }
    }
    let task = gateway.client(Binding::Rest).send(text("silent")).await;
    assert_eq!(
        (state(&task), &task["status"]["message"]["metadata"]["outcome"]),
        ("FAILED", &json!("unknown"))
    );
    let reason = gateway.dead_letter().await.0["reason"].take();
    assert!(reason.as_str().unwrap().contains("HTTP 504"), "{reason}");
}

#[tokio::test]
async fn an_agent_that_fails_every_call_is_never_up() {
    type Answer = fn() -> Response;
    let answers: [(Answer, &str, &str); 6] = [
        (|| http_status(502), "down", "502"),
        (|| http_status(503), "down", "503"),
        (|| http_status(400), "degraded", "400"),
        (|| http_status(401), "degraded", "401"),
        (|| error(-32603, "it crashed"), "degraded", "INTERNAL_ERROR"),
        (|| sse(&[json!({"task": task("FAILED")})]), "degraded", "turns failed"),
    ];
    for (answer, expected, words) in answers {
        let gateway = Agent::start(card(), move |_| answer()).await.gateway().await;
        for _ in 0..3 {
            http::post(&gateway.at("/message:send"), text("hi")).send().await;
        }
        let (health, problem) =
            eventually(async || Some(health(&gateway).await).filter(|it| it.0 != "unknown")).await;
        assert!(health == expected && problem.contains(words), "{health}: {problem}");
        assert!(gateway.admin("GET /metrics").send().await.text.contains("a2a_agent_up{agent=\"field\"} 0"));
    }
}

#[tokio::test]
async fn the_last_good_card_outlives_a_restart_and_a_queued_message_shows_what_it_waits_for() {
    let is_away = Arc::new(AtomicBool::new(false));
    let has_left = is_away.clone();
    let agent = Agent::bare(move |heard| match has_left.load(Relaxed) {
        true => http_status(502),
        false if heard.target == CARD_PATH => plain(&card()),
        false => sse(&[done("ok")]),
    });
    let gateway = Gateway::fronting(&agent.await.url).await;
    gateway.client(Binding::Rest).send(text("hi")).await;
    is_away.store(true, Relaxed);
    let mut gateway = gateway.crash_and_restart().await;
    assert!(gateway.printed("agent remote").await.contains("not ready"));
    assert_eq!(http::get(&gateway.at(CARD_PATH)).json().await["name"], "field");

    let queued = gateway.client(Binding::Rest).send(immediately(text("hi"))).await;
    let is_counted = async || {
        gateway.admin("GET /metrics").send().await.text.contains("a2a_queued_messages{agent=\"remote\"} 1")
    };
    eventually(async || is_counted().await.then_some(())).await;
    let listed = gateway.admin("GET /api/tasks").json().await["tasks"][0].take();
    assert!(
        listed["id"] == queued["id"] && listed["waitingFor"].as_str().unwrap().contains("the agent"),
        "{listed}"
    );

    let fail = format!("POST /api/tasks/{}:fail", queued["id"].as_str().unwrap());
    assert_eq!(gateway.admin(&fail).json().await, json!({"state": "TASK_STATE_FAILED"}));
    assert_eq!(gateway.admin(&fail).send().await.status, 400);
    let failed = gateway.client(Binding::Rest).get(&queued).await;
    assert_eq!(failed["status"]["message"]["metadata"]["outcome"], "not_delivered");
}

#[tokio::test]
async fn letters_are_replayed_oldest_first_and_a_refusal_holds_up_only_its_own_context() {
    let is_fixed = Arc::new(AtomicBool::new(false));
    let flag = is_fixed.clone();
    let agent = Agent::start(card(), move |heard| match &*heard.words() {
        _ if !flag.load(Relaxed) => sse(&[json!({"task": task("FAILED")})]),
        "b1" => error(-32602, "no"),
        _ => sse(&[done("ok")]),
    });
    let agent = agent.await;
    let gateway = agent.gateway().await;
    for words in ["a1", "b1", "a2", "b2", "a3"] {
        gateway.client(Binding::Rest).send(with(text(words), "message.contextId", &words[..1])).await;
    }
    is_fixed.store(true, Relaxed);
    let newest_first =
        gateway.dead_letters().await.into_iter().map(|it| it["id"].as_str().unwrap().to_owned());
    let mut replay = command(gateway.folder());
    replay.args(["dead-letters", "replay", "--admin-url", &gateway.admin_url]).args(newest_first);
    let output = patiently(replay.output()).await.unwrap();

    let replayed: Vec<_> = agent.heard("Send")[5..].iter().map(Heard::words).collect();
    assert_eq!(replayed, ["a1", "b1", "a2", "a3"]);
    assert_eq!((output.status.code(), gateway.dead_letters().await.len()), (Some(5), 2));
}

#[tokio::test]
async fn the_debug_log_follows_a_task_from_start_to_end_without_its_content() {
    let agent =
        Agent::streaming(vec![opening(), chunk("secret answer"), status("COMPLETED")], task("WORKING")).await;
    let folder = tempfile::TempDir::new().unwrap();
    let (log, mut serve) = (folder.path().join("log"), command(folder.path()));
    serve.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--admin-listen=127.0.0.1:0",
        &format!("--agent=a={}", agent.url),
    ]);
    serve.env("RUST_LOG", "a2a_gateway=debug").stderr(Stdio::from(std::fs::File::create(&log).unwrap()));
    let gateway = Gateway::run(serve, folder).await;
    let task = gateway.client(Binding::Rest).send(text("secret question")).await;

    let log = std::fs::read_to_string(log).unwrap();
    let lines = log.lines().filter(|line| line.contains(task["id"].as_str().unwrap()));
    let phases: Vec<_> = lines.filter_map(|line| line.split(" to=\"").nth(1)?.split('"').next()).collect();
    assert_eq!(
        phases,
        [
            "queued",
            "storing",
            "sending",
            "streaming",
            "reading the stream to its end",
            "reading the result",
            "ended"
        ]
    );
    assert!(!log.contains("secret"), "{log}");
}
