//! What stands between each listener and its routes: the checks that hold for every path.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::response::{IntoResponse, Response};
use futures_util::TryFutureExt;
use futures_util::future::{Either, ok};
use http::header::{VARY, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use tower::{Service, ServiceExt, service_fn};

use crate::access::{Access, AdminRules};
use crate::protocol::ErrorKind;
use crate::{admin, bindings};

/// What a listener can serve.
pub(super) trait Routes:
    Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send> + Clone + Send + 'static
{
}

impl<S> Routes for S where
    S: Service<Request<Incoming>, Response = Response, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static
{
}

/// Refuses foreign pages, and does CORS for those that are allowed.
pub(super) fn clients(access: Arc<Access>, routes: Router) -> impl Routes {
    service_fn(move |request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        match access.rules().site.check(&head) {
            Err(error) => Either::Left(ok(bindings::refuse(&head.headers, &error))),
            // A browser asks first, without credentials.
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

pub(super) fn operators(access: Arc<Access>, routes: Router) -> impl Routes {
    service_fn(move |request: Request<Incoming>| {
        let (head, body) = request.into_parts();
        let needs_no_token = admin::is_console_file(head.uri.path());
        let refusal = access.rules().admin.check(&head).err();
        let Some(error) =
            refusal.filter(|error| !(needs_no_token && error.kind == ErrorKind::Unauthenticated))
        else {
            return Either::Right(routes.clone().oneshot(Request::from_parts(head, body)));
        };
        let mut response = bindings::refuse(&head.headers, &error);
        if response.status() == StatusCode::UNAUTHORIZED {
            // The console asks for the token itself, so its requests must not make the browser ask.
            let offered = if head.headers.contains_key("x-requested-with") { 1 } else { usize::MAX };
            let challenges = AdminRules::CHALLENGES.into_iter().take(offered);
            response.headers_mut().extend(challenges.map(|it| (WWW_AUTHENTICATE, it)));
        }
        Either::Left(ok(response))
    })
}

fn with_cors(mut response: Response, cors: Option<HeaderMap>) -> Response {
    if let Some(cors) = cors {
        response.headers_mut().extend(cors);
        response.headers_mut().append(VARY, HeaderValue::from_static("Origin"));
    }
    response
}
