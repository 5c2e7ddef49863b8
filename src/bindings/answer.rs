//! Turns the service's answer into the HTTP response of a JSON binding: one body, or a stream of events.

use axum::response::Response;

use super::reply::{Encode, holding, with_type};
use super::service::CallOutput;
use super::{context, sse};
use crate::engine::Answer;
use crate::protocol::Result;

/// Enough for most replies, so that their buffer need not grow.
const USUAL_SIZE: usize = 4096;

pub(super) fn respond(
    answer: Answer<CallOutput>,
    encoder: impl Encode,
    content_type: &'static str,
) -> Result<Response> {
    let reservation = answer.reservation.clone();
    let (headers, outcome) = context::into_headers(answer);
    let mut response = match outcome {
        CallOutput::One(result) => {
            // Allocate the full size at once, since a buffer that grows is briefly in memory twice.
            let mut body = Vec::with_capacity(USUAL_SIZE + reservation.large_size());
            encoder.result(&mut body, result)?;
            with_type(holding(body.into(), &reservation), content_type)
        }
        CallOutput::Stream(items) => sse::respond(items, encoder),
    };
    response.headers_mut().extend(headers);
    Ok(response)
}
