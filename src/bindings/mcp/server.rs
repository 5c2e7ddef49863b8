//! The MCP methods that the gateway answers.

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::call::ToolCall;
use super::mcp_request::McpRequest;
use super::{tasks, tools};

const INSTRUCTIONS: &str = "Most tools here are agents. Give one a message in plain language. To go on with a \
    conversation, pass the context_id of its last result. If a result says that the task is still working, call \
    get_task, and do not send the message again.";

type Request = RequestContext<RoleServer>;

pub(super) struct McpServer;

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build());
        info.server_info = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        info.with_instructions(INSTRUCTIONS)
    }

    async fn initialize(
        &self,
        params: InitializeRequestParams,
        request: Request,
    ) -> Result<InitializeResult, ErrorData> {
        McpRequest::of(&request).open_session();
        self.negotiate_initialize(&params)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        request: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(McpRequest::of(&request)).await))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        // Boxed, since `rmcp` makes one future for all methods, and moves it several times.
        Box::pin(ToolCall::new(&request).run(params)).await
    }

    async fn get_task(&self, params: GetTaskParams, request: Request) -> Result<GetTaskResult, ErrorData> {
        Box::pin(tasks::get(&request, &params.task_id)).await.map_err(protocol_error)
    }

    async fn update_task(&self, params: UpdateTaskParams, request: Request) -> Result<(), ErrorData> {
        Box::pin(tasks::update(McpRequest::of(&request), params)).await.map_err(protocol_error)
    }

    async fn cancel_task(&self, params: CancelTaskParams, request: Request) -> Result<(), ErrorData> {
        Box::pin(tasks::cancel(McpRequest::of(&request), &params.task_id)).await.map_err(protocol_error)
    }

    /// `rmcp` treats a known method with unreadable params as an unknown method, so give the right error here.
    async fn on_custom_request(&self, request: CustomRequest, _: Request) -> Result<CustomResult, ErrorData> {
        let needed = match &*request.method {
            "tools/call" => "`name`, and any `arguments` as an object",
            "tasks/get" | "tasks/cancel" => "`taskId`",
            "tasks/update" => "`taskId` and `inputResponses`",
            _ => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None)),
        };
        Err(ErrorData::invalid_params(format!("params: must have {needed}"), None))
    }
}

/// Converts an error to a standard JSON-RPC code, since A2A's own codes mean other things in MCP.
fn protocol_error(error: crate::protocol::Error) -> ErrorData {
    let codes = error.kind.codes();
    let code =
        if codes.http.is_client_error() { ErrorCode::INVALID_PARAMS } else { ErrorCode::INTERNAL_ERROR };
    ErrorData::new(code, error.message, Some(serde_json::json!({"reason": codes.reason})))
}
