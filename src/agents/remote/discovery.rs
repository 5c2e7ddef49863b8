//! Finds an agent's card, and says what was tried when there is none.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::{Instant, timeout_at};

use super::address::{Address, CardPlace, shown};
use super::errors;
use super::failure::Failure;
use super::link::Link;
use super::miss::{CREDENTIALS_ADVICE, CREDENTIALS_REFUSED};
use super::peer::{Peer, uri};
use crate::agents::{AgentError, Cause};
use crate::protocol::{AgentCard, Dialect, ErrorKind, headers};

const CARD_SIZE: usize = 1 << 20;

/// For the whole search. It leaves a serverless agent time to start.
const SEARCH_TIME: Duration = Duration::from_secs(20);

/// Returns `known` itself if the card has not changed, so that what calls have learned is kept.
pub(super) async fn discover(
    address: &Address,
    peer: &Arc<Peer>,
    known: Option<&Arc<Link>>,
) -> Result<Arc<Link>, AgentError> {
    let mut places = address.card_places();
    if let Some(known) = known {
        // A card from higher up is never taken for one that was here: it may be another agent's.
        places.retain(|place| !place.is_above || known.place.is_above);
        places.sort_by_key(|place| *place != known.place);
    }
    let (card, place) = search(address, peer, places).await?;
    if let Some(known) = known.filter(|known| *known.card == card) {
        return Ok(known.clone());
    }
    Link::new(address, peer, card, place)
        .map(Arc::new)
        .map_err(|why| undelivered(Cause::new("the agent's card offers no way to call it", why)))
}

async fn search(
    address: &Address,
    peer: &Peer,
    places: Vec<CardPlace>,
) -> Result<(AgentCard, CardPlace), AgentError> {
    let deadline = Instant::now() + SEARCH_TIME;
    let (mut tried, mut is_guarded) = (String::new(), false);
    let mut bearer = HeaderMap::new();
    let mut tokens = peer.tokens.as_ref();
    if let Some(tokens) = tokens {
        tokens.authorize(&mut bearer).await?;
    }
    let mut places = places.into_iter().peekable();
    while let Some(place) = places.peek().cloned() {
        let late =
            |_| Err(Failure::Unreachable(format!("no answer within {} s", SEARCH_TIME.as_secs()).into()));
        let failure = match timeout_at(deadline, fetch(peer, &place, &bearer)).await.unwrap_or_else(late) {
            Ok(card) => return Ok((card, place)),
            Err(failure) => failure,
        };
        if let Some(tokens) = tokens.take_if(|_| matches!(failure, Failure::Unauthenticated(_)))
            && tokens.replace(&mut bearer).await?
        {
            continue;
        }
        places.next();
        let words = peer.fixed.secrets.scrub(&failure.to_string());
        let reason = || {
            let for_callers = format!("reading the agent's card: {}", failure.cause().for_callers());
            Cause::new(for_callers, format!("reading the agent's card at {}: {words}", shown(&place.url)))
        };
        match failure {
            // Another path would fare no better.
            Failure::Busy { retry_after, .. } => {
                return Err(AgentError::Undelivered { reason: reason(), retry_after });
            }
            Failure::Unreachable(_) | Failure::Unsent(_) => return Err(undelivered(reason())),
            // A gateway that has no such agent. The card above is its default agent's.
            Failure::Agent(AgentError::Refused(_)) => return Err(undelivered(reason())),
            Failure::Status { status, .. } if matches!(status.as_u16(), 502 | 504) => {
                return Err(undelivered(reason()));
            }
            Failure::Unauthenticated(_) | Failure::Agent(AgentError::Credentials(_)) => is_guarded = true,
            _ => {}
        }
        write!(tried, "{}{} ({words})", if tried.is_empty() { "" } else { ", " }, place.url.path()).ok();
    }
    let url = shown(&address.url);
    Err(if is_guarded {
        let advice = format!("the agent at {url} demands credentials: {CREDENTIALS_ADVICE}. Tried {tried}");
        AgentError::Credentials(Cause::new(CREDENTIALS_REFUSED, advice))
    } else {
        let advice = "set `url` to the agent's base URL, or to its card's";
        undelivered(Cause::new(
            "the agent serves no card",
            format!("no agent card at {url}: {advice}. Tried {tried}"),
        ))
    })
}

async fn fetch(peer: &Peer, place: &CardPlace, bearer: &HeaderMap) -> Result<AgentCard, Failure> {
    let headers = || {
        let mut headers = peer.fixed.headers.clone();
        headers.extend(bearer.clone());
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        headers.entry(headers::VERSION).or_insert(HeaderValue::from_static(Dialect::V1.version()));
        headers
    };
    let (response, _) = peer.request(Method::GET, &uri(place.url.as_str())?, headers, Bytes::new()).await?;
    let status = response.status();
    if status == StatusCode::NOT_FOUND {
        return Err(match errors::refusal(response, Dialect::V1, false).await {
            Failure::Agent(AgentError::Refused(error)) if error.kind == ErrorKind::AgentNotFound => {
                error.into()
            }
            _ => Failure::Status { status, words: String::new() },
        });
    }
    if !status.is_success() {
        let plain = Failure::Status { status, words: String::new() };
        return Err(Failure::of_status(status, response.headers()).unwrap_or(plain));
    }
    let body = Limited::new(response.into_body(), CARD_SIZE).collect().await.map_err(|error| {
        if error.is::<LengthLimitError>() {
            AgentError::Invalid(format!("over the limit of {} MiB for a card", CARD_SIZE >> 20).into()).into()
        } else {
            Failure::cut(&*error)
        }
    })?;
    let card = AgentCard::read(&body.to_bytes())
        .map_err(|why| AgentError::Invalid(format!("not a card: {why}").into()))?;
    // An API's front page can have a name and a description too.
    let is_bare = card.skills.is_empty() && card.supported_interfaces.iter().all(|it| it.url.is_empty());
    if is_bare && !place.is_likely() {
        return Err(AgentError::Invalid("not a card: it has no url and no skills".into()).into());
    }
    Ok(card)
}

fn undelivered(reason: Cause) -> AgentError {
    AgentError::Undelivered { reason, retry_after: None }
}
