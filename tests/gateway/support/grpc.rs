//! gRPC calls whose messages are written as JSON.

use a2a_gateway::protocol::*;
use futures_util::stream::{BoxStream, StreamExt};
use http::HeaderMap;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tonic::metadata::MetadataMap;
use tonic::{Extensions, Status};
use tonic_prost::ProstCodec;

use super::http::{self as plain, connections};

pub const SERVICE: &str = "lf.a2a.v1.A2AService";

/// The response's metadata, and its messages: one, unless the method streams.
pub type Opened<T> = Result<(HeaderMap, BoxStream<'static, Result<T, Status>>), Status>;

/// Calls `path`, which is `package.Service/Method`.
pub async fn call<Q, R>(url: &str, path: &str, headers: HeaderMap, message: Q) -> Opened<R>
where
    Q: prost::Message + 'static,
    R: prost::Message + Default + 'static,
{
    let client = tonic::client::Grpc::with_origin(connections(true), url.parse().unwrap());
    let mut client = client.max_decoding_message_size(usize::MAX);
    let request = tonic::Request::from_parts(MetadataMap::from_headers(headers), Extensions::new(), message);
    let path = format!("/{path}").parse().unwrap();
    let (metadata, messages, _) =
        client.server_streaming(request, path, ProstCodec::new()).await?.into_parts();
    Ok((metadata.into_headers(), messages.boxed()))
}

/// Sends any bytes as a message, and gives the status.
pub async fn call_raw(url: &str, path: &str, message: &[u8]) -> Status {
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    let request = plain::request(http::Method::POST, &format!("{url}/{path}")).over_http2().body(frame);
    let response = request.header("content-type", "application/grpc").open().await;
    Status::from_header_map(response.headers()).unwrap_or_else(|| Status::ok(""))
}

pub async fn call_a2a(url: &str, method: &str, headers: HeaderMap, params: Value) -> Opened<Value> {
    macro_rules! methods {
        ($($method:literal: $request:ty => $response:ty,)*) => {
            match method {
                $($method => typed::<$request, $response>(url, method, headers, params).await,)*
                _ => panic!("no method {method}"),
            }
        };
    }
    methods! {
        "SendMessage": SendMessageRequest => SendMessageResponse,
        "SendStreamingMessage": SendMessageRequest => StreamResponse,
        "GetTask": GetTaskRequest => Task,
        "ListTasks": ListTasksRequest => ListTasksResponse,
        "CancelTask": CancelTaskRequest => Task,
        "SubscribeToTask": SubscribeToTaskRequest => StreamResponse,
        "CreateTaskPushNotificationConfig": TaskPushNotificationConfig => TaskPushNotificationConfig,
        "GetTaskPushNotificationConfig": GetTaskPushNotificationConfigRequest => TaskPushNotificationConfig,
        "ListTaskPushNotificationConfigs": ListTaskPushNotificationConfigsRequest => ListTaskPushNotificationConfigsResponse,
        "DeleteTaskPushNotificationConfig": DeleteTaskPushNotificationConfigRequest => Struct,
        "GetExtendedAgentCard": GetExtendedAgentCardRequest => AgentCard,
    }
}

async fn typed<Q, R>(url: &str, method: &str, headers: HeaderMap, params: Value) -> Opened<Value>
where
    Q: prost::Message + DeserializeOwned + 'static,
    R: prost::Message + Default + Serialize + 'static,
{
    let message: Q = serde_json::from_str(&params.to_string()).unwrap();
    let (headers, messages) = call::<Q, R>(url, &format!("{SERVICE}/{method}"), headers, message).await?;
    Ok((headers, messages.map(|message| Ok(serde_json::to_value(message?).unwrap())).boxed()))
}
