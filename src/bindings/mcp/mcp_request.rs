//! The HTTP side of an MCP request: its caller, its path, and its session header.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use http::header::USER_AGENT;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::{CancelledNotification, RequestId};
use rmcp::{RoleServer, service::RequestContext};
use uuid::Uuid;

use crate::access::Admission;
use crate::bindings::bridge::Bridge;
use crate::bindings::listing::Listing;
use crate::bindings::{Service, context};
use crate::files::InlineFiles;
use crate::protocol::{Error, Result, text};
use crate::store::{Notice, NoticeListener};
use crate::telemetry::Api;

const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

/// Below the minute after which the TypeScript clients give up.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
const MAX_TOOL_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Files up to this size are inlined. As base64 they fit in the 1 MiB that the Python client accepts in one event.
const INLINE_FILES: InlineFiles = InlineFiles { media_types: "", size: 512 << 10 };

pub(super) struct McpRequest {
    pub bridge: Bridge,
    /// The one agent that the path names, if it does.
    pub agent: Option<Arc<Listing>>,
    /// How long a call waits for its task.
    pub wait: Duration,
    opens_session: AtomicBool,
}

impl McpRequest {
    pub(super) fn new(
        service: &Arc<Service>,
        head: &Parts,
        admission: Admission,
        agent: Option<&str>,
    ) -> Result<Self> {
        let agent = agent.map(|name| service.agent(Some(name))).transpose()?;
        agent.iter().try_for_each(|agent| service.authorize(&admission, agent))?;
        let wait = context::parameter(head, "wait").map_or(Ok(DEFAULT_WAIT), |wait| text::duration(&wait));
        let wait = wait.map_err(|problem| Error::invalid("wait", problem))?;
        if wait > MAX_TOOL_WAIT {
            return Err(Error::invalid("wait", "must be 24h or less"));
        }
        let bridge = Bridge::new(service, head, admission, Api::Mcp, INLINE_FILES)?;
        Ok(Self { bridge, agent, wait, opens_session: AtomicBool::new(false) })
    }

    pub(super) fn of(request: &RequestContext<RoleServer>) -> &Self {
        let head = request.extensions.get::<Parts>().expect("rmcp passes on the request's head");
        head.extensions.get::<Arc<Self>>().expect("every head is given its exchange")
    }

    /// The agent of one of the caller's tasks, if this endpoint serves that agent.
    pub(super) async fn agent_of(&self, task: &str) -> Result<Arc<str>> {
        let agent = self.bridge.agent_of(task).await?;
        let is_served = self.agent.as_ref().is_none_or(|only| only.name == agent);
        if is_served { Ok(agent) } else { Err(Error::task_not_found()) }
    }

    pub(super) fn is_from_python(&self) -> bool {
        context::text(&self.bridge.headers, &USER_AGENT).is_some_and(|name| name.starts_with("python-httpx"))
    }

    /// Notes that the request is an `initialize`, whose response gets a session id.
    pub(super) fn open_session(&self) {
        self.opens_session.store(true, Relaxed);
    }

    /// Adds a session id to the response of an `initialize`. Nothing is stored for it. It only keeps one client's
    /// request ids apart from those of the caller's other clients.
    pub(super) fn name_new_session(&self, response: &mut HeaderMap) {
        if self.opens_session.load(Relaxed) {
            response.extend(HeaderValue::try_from(Uuid::new_v4().to_string()).map(|id| (SESSION_HEADER, id)));
        }
    }

    /// Listens for a `notifications/cancelled` about the request, which may come to any node.
    pub(super) fn listen_for_cancel(&self, request: &RequestId) -> Option<NoticeListener> {
        Some(self.bridge.service.engine.storage().notices.listen(self.cancel_notice(request)?))
    }

    pub(super) async fn take_notification(&self, body: &[u8]) {
        let request =
            serde_json::from_slice::<CancelledNotification>(body).ok().and_then(|it| it.params.request_id);
        if let Some(notice) = request.and_then(|request| self.cancel_notice(&request)) {
            self.bridge.service.engine.storage().announce(notice).await;
        }
    }

    /// `None` without a session, since the id could then be that of another client's request.
    fn cancel_notice(&self, request: &RequestId) -> Option<Notice> {
        let session = context::text(&self.bridge.headers, &SESSION_HEADER)?;
        Some(
            self.bridge
                .hasher("mcp cancel")
                .update(format!("{session}\n{request:?}").as_bytes())
                .finalize()
                .into(),
        )
    }
}
