//! The little of git's settings files that the sandbox needs to read.

use std::path::{Path, PathBuf};

/// What `git init` and `git clone` write. None of it makes git run a program.
const HARMLESS: [(&str, &[&str]); 6] = [
    (
        "core",
        &[
            "repositoryformatversion",
            "filemode",
            "bare",
            "logallrefupdates",
            "ignorecase",
            "precomposeunicode",
            "symlinks",
        ],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("remote", &["url", "fetch"]),
    ("branch", &["remote", "merge"]),
    ("user", &["name", "email"]),
    ("init", &["defaultbranch"]),
];

/// Each line as section, key and value. One that is not of the plainest form has an empty key.
fn settings(text: &str) -> Vec<(String, String, &str)> {
    let (mut section, mut found) = (String::new(), Vec::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
        let header = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            .filter(|inner| !inner.contains([']', '\\']));
        match (header, line.split_once('=')) {
            (Some(header), _) => section = header.split([' ', '.']).next().unwrap_or_default().to_lowercase(),
            (None, Some((key, value))) if !line.contains('\\') => {
                found.push((section.clone(), key.trim().to_lowercase(), value.trim()))
            }
            (None, _) => found.push((section.clone(), String::new(), line)),
        }
    }
    found
}

/// Whether a repository's `config` has only settings that run nothing.
pub(super) fn is_harmless(text: &str) -> bool {
    settings(text).iter().all(|(section, key, value)| {
        !value.contains("::")
            && HARMLESS.iter().any(|(known, keys)| known == section && keys.contains(&key.as_str()))
    })
}

/// The other files that the user's settings name: includes, which often hold an identity, and ignore lists.
pub(super) fn named_files(file: &Path, home: &Path) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let named = settings(&text).into_iter().filter(|(section, key, _)| {
        matches!(
            (section.as_str(), key.as_str()),
            ("include" | "includeif", "path") | ("core", "excludesfile" | "attributesfile")
        )
    });
    let paths = named.map(|(.., value)| match value.trim_matches('"') {
        value if value.starts_with("~/") => home.join(&value[2..]),
        value => file.parent().unwrap_or(home).join(value),
    });
    paths.filter(|path| path.is_file()).collect()
}

/// Where else a repository's settings have git look for hooks and more settings, as husky's do.
pub(crate) fn run_from(work_tree: &Path) -> Vec<PathBuf> {
    let file = work_tree.join(".git/config");
    let text = file.is_file().then(|| std::fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
    let named = settings(&text).into_iter().filter_map(|(section, key, value)| {
        match (section.as_str(), key.as_str()) {
            // Husky's stubs in `_` run the scripts in the folder above.
            ("core", "hookspath") => Some(work_tree.join(value.trim_matches('"').trim_end_matches("/_"))),
            ("include" | "includeif", "path") => Some(file.with_file_name(value.trim_matches('"'))),
            _ => None,
        }
    });
    named.map(|path| path.canonicalize().unwrap_or(path)).filter(|path| path != work_tree).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_init_and_clone_write_is_harmless() {
        assert!(is_harmless("[core]\n\tbare = false\n[remote \"origin\"]\n\turl = https://a.test/r\n"));
        for config in [
            "[core]\nfsmonitor = x",
            "[core] fsmonitor = x",
            "[core] fsmonitor = x ]",
            "[include]\npath = x",
            "[remote \"o\"]\nurl = ext::x",
            "[user]\nname = a\\\n[core]",
        ] {
            assert!(!is_harmless(config), "{config}");
        }
    }
}
