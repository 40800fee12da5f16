//! Questions on changed lines that no parser has read.

use driftgate_model::text;

use super::analysis::Analysis;
use super::question::{Family::Hunk, NEAR, Place};
use super::select::{Draft, Rank, Rule};
use crate::change::{Sign, stretches};
use crate::paths;

const UNPARSED: Rule = Rule { family: Hunk, name: "changed-hunk", rank: Rank::Usual };

/// One question for each stretch of changed lines. Its other end is the stretch's last line.
pub(super) fn mint(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for file in &analysis.change.files {
        let rule = match analysis.code.sources.get(&file.path) {
            None if !file.is_deleted && !paths::is_prose(&file.path) => UNPARSED,
            // What surrounds a syntax error has been read, and may have questions already.
            Some(source) if source.outline.error_line.is_some() && !source.is_test_at(1) => {
                Rule { rank: Rank::Routine, ..UNPARSED }
            }
            _ => continue,
        };
        let rows = Vec::from_iter(file.changed());
        for hunk in stretches(&rows, NEAR) {
            let (first, count) = (hunk[0], hunk.len());
            let added = hunk.iter().filter(|row| row.sign == Sign::Added).count();
            let (last, place) = (hunk[count - 1].line, |line| Place::new(&file.path, line));
            let span = if last == first.line {
                "Here".to_owned()
            } else {
                format!("From here to line {last}")
            };
            drafts.push(rule.ask(place(first.line), vec![place(last)], |_| {
                format!("{span} the change adds {} and removes {}. Is the new text right, and does all that relied on the old still hold?", text::count(added, "line"), count - added)
            }));
        }
    }
    drafts
}
