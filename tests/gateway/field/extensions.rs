//! What an agent has beyond the specification: members of its card, and methods.

use super::*;

#[tokio::test]
async fn a_card_keeps_its_own_members_wherever_it_is_json() {
    let skills = json!([{"id": "find", "inputSchema": {"type": "object"}}]);
    let own = with(with(with(card(), "skills", skills), "pricing", "free"), "capabilities.batching", true);
    let gateway = Agent::start(own, |_| no_such_method()).await.gateway().await;
    let listed = http::get(&gateway.at("/agents")).json().await["agents"][0]["card"].take();
    for card in [http::get(&gateway.at(CARD_PATH)).json().await, listed] {
        let members =
            [&card["pricing"], &card["capabilities"]["batching"], &card["skills"][0]["inputSchema"]["type"]];
        assert_eq!(members, [&json!("free"), &json!(true), &json!("object")]);
        assert_eq!(card["capabilities"]["extensions"], Value::Null);
    }
}

#[tokio::test]
async fn a_card_asks_for_the_forwarded_credential_beside_the_gateways_own() {
    let key = |name| json!({"type": "apiKey", "in": "header", "name": name});
    let own =
        with(card(), "securitySchemes", json!({"shop": key("X-Shop-Key"), "internal": key("X-Internal")}));
    let agent =
        Agent::start(with(own, "security", json!([{"shop": [], "internal": []}])), |_| no_such_method())
            .await;
    let settings = "forward_headers = ['X-Shop-Key']\n[[auth.keys]]\ncaller = 'ann'\nkey = 'a-key-that-is-long-enough-0123456789'";
    let gateway = agent.gateway_with("", settings).await;
    let card = http::get(&gateway.at(CARD_PATH)).json().await;
    assert_eq!(card["security"], json!([{"bearer": [], "shop": []}, {"apiKey": [], "shop": []}]));
    assert_eq!(card["securitySchemes"]["internal"], Value::Null);
}

#[tokio::test]
async fn only_the_listed_methods_are_passed_on() {
    let agent = Agent::start(card(), |heard| result(&heard.params)).await;
    let gateway = agent.gateway_with("", "forward_methods = ['sessions.list']").await;
    let call = async |method| {
        let call = json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": {"size": 5}});
        http::post(&gateway.at("/field"), call).json().await
    };
    assert_eq!(call("sessions.list").await["result"], json!({"size": 5}));
    assert_eq!(call("sessions.delete").await["error"]["code"], -32601);
    assert_eq!(agent.heard("sessions").len(), 1);
}

#[tokio::test]
async fn a_method_that_is_passed_on_leaks_nothing_and_ends_at_the_timeout() {
    let agent = Agent::start(card(), |heard| match &*heard.call {
        "quote" => error(-32050, &format!("bad key {}", heard.header("x-key"))),
        "page" => body("text/html", "<html>log in at 10.1.2.3</html>"),
        _ => sse_then(frames(&[json!({"n": 1})]), futures_util::stream::pending()),
    });
    let settings =
        "forward_methods = ['quote', 'page', 'hang']\nheaders = { X-Key = 'key-12345' }\ntimeout = '300ms'";
    let agent = agent.await;
    let gateway = agent.gateway_with("", settings).await;
    let call = async |method| {
        http::post(&gateway.at("/field"), json!({"jsonrpc": "2.0", "id": 7, "method": method})).send().await
    };
    assert_eq!(call("quote").await.json()["error"]["message"], "bad key ***");
    let page = call("page").await;
    assert!(page.json()["error"]["code"] == -32006 && !page.text.contains("10.1.2.3"), "{}", page.text);
    assert!(call("hang").await.text.contains(r#"{"n":1}"#));
}
