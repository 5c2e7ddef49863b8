//! Agent cards with the gateway's addresses.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, VARY};
use http::{HeaderMap, StatusCode, request::Parts};
use httpdate::HttpDate;

use super::reply::{self, JSON};
use super::{Service, context};
use crate::access;
use crate::protocol::{Binding, CardForm, Dialect, Error, ErrorKind, Result};

/// Short, so that clients soon see an agent's new skills.
const CARD_MAX_AGE: &str = "max-age=60";

/// The two file names under `/.well-known/` at which a card is served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CardFile {
    AgentCard,
    /// `agent.json`, the older name. This card offers no gRPC, since some clients refuse a `host:port` address.
    Agent,
}

impl CardFile {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "agent-card.json" => Some(Self::AgentCard),
            "agent.json" => Some(Self::Agent),
            _ => None,
        }
    }
}

pub(super) async fn serve(service: &Service, head: &Parts, agent: Option<&str>, file: CardFile) -> Response {
    respond(service, head, agent, file).await.unwrap_or_else(|error| reply::error(&error))
}

async fn respond(service: &Service, head: &Parts, agent: Option<&str>, file: CardFile) -> Result<Response> {
    let agent = service.agent(agent)?;
    let mut card = service.card(&agent).await?;
    let modified = agent.last_modified(&card);
    let url = service.url(access::host(head));
    let interfaces = |dialect| {
        let mut all = agent.interfaces(&url, dialect);
        all.retain(|it| file == CardFile::AgentCard || it.protocol_binding != Binding::Grpc.card_name());
        all
    };
    let may_be_old = Dialect::of_version(&context::version(head)).is_ok_and(|dialect| dialect != Dialect::V1);
    let legacy = if may_be_old { interfaces(Dialect::V03) } else { Vec::new() };
    let form = if legacy.is_empty() { CardForm::V1 } else { CardForm::Hybrid };
    card.supported_interfaces = [interfaces(Dialect::V1), legacy].concat();
    if file == CardFile::Agent {
        card = card.without_mutual_tls();
    }
    service.rules().sign(&mut card, form, &url);
    let body = reply::to_vec(&card.to_json(form));

    let tag = format!("\"{}\"", &blake3::hash(&body).to_hex()[..32]);
    let response = if is_unchanged(&head.headers, &tag, modified) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        reply::with_type(body, JSON)
    };
    let validators = [(ETAG, tag), (LAST_MODIFIED, modified.to_string())];
    Ok((validators, [(CACHE_CONTROL, CARD_MAX_AGE), (VARY, "A2A-Version")], response).into_response())
}

fn is_unchanged(headers: &HeaderMap, tag: &str, modified: HttpDate) -> bool {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    match header(IF_NONE_MATCH) {
        Some(tags) => tags == "*" || tags.contains(tag),
        None => {
            header(IF_MODIFIED_SINCE).and_then(|date| date.parse().ok()).is_some_and(|date| modified <= date)
        }
    }
}

/// Serves the public keys that verify the signatures of cards.
pub(super) async fn keys(State(service): State<Arc<Service>>) -> Response {
    match service.rules().jwks() {
        Some(keys) => {
            ([(CACHE_CONTROL, CARD_MAX_AGE)], reply::with_type(reply::to_vec(&keys), JSON)).into_response()
        }
        None => reply::error(&Error::new(ErrorKind::MethodNotFound, "this gateway has no signing key")),
    }
}
