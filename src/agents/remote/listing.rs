//! ListTasks, for the command line. The gateway itself lists from its store.

use http::Method;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tonic::metadata::MetadataMap;

use super::failure::{Failure, Miss};
use super::peer::uri;
use super::replies::{invalid, over_the_limit};
use super::route::Route;
use super::{Remote, errors, grpc, json};
use crate::agents::{AgentError, Call};
use crate::protocol::a2a_service_client::A2aServiceClient;
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::{self, Binding, Dialect, ListTasksRequest, ListTasksResponse, Operation, Request};

#[derive(Deserialize)]
struct Envelope {
    result: Option<ListTasksResponse>,
    error: Option<IgnoredAny>,
}

impl Remote {
    /// One page of the agent's tasks. Only A2A 1.0 has the operation.
    pub(crate) async fn list_tasks(&self, query: &ListTasksRequest) -> Result<ListTasksResponse, AgentError> {
        let link = self.directory.link().await?;
        for (_, route) in link.in_turn().filter(|(_, route)| route.target.dialect == Dialect::V1) {
            let query = ListTasksRequest { tenant: route.target.tenant.clone(), ..query.clone() };
            let outcome = match route.target.binding {
                Binding::Grpc => over_grpc(route, query).await,
                Binding::JsonRpc | Binding::Rest => over_json(route, query).await,
            };
            match outcome {
                Ok(page) => return Ok(page),
                Err(failure) if failure.is_unknown_call() => {}
                Err(failure) => {
                    return Err(
                        Miss { failure, operation: Operation::ListTasks, route: route.clone() }.into()
                    );
                }
            }
        }
        Err(AgentError::unsupported("listing tasks, which came with A2A 1.0; a gateway in front of it does"))
    }
}

async fn over_grpc(route: &Route, query: ListTasksRequest) -> Result<ListTasksResponse, Failure> {
    let mut client = A2aServiceClient::with_origin(grpc::Channel(route.peer.grpc.clone()), route.uri.clone())
        .max_decoding_message_size(MESSAGE_SIZE);
    let mut request = tonic::Request::new(query);
    *request.metadata_mut() = MetadataMap::from_headers(route.headers(&Call::default()));
    Ok(client.list_tasks(request).await?.into_inner())
}

async fn over_json(route: &Route, query: ListTasksRequest) -> Result<ListTasksResponse, Failure> {
    let is_rpc = route.target.binding == Binding::JsonRpc;
    let (method, uri, body) = if is_rpc {
        (Method::POST, route.uri.clone(), json::body(&route.target, &Request::ListTasks(query)))
    } else {
        let path = json::rest_uri(&route.target, Operation::ListTasks, "")?;
        let joint = if path.query().is_some() { '&' } else { '?' };
        (Method::GET, uri(&format!("{path}{joint}{}", query_string(query)))?, Vec::new())
    };
    let headers = || route.json_headers(&Call::default(), false, is_rpc);
    let (response, _) = route.peer.request(method, &uri, headers, body.into()).await?;
    if !response.status().is_success() {
        return Err(errors::refusal(response, Dialect::V1, false).await);
    }
    let body = Limited::new(response.into_body(), MESSAGE_SIZE).collect().await;
    let body = body
        .map_err(
            |error| if error.is::<LengthLimitError>() { over_the_limit() } else { Failure::cut(&*error) },
        )?
        .to_bytes();
    let text = protocol::json::text(&body).map_err(invalid)?;
    match protocol::json::read(text).map_err(invalid)? {
        Envelope { result: Some(page), .. } => Ok(page),
        Envelope { error: Some(_), .. } => Err(errors::reported(&body, Dialect::V1)),
        _ => protocol::json::read(text).map_err(invalid),
    }
}

/// The request's JSON members as query parameters. The tenant is in the path.
fn query_string(query: ListTasksRequest) -> String {
    let members = serde_json::json!(ListTasksRequest { tenant: String::new(), ..query });
    let pairs = members.as_object().into_iter().flatten();
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(
            pairs.map(|(name, value)| (name, value.as_str().map_or(value.to_string(), str::to_owned))),
        )
        .finish()
}
