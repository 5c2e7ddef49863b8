//! Checks the `Host` and `Origin` of every request, before a listener's routes see it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::response::{IntoResponse, Response};
use futures_util::TryFutureExt;
use futures_util::future::{Either, ok};
use http::header::VARY;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use tower::{Service, ServiceExt, service_fn};

use crate::access::Access;
use crate::{admin, bindings};

/// What a listener can serve.
pub(super) trait HttpService:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S> HttpService for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static
{
}

/// Wraps the clients' routes. It refuses unknown hosts and origins, and adds CORS headers for allowed origins.
pub(super) fn clients(access: Arc<Access>, routes: Router) -> impl HttpService {
    service_fn(move |request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        match access.rules().host_policy.check(&head) {
            Err(error) => Either::Left(ok(bindings::refuse(&head.headers, &error))),
            // A CORS preflight, which a browser sends without credentials.
            Ok(cors @ Some(_)) if head.method == Method::OPTIONS => {
                Either::Left(ok(with_cors(StatusCode::NO_CONTENT.into_response(), cors)))
            }
            Ok(cors) => {
                let response = routes.clone().oneshot(Request::from_parts(head, body));
                Either::Right(response.map_ok(|response| with_cors(response, cors)))
            }
        }
    })
}

/// Wraps the admin routes, and refuses unknown hosts and origins. Each route authenticates the operator itself.
pub(super) fn operators(access: Arc<Access>, routes: Router) -> impl HttpService {
    service_fn(move |request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        match access.rules().admin.host_policy.check(&head) {
            Ok(_) => Either::Right(routes.clone().oneshot(Request::from_parts(head, body))),
            Err(error) => {
                admin::audit_refusal(&head);
                Either::Left(ok(bindings::refuse(&head.headers, &error)))
            }
        }
    })
}

fn with_cors(mut response: Response, cors: Option<HeaderMap>) -> Response {
    if let Some(cors) = cors {
        response.headers_mut().extend(cors);
        response.headers_mut().append(VARY, HeaderValue::from_static("Origin"));
    }
    response
}
