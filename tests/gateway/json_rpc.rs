//! JSON-RPC's envelope.

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn every_legal_id_is_echoed_as_written() {
    let gateway = Gateway::demo().await;
    for id in ["0", "-7", "1.50", "123456789012345678901234567890", r#""a\u0041\"""#, r#""""#, "null"] {
        for method in ["SendMessage", "SendStreamingMessage", "Nothing"] {
            let call =
                format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{}}}"#, text("hi"));
            let reply = http::post_v1(&gateway.at("/demo/"), call).send().await.text;
            assert!(reply.contains(&format!(r#"{{"jsonrpc":"2.0","id":{id},"#)), "{reply}");
        }
    }
}

#[tokio::test]
async fn a_call_without_id_or_params_is_answered() {
    let gateway = Gateway::demo().await;
    let reply = http::post_v1(&gateway.url, json!({"jsonrpc": "2.0", "method": "ListTasks"})).json().await;
    assert_eq!((reply.get("id"), &reply["result"]["totalSize"]), (Some(&json!(null)), &json!(0)));
}

#[tokio::test]
async fn a_bad_envelope_gets_its_code_under_http_200() {
    let gateway = Gateway::demo().await;
    for (body, code, id) in [
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ListTasks"}]"#, -32600, json!(null)),
        ("7", -32600, json!(null)),
        ("", -32700, json!(null)),
        (r#"{"jsonrpc":"1.0","id":1,"method":"ListTasks"}"#, -32600, json!(1)),
        (r#"{"jsonrpc":"2.0","id":2}"#, -32600, json!(2)),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ListTasks"}"#, -32600, json!(null)),
        (r#"{"jsonrpc":"2.0","id":3,"method":"Dance"}"#, -32601, json!(3)),
        (r#"{"jsonrpc":"2.0","id":4,"method":"GetTask","params":["t"]}"#, -32602, json!(4)),
        (r#"{"jsonrpc":"2.0","id":5,"method":"SubscribeToTask","params":{"id":"t"}}"#, -32001, json!(5)),
    ] {
        let reply = http::post_v1(&gateway.url, body).json().await;
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{body}");
    }
    let foreign = http::post_v1(&gateway.url, "hello").header("content-type", "text/plain").json().await;
    assert_eq!(foreign["error"]["code"], -32005);
}

#[tokio::test]
async fn an_unknown_agent_is_a_404_with_a_json_rpc_body() {
    let gateway = Gateway::demo().await;
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "ListTasks"});
    let response = http::post_v1(&gateway.at("/nobody"), call).send().await;
    assert_eq!((response.failure(), &response.json()["id"]), ((404, "AGENT_NOT_FOUND".into()), &json!(1)));
}
