use serde_json::{Value, json};

use crate::protocol::{AgentCard, CardForm, v03};

fn read(card: &Value) -> AgentCard {
    AgentCard::read(card.to_string().as_bytes()).unwrap()
}

fn interface(url: &str, binding: &str, version: &str) -> Value {
    json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
}

/// A 1.0 card with every kind of member.
fn full_card() -> AgentCard {
    let requirements = json!([{"schemes": {"oauth": {"list": ["read"]}}}, {"schemes": {"tls": {}}}]);
    let card = json!({
        "name": "n", "description": "d", "version": "1", "iconUrl": "i", "documentationUrl": "doc",
        "provider": {"organization": "o", "url": "p"},
        "supportedInterfaces": [
            interface("g:1", "GRPC", "1.0"), interface("b", "HTTP+JSON", "0.3"), interface("b", "JSONRPC", "0.3"),
        ],
        "capabilities": {
            "streaming": true, "pushNotifications": true, "extendedAgentCard": true,
            "extensions": [{"uri": "urn:x", "required": true, "params": {"a_b": 1}}],
        },
        "defaultInputModes": ["a/b"], "defaultOutputModes": ["c/d"],
        "skills": [{"id": "s", "name": "S", "description": "d", "tags": ["t"], "securityRequirements": requirements}],
        "securitySchemes": {
            "bearer": {"httpAuthSecurityScheme": {"scheme": "bearer", "bearerFormat": "JWT"}},
            "key": {"apiKeySecurityScheme": {"location": "header", "name": "X-Key"}},
            "oauth": {"oauth2SecurityScheme": {"flows": {"implicit": {"authorizationUrl": "a"}}}},
            "oidc": {"openIdConnectSecurityScheme": {"openIdConnectUrl": "o"}},
            "tls": {"mtlsSecurityScheme": {}},
        },
        "securityRequirements": requirements,
    });
    serde_json::from_value(card).unwrap()
}

#[test]
fn every_form_reads_back_with_the_interfaces_that_it_can_name() {
    let card = full_card();
    assert_eq!(read(&card.to_json(CardForm::V1)), card);
    assert_eq!(read(&card.to_json(CardForm::Hybrid)), card);

    let legacy = json!([interface("b", "JSONRPC", "0.3.0"), interface("b", "HTTP+JSON", "0.3.0")]);
    let expected =
        AgentCard { supported_interfaces: serde_json::from_value(legacy).unwrap(), ..card.clone() };
    assert_eq!(read(&card.to_json(CardForm::V03)), expected);
    assert_eq!(AgentCard::from(v03::AgentCard::from(card)), expected);
}

#[test]
fn the_hybrid_card_has_both_forms_and_the_0_3_card_only_one() {
    let hybrid = full_card().to_json(CardForm::Hybrid);
    let key = json!({"type": "apiKey", "in": "header", "name": "X-Key"});
    let mut both = key.clone();
    both["apiKeySecurityScheme"] = json!({"location": "header", "name": "X-Key"});
    assert_eq!(hybrid["securitySchemes"]["key"], both);
    assert_eq!(hybrid["securitySchemes"]["oauth"]["flows"]["implicit"]["scopes"], json!({}));
    assert_eq!(hybrid["security"], json!([{"oauth": ["read"]}, {"tls": []}]));
    assert_eq!(hybrid["authentication"], json!({"schemes": ["Bearer", "ApiKey", "MutualTLS"]}));
    assert_eq!([&hybrid["url"], &hybrid["preferredTransport"]], ["b", "JSONRPC"]);

    let old = full_card().to_json(CardForm::V03);
    assert_eq!(old["securitySchemes"]["key"], key);
    for member in ["supportedInterfaces", "securityRequirements", "extendedAgentCard", "authentication"] {
        assert!(!old.to_string().contains(member), "{member}");
    }
}

#[test]
fn mutual_tls_can_be_left_out() {
    let card = full_card().without_mutual_tls().to_json(CardForm::Hybrid);
    assert!(!card.to_string().to_lowercase().contains("tls"));
    assert_eq!(card["security"], json!([{"oauth": ["read"]}]));
}

#[test]
fn a_careless_card_is_served_as_a_valid_one() {
    let careless = json!({
        "name": "n", "url": null, "version": 2, "provider": "Acme", "authentication": {"schemes": ["Bearer"]},
        "default_input_modes": "a/b", "defaultOutputModes": [], "documentationUrl": false,
        "skills": [{"id": "s", "name": "S", "tags": null, "examples": [{"q": 1}]}, {"name": "T"}, "u", null],
    });
    let skill = |id, name| json!({"id": id, "name": name, "description": name, "tags": [id]});
    let mut first = skill("s", "S");
    first["examples"] = json!([r#"{"q":1}"#]);
    assert_eq!(
        read(&careless).to_json(CardForm::V1),
        json!({
            "name": "n", "description": "n", "version": "2", "provider": {"organization": "Acme", "url": ""},
            "supportedInterfaces": [interface("", "JSONRPC", "")], "capabilities": {},
            "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
            "defaultInputModes": ["a/b"], "defaultOutputModes": ["text/plain"],
            "skills": [first, skill("T", "T"), skill("u", "u")],
        })
    );
}

#[test]
fn every_address_becomes_an_interface() {
    for (card, expected) in [
        (json!({"url": "u"}), json!([interface("u", "JSONRPC", "")])),
        (
            json!({
                "url": "u", "preferred_transport": "http+json", "protocol_version": "0.3.0",
                "additional_interfaces": [{"url": "u", "transport": "HTTP+JSON"}, {"url": "g", "transport": "grpc"}],
            }),
            json!([interface("u", "HTTP+JSON", "0.3.0"), interface("g", "GRPC", "0.3.0")]),
        ),
        (
            json!({"supported_interfaces": [{"url": "w", "protocol_binding": "WS"}, 5], "url": "u"}),
            json!([interface("w", "WS", "1.0"), interface("u", "JSONRPC", "")]),
        ),
    ] {
        assert_eq!(json!(read(&card).supported_interfaces), expected, "{card}");
    }
}

#[test]
fn capabilities_are_read_in_any_form() {
    for given in
        [json!({"streaming": true}), json!({"streaming": "True", "extensions": 0.5}), json!(["streaming"])]
    {
        assert_eq!(
            read(&json!({"capabilities": given})).capabilities.unwrap().streaming,
            Some(true),
            "{given}"
        );
    }
}

#[test]
fn other_documents_are_not_cards() {
    for body in ["<html>", "[]", r#"{"detail":"Not Found"}"#, r#"{"name":"NotFoundError","message":"no"}"#] {
        assert!(AgentCard::read(body.as_bytes()).is_err(), "{body}");
    }
    assert!(AgentCard::read("\u{feff}{\"url\":\"u\"}\r\n".as_bytes()).is_ok());
}
