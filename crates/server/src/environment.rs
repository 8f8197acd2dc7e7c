//! What a process's environment says about the connection that it should make.

use std::{env, path::PathBuf};

use melra_kernel::{gate::Binding, unguessable};
use melra_protocol::{
    Code, Fault, Result,
    settings::{BrowserSettings, Settings, TOOLCHAIN_VARIABLES},
};

use crate::{http::Offer, tools::ToolSets};

const HTTP_PORT: u16 = 7457;

/// Whether a `MELRA_…` switch is on.
pub fn is_on(name: &str) -> bool {
    env::var(name)
        .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str()))
}

/// The absolute path in a variable, if it is set.
pub fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).and_then(|value| std::path::absolute(value).ok())
}

pub fn settings(unhinged: bool) -> Result<Settings> {
    let workspace = path("MELRA_WORKSPACE").map_or_else(env::current_dir, Ok);
    Ok(Settings {
        workspace: workspace.map_err(|error| {
            Fault::new(Code::WorkspaceUnavailable, format!("The current folder: {error}"))
        })?,
        policy: path("MELRA_POLICY"),
        unhinged: unhinged || is_on("MELRA_UNHINGED"),
        environment: TOOLCHAIN_VARIABLES
            .iter()
            .filter_map(|name| Some(((*name).into(), env::var(name).ok()?)))
            .collect(),
        browser: BrowserSettings {
            executable: text("MELRA_BROWSER").map(PathBuf::from),
            cdp_endpoint: text("MELRA_BROWSER_CDP_ENDPOINT"),
            cdp_context_index: text("MELRA_BROWSER_CDP_CONTEXT_INDEX"),
            har_path: text("MELRA_BROWSER_HAR_PATH").map(PathBuf::from),
            har_replay: text("MELRA_BROWSER_HAR_REPLAY").map(PathBuf::from),
            profile: text("MELRA_BROWSER_PROFILE").map(PathBuf::from),
        },
    })
}

/// The settings of a client in this workspace, with this process's toolchains.
pub fn settings_in(workspace: PathBuf, policy: Option<PathBuf>) -> Settings {
    Settings { workspace, policy, unhinged: false, ..settings(false).unwrap_or_default() }
}

/// What the `MELRA_HTTP_…` variables ask for. `port` takes the place of the variable's.
pub fn offer(port: Option<u16>, agent: Option<Binding>) -> Result<Offer> {
    let invalid = |cause| Fault::new(Code::InvalidInput, cause);
    let named = text("MELRA_HTTP_PORT").filter(|_| port.is_none()).map(|port| port.trim().parse());
    let named = named.transpose().map_err(|_| invalid("MELRA_HTTP_PORT is not a number from 0 to 65535"))?;
    let token = text("MELRA_HTTP_TOKEN").map_or_else(unguessable, Ok)?;
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid("MELRA_HTTP_TOKEN holds a space, or a character that a header cannot"));
    }
    let off = text("MELRA_HTTP_OAUTH").is_some() && !is_on("MELRA_HTTP_OAUTH");
    Ok(Offer { port: port.or(named).unwrap_or(HTTP_PORT), token, agent, oauth: !off })
}

fn text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn tool_sets() -> Result<ToolSets> {
    match crate::jail::tool_sets().map_or_else(|| env::var("MELRA_TOOLS"), Ok) {
        Ok(list) if !list.trim().is_empty() => list.parse(),
        _ => Ok(ToolSets { kernel: true, everyday: is_on("MELRA_HARNESS_TOOLS"), work: false }),
    }
}

/// One of MELRA's programs: the one beside this one, or else on the `PATH`.
pub fn program(name: &str) -> Option<PathBuf> {
    let beside = env::current_exe().ok().map(|this| this.with_file_name(name));
    let search = env::var_os("PATH").unwrap_or_default();
    let on_path =
        env::split_paths(&search).filter(|folder| folder.is_absolute()).map(|folder| folder.join(name));
    beside.into_iter().chain(on_path).find(|path| path.is_file())?.canonicalize().ok()
}
