use super::*;

/// An agent that has nothing but a card.
async fn agent(description: &str, tags: &[&str]) -> String {
    let skill =
        json!({"id": "s", "name": "Skill", "description": "Works.", "tags": tags, "examples": ["a", "b"]});
    serve(|url| {
        let interface = json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
        let card = json!({"name": "Agent", "description": description, "skills": [skill], "supportedInterfaces": [interface]});
        axum::Router::new().fallback(async move || card.to_string())
    })
    .await
}

fn column(rows: &Value, name: &str) -> Value {
    items(rows).iter().map(|row| row[name].clone()).collect()
}

#[tokio::test]
async fn every_list_shows_only_what_its_caller_may_use_and_a_search_puts_the_best_first() {
    let (_socket, away) = closed_port();
    let agents = [
        ("billing", agent("Reviews invoices.", &["finance"]).await, "ann"),
        ("legal", agent(&"Contracts. ".repeat(5000), &["review"]).await, "ann"),
        ("review-away", away, "ann"),
        ("secret", agent("Reviews salaries.", &[]).await, "bob"),
    ];
    let tables = agents
        .map(|(name, url, caller)| format!("agents.{name} = {{ url = '{url}', allow = ['{caller}'] }}\n"));
    let gateway = Gateway::start(&format!("{KEYS}{}", tables.concat())).await;
    let get = async |path: &str| http::get(&gateway.at(path)).header("x-api-key", "key-of-ann").json().await;
    let found = async |query: &str| column(&get(&format!("/agents?q={query}")).await["agents"], "name");

    eventually(async || (found("REV").await == json!(["review-away", "legal", "billing"])).then_some(()))
        .await;
    assert_eq!(found("review+invoice").await, json!(["billing"]));
    assert_eq!(found("who+knows+finance").await, json!(["billing"]));
    assert_eq!(found("I+need+a+legal+opinion+on+invoices").await, json!(["legal", "billing"]));
    assert_eq!((found("&skill=s").await, found("&skill=x").await), (json!(["billing", "legal"]), json!([])));
    assert_eq!(found("%3F%3F").await, json!([]));
    assert_eq!((found("view").await, found("salaries").await), (json!([]), json!([])));

    let all = json!(["billing", "legal", "review-away"]);
    assert_eq!((found("").await, column(&get("/v1/models").await["data"], "id")), (all.clone(), all.clone()));
    assert_eq!(get("/openapi.json").await["components"]["parameters"]["agent"]["schema"]["examples"], all);
    let catalog = get("/.well-known/ai-catalog.json").await;
    let card = gateway.at("/billing/.well-known/agent-card.json");
    let billing = json!({
        "identifier": "urn:air:127.0.0.1:billing", "displayName": "Agent", "type": "application/a2a-agent-card+json", "url": card,
        "description": "Reviews invoices.", "tags": ["finance"], "capabilities": ["s"], "representativeQueries": ["a", "b"],
    });
    assert_eq!((&catalog["entries"][0], items(&catalog["entries"]).len()), (&billing, 3));

    let client = mcp::Mcp::current(&gateway, "/mcp");
    let tools = client.request("tools/list", json!({})).header("x-api-key", "key-of-ann").json().await["result"]["tools"].take();
    assert_eq!(items(&column(&tools, "name"))[3..], *items(&all));
    assert!(items(&tools).iter().all(|tool| tool["description"].as_str().unwrap().len() <= 2000));
    let search = client
        .call("find_agents", json!({"query": "reviews"}))
        .header("x-api-key", "key-of-ann")
        .json()
        .await;
    assert_eq!(column(&search["result"]["structuredContent"]["agents"], "name"), json!(["billing"]));

    for path in ["/agents?q=a", "/v1/models", "/openapi.json", "/.well-known/ai-catalog.json"] {
        assert_eq!(http::get(&gateway.at(path)).send().await.status, 401, "{path}");
    }
    assert_eq!(
        http::get(&gateway.at("/v1/models/secret")).header("x-api-key", "key-of-ann").send().await.status,
        403
    );
}
