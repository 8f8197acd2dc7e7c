//! The difference between two texts, as a prompt shows it.

use std::time::Duration;

use melra_protocol::{
    limits,
    question::{Diff, DiffLine, LineKind},
};
use similar::{ChangeTag, TextDiff};

const CONTEXT: usize = 3;
/// Characters shown of one line.
const LINE: usize = 2000;

pub fn between(old: &str, new: &str) -> Diff {
    // Where every line ends in CRLF that is not worth showing; otherwise a CR is part of the change.
    let all_crlf = [old, new].iter().all(|text| text.matches('\n').count() == text.matches("\r\n").count());
    let (old, new): (Vec<_>, Vec<_>) =
        (old.split_inclusive('\n').collect(), new.split_inclusive('\n').collect());
    let compared = TextDiff::configure().timeout(Duration::from_millis(300)).diff_slices(&old, &new);
    let mut diff = Diff::default();
    for hunk in compared.grouped_ops(CONTEXT) {
        if (1..limits::DIFF_LINES).contains(&diff.lines.len()) {
            diff.lines.push(DiffLine::new(LineKind::Gap, None, None, ""));
        }
        for change in hunk.iter().flat_map(|op| compared.iter_changes(op)) {
            let kind = match change.tag() {
                ChangeTag::Equal => LineKind::Context,
                ChangeTag::Insert => LineKind::Add,
                ChangeTag::Delete => LineKind::Remove,
            };
            diff.added += usize::from(kind == LineKind::Add);
            diff.removed += usize::from(kind == LineKind::Remove);
            if diff.lines.len() >= limits::DIFF_LINES {
                diff.omitted += 1;
                continue;
            }
            let line = change.value();
            let line = line.strip_suffix(if all_crlf { "\r\n" } else { "\n" }).unwrap_or(line);
            let text = match line.char_indices().nth(LINE) {
                Some((cut, _)) => {
                    format!("{} … and {} more characters", &line[..cut], line[cut..].chars().count())
                }
                None => line.into(),
            };
            let number = |index: Option<usize>| index.map(|index| index + 1);
            diff.lines.push(DiffLine::new(
                kind,
                number(change.old_index()),
                number(change.new_index()),
                &text,
            ));
        }
    }
    diff
}
