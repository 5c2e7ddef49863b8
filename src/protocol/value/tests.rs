//! The conversions, against the trees of prost and serde_json.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use prost::Message;
use prost_types::value::Kind;
use serde_json::json;

use super::*;
use crate::protocol::limits::JSON_DEPTH;

fn any_json() -> impl Strategy<Value = serde_json::Value> {
    let scalar = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Into::into),
        any::<i32>().prop_map(Into::into),
        any::<i32>().prop_map(|whole| json!(f64::from(whole) + 0.25)),
        ".{0,150}".prop_map(Into::into),
    ];
    scalar.prop_recursive(5, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Into::into),
            prop::collection::vec((".{0,3}", inner), 0..6).prop_map(|members| members.into_iter().collect()),
        ]
    })
}

fn tree(json: &serde_json::Value) -> prost_types::Value {
    use serde_json::Value::*;
    match json {
        Null => Kind::NullValue(0).into(),
        Bool(value) => (*value).into(),
        Number(value) => value.as_f64().unwrap().into(),
        String(value) => value.as_str().into(),
        Array(items) => items.iter().map(tree).collect::<Vec<_>>().into(),
        Object(members) => {
            let fields = members.iter().map(|(key, value)| (key.clone(), tree(value))).collect();
            Kind::StructValue(prost_types::Struct { fields }).into()
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn text_and_protobuf_say_the_same(json in any_json()) {
        let (value, text) = (Value::new(&json).unwrap(), json.to_string());
        prop_assert_eq!(prost_types::Value::decode(&*value.encode_to_vec()).unwrap(), tree(&json));
        let decoded = Value::decode(&*tree(&json).encode_to_vec()).unwrap();
        prop_assert_eq!(decoded.as_str(), &text);
        prop_assert_eq!(value.canonical(), text.as_bytes());
        if let (Some(object), Some(Kind::StructValue(expected))) = (value.into_object(), tree(&json).kind) {
            prop_assert_eq!(&prost_types::Struct::decode(&*object.encode_to_vec()).unwrap(), &expected);
            let decoded = Struct::decode(&*expected.encode_to_vec()).unwrap();
            prop_assert_eq!(decoded.as_str(), &text);
        }
    }

    #[test]
    fn damaged_protobuf_is_refused_or_has_json(json in any_json(), place: prop::sample::Index, byte: u8) {
        let mut wire = tree(&json).encode_to_vec();
        *place.get_mut(&mut wire) = byte;
        if let Ok(value) = Value::decode(&*wire) {
            prop_assert!(serde_json::from_str::<serde_json::Value>(value.as_str()).is_ok());
        }
    }
}

#[test]
fn a_value_in_pieces_is_merged_as_protobuf_says() {
    for (pieces, merged) in [
        (json!([{"a": 1, "b": 1}, {"b": 2}]), r#"{"a":1,"b":2}"#),
        (json!([[1], "x", [2], [3]]), "[2,3]"),
        (json!([]), "null"),
    ] {
        let wire: Vec<_> =
            pieces.as_array().unwrap().iter().flat_map(|it| tree(it).encode_to_vec()).collect();
        assert_eq!(Value::decode(&*wire).unwrap().as_str(), merged);
    }
}

#[test]
fn a_member_with_two_values_is_refused() {
    let entry = |item| tree(&json!({"a": [item]})).encode_to_vec().split_off(4);
    let entry = [entry(1), entry(2).split_off(3)].concat();
    let wire = [&[0x0a, entry.len() as u8], &entry[..]].concat();
    assert_eq!(prost_types::Struct::decode(&*wire).unwrap().fields["a"], tree(&json!([1, 2])));
    assert!(Struct::decode(&*wire).is_err());
}

#[test]
fn protobuf_nests_as_deeply_as_text() {
    for wrap in [|inner| json!([inner]), |inner| json!({"a": inner})] {
        let full = (0..JSON_DEPTH).fold(json!(1), |inner, _| wrap(inner));
        assert_eq!(Value::decode(&*tree(&full).encode_to_vec()).unwrap(), Value::new(&full).unwrap());
        let error = Value::decode(&*tree(&wrap(full)).encode_to_vec()).unwrap_err();
        assert!(error.to_string().ends_with("nested deeper than 64 levels"), "{error}");
    }
}

#[test]
fn what_protobuf_cannot_hold_stays_whole_as_a_string() {
    let object: Struct = serde_json::from_str(r#"{"a":1e999}"#).unwrap();
    assert_eq!(Struct::decode(&*object.encode_to_vec()).unwrap().as_str(), r#"{"value":"{\"a\":1e999}"}"#);
    let value = Value::from(object);
    assert_eq!(Value::decode(&*value.encode_to_vec()).unwrap().as_str(), r#""{\"a\":1e999}""#);
}
