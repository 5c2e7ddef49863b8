//! Looks for an agent's card, and says what was tried when there is none.

use std::time::Duration;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderValue, Method};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::{Instant, sleep, timeout_at};

use super::address::{Address, CardLocation};
use crate::agents::credentials::Secrets;
use crate::agents::remote::explain::{self, CREDENTIALS_REFUSED};
use crate::agents::remote::transport::{Connections, ErrorReply, Evidence, read_error};
use crate::agents::{AgentError, Call, Cause};
use crate::net::{self, without_secrets};
use crate::protocol::{AgentCard, Dialect, ErrorKind, headers};

const CARD_SIZE: usize = 1 << 20;

/// For the whole search. It leaves a serverless agent time to start.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(20);

/// How long to wait for a session that is being set up.
const BUSY_PAUSE: Duration = Duration::from_millis(500);

/// `known` is where the card was found before.
pub(super) async fn find_card(
    address: &Address,
    connections: &Connections,
    known: Option<&CardLocation>,
) -> Result<(AgentCard, CardLocation), AgentError> {
    let mut locations = address.card_locations();
    if let Some(known) = known {
        // A card from higher up never replaces one that was at the configured path: it may be another agent's.
        locations.retain(|location| !location.is_above || known.is_above);
        locations.sort_by_key(|location| location != known);
    }
    let deadline = Instant::now() + SEARCH_TIMEOUT;
    let (mut call, mut credentials) = (Call::default(), None);
    if let Some(authorizer) = &connections.authorizer {
        credentials = Some(authorizer.authorize(&mut call).await?);
    }
    let (mut tried, mut denial) = (Vec::new(), None);
    let mut locations = locations.into_iter().peekable();
    while let Some(location) = locations.peek().cloned() {
        let late = |_| Err(Evidence::NoConnection(format!("no answer within {SEARCH_TIMEOUT:?}").into()));
        let fetched = timeout_at(deadline, fetch(connections, &location, &call)).await;
        let evidence = match fetched.unwrap_or_else(late) {
            Ok(card) => return Ok((card, location)),
            Err(evidence) => evidence,
        };
        let reply = evidence.reply();
        if let Some(credentials) =
            credentials.take_if(|_| reply.is_some_and(|it| it.may_want_new_credential(&call)))
            && credentials.replace(&mut call).await?
        {
            continue;
        }
        if reply.is_some_and(ErrorReply::is_session_busy) && Instant::now() + BUSY_PAUSE < deadline {
            sleep(BUSY_PAUSE).await;
            continue;
        }
        locations.next();
        // An error page adds nothing to its status here, but a platform says why it refuses credentials.
        let cause = if evidence.bare_status().is_some() && !reply.is_some_and(ErrorReply::refuses_credentials)
        {
            evidence.to_string().into()
        } else {
            explain::describe(&evidence)
        };
        let words =
            connections.fixed.secrets.scrub(&Secrets::of_headers(&call.headers).scrub(&cause.to_string()));
        if ends_the_search(&evidence) {
            let reason = Cause::new(
                format!("reading the agent's card: {}", cause.for_callers()),
                format!("reading the agent's card at {}: {words}", without_secrets(&location.url)),
            );
            return Err(AgentError::Undelivered { reason, retry_after: reply.and_then(|it| it.retry_after) });
        }
        if reply.is_some_and(ErrorReply::refuses_credentials) {
            denial.get_or_insert_with(|| words.clone());
        }
        tried.push(format!("{} ({words})", location.url.path()));
    }
    let (url, tried) = (without_secrets(&address.url), tried.join(", "));
    Err(if denial.is_some() {
        let advice = connections.advice_on_credentials;
        let advice = format!("the agent at {url} demands credentials: {advice}. Tried {tried}");
        AgentError::Credentials(Cause::new(CREDENTIALS_REFUSED, advice).with_reason_for_denial(denial))
    } else {
        let advice = format!("no agent card at {url}: set `url` to the agent's base URL, or to its card's");
        AgentError::undelivered(Cause::new("the agent serves no card", format!("{advice}. Tried {tried}")))
    })
}

/// Whether another path would do no better. Above a gateway's missing agent is the card of its default agent.
fn ends_the_search(evidence: &Evidence) -> bool {
    matches!(evidence, Evidence::NoConnection(_) | Evidence::NotWritten(_))
        || evidence.reply().is_some_and(|reply| reply.is_rate_limit() || reply.is_unavailable())
        || matches!(evidence.bare_status(), Some(502 | 504))
        || evidence.kind() == Some(ErrorKind::AgentNotFound)
}

async fn fetch(
    connections: &Connections,
    location: &CardLocation,
    call: &Call,
) -> Result<AgentCard, Evidence> {
    let not_a_card = |why: &dyn std::fmt::Display| Evidence::Unreadable(format!("not a card: {why}"));
    let headers = || {
        let mut headers = connections.fixed.headers.clone();
        headers.extend(call.headers.clone());
        connections.own_session.add_to(&mut headers);
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        headers.entry(headers::VERSION).or_insert(HeaderValue::from_static(Dialect::V1.version()));
        headers
    };
    let uri = location.url.as_str().parse().map_err(|error| not_a_card(&error))?;
    let (response, _) =
        connections.request(Method::GET, &uri, headers, Bytes::new(), call.aws_signer.as_deref()).await?;
    if !response.status().is_success() {
        return Err(read_error(response, Dialect::V1, false).await.into());
    }
    let body =
        Limited::new(response.into_body(), CARD_SIZE).collect().await.map_err(|error| match error
            .is::<LengthLimitError>(
        ) {
            true => Evidence::Unreadable(format!("over the limit of {} MiB for a card", CARD_SIZE >> 20)),
            false => Evidence::Broken(net::root_cause(&*error)),
        })?;
    let card = AgentCard::read(&body.to_bytes()).map_err(|why| not_a_card(&why))?;
    // An API's front page can have a name and a description too.
    let is_bare = card.skills.is_empty() && card.supported_interfaces.iter().all(|it| it.url.is_empty());
    if is_bare && !location.is_likely() {
        return Err(not_a_card(&"it has no url and no skills"));
    }
    Ok(card)
}
