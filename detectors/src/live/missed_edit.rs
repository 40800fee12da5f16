//! The rule against edits that keep failing to find the text that they should replace.

use super::attempt::{Attempt, Ending};
use super::rule::{Loop, LoopRule};

pub(super) const MISSED_EDIT: LoopRule = LoopRule {
    name: "missed-edit",
    summary: "Edits to one file keep failing, and nothing changes",
    explanation: "The edits may differ, and reads may come between them. Any change to any file starts the count \
        again. Edits that were written in one response count once, where the source says so.",
    limit: |settings| settings.missed_edit.limit(),
    find,
    describe: |call, rounds| {
        format!("{call} has failed {rounds} times since any file last changed.")
    },
    advice: "Read the file again, and copy the text to replace exactly.",
    halts: true,
};

fn find(trail: &[Attempt]) -> Option<Loop> {
    let newest = trail.last()?;
    let target = newest.target?;
    let mut group = newest.group;
    let mut found = Loop { rounds: 0, start: trail.len() };
    for (at, attempt) in trail.iter().enumerate().rev() {
        match attempt.ending() {
            Some(Ending::Failed(..)) if attempt.target == Some(target) => {
                found.rounds += usize::from(group.is_none() || attempt.group != group);
                found.start = at;
                group = attempt.group;
            }
            // A failed edit changed nothing. A call with no target, like `sed -i ... && make`, may edit and then fail.
            Some(Ending::Failed(..)) if attempt.target.is_some() => {}
            Some(_) if attempt.changes_files => break,
            _ => {}
        }
    }
    Some(found)
}
