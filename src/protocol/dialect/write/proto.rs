//! The bodies of 0.3's HTTP+JSON, which are the ProtoJSON of its gRPC messages.

use crate::protocol::{CardForm, Request, Response, json, v03};

pub(crate) fn proto_request(out: &mut Vec<u8>, request: &Request) {
    match request.clone() {
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => {
            json::write(out, &v03::SendMessageRequest::from(send));
        }
        Request::CancelTask(cancel) => json::write(out, &v03::CancelTaskRequest::from(cancel)),
        Request::SubscribeToTask(subscribe) => {
            json::write(out, &v03::TaskSubscriptionRequest::from(subscribe));
        }
        Request::CreateTaskPushNotificationConfig(config) => {
            json::write(out, &v03::CreateTaskPushNotificationConfigRequest::from(config));
        }
        // These have no body, and their queries are as in 1.0.
        request => json::write(out, &request),
    }
}

pub(crate) fn proto_response(out: &mut Vec<u8>, response: Response) {
    match response {
        Response::Sent(sent) => json::write(out, &v03::SendMessageResponse::from(sent)),
        Response::Event(event) => json::write(out, &event.payload.map(v03::StreamResponse::from)),
        Response::Task(task) => json::write(out, &v03::Task::from(task)),
        Response::Tasks(list) => json::write(out, &v03::converted::<_, v03::Task>(list.tasks)),
        Response::PushConfig(config) => json::write(out, &v03::TaskPushNotificationConfig::from(config)),
        Response::PushConfigs(list) => {
            json::write(out, &v03::ListTaskPushNotificationConfigResponse::from(list));
        }
        // The SDKs read the card of `/v1/card` as they read the well-known one.
        Response::Card(card) => json::write(out, &card.to_json(CardForm::V03)),
        empty @ Response::Empty {} => json::write(out, &empty),
    }
}
