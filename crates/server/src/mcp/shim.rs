//! The stdio shim: an MCP server that forwards each tool call to the host.
//!
//! It keeps no state that a host would miss, so when the host goes it only has to connect again.

use std::sync::Arc;

use melra_kernel::Home;
use melra_protocol::{
    Code, Fault, Result,
    gateway::{Offered, SEPARATOR},
    settings::Settings,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Context, Door, Server, client_name, offers::Offers, stdio::Stdio};
use crate::{
    connect::{connect, exit_on_signal},
    host::SUCCEEDED,
    socket::{AgentCall, Call, Link, Role},
    tools::{ToolReply, ToolSets},
};

/// Hosts that one call is offered to before it gives up.
const HOSTS: usize = 5;

/// Serves MCP on standard input and output until input ends.
pub fn serve_stdio(home: Home, settings: Settings, tools: ToolSets) -> Result<()> {
    exit_on_signal()?;
    let policy = settings.policy.clone();
    let line = Arc::new(Line {
        home,
        role: Role::Agent { settings: settings.into(), tools },
        link: Mutex::default(),
    });
    // The host starts while the client shakes hands. If that fails, the first call reports why.
    let early = line.clone();
    std::thread::spawn(move || early.reconnect().map(drop));

    let shared = line.clone();
    let offers = Offers::new(line.home.clone(), policy, move || shared.reconnect());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .map_err(|error| Fault::new(Code::InternalError, error))?;
    runtime.block_on(async {
        // It fails only if the client leaves before the handshake, which is an ordinary end.
        if let Ok(service) = rmcp::serve_server(Server(Shim { line, offers, tools }), Stdio::open()).await {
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
        crate::blocking(move || line.reconnect()).await
    }

    /// A call is repeated only where it is known not to have begun, or changes nothing.
    async fn call(self: &Arc<Self>, call: Call, repeatable: bool, context: &Context) -> Result<Value> {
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
    offers: Arc<Offers>,
    tools: ToolSets,
}

impl Door for Shim {
    fn tools(&self, _: &Context) -> ToolSets {
        self.tools
    }

    async fn offered(&self, context: &Context) -> Vec<Offered> {
        self.offers.list(context).await
    }

    async fn call(&self, name: String, arguments: Value, context: &Context) -> Result<ToolReply> {
        let repeatable = self.tools.tools().any(|tool| tool.name == name && tool.hints.read_only);
        let is_offered = name.contains(SEPARATOR);
        let call = Call::Agent { client: client_name(context), call: AgentCall::Tool { name, arguments } };
        let answer = self.line.call(call, repeatable, context).await?;
        if is_offered {
            self.offers.watch(context);
        }
        serde_json::from_value(answer).map_err(|error| Fault::new(Code::HostVersionMismatch, error))
    }
}
