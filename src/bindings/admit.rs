//! The steps that all HTTP endpoints share: authenticating a request, and the challenge in a 401.

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;

use super::Service;
use super::body;
use crate::access::Admission;
use crate::protocol::Result;

/// Authenticates a request, and only then reads its body. The inner error is about the body.
pub(super) async fn admit(
    service: &Service,
    head: &mut Parts,
    body: Body,
) -> Result<(Admission, Result<Bytes>)> {
    match service.admit(head).await {
        Ok(admission) => {
            let body = service.reader(&admission).json(head, body).await;
            Ok((admission, body.inspect_err(|error| service.refused(error))))
        }
        Err(error) => {
            body::discard(body);
            Err(error)
        }
    }
}

/// Adds `WWW-Authenticate` to a 401, unless the agent has supplied that header.
pub(super) fn challenge(service: &Service, mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().entry(WWW_AUTHENTICATE).or_insert_with(|| service.rules().challenge());
    }
    response
}
