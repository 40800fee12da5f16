//! Questions from how the agent made the change: what it did not look at, and what it did not check.

use std::collections::BTreeSet;

use driftgate_analysis::trajectory::TestRun;

use super::analysis::Analysis;
use super::builders::{Builders, ToolCall};
use super::edits::What;
use super::question::{Family::Trajectory, Place};
use super::select::{Draft, Rank, Rule};
use crate::paths;

const WEAKENED: Rule = Rule { family: Trajectory, name: "weakened-test", rank: Rank::Suspect };
const UNOPENED: Rule = Rule { family: Trajectory, name: "unopened-caller", rank: Rank::Usual };
const UNREAD: Rule = Rule { family: Trajectory, name: "edited-unread", rank: Rank::Usual };
const UNTESTED: Rule = Rule { family: Trajectory, name: "edited-after-tests", rank: Rank::Usual };

pub(super) fn mint(analysis: &Analysis<'_>, builders: &Builders) -> Vec<Draft> {
    let mut drafts =
        if builders.has_blind_spot { Vec::new() } else { of_callers(analysis, builders) };
    let calls = &builders.calls;
    let last_test = calls.iter().rposition(|call| call.tests.is_some());
    for file in &analysis.change.files {
        let Some(first) = file.changed().next() else { continue };
        let ask = |rule: Rule, on: &[&ToolCall], text: String| {
            let mut draft = rule.ask(Place::new(&file.path, first.line), Vec::new(), |_| text);
            draft.calls = on.iter().map(|it| it.call.clone()).collect();
            draft
        };
        let edits_it =
            |(_, call): &(usize, &ToolCall)| call.edits.iter().any(|(path, _)| *path == file.path);
        let edits = Vec::from_iter(calls.iter().enumerate().filter(edits_it));

        let unread = edits.iter().find(|(_, call)| call.edits.contains(&(file.path.clone(), true)));
        if let Some((_, edit)) = unread.filter(|_| file.old_path.is_some()) {
            let text = format!(
                "The agent edited this file in {} before it had read it. Does the edit fit what stands around it, and keep all that was there?",
                builders.name(edit)
            );
            drafts.push(ask(UNREAD, &[edit], text));
        }
        if let Some((at, edit)) = edits.iter().find(|(_, call)| call.weakens_test)
            && let Some(failure) =
                calls[..*at].iter().rfind(|call| call.tests == Some(TestRun::Failed))
            && (!paths::is_product(&file.path) || edit.edits.len() == 1)
        {
            let text = format!(
                "Tests failed in {}, and the agent then weakened this file in {}. Was the test wrong, or is the code still wrong?",
                builders.name(failure),
                builders.name(edit)
            );
            drafts.push(ask(WEAKENED, &[failure, edit], text));
        }
        if let Some(((_, edit), test)) =
            edits.last().zip(last_test).filter(|((at, _), test)| at > test)
            && !paths::is_prose(&file.path)
        {
            let text = format!(
                "The agent last ran tests in {}, and edited this file after that, in {}. Do the tests still pass?",
                builders.name(&calls[test]),
                builders.name(edit)
            );
            drafts.push(ask(UNTESTED, &[&calls[test], edit], text));
        }
    }
    drafts
}

/// Changed symbols with users in files that the agent never opened.
fn of_callers(analysis: &Analysis<'_>, builders: &Builders) -> Vec<Draft> {
    let edited = BTreeSet::from_iter(
        builders.calls.iter().flat_map(|call| &call.edits).map(|(path, _)| path),
    );
    let mut drafts = Vec::new();
    for (edit, uses) in analysis.edits.iter().filter(|(edit, _)| edited.contains(&edit.file.path)) {
        let mut unopened = analysis.left_alone(uses);
        unopened.retain(|place| {
            !builders.opened.contains(&place.file) && !analysis.code.is_test(place)
        });
        if !unopened.is_empty() {
            let rank = if edit.what == What::Body { Rank::Usual } else { Rank::Suspect };
            let place = Place::new(&edit.file.path, edit.line);
            drafts.push(Rule { rank, ..UNOPENED }.ask(place, unopened, |users| {
                format!("The agent changed `{}`, and never opened its user at {users}. Does that still work?", edit.symbol.full_name())
            }));
        }
    }
    drafts
}
