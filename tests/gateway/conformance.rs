//! Rules of the specification that `docs/conformance.md` names, and that no other subject covers.

use serde_json::json;

use crate::support::*;

const CARD: &str = "/.well-known/agent-card.json";

#[tokio::test]
async fn a_1_0_method_on_json_rpc_needs_its_version() {
    let gateway = Gateway::demo().await;
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "ListTasks"});
    let post = |path| http::post(&gateway.at(path), &call);
    for refused in [post("/"), post("/").header("a2a-version", ""), post("/").header("a2a-version", "0.3")] {
        let reply = refused.json().await;
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(1), &json!(-32009)));
        assert!(reply["error"]["message"].as_str().unwrap().contains("A2A-Version: 1.0"), "{reply}");
    }
    for served in [post("/").header("a2a-version", "1.0"), post("/?A2A-Version=1.0")] {
        assert_eq!(served.json().await["result"]["totalSize"], 0);
    }
}

#[tokio::test]
async fn a_1_0_route_needs_no_version() {
    let gateway = Gateway::demo().await;
    let task = http::post(&gateway.at("/message:send"), text("summarize: Yes.")).json().await["task"].take();
    let path = format!("/tasks/{}", task["id"].as_str().unwrap());
    assert_eq!(state(&http::get(&gateway.at(&path)).json().await), "COMPLETED");
}

#[tokio::test]
async fn the_url_in_a_card_gives_that_card() {
    let gateway = Gateway::demo().await;
    let card = http::get(&gateway.at(CARD)).json().await;
    for url in [card["url"].as_str().unwrap(), &gateway.url] {
        assert_eq!(http::get(url).json().await, card);
    }
}

#[tokio::test]
async fn an_agent_that_lists_no_skill_is_given_one() {
    let puppet = Puppet::start().await;
    let card = http::get(&format!("{}{CARD}", puppet.url)).json().await;
    let skill =
        json!({"id": "default", "name": "puppet", "description": "Does as it is told.", "tags": ["default"]});
    assert_eq!(card["skills"], json!([skill]));
}

#[tokio::test]
async fn grpc_can_have_a_public_address_of_its_own() {
    for address in ["https://grpc.example", "grpc.example:443"] {
        let settings = format!(
            "auth.anonymous = true\npublic_url = 'https://agents.example'\npublic_grpc_url = '{address}'"
        );
        let gateway = Gateway::start(&settings).await;
        let card = http::get(&gateway.at(CARD)).json().await;
        for (list, binding) in
            [("supportedInterfaces", "protocolBinding"), ("additionalInterfaces", "transport")]
        {
            for interface in items(&card[list]) {
                let url = if interface[binding] == "GRPC" { address } else { "https://agents.example/demo" };
                assert_eq!(interface["url"], url);
            }
        }
        assert_eq!(card["additionalInterfaces"][2]["transport"], "GRPC");
    }
}
