//! The parts of the admin API that the console's pages are made from: search, results, traffic and quotas.

use base64_simd::STANDARD;
use serde_json::{Value, json};

use crate::support::*;

async fn found(gateway: &Gateway, query: &str) -> Vec<Value> {
    let page = gateway.admin(&format!("GET /api/tasks?{query}")).json().await;
    assert_eq!(page["totalSize"], items(&page["tasks"]).len(), "{page}");
    items(&page["tasks"]).iter().map(|task| task["id"].clone()).collect()
}

async fn read(gateway: &Gateway, task: &Value, rest: &str) -> Value {
    gateway.admin(&format!("GET /api/tasks/{}{rest}", task["id"].as_str().unwrap())).json().await
}

#[tokio::test]
async fn a_task_is_found_by_part_of_any_id_or_name_and_by_its_time() {
    let puppet = Puppet::start().await;
    let keys = "auth.keys = [{ caller = 'Ann.Lee', key = 'a' }, { caller = 'bob', key = 'b' }]";
    let gateway = Gateway::start(&format!("agents.review.url = '{}'\n{keys}", puppet.url)).await;
    let client = |key| gateway.client(Binding::Rest).of_agent("review").with_header("x-api-key", key);
    let asked = client("a").send(with(text("ask"), "message.messageId", "Order-17")).await;
    let answer =
        with(with(text("yes"), "message.messageId", "order-170"), "message.taskId", asked["id"].clone());
    client("a").send(answer).await;
    let (other, shown) = (client("b").send(text("hello")).await, read(&gateway, &asked, "").await);
    assert_eq!(shown["messageIds"], json!(["Order-17", "order-170"]));

    let gateway = gateway.crash_and_restart().await;
    let end = |id: &Value| id.as_str().unwrap()[24..].to_uppercase();
    for query in [
        format!("q=%20%E2%80%A6{}", end(&asked["id"])),
        format!("q={}", asked["id"].as_str().unwrap()),
        format!("q={}", end(&asked["contextId"])),
        format!("q={}", end(&shown["atAgent"]["taskId"])),
        "q=ORDER-1".to_owned(),
        "q=n.l&agent=review&state=completed".to_owned(),
        "messageId=Order-17".to_owned(),
        "messageId=order-170".to_owned(),
    ] {
        assert_eq!(found(&gateway, &query).await, [asked["id"].clone()], "{query}");
    }
    for query in ["messageId=order-17", "q=b.b", "q=ann&caller=bob", "q=ann&state=failed", "until=2020-01-01"]
    {
        assert_eq!(found(&gateway, query).await, [Value::Null; 0], "{query}");
    }
    let created = read(&gateway, &other, "").await["created"].as_str().unwrap().to_owned();
    assert_eq!(found(&gateway, &format!("since={created}")).await, [other["id"].clone()]);
    assert_eq!(found(&gateway, &format!("until={created}")).await, [asked["id"].clone()]);

    let first = gateway.admin("GET /api/tasks?q=review&pageSize=1").json().await;
    let token = first["nextPageToken"].as_str().unwrap();
    let last = gateway.admin(&format!("GET /api/tasks?q=review&pageSize=1&pageToken={token}")).json().await;
    assert_eq!([&first["tasks"][0]["id"], &last["tasks"][0]["id"]], [&other["id"], &asked["id"]]);
    assert_eq!((&first["totalSize"], &last["nextPageToken"]), (&Value::Null, &json!("")));
}

#[tokio::test]
async fn previews_are_for_those_who_may_read_content_and_a_team_finds_only_its_own() {
    let puppet = Puppet::start().await;
    let users = "admin.users = [{ name = 'v', token = 'v', role = 'viewer' },
        { name = 's', token = 's', role = 'support', agents = ['ours'] }]";
    let url = &puppet.url;
    let gateway =
        Gateway::start(&format!("agents.ours.url = '{url}'\nagents.theirs.url = '{url}'\n{users}")).await;
    let client = |agent| gateway.client(Binding::Rest).of_agent(agent);
    let theirs = client("theirs").send(text("secret")).await;
    client("ours").send(text(&format!(" one\n\ttwo {}", "é".repeat(1000)))).await;
    client("ours").send(message(json!([{"raw": "AAAA", "filename": "a.png"}, {"data": {"b": 1}}]))).await;

    let previews = async |token, query: &str| {
        let page = gateway.admin_as(token, &format!("GET /api/tasks?preview=true&{query}")).json().await;
        Value::from_iter(items(&page["tasks"]).iter().map(|task| task["preview"].clone()))
    };
    assert_eq!(previews("v", "").await, json!([null, null, null]));
    for query in ["", "since=2020-01-01"] {
        assert_eq!(
            previews("s", query).await,
            json!([r#"a.png {"b":1}"#, format!("one two {}", "é".repeat(192))])
        );
    }
    assert_eq!(previews("s", &format!("q={}", theirs["id"].as_str().unwrap())).await, json!([]));
}

#[tokio::test]
async fn a_result_has_whole_files_and_its_log_comes_in_pages() {
    let Rig { gateway, puppet: _puppet } = Rig::start().await;
    let client = gateway.client(Binding::Rest).of_agent("rest");
    let chunk = |text: String| json!({"raw": STANDARD.encode_to_string(text), "filename": "a.html"});
    let parts =
        json!([{"text": "echo"}, chunk("a".repeat(40_000)), chunk("b".into()), {"url": "http://a/b"}]);
    let task = client.send(message(parts)).await;

    let result = read(&gateway, &task, "/result").await;
    let parts = items(&result["task"]["artifacts"][0]["parts"]);
    assert_eq!((parts.len(), &parts[2]["url"], &result["reply"]), (3, &json!("http://a/b"), &Value::Null));
    let (name, size) = parts[1]["url"].as_str().unwrap()["gateway:".len()..].split_once('/').unwrap();
    let path = format!("GET /api/tasks/{}", task["id"].as_str().unwrap());
    let file = gateway.admin(&format!("{path}/files/{name}")).send().await;
    assert_eq!((size, file.header("content-type")), ("40001", "application/octet-stream"));
    assert_eq!(file.text, "a".repeat(40_000) + "b");
    assert_eq!(gateway.admin(&format!("{path}/files/AAAA")).send().await.status, 404);

    let page = async |after: u64| gateway.admin(&format!("{path}/events?after={after}")).send().await.text;
    let (whole, end) = (page(0).await, result["position"].as_u64().unwrap());
    assert!(whole.len() < 10_000 && whole.contains("gateway:/40000"), "{whole}");
    assert_eq!(whole.lines().count() as u64, end);
    assert_eq!(page(2).await.lines().collect::<Vec<_>>(), whole.lines().skip(2).collect::<Vec<_>>());
    assert_eq!([page(end).await, page(u64::MAX).await], ["", ""]);
}

#[tokio::test]
async fn the_playground_is_answered_before_the_agent_and_its_retry_runs_once() {
    let Rig { gateway, puppet } = Rig::start().await;
    let send = async |body: &Value| {
        gateway.admin("POST /api/agents/rest/message:send").body(body.to_string()).json().await
    };
    let waiting = text("wait");
    let first = send(&waiting).await;
    assert_eq!(send(&waiting).await, first);
    puppet.release();
    let task = json!({"id": first["taskId"]});
    // Without authentication a client can go on with it.
    gateway.client(Binding::Rest).of_agent("rest").until(&task, "COMPLETED").await;
    assert_eq!(found(&gateway, "").await, [task["id"].clone()]);
}

#[tokio::test]
async fn a_bare_reply_and_a_refusal_are_listed_with_what_came_of_them() {
    let (puppet, (_port, away)) = (Puppet::start().await, closed_port());
    let gateway =
        Gateway::start(&format!("agents.up.url = '{}'\nagents.away.url = '{away}'", puppet.url)).await;
    gateway.client(Binding::Rest).of_agent("up").call("SendMessage", text("reply")).await;
    gateway.client(Binding::Rest).of_agent("away").fault("SendMessage", text("hello")).await;
    let tasks = gateway.admin("GET /api/tasks?since=2020-01-01").json().await["tasks"].take();
    assert_eq!([&tasks[0]["listed"], &tasks[1]["listed"]], [false, false]);

    let (refused, replied) =
        (read(&gateway, &tasks[0], "/result").await, read(&gateway, &tasks[1], "/result").await);
    assert!(refused["error"]["message"].is_string(), "{refused}");
    assert_eq!((text_of(&replied["reply"]), items(&replied["task"]["artifacts"]).len()), ("hello".into(), 0));

    let traffic = gateway.admin("GET /api/traffic?seconds=900").json().await;
    let counts = ["requests", "errors", "turns", "failures"].map(|name| &traffic["total"][name]);
    assert_eq!(counts, [2, 1, 2, 1], "{}", traffic["total"]);
    assert_eq!((items(&traffic["slices"]).len(), &traffic["unhealthyAgents"]), (60, &json!(["away"])));
}

#[tokio::test]
async fn usage_is_ranked_and_shown_against_quotas() {
    let puppet = Puppet::start().await;
    let settings = "auth.keys = [{ caller = 'Ann', key = 'a', groups = ['g'] }, { caller = 'bob', key = 'b' }]
        quotas = [{ for = 'group:g', messages_per_day = 100000 }, { for = '*', each = true, messages_per_month = 9 }]";
    let gateway = Gateway::start(&format!("agents.review.url = '{}'\n{settings}", puppet.url)).await;
    for key in ["a", "b", "b"] {
        gateway.client(Binding::Rest).of_agent("review").with_header("x-api-key", key).send(text("hi")).await;
    }
    let get = async |path: &str| gateway.admin(&format!("GET /api/{path}")).json().await;
    let quotas = get("quotas").await["quotas"].take();
    assert_eq!(quotas[0]["accounts"], json!([{"caller": null, "today": 1, "thisMonth": null}]));
    let account = |caller, count| json!({"caller": caller, "today": null, "thisMonth": count});
    assert_eq!(quotas[1]["accounts"], json!([account("bob", 2), account("Ann", 1)]));
    assert_eq!(get("quotas?q=aN").await["quotas"][1]["accounts"], json!([account("Ann", 1)]));

    let top = get("usage?top=1").await;
    assert_eq!(
        (items(&top["usage"]).len(), &top["usage"][0]["caller"], &top["totalSize"]),
        (1, &json!("bob"), &json!(2))
    );
    assert_eq!(get("usage?q=aN").await["usage"][0]["caller"], "Ann");
    for (query, name) in
        [("by=caller&names=%5B%22Ann%22%5D", "caller"), ("by=group&names=%5B%22g%22%5D", "group")]
    {
        let named = get(&format!("usage?daily=true&{query}")).await;
        assert_eq!((&named["totalSize"], &named["usage"][0]["messages"]), (&json!(1), &json!(1)), "{name}");
    }
    assert_eq!(get("usage?by=all").await["usage"][0]["messages"], 3);
}

#[tokio::test]
async fn a_replica_that_has_never_answered_is_down_although_another_has_stored_its_card() {
    let (puppet, (_port, away)) = (Puppet::start().await, closed_port());
    let gateway = Gateway::start(&format!("agents.review.url = ['{}', '{away}']", puppet.url)).await;
    gateway.client(Binding::Rest).of_agent("review").send(text("hello")).await;
    let gateway = gateway.crash_and_restart().await;
    eventually(async || {
        let addresses = gateway.admin("GET /api/agents/review").json().await["addresses"].take();
        (addresses[1]["health"] == "down").then_some(())
    })
    .await;
    let replicas = gateway.admin("GET /api/agents/review").json().await["replicas"].take();
    assert_eq!((&replicas[0]["health"], &replicas[1]["speaks"]), (&json!("up"), &Value::Null));
}
