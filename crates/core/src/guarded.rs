//! Files that make other programs run code, outside any sandbox of ours.

use std::path::Path;

/// Guarded wherever they lie in a workspace.
pub const NAMES: [&str; 7] = [".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".vscode", ".envrc"];

/// Guarded inside a git directory. Commands may write the rest of it, as `git commit` must.
pub const IN_GIT: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// Whether a name is one of `names`. Case is ignored, as some file systems ignore it.
pub fn is_among(name: &std::ffi::OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether a file effect on this workspace-relative path needs a high-risk prompt of its own.
///
/// All of `.git` counts: git reads hooks and settings from many places in it.
pub fn is_guarded(path: &Path) -> bool {
    path.iter().any(|part| is_among(part, &NAMES) || is_among(part, &[".git"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_at_any_depth_and_in_any_case() {
        for path in [".git/hooks/pre-commit", "lib/.git/config", ".git", "a/.VSCode/tasks.json", ".envrc"] {
            assert!(is_guarded(Path::new(path)), "{path}");
        }
        for path in [".gitignore", ".github/ci.yml", "src/config", "hooks/use.ts"] {
            assert!(!is_guarded(Path::new(path)), "{path}");
        }
    }
}
