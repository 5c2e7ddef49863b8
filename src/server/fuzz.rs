//! Any text as a page token or a `Last-Event-ID`, given to the real routes with no socket. It is refused as the
//! client's mistake, or the answer is exactly what lies beyond that place.

use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::{Body, to_bytes};
use http::request::Builder;
use http::{HeaderValue, Request, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::parts;
use crate::access::{Access, Peer};
use crate::agents::Demo;
use crate::bindings::{self, Service};
use crate::config::Config;
use crate::engine::{Engine, page_token, read_page_token};
use crate::store::{self, Head, Location};
use crate::task::TaskId;
use crate::telemetry::Telemetry;

struct World {
    clients: Router,
    operators: Router,
    /// Tasks that have ended, newest first.
    heads: Vec<Head>,
}

pub(crate) fn check(input: &[u8]) -> bool {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap());
    static WORLD: LazyLock<World> = LazyLock::new(|| RUNTIME.block_on(World::new()));
    let world = &*WORLD;
    let token = percent_encode(input, NON_ALPHANUMERIC).to_string();
    RUNTIME.block_on(async {
        world.check_tasks(input, &token).await
            | world.check_dead_letters(&token).await
            | world.check_last_event(input).await
    })
}

impl World {
    async fn new() -> Self {
        let mut config = Config::default();
        config.add_local("demo", Arc::new(Demo::new()));
        let roster = config.resolve(&[]).unwrap();
        let store = store::open(&Location::Memory, &Default::default()).await.unwrap();
        let engine = Engine::new(
            store::Storage::new(store, Default::default()),
            parts::for_engine(&config, &roster),
            Arc::new(Telemetry::default()),
        );
        engine.start().await.unwrap();
        let settings = parts::for_bindings(&config, &roster, &"http://localhost".parse().unwrap());
        let access = Arc::new(Access::new(roster.rules));
        let service = Arc::new(Service::new(engine.clone(), access.clone(), settings));
        let registry = crate::registry::Registry::open(
            config,
            roster.members,
            engine.clone(),
            access.clone(),
            service.clone(),
        );
        let (registry, clients) = (registry.await.unwrap(), bindings::router(service.clone()).await);

        let mut heads = Vec::new();
        for id in ["a", "b", "c"] {
            let parts = json!([{"text": "summarize: One. Two. Three."}]);
            let send = json!({"message": {"messageId": id, "role": "ROLE_USER", "parts": parts}});
            let (_, sent) = call(&clients, Request::post("/demo/message:send"), send.to_string()).await;
            let sent: Value = serde_json::from_str(&sent).unwrap();
            let id = TaskId::parse(sent["task"]["id"].as_str().unwrap()).unwrap();
            heads.extend(engine.store().head(id).await.unwrap());
        }
        heads.sort_by_key(|head| std::cmp::Reverse((head.updated, head.id)));
        Self {
            clients,
            operators: crate::admin::router(
                engine,
                access,
                service,
                registry,
                crate::admin::MadeToken::new(&Location::Memory, 0).into(),
            ),
            heads,
        }
    }

    async fn check_tasks(&self, input: &[u8], token: &str) -> bool {
        let place = read_page_token(&String::from_utf8_lossy(input));
        if let Ok(Some((updated, id))) = place {
            assert_eq!(page_token((updated, id)).as_bytes(), input);
        }
        for (routes, path) in [(&self.clients, "/demo/tasks"), (&self.operators, "/api/tasks")] {
            let (status, page) = call(routes, Request::get(format!("{path}?pageToken={token}")), "").await;
            assert_eq!(
                status,
                if place.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST },
                "{page}"
            );
            let Ok(place) = place else { continue };
            let beyond = self.heads.iter().filter(|head| place.is_none_or(|it| (head.updated, head.id) < it));
            let page: Value = serde_json::from_str(&page).unwrap();
            let listed: Value = page["tasks"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
            assert_eq!(listed, beyond.map(|head| head.id.to_string()).collect::<Value>());
        }
        place.is_ok()
    }

    async fn check_dead_letters(&self, token: &str) -> bool {
        let request = Request::get(format!("/api/dead-letters?pageToken={token}"));
        let (status, page) = call(&self.operators, request, "").await;
        assert!(status.is_success() || page.contains("pageToken"), "{status}: {page}");
        status.is_success()
    }

    async fn check_last_event(&self, input: &[u8]) -> bool {
        let Ok(header) = HeaderValue::from_bytes(input) else { return false };
        let task = &self.heads[0];
        let request = Request::post(format!("/demo/tasks/{}:subscribe", task.id));
        let (status, events) = call(&self.clients, request.header("last-event-id", header), "").await;
        let seen = String::from_utf8_lossy(input.trim_ascii()).parse::<u64>();
        let Some(seen) = seen.ok().filter(|seen| *seen <= task.position) else {
            assert!(status == StatusCode::BAD_REQUEST && events.contains("Last-Event-ID"), "{events}");
            return false;
        };
        let ids: Vec<u64> =
            events.lines().filter_map(|line| line.strip_prefix("id: ")?.parse().ok()).collect();
        assert_eq!((ids.first(), ids.last()), (Some(&seen.max(1)), Some(&task.position)), "{events}");
        assert!(ids.is_sorted_by(|a, b| a < b), "{events}");
        true
    }
}

async fn call(routes: &Router, request: Builder, body: impl Into<Body>) -> (StatusCode, String) {
    let request = request
        .header("host", "localhost")
        .header("a2a-version", "1.0")
        .header("content-type", "application/json")
        .extension(Peer { address: Ipv4Addr::LOCALHOST.into(), certified: None });
    let (head, body) = routes.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap().into_parts();
    (head.status, String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap())
}
