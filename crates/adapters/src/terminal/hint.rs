//! Tells an agent when a failure was probably the sandbox's doing, and what to do about it.

use std::path::{Component, Path, PathBuf};

use melra_protocol::receipt::Sandbox;

use crate::sandbox::Spec;

const OFFLINE: [&str; 12] = [
    "network is unreachable",
    "enetunreach",
    "eai_again",
    "enotfound",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "econnrefused",
    "connection refused",
    "failed to connect",
    "--offline",
    "socket",
];
const FORBIDDEN: [&str; 8] = [
    "read-only file system",
    "erofs",
    "permission denied",
    "eacces",
    "operation not permitted",
    "eperm",
    "device or resource busy",
    "ebusy",
];

pub(super) fn explain(spec: &Spec, printed: &str) -> Option<String> {
    let printed = printed.to_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| printed.contains(sign));
    let advice = if spec.sandbox == Sandbox::Unconfined {
        return None;
    } else if !spec.network && mentions(&OFFLINE) {
        "it has no network. Set `network` to ask for it"
    } else if spec.args.iter().any(|argument| is_out_of_sight(spec, argument))
        && (printed.contains("no such file") || mentions(&FORBIDDEN))
    {
        "it cannot see outside the workspace and the toolchains. The person can add sandbox.readPaths to the policy"
    } else if !mentions(&FORBIDDEN) {
        return None;
    } else if spec.layout.write.is_empty() {
        "this command is classed as a read, and so cannot write"
    } else {
        "it writes only the workspace, less git's hooks and config and editors' settings. The person can add sandbox.writePaths to the policy"
    };
    Some(format!("The sandbox ({}) probably caused this: {advice}.", spec.sandbox))
}

/// Judged by the text alone, so that the hint does not give away what exists out there.
fn is_out_of_sight(spec: &Spec, argument: &str) -> bool {
    let mut path = PathBuf::new();
    for part in spec.cwd.join(Path::new(argument)).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    !spec.layout.reaches(&path)
}
