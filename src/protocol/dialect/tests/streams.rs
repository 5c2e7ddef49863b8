//! Streams as legacy clients see them.

use futures_util::{FutureExt, StreamExt, stream};
use serde_json::json;

use super::*;

/// The events of a stream that ends after `updates`, or else stays open.
fn events(method: &str, updates: &[Json], ends: bool) -> Vec<Json> {
    let message = json!({"messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]});
    let (mut call, request) = call(method, &json!({"id": "mine", "message": message})).unwrap();
    let updates =
        updates.iter().map(|json| Ok(StreamItem::new(0, model::<StreamResponse>(json).payload.unwrap())));
    let updates = stream::iter(updates).chain(stream::pending().take(usize::from(!ends)));
    let events = call.dialect.restream(request.operation(), updates).collect::<Vec<_>>();
    let events = events.now_or_never().expect("the stream has ended");
    let write = |event: Result<StreamItem>| {
        let mut out = Vec::new();
        call.write_event(&mut out, event.unwrap());
        serde_json::from_slice(&out).unwrap()
    };
    events.into_iter().map(write).collect()
}

fn task(state: &str) -> Json {
    json!({"task": {"id": "t", "status": {"state": state}}})
}

fn status(state: &str) -> Json {
    json!({"statusUpdate": {"taskId": "t", "status": {"state": state}}})
}

fn chunk(id: &str, append: bool) -> Json {
    let artifact = json!({"artifactId": id, "parts": [{"text": id}]});
    json!({"artifactUpdate": {"taskId": "t", "artifact": artifact, "append": append}})
}

fn column(events: &[Json], pointer: &str) -> Json {
    events.iter().map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_0_3_stream_ends_at_its_final_status() {
    let updates = [task("submitted"), status("working"), chunk("a", false), status("input-required")];
    let events = events("tasks/resubscribe", &updates, false);
    assert_eq!(
        column(&events, "/kind"),
        json!(["task", "status-update", "artifact-update", "status-update"])
    );
    assert_eq!(column(&events, "/final"), json!([null, false, null, true]));
}

#[test]
fn a_stream_that_ends_with_a_task_gains_a_final_status() {
    for state in ["completed", "input-required"] {
        let events = events("message/stream", &[task(state)], true);
        assert_eq!(column(&events, "/status/state"), json!([state, state]));
        assert_eq!(column(&events, "/final"), json!([null, true]));
    }
    assert_eq!(events("SendStreamingMessage", &[task("completed")], true).len(), 1);
}

#[test]
fn the_previous_turns_question_does_not_end_a_follow_up() {
    let updates = [task("input-required"), status("working"), status("completed")];
    assert_eq!(column(&events("message/stream", &updates, true), "/final"), json!([null, false, true]));
    assert_eq!(column(&events("tasks/sendSubscribe", &updates, true), "/final"), json!([false, true]));
}

#[test]
fn a_0_1_stream_has_indexes_and_the_clients_id() {
    let mut opening = task("working");
    opening["task"]["artifacts"] = json!([{"artifactId": "a", "parts": [{"text": "a"}]}]);
    let updates = [opening, chunk("b", false), chunk("a", true), status("completed")];
    let events = events("tasks/sendSubscribe", &updates, true);
    assert_eq!(column(&events, "/id"), json!(vec!["mine"; 5]));
    assert_eq!(column(&events, "/artifact/index"), json!([0, null, 1, 0, null]));
    assert_eq!(column(&events, "/artifact/append"), json!([false, null, false, true, null]));
    assert_eq!(column(&events, "/final"), json!([null, false, null, null, true]));
}

#[test]
fn a_bare_message_is_an_artifact_and_a_final_status_in_0_1() {
    let events = events("tasks/sendSubscribe", &[json!({"message": {"parts": [{"text": "yo"}]}})], true);
    assert_eq!(column(&events, "/artifact/parts/0/text"), json!(["yo", null]));
    assert_eq!(events[1], json!({"id": "mine", "status": {"state": "completed"}, "final": true}));
}

#[test]
fn an_error_is_the_last_item() {
    let opening = model::<StreamResponse>(&task("input-required")).payload.unwrap();
    let updates = stream::iter([Ok(StreamItem::new(0, opening)), Err(Error::task_not_found())]);
    let events = Dialect::V03.restream(Operation::SubscribeToTask, updates).map(|event| event.is_ok());
    assert_eq!(events.collect::<Vec<_>>().now_or_never().unwrap(), [true, false]);
}
