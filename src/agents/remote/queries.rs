//! Calls whose answer is a document and not a task: the extended card, and ListTasks for the command line.

use std::sync::Arc;

use http::{Method, Uri};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::directory::Directory;
use super::failure::Failure;
use super::miss::{Miss, Setback};
use super::peer::uri;
use super::replicas::Errand;
use super::replies::{invalid, over_the_limit};
use super::route::Route;
use super::{errors, grpc, json};
use crate::agents::{AgentError, Call};
use crate::protocol::limits::MESSAGE_SIZE;
use crate::protocol::{
    self, AgentCard, Binding, Dialect, Error, ErrorKind, GetExtendedAgentCardRequest, ListTasksRequest,
    ListTasksResponse, Operation, Request, v03,
};

impl Errand for ListTasksRequest {
    type Output = ListTasksResponse;

    async fn run(&mut self, directory: &Arc<Directory>, call: &Call) -> Result<Self::Output, Setback> {
        let link = directory.link().await?;
        for (_, route) in link.in_turn().filter(|(_, route)| route.target.dialect == Dialect::V1) {
            if let Some(outcome) = known(list(route, self, call).await, Operation::ListTasks, route) {
                return outcome;
            }
        }
        let what = "listing tasks, which came with A2A 1.0; a gateway in front of it does";
        Err(AgentError::unsupported(what).into())
    }
}

impl Errand for GetExtendedAgentCardRequest {
    type Output = AgentCard;

    async fn run(&mut self, directory: &Arc<Directory>, call: &Call) -> Result<AgentCard, Setback> {
        let link = directory.link().await?;
        for (_, route) in link.in_turn().filter(|(_, route)| route.target.dialect != Dialect::V01) {
            let outcome = extended_card(route, call).await;
            if let Some(outcome) = known(outcome, Operation::GetExtendedAgentCard, route) {
                return outcome;
            }
        }
        let error =
            Error::new(ErrorKind::ExtendedAgentCardNotConfigured, "the agent serves no extended card");
        Err(AgentError::from(error).into())
    }
}

/// `None` if the route does not know the operation, so that the next is worth asking.
fn known<T>(
    outcome: Result<T, Failure>,
    operation: Operation,
    route: &Arc<Route>,
) -> Option<Result<T, Setback>> {
    match outcome {
        Err(failure) if failure.is_unknown_call() => None,
        _ => Some(outcome.map_err(|failure| Miss { failure, operation, route: route.clone() }.into())),
    }
}

async fn list(route: &Route, query: &ListTasksRequest, call: &Call) -> Result<ListTasksResponse, Failure> {
    let query = ListTasksRequest { tenant: route.target.tenant.clone(), ..query.clone() };
    if route.target.binding == Binding::Grpc {
        return Ok(grpc::client(route).list_tasks(grpc::with(route, call, query)).await?.into_inner());
    }
    let path = json::rest_uri(&route.target, Operation::ListTasks, "")?;
    let joint = if path.query().is_some() { '&' } else { '?' };
    let rest = uri(&format!("{path}{joint}{}", query_string(&query)))?;
    protocol::json::read(&document(route, &Request::ListTasks(query), &rest, call).await?).map_err(invalid)
}

async fn extended_card(route: &Route, call: &Call) -> Result<AgentCard, Failure> {
    let request = GetExtendedAgentCardRequest { tenant: route.target.tenant.clone() };
    match (route.target.binding, route.target.dialect) {
        (Binding::Grpc, Dialect::V1) => {
            let card = grpc::client(route).get_extended_agent_card(grpc::with(route, call, request)).await?;
            // Read as any other card is, so that it is completed likewise.
            Ok(AgentCard::from_json(&serde_json::json!(card.into_inner())))
        }
        (Binding::Grpc, _) => {
            let request = grpc::with(route, call, v03::GetAgentCardRequest::default());
            Ok(grpc::legacy_client(route).get_agent_card(request).await?.into_inner().into())
        }
        _ => {
            let rest = json::rest_uri(&route.target, Operation::GetExtendedAgentCard, "")?;
            let card = document(route, &Request::GetExtendedAgentCard(request), &rest, call).await?;
            AgentCard::read(card.as_bytes()).map_err(invalid)
        }
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

/// The JSON of the result. On HTTP+JSON the request is a GET of `rest`.
async fn document(route: &Route, request: &Request, rest: &Uri, call: &Call) -> Result<String, Failure> {
    let (is_rpc, dialect) = (route.target.binding == Binding::JsonRpc, route.target.dialect);
    let (method, uri, body) = match is_rpc {
        true => (Method::POST, &route.uri, json::body(&route.target, request)),
        false => (Method::GET, rest, Vec::new()),
    };
    let headers = || route.json_headers(call, false, is_rpc);
    let (response, _) = route.peer.request(method, uri, headers, body.into()).await?;
    if !response.status().is_success() {
        return Err(errors::refusal(response, dialect, false).await);
    }
    let body = match Limited::new(response.into_body(), MESSAGE_SIZE).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(over_the_limit()),
        Err(error) => return Err(Failure::cut(&*error)),
    };
    let text = protocol::json::text(&body).map_err(invalid)?;
    match protocol::json::read(text).map_err(invalid)? {
        Envelope { result: Some(result), .. } => Ok(result.get().to_owned()),
        Envelope { error: Some(_), .. } => Err(errors::reported(&body, dialect)),
        _ => Ok(text.to_owned()),
    }
}

/// The request's JSON members as query parameters. The tenant is in the path.
fn query_string(query: &ListTasksRequest) -> String {
    let members = serde_json::json!(ListTasksRequest { tenant: String::new(), ..query.clone() });
    let pairs = members.as_object().into_iter().flatten();
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(
            pairs.map(|(name, value)| (name, value.as_str().map_or(value.to_string(), str::to_owned))),
        )
        .finish()
}
