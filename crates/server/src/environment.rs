//! What a process's environment says about the connection that it should make.

use std::{env, path::PathBuf};

use melra_protocol::{
    Code, Fault, Result,
    settings::{Settings, TOOLCHAIN_VARIABLES},
};

use crate::tools::ToolSets;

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
    })
}

pub fn tool_sets() -> Result<ToolSets> {
    match env::var("MELRA_TOOLS") {
        Ok(list) if !list.trim().is_empty() => list.parse(),
        _ => Ok(ToolSets { kernel: true, everyday: is_on("MELRA_HARNESS_TOOLS") }),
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
