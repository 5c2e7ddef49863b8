//! Which tools there are, and how they are described to a model.

use std::sync::{Arc, LazyLock};

use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use serde_json::{Value, json};

use super::mcp_request::McpRequest;
use crate::bindings::directory::{self, DirectoryEntry, Query};

const GET_TASK: &str = "get_task";
const CANCEL_TASK: &str = "cancel_task";
const FIND_AGENTS: &str = "find_agents";

/// The prefix of the tool for an agent whose name is one of the three above. No agent's name contains a dot.
const AGENT_PREFIX: &str = "agent.";

/// How many agents `find_agents` gives.
const FOUND_AGENTS: usize = 20;

/// The input schema of an agent's tool. It is terse because it is repeated for every agent, also in a model's
/// prompt.
static MESSAGE_SCHEMA: LazyLock<Arc<JsonObject>> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let file = json!({"name": text, "media_type": text, "url": text, "text": text, "base64": text});
    let properties = json!({
        "message": {"type": "string", "description": "What you want, in plain language"},
        "data": {"type": "object", "description": "Structured input"},
        "files": {
            "type": "array",
            "description": "Each with one of url, text and base64",
            "items": {"type": "object", "properties": file},
        },
        "context_id": {"type": "string", "description": "From an earlier result, to continue that conversation"},
        "task_id": {"type": "string", "description": "Only to answer a task's question"},
        "message_id": {"type": "string", "description": "A new UUID. A call that is repeated with it runs once"},
    });
    schema(&properties, &["message"])
});

pub(super) enum Tool {
    Agent(Arc<str>),
    GetTask,
    CancelTask,
    FindAgents,
}

impl Tool {
    /// An agent that the caller may not use is found too, so that the call can say why it is refused.
    pub(super) fn named(mcp_request: &McpRequest, name: &str) -> Option<Self> {
        match name {
            GET_TASK => Some(Self::GetTask),
            CANCEL_TASK => Some(Self::CancelTask),
            FIND_AGENTS => mcp_request.agent.is_none().then_some(Self::FindAgents),
            _ => {
                let agent = mcp_request
                    .bridge
                    .service
                    .agent(Some(name.strip_prefix(AGENT_PREFIX).unwrap_or(name)))
                    .ok()?;
                let is_served = mcp_request.agent.as_ref().is_none_or(|only| only.name == agent.name);
                is_served.then(|| Self::Agent(agent.name.clone()))
            }
        }
    }
}

pub(super) fn name_for(agent: &str) -> String {
    let prefix = if [GET_TASK, CANCEL_TASK, FIND_AGENTS].contains(&agent) { AGENT_PREFIX } else { "" };
    format!("{prefix}{agent}")
}

pub(super) async fn list(McpRequest { bridge, agent, .. }: &McpRequest) -> Vec<model::Tool> {
    let entries = match agent {
        Some(agent) => vec![DirectoryEntry::of(&bridge.service, agent.clone()).await],
        None => directory::search(&bridge.service, bridge.admission(), &Query::default()).await,
    };
    let of_agent = |entry: &DirectoryEntry| {
        model::Tool::new(name_for(&entry.agent.name), entry.summary().to_owned(), MESSAGE_SCHEMA.clone())
            .with_title(entry.title())
    };
    let task = schema(
        &json!({"task_id": {"type": "string", "description": "From an agent's result"}}),
        &["task_id"],
    );
    let query = schema(&json!({"query": {"type": "string", "description": "A few words for the job"}}), &[]);
    let read_only = || ToolAnnotations::new().read_only(true);
    let get = model::Tool::new(
        GET_TASK,
        "Waits a while for an agent's task, and gives its state and result.",
        task.clone(),
    );
    let cancel = model::Tool::new(CANCEL_TASK, "Stops an agent's task.", task);
    let find = model::Tool::new(FIND_AGENTS, "Searches the agents by name, description and skills.", query);
    let own = [get.annotate(read_only()), cancel]
        .into_iter()
        .chain(agent.is_none().then(|| find.annotate(read_only())));
    // The gateway's own tools come first, since some clients use only a limited number of tools.
    own.chain(entries.iter().map(of_agent)).collect()
}

pub(super) async fn find_agents(McpRequest { bridge, .. }: &McpRequest, query: &Query) -> CallToolResult {
    let entries = directory::search(&bridge.service, bridge.admission(), query).await;
    let shown = &entries[..entries.len().min(FOUND_AGENTS)];
    let mut text = format!("Found {} of your agents. Each is a tool of its name.", entries.len());
    if shown.len() < entries.len() {
        text += &format!(" These are the first {FOUND_AGENTS}.");
    }
    let mut agents = Vec::new();
    for entry in shown {
        let (name, description) = (name_for(&entry.agent.name), entry.summary());
        text += &format!("\n\n{name}: {description}");
        agents.push(json!({"name": name, "title": entry.title(), "description": description}));
    }
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(json!({"agents": agents, "total": entries.len()}));
    result
}

fn schema(properties: &Value, required: &[&str]) -> Arc<JsonObject> {
    Arc::new(model::object(json!({"type": "object", "properties": properties, "required": required})))
}
