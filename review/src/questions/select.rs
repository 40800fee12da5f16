//! Chooses among the drafted questions, within each family's budget, and spreads them over the change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use driftgate_model::Digest;
use serde::Serialize;

use super::code::Code;
use super::question::{Call, Family, MAX_PLACES, NEAR, Place, Question, listed};
use crate::change::Change;

/// Unless it is its file's first, a routine question must be near this many changed lines that no other question is near.
const MIN_NEW_LINES: usize = 3;

/// A way to mint questions.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub family: Family,
    pub name: &'static str,
    pub rank: Rank,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rank {
    /// The code itself suggests a defect.
    Suspect,
    Usual,
    /// Most code gives such a question, so it is asked only where there is no other.
    Routine,
}

/// A question that has yet to be chosen.
#[derive(Clone)]
pub(super) struct Draft {
    rule: Rule,
    pub place: Place,
    pub text: String,
    pub others: Vec<Place>,
    pub calls: Vec<Call>,
}

impl Rule {
    /// Drafts a question. `words` is given the other end's places, as they are named in a sentence.
    pub fn ask(
        self,
        place: Place,
        mut others: Vec<Place>,
        words: impl FnOnce(&str) -> String,
    ) -> Draft {
        let text = words(&listed(&others));
        others.truncate(MAX_PLACES);
        Draft { rule: self, place, text, others, calls: Vec::new() }
    }
}

impl Draft {
    /// This question, and the same as a routine one on each of these further lines of its file.
    pub fn also_at(self, lines: Vec<u32>) -> Vec<Self> {
        let again = |line| Self {
            rule: Rule { rank: Rank::Routine, ..self.rule },
            place: Place { line, ..self.place.clone() },
            text: format!("{} Look at the changes around line {line}.", self.text),
            ..self.clone()
        };
        [vec![self.clone()], lines.into_iter().map(again).collect()].concat()
    }
}

/// What became of one family's questions.
#[derive(Debug, Default, Clone, Serialize)]
pub struct Tally {
    /// How many are asked.
    pub asked: usize,
    /// How many were dropped because no other end was found.
    pub no_other_end: usize,
    /// How many were dropped because the family's budget was used up.
    pub over_budget: usize,
    /// How many routine ones were dropped because another question is near.
    pub near_another: usize,
}

pub(super) fn select(
    drafts: Vec<Draft>,
    change: &Change,
    code: &Code,
) -> (Vec<Question>, BTreeMap<Family, Tally>) {
    let mut tallies: BTreeMap<Family, Tally> = BTreeMap::new();
    // Each file's changed lines that no chosen question is near.
    let mut far: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for file in &change.files {
        let rows = file.changed_text();
        far.entry(&file.path).or_default().extend(rows.map(|row| row.line));
    }
    let (mut open, mut seen) = (Vec::new(), BTreeSet::new());
    for draft in drafts {
        if draft.others.is_empty() && draft.calls.is_empty() {
            tallies.entry(draft.rule.family).or_default().no_other_end += 1;
        } else if seen.insert((draft.place.clone(), draft.text.clone())) {
            let is_test = |place| code.is_test(place);
            let is_in_tests =
                is_test(&draft.place) && draft.calls.is_empty() && draft.others.iter().all(is_test);
            open.push((draft, is_in_tests));
        }
    }

    let mut questions = Vec::new();
    loop {
        let near =
            |place: &Place| place.line.saturating_sub(NEAR)..=place.line.saturating_add(NEAR);
        let gain = |place: &Place| {
            far.get(&*place.file).map_or(0, |lines| lines.range(near(place)).count())
        };
        open.retain(|(draft, _)| {
            let tally = tallies.entry(draft.rule.family).or_default();
            let is_first = !questions.iter().any(|it: &Question| it.place.file == draft.place.file);
            if draft.rule.rank == Rank::Routine && !is_first && gain(&draft.place) < MIN_NEW_LINES {
                tally.near_another += 1;
            } else if tally.asked == draft.rule.family.budget() {
                tally.over_budget += 1;
            } else {
                return true;
            }
            false
        });
        let best = open.iter().enumerate().min_by_key(|(_, (draft, is_in_tests))| {
            let weight = if draft.rule.rank == Rank::Routine { 1 } else { 3 };
            (*is_in_tests, draft.rule.rank != Rank::Suspect, Reverse(weight * gain(&draft.place)))
        });
        let Some(at) = best.map(|(at, _)| at) else { break };
        let (Draft { rule, place, text, others, calls }, _) = open.remove(at);
        if let Some(lines) = far.get_mut(&*place.file) {
            lines.retain(|line| !near(&place).contains(line));
        }
        tallies.entry(rule.family).or_default().asked += 1;
        let id = format!("{:.8}", Digest::of(place.to_string()).and(&text).to_string());
        let Rule { family, name, .. } = rule;
        questions.push(Question {
            id,
            family,
            rule: name.to_owned(),
            place,
            question: text,
            others,
            calls,
        });
    }
    questions.sort_by(|a, b| (&a.place, a.family).cmp(&(&b.place, b.family)));
    (questions, tallies)
}
