//! JSON in one dialect, as a client's params and as an agent's result. What is accepted can be stored, and can be
//! passed on in every dialect.

use super::protobuf;
use super::round_trip::{round_trip, through_json, written};
use super::substance::Substance;
use crate::protocol::*;

pub(super) fn check(dialect: Dialect, input: &[u8]) -> bool {
    let Ok(text) = json::text(input) else { return false };
    // Sends have most of the code, so the other operations take turns.
    let other = Operation::ALL[input.len() % Operation::ALL.len()];
    request(dialect, Operation::SendMessage, text) | request(dialect, other, text) | result(dialect, text)
}

/// JSON at the limit of nesting has no room for an older dialect's wrapper, so only a peer could read that.
fn dialects_for(substance: &Substance) -> &'static [Dialect] {
    let has_room = substance.json.iter().all(|text| json::read::<Value>(&format!("[{text}]")).is_ok());
    if has_room { &[Dialect::V1, Dialect::V03, Dialect::V03Proto, Dialect::V01] } else { &[Dialect::V1] }
}

fn read_request(dialect: Dialect, operation: Operation, params: &str) -> Result<Request, String> {
    ClientCall::read(dialect, operation, params).map(|(_, request)| *request).map_err(|error| error.message)
}

fn request(spoken: Dialect, operation: Operation, params: &str) -> bool {
    let Some(request) = read_request(spoken, operation, params).ok().filter(is_valid) else { return false };
    let (operation, substance) = (request.operation(), Substance::of_request(&request));
    let has_operation = |it: &Dialect| *it == Dialect::V03Proto || operation.method_in(*it).is_some();
    for dialect in dialects_for(&substance).iter().copied().filter(has_operation) {
        let write = |request: &Request| written(|out| dialect.write_request(out, request));
        let back = round_trip(&request, write, |text| read_request(dialect, operation, text));
        assert_eq!(Substance::of_request(&back), substance, "{dialect:?} changes a request's contents");
        assert!(dialect != Dialect::V1 || back == request, "{request:?} comes back as {back:?}");
    }
    substance.json.iter().for_each(|text| protobuf::check_users_json(text));
    true
}

fn is_valid(request: &Request) -> bool {
    match request {
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => {
            send.message.as_ref().is_some_and(|message| validate::message(message).is_ok())
        }
        Request::ListTasks(list) => validate::list(list).is_ok(),
        _ => true,
    }
}

fn read_update(dialect: Dialect, result: &str) -> Result<Update, String> {
    let mut call = AgentCall::new(dialect, &mut Request::SendMessage(SendMessageRequest::default()));
    call.read_update(result).map_err(|error| error.message)?.ok_or_else(|| "it is no update".to_owned())
}

fn result(spoken: Dialect, text: &str) -> bool {
    let Ok(mut update) = read_update(spoken, text) else { return false };
    if let Update::Message(message) = &mut update {
        // As the engine does. A message with neither an id nor parts could not be told by its shape.
        message.message_id.push('m');
    }
    let substance = Substance::of_update(&update);
    let stored = through_json(&StreamResponse::from(update.clone())).payload.expect("a payload");
    assert_eq!(Substance::of_update(&stored), substance, "the store changes an update's contents");
    for &dialect in dialects_for(&substance) {
        let write =
            |it: &Update| written(|out| dialect.write_response(out, &Response::Event(it.clone().into())));
        let back = round_trip(&update, write, |text| read_update(dialect, text));
        assert_eq!(Substance::of_update(&back), substance, "{dialect:?} changes an update's contents");
    }
    substance.json.iter().for_each(|text| protobuf::check_users_json(text));
    true
}
