//! OpenAI's chat API, with an agent's name as the model.

mod attempt;
mod completion;
mod conversation;
mod errors;
mod request;
mod turn;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{any, get, post};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use serde::Serialize;

use super::bridge::{Bridge, input};
use super::{Service, admit, challenge, context, directory, reply};
use crate::files::InlineFiles;
use crate::protocol::{Error, ErrorKind, Result};
use crate::telemetry::Api;
use attempt::ChatAttempt;
use completion::ChatCompletion;
use errors::ChatError;
use request::ChatRequest;
use turn::ChatTurn;

/// Images are inlined as `data:` URLs, because a chat UI keeps those and a link would expire. Other files stay
/// links, since browsers do not open them as `data:` URLs.
const INLINE_IMAGES: InlineFiles = InlineFiles { media_types: "image/", size: 4 << 20 };

#[derive(Serialize)]
struct Model<'a> {
    id: &'a str,
    object: &'a str,
    created: u64,
    owned_by: &'a str,
}

#[derive(Serialize)]
struct Models<'a> {
    object: &'a str,
    data: Vec<Model<'a>>,
}

pub(super) fn routes() -> Router<Arc<Service>> {
    let wrong_method = async |method: Method| {
        let error = Error::new(ErrorKind::MethodNotFound, format!("this path does not take {method}"));
        ChatError::with_status(error, StatusCode::METHOD_NOT_ALLOWED).into_response()
    };
    let other_api = async || {
        let error = Error::new(ErrorKind::MethodNotFound, "agents are served only at /v1/chat/completions");
        ChatError::with_status(error, StatusCode::NOT_FOUND).into_response()
    };
    ["/v1/responses", "/v1/completions", "/v1/embeddings"]
        .iter()
        .fold(Router::new(), |router, path| router.route(path, any(other_api)))
        .route("/v1/models", get(serve_models))
        .route("/v1/models/{model}", get(serve_models))
        .route("/v1/chat/completions", post(serve_completion))
        .method_not_allowed_fallback(wrong_method)
}

async fn serve_models(State(service): State<Arc<Service>>, head: Parts) -> Response {
    let models = models(&service, &head).await.map(|json| reply::with_type(json, reply::JSON));
    models.unwrap_or_else(|error| challenge(&service, ChatError::from(error).into_response()))
}

async fn models(service: &Service, head: &Parts) -> Result<Vec<u8>> {
    let admission = service.admit(head).await?;
    let model = |id| Model { id, object: "model", created: 0, owned_by: "a2a" };
    if let Some(name) = head.uri.path().strip_prefix("/v1/models/") {
        service.authorize(&admission, &*service.agent(Some(name))?)?;
        return Ok(reply::to_vec(&model(name)));
    }
    let agents = directory::usable(service, &admission);
    Ok(reply::to_vec(&Models {
        object: "list",
        data: agents.iter().map(|agent| model(&agent.name)).collect(),
    }))
}

async fn serve_completion(State(service): State<Arc<Service>>, request: Request) -> Response {
    complete(&service, request).await.unwrap_or_else(|failure| challenge(&service, failure.into_response()))
}

async fn complete(service: &Arc<Service>, request: Request) -> Result<Response, ChatError> {
    let (mut head, body) = request.into_parts();
    let (admission, body) = admit(service, &mut head, body).await?;
    let body = body?;
    let request = ChatRequest::read(input::json_text(&body)?)?;
    let listing = service.agent(Some(&request.model))?;
    service.authorize(&admission, &listing)?;
    let agent = listing.name.clone();
    let bridge = Arc::new(Bridge::new(service, &head, admission, Api::Chat, INLINE_IMAGES)?);

    let attempt = ChatAttempt::read(&bridge, &agent, &request, &body).await?;
    let outgoing = conversation::outgoing(&bridge, &agent, &request, &attempt).await?;
    let is_repeatable = attempt.is_repeatable;
    let failure = |error| ChatError::of_turn(error, is_repeatable);
    let answer = ChatTurn::start(bridge.clone(), agent.clone(), attempt, outgoing).await.map_err(failure)?;
    let (headers, turn): (HeaderMap, _) = context::into_headers(answer);

    let completion = ChatCompletion::new(turn.task, &agent, service.engine.now());
    let mut response = if request.is_streamed() {
        completion.stream(turn, request.wants_usage())
    } else {
        let text = turn.whole().await.map_err(failure)?;
        reply::with_type(bridge.holding(completion.whole(&text).into()), reply::JSON)
    };
    response.headers_mut().extend(headers);
    Ok(response)
}
