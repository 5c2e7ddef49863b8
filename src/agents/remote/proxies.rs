//! The replies with which proxies say that they never passed a request on.
//!
//! Each is a 503, or gRPC's `UNAVAILABLE`, with no A2A error. No 502 is among them: nginx, for one, gives the
//! same 502 for a connection that was refused and for one that broke after the request.

use super::transport::ErrorReply;

enum Signature {
    /// The body starts with this.
    Text(&'static str),
    /// Envoy's report of a failed try, with this reason. After "retried and the latest reset reason", an
    /// earlier try may have reached the agent, so that form does not match.
    EnvoyReset(&'static str),
    /// The proxy's own error page, which has all of these.
    Page(&'static [&'static str]),
    /// The `Server` header starts with this. The proxy sets it only on replies that it makes itself.
    Server(&'static str),
}

const ENVOY_RESET: &str = "upstream connect error or disconnect/reset before headers. reset reason: ";

const NEVER_FORWARDED: [Signature; 11] = [
    // Envoy, source/common/router/router.cc: the cluster has no host to pick.
    Signature::Text("no healthy upstream"),
    // Envoy, `resetReasonToString` in source/common/http/utility.cc: no connection was made, a circuit breaker
    // held the request back, or HTTP/2 refused its stream.
    Signature::EnvoyReset("connection failure"),
    Signature::EnvoyReset("local connection failure"),
    Signature::EnvoyReset("remote connection failure"),
    Signature::EnvoyReset("connection timeout"),
    Signature::EnvoyReset("overflow"),
    Signature::EnvoyReset("remote refused stream reset"),
    // Traefik, `errNoAvailableServer` in pkg/server/service/loadbalancer: the service has no healthy server.
    Signature::Text("no available server"),
    // HAProxy, "The response line" in doc/configuration.txt: it answers 503 when no server was available.
    Signature::Page(&["<h1>503 Service Unavailable</h1>", "No server is available to handle this request"]),
    // nginx, src/http/modules: it makes this page for `limit_req`, `limit_conn` and `return 503`.
    Signature::Page(&["<title>503 Service Temporarily Unavailable</title>", "<center>nginx"]),
    // AWS, "Troubleshoot your Application Load Balancers": its own 503 means that no target is registered.
    Signature::Server("awselb/"),
];

pub(super) fn never_forwarded(reply: &ErrorReply) -> bool {
    let matches = |signature: &Signature| match signature {
        Signature::Text(start) => reply.text.starts_with(start),
        Signature::EnvoyReset(reason) => {
            reply.text.strip_prefix(ENVOY_RESET).is_some_and(|rest| rest.starts_with(reason))
        }
        Signature::Page(pieces) => pieces.iter().all(|piece| reply.text.contains(piece)),
        Signature::Server(name) => reply.server.starts_with(name),
    };
    reply.kind.is_none() && NEVER_FORWARDED.iter().any(matches)
}
