//! Every route of the admin listener, with its rule. No route can be added without one.

use axum::Router;
use axum::handler::Handler;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, on};
use http::{Method, StatusCode};

use super::guard::Rule::{self, Needs, NeedsUnrestricted, Public};
use super::guard::guard;
use super::reply::Problem;
use super::{
    Admin, agents, console, content, dead_letters, erase, keys, markdown, metrics, playground, quotas,
    registration, search, sign_in, tasks, traffic, tree, usage,
};
use crate::access::Role::{Operator, Support, Viewer};

struct Route {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test compares it with the manual"))]
    method: Method,
    path: &'static str,
    rule: Rule,
    handler: MethodRouter<Admin>,
}

fn route<T: 'static>(
    method: Method,
    path: &'static str,
    rule: Rule,
    handler: impl Handler<T, Admin>,
) -> Route {
    let handler = on(method.clone().try_into().expect("it is a standard method"), handler);
    Route { method, path, rule, handler }
}

#[rustfmt::skip]
fn api() -> Vec<Route> {
    const GET: Method = Method::GET;
    const POST: Method = Method::POST;
    const PUT: Method = Method::PUT;
    const DELETE: Method = Method::DELETE;
    vec![
        route(GET,    "/login",                          Public,                      sign_in::begin),
        route(GET,    "/login-callback",                 Public,                      sign_in::end),
        route(GET,    "/api/me",                         Needs(Viewer),               sign_in::me),
        route(GET,    "/metrics",                        NeedsUnrestricted(Viewer),   metrics::scrape),
        route(GET,    "/api/traffic",                    NeedsUnrestricted(Viewer),   traffic::get),
        route(GET,    "/api/agents",                     Needs(Viewer),               agents::list),
        route(GET,    "/api/agents/{id}",                Needs(Viewer),               agents::get),
        route(PUT,    "/api/agents/{id}",                Needs(Operator),             registration::put),
        route(DELETE, "/api/agents/{id}",                Needs(Operator),             registration::remove),
        route(POST,   "/api/agents/{id}/message:stream", Needs(Operator),             playground::stream),
        route(POST,   "/api/agents/{id}/message:send",   Needs(Operator),             playground::send),
        route(GET,    "/api/dead-letters",               Needs(Viewer),               dead_letters::list),
        route(GET,    "/api/dead-letters/groups",        Needs(Viewer),               dead_letters::groups),
        route(GET,    "/api/dead-letters/{id}",          Needs(Viewer),               dead_letters::get),
        route(POST,   "/api/dead-letters/{id}",          Needs(Operator),             dead_letters::replay),
        route(DELETE, "/api/dead-letters/{id}",          Needs(Operator),             dead_letters::discard),
        route(GET,    "/api/keys",                       NeedsUnrestricted(Operator), keys::list),
        route(POST,   "/api/keys",                       NeedsUnrestricted(Operator), keys::create),
        route(DELETE, "/api/keys/{id}",                  NeedsUnrestricted(Operator), keys::revoke),
        route(GET,    "/api/tasks",                      Needs(Viewer),               search::tasks),
        route(DELETE, "/api/tasks",                      Needs(Operator),             erase::caller),
        route(GET,    "/api/tasks/{id}",                 Needs(Viewer),               tasks::get),
        route(POST,   "/api/tasks/{id}",                 Needs(Operator),             tasks::end),
        route(DELETE, "/api/tasks/{id}",                 Needs(Operator),             erase::task),
        route(GET,    "/api/tasks/{id}/events",          Needs(Support),              content::events),
        route(GET,    "/api/tasks/{id}/result",          Needs(Support),              content::result),
        route(GET,    "/api/tasks/{id}/files/{file}",    Needs(Support),              content::file),
        route(GET,    "/api/tasks/{id}/tree",            Needs(Viewer),               tree::get),
        route(GET,    "/api/usage",                      Needs(Viewer),               usage::get),
        route(GET,    "/api/quotas",                     NeedsUnrestricted(Viewer),   quotas::list),
        route(POST,   "/api/markdown",                   Needs(Viewer),               markdown::parse),
    ]
}

pub(super) fn router(admin: Admin) -> Router {
    let guarded = |rule| from_fn_with_state((admin.clone(), rule), guard);
    let add = |router: Router<Admin>, Route { path, rule, handler, .. }| {
        router.route(path, handler.route_layer(guarded(rule)))
    };
    let other_method = async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the path takes another method");
    let other_path = async || Problem::not_found("the admin API has no such path");
    api()
        .into_iter()
        .fold(console::routes(), add)
        .method_not_allowed_fallback(other_method.layer(guarded(Needs(Viewer))))
        .fallback(other_path.layer(guarded(Needs(Viewer))))
        .with_state(admin)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// `tests/gateway/operators/` tries each row of that table with each role.
    #[test]
    fn the_manual_states_the_rule_of_every_route() {
        let row = |line: &str| {
            let cells: Vec<_> = line.split(" | ").collect();
            let (method, target) = cells[0].strip_prefix("| `")?.strip_suffix('`')?.split_once(" /")?;
            let path = target.split('?').next()?.replace("{name}", "{id}");
            let path = path.split_once("{id}:").map_or(path.clone(), |(start, _)| format!("{start}{{id}}"));
            Some(format!("{method} /{path}: {}", cells[1]))
        };
        let rule = |route: Route| {
            let who = match route.rule {
                Public => "anyone".to_owned(),
                Needs(role) => role.name().to_owned(),
                NeedsUnrestricted(role) => format!("{}, all agents", role.name()),
            };
            format!("{} {}: {who}", route.method, route.path)
        };
        let stated: BTreeSet<_> = include_str!("../../docs/admin.md").lines().filter_map(row).collect();
        assert_eq!(api().into_iter().map(rule).collect::<BTreeSet<_>>(), stated);
    }
}
