use prost::Message as _;

use serde::Serialize;

use super::*;
use crate::protocol::*;

fn rewritten<T: for<'a> Deserialize<'a> + Serialize>(text: &str) -> String {
    serde_json::to_string(&read::<T>(text).unwrap()).unwrap()
}

#[test]
fn data_and_metadata_keep_their_digits_and_order() {
    let part = r#"{"data":{"n":1,"id":9007199254740993,"a":1.50,"s":"a \" b"},"metadata":{"z":1e2,"a":[]}}"#;
    assert_eq!(rewritten::<Part>(part), part);
}

#[test]
fn data_is_written_on_one_line() {
    assert_eq!(
        rewritten::<Part>("{\"data\": {\r\n \"a b\": [1, \"\\\\\", 2]\n}}"),
        r#"{"data":{"a b":[1,"\\",2]}}"#
    );
}

#[test]
fn a_grpc_hop_keeps_whole_numbers_whole() {
    let part: Part = read(r#"{"data":{"n":1,"x":-0.5,"l":[null,true,"s",{}]},"metadata":{}}"#).unwrap();
    let decoded = Part::decode(part.encode_to_vec().as_slice()).unwrap();
    assert_eq!(decoded, part);
    let text = serde_json::to_string(&decoded).unwrap();
    assert_eq!(text, r#"{"data":{"l":[null,true,"s",{}],"n":1,"x":-0.5},"metadata":{}}"#);
}

#[test]
fn values_differ_by_their_last_digit_but_not_by_their_form() {
    let value = |text| read::<Value>(text).unwrap();
    assert_eq!(value(r#"{"a":1.0,"b":2}"#), value(r#"{"b":2,"a":1}"#));
    assert_ne!(value("9007199254740993"), value("9007199254740992"));
}

#[test]
fn null_is_unset_except_as_data() {
    let message =
        r#"{"contextId":null,"role":null,"parts":[{"data":null},{"data":null,"text":"x","url":null}]}"#;
    let expected = r#"{"messageId":"","role":"ROLE_UNSPECIFIED","parts":[{"data":null},{"text":"x"}]}"#;
    assert_eq!(rewritten::<Message>(message), expected);
}

#[test]
fn required_fields_are_written_at_their_defaults() {
    let expected = r#"{"tasks":[],"nextPageToken":"","pageSize":0,"totalSize":0}"#;
    assert_eq!(rewritten::<ListTasksResponse>("{}"), expected);
}

#[test]
fn every_spelling_that_proto_json_allows_is_read() {
    let request = r#"{"page_size":"7","status":6,"includeArtifacts":"true","unknown":[1]}"#;
    let expected = r#"{"status":"TASK_STATE_INPUT_REQUIRED","pageSize":7,"includeArtifacts":true}"#;
    assert_eq!(rewritten::<ListTasksRequest>(request), expected);
    for raw in ["+/8=", "+/8", "-_8=", "-_8", "+/\\r\\n8="] {
        assert_eq!(rewritten::<Part>(&format!(r#"{{"raw":"{raw}"}}"#)), r#"{"raw":"+/8="}"#);
    }
}

#[test]
fn states_are_read_in_any_spelling() {
    let state = |name| read::<TaskStatus>(&format!(r#"{{"state":"{name}"}}"#)).unwrap().state();
    assert_eq!(state("input-required"), TaskState::InputRequired);
    assert_eq!(state("TASK_STATE_CANCELLED"), TaskState::Canceled);
    assert_eq!(state("waiting"), TaskState::Unspecified);
}

#[test]
fn timestamps_are_written_in_utc() {
    for (given, written) in [
        ("2027-01-02T08:11:22.330200", "2027-01-02T08:11:22.330200Z"),
        ("2027-01-02T10:11:22+02:00", "2027-01-02T08:11:22.000Z"),
    ] {
        assert_eq!(rewritten::<Timestamp>(&format!("{given:?}")), format!("{written:?}"));
    }
    for nonsense in [r#""yesterday""#, "1798877482.5", r#"{"seconds":1}"#] {
        assert!(!read::<Timestamp>(nonsense).unwrap().is_valid());
    }
}

#[test]
fn bad_input_names_its_field() {
    let deep = format!("{}{}", "[".repeat(limits::JSON_DEPTH + 1), "]".repeat(limits::JSON_DEPTH + 1));
    for (request, field) in [
        (r#"{"message":{"parts":[{"text":5}]}}"#.to_owned(), "message.parts[0].text"),
        (r#"{"message":{"parts":[{"raw":"!"}]}}"#.to_owned(), "message.parts[0].raw"),
        (r#"{"message":{"parts":[{"text":"a","url":"b"}]}}"#.to_owned(), "message.parts[0]"),
        (r#"{"configuration":{"historyLength":"many"}}"#.to_owned(), "configuration.historyLength"),
        (r#"{"metadata":[]}"#.to_owned(), "metadata"),
        (format!(r#"{{"message":{{"parts":[{{"data":{deep}}}]}}}}"#), "message.parts[0].data"),
    ] {
        let error = read::<SendMessageRequest>(&request).unwrap_err();
        assert_eq!((error.kind, error.field.as_deref()), (ErrorKind::InvalidParams, Some(field)));
    }
    assert_eq!(read::<SendMessageRequest>("{").unwrap_err().kind, ErrorKind::Parse);
}

#[test]
fn bytes_are_base64_with_our_writer_and_with_any_other() {
    let (part, mut ours) = (Part::from(Content::Raw(vec![0, 255].into())), Vec::new());
    write(&mut ours, &part);
    assert_eq!(ours, br#"{"raw":"AP8="}"#);
    assert_eq!(serde_json::to_vec(&part).unwrap(), ours);
}
