//! The stdio shim: an MCP server that forwards each tool call to the host.
//!
//! It keeps no state that a host would miss, so when the host goes it only has to connect again.

mod stdio;

use std::sync::Arc;

use melra_kernel::Home;
use melra_protocol::{Code, Fault, Result, VERSION, settings::Settings};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListPromptsRequestMethod, ListPromptsResult, ListResourceTemplatesRequestMethod,
        ListResourceTemplatesResult, ListResourcesRequestMethod, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use serde_json::Value;
use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::sync::oneshot;

use crate::{
    connect::connect,
    host::SUCCEEDED,
    socket::{AgentCall, Call, Link, Role},
    tools::ToolSets,
};

const INSTRUCTIONS: &str = "MELRA performs file and command effects in one workspace, under the person's policy, and \
    keeps a receipt of each. Reads run at once. A change waits for the person: if the answer says that approval is \
    outstanding, tell them, then repeat the same call. You cannot approve on their behalf.";
/// Hosts that one call is offered to before it gives up.
const HOSTS: usize = 5;

/// Serves MCP on standard input and output until input ends.
pub fn serve_stdio(home: Home, settings: Settings, tools: ToolSets) -> Result<()> {
    let failed = |error: std::io::Error| Fault::new(Code::InternalError, error);
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into())).map_err(failed)?;
    }
    let line = Arc::new(Line { home, role: Role::Agent { settings, tools }, link: Mutex::default() });
    // The host starts while the client shakes hands. If that fails, the first call reports why.
    let early = line.clone();
    std::thread::spawn(move || early.reconnect().map(drop));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().map_err(failed)?;
    runtime.block_on(async {
        // It fails only if the client leaves before the handshake, which is an ordinary end.
        if let Ok(service) = rmcp::serve_server(Shim { line, tools }, stdio::Stdio::open()).await {
            _ = service.waiting().await;
        }
    });
    runtime.shutdown_background();
    Ok(())
}

/// The way to whichever host is alive.
struct Line {
    home: Home,
    role: Role,
    link: Mutex<Option<Arc<Link>>>,
}

impl Line {
    fn reconnect(&self) -> Result<Arc<Link>> {
        let mut link = self.link.lock();
        link.take_if(|link| !link.is_alive());
        match &*link {
            Some(alive) => Ok(alive.clone()),
            None => Ok(link.insert(Arc::new(connect(&self.home, &self.role)?)).clone()),
        }
    }

    async fn link(self: &Arc<Self>) -> Result<Arc<Link>> {
        if let Some(alive) = self.link.try_lock().and_then(|link| link.clone()).filter(|link| link.is_alive())
        {
            return Ok(alive);
        }
        let line = self.clone();
        tokio::task::spawn_blocking(move || line.reconnect())
            .await
            .map_err(|error| Fault::new(Code::InternalError, error))?
    }

    /// A call is repeated only where it is known not to have begun, or changes nothing.
    async fn call(
        self: &Arc<Self>,
        call: Call,
        repeatable: bool,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let mut last = Fault::new(Code::HostUnavailable, "No host took the call");
        for _ in 0..HOSTS {
            let (link, (sender, answer)) = (self.link().await?, oneshot::channel());
            let result = match link.send(call.clone(), Box::new(move |result| _ = sender.send(result))) {
                Ok(id) => {
                    context.ct.run_until_cancelled(answer).await.and_then(Result::ok).unwrap_or_else(|| {
                        link.hang_up(id);
                        Err(Fault::new(Code::TaskCancelled, "The client stopped waiting"))
                    })
                }
                Err(unsent) => Err(unsent),
            };
            last = match result {
                Err(fault)
                    if fault.code == Code::HostStopping && fault.subject.as_deref() == Some(SUCCEEDED) =>
                {
                    fault
                }
                Err(fault) if fault.code == Code::HostConnectionLost && repeatable => fault,
                answered => return answered,
            };
            if let Some(mut current) = self.link.try_lock() {
                current.take_if(|current| Arc::ptr_eq(current, &link));
            }
        }
        Err(last)
    }
}

struct Shim {
    line: Arc<Line>,
    tools: ToolSets,
}

type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

impl ServerHandler for Shim {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("melra", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.tools().map(|tool| {
            let hints = tool.hints;
            let hints = ToolAnnotations::new()
                .read_only(hints.read_only)
                .destructive(hints.acts)
                .idempotent(hints.idempotent)
                .open_world(hints.acts);
            Tool::new(tool.name, tool.description, (tool.schema)())
                .with_title(tool.title)
                .with_annotations(hints)
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let repeatable = self.tools.tools().any(|tool| tool.name == request.name && tool.hints.read_only);
        let call = Call::Agent {
            client: context.client_info().map_or("unnamed client".into(), |client| client.name),
            call: AgentCall::Tool {
                name: request.name.into(),
                arguments: request.arguments.unwrap_or_default().into(),
            },
        };
        let answer = self.line.call(call, repeatable, &context).await;
        let text = match &answer {
            Ok(result) => result.as_str().unwrap_or_default().to_owned(),
            // The reference's clients know a schema violation by this prefix.
            Err(fault) if fault.code == Code::InvalidInput => format!("MCP error -32602: {fault}"),
            Err(fault) => fault.to_string(),
        };
        let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
        result.is_error = answer.is_err().then_some(true);
        Ok(result.into())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        Err(ErrorData::method_not_found::<ListPromptsRequestMethod>())
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        Err(ErrorData::method_not_found::<ListResourcesRequestMethod>())
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Err(ErrorData::method_not_found::<ListResourceTemplatesRequestMethod>())
    }
}
