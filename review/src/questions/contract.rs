//! Questions on whether a symbol and its users still agree.

use super::analysis::{Analysis, places};
use super::edits::What;
use super::question::{Family::Contract, Place};
use super::select::{Draft, Rank, Rule};
use crate::syntax::{Kind, Role};

const REMOVED: Rule = Rule { family: Contract, name: "removed-but-used", rank: Rank::Suspect };
const STALE: Rule = Rule { family: Contract, name: "stale-user", rank: Rank::Suspect };
const RESHAPED: Rule = Rule { family: Contract, name: "changed-export", rank: Rank::Usual };
const UNPROVEN: Rule = Rule { family: Contract, name: "all-users-changed", rank: Rank::Usual };
const CALL: Rule = Rule { family: Contract, name: "new-call", rank: Rank::Routine };

pub(super) fn mint(analysis: &Analysis<'_>) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (edit, uses) in &analysis.edits {
        let (name, kind) = (edit.symbol.full_name(), edit.symbol.kind);
        let place = Place::new(&edit.file.path, edit.line);
        let left_alone = analysis.left_alone(uses);
        let is_test = edit.home.is_test_at(edit.symbol.line());
        let draft = match edit.what {
            What::Removed | What::Unexported if uses.is_empty() => continue,
            What::Removed | What::Unexported => {
                let what = if edit.what == What::Removed { "gone from" } else { "no longer exported by" };
                drafts.push(REMOVED.ask(place, places(uses), |users| {
                    format!("`{name}` is {what} {}, but is still named at {users}. What does it mean there now?", edit.home.path)
                }));
                continue;
            }
            What::Interface if !left_alone.is_empty() && kind == Kind::Function => STALE.ask(place, left_alone, |users| {
                format!("The signature of `{name}` changed, but not its use at {users}. Does that still pass what it takes, and handle what it returns?")
            }),
            What::Interface if !left_alone.is_empty() => RESHAPED.ask(place, left_alone, |users| {
                let part = if kind == Kind::Type { "shape" } else { "value" };
                format!("`{name}` changed, but not its use at {users}. Does that still hold for its new {part}?")
            }),
            // Only a test runner calls a test.
            _ if !left_alone.is_empty() || (is_test && uses.is_empty()) => continue,
            _ => {
                let rank = if kind == Kind::Function && !is_test { Rank::Usual } else { Rank::Routine };
                let users = places(uses.iter().filter(|it| it.role != Role::Import));
                Rule { rank, ..UNPROVEN }.ask(place, users, |users| {
                    format!("`{name}` was written together with its every use, at {users}. Do the two sides agree on empty, missing and failing cases?")
                })
            }
        };
        let is_followed = kind == Kind::Function && !is_test && !draft.others.is_empty();
        drafts.extend(draft.also_at(if is_followed { edit.later_lines() } else { Vec::new() }));
    }
    for new in analysis.new_references.iter().filter(|it| it.reference.role == Role::Call) {
        let Some((home, callee)) = analysis.callee(new) else { continue };
        if home.path != new.source.path || !callee.lines.contains(&new.reference.line) {
            drafts.push(CALL.ask(new.source.place(new.reference.line), vec![home.place(callee.line())], |at| {
                format!("This line calls `{}`, which is defined at {at}. Does it pass what that needs, and handle all that it can return or raise?", callee.full_name())
            }));
        }
    }
    drafts
}
