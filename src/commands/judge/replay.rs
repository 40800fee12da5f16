//! Prints how the judges do on past rulings.

use std::io::Write;

use anyhow::Result;
use driftgate_model::finding::Verdict;
use driftgate_model::ledger::Ruling;
use driftgate_review::judges::{Replay, Replayed};

use super::Format;
use super::report::note_of_spending;
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::verdict::VerdictFormat;
use crate::output::{self, text};

/// A replay measures, and fails nothing. It is undecided if an answer is missing.
pub fn verdict(replay: &Replay) -> Verdict {
    if replay.findings.iter().all(|it| it.raised.is_some()) {
        Verdict::Pass
    } else {
        Verdict::Undecided
    }
}

pub fn write(replay: &Replay, format: Format, out: &mut dyn Write) -> Result<()> {
    match format {
        Format::Verdict(VerdictFormat::Json) | Format::Sarif => output::json(out, replay),
        Format::Verdict(VerdictFormat::Csv) => {
            output::csv_of(out, ["id", "rule", "ruling", "raised", "message"], &replay.findings)
        }
        Format::Verdict(other) => sheet(replay).write(other, out),
    }
}

fn sheet(replay: &Replay) -> Sheet {
    let mark = |it: &Replayed| match it.agrees() {
        None => Mark::Undecided,
        Some(true) => Mark::Passed,
        Some(false) => Mark::Warning,
    };
    let case = |it: &Replayed| Case {
        group: it.rule.clone(),
        name: it.id.clone(),
        mark: mark(it),
        message: it.message.clone(),
    };
    let row = |it: &Replayed| {
        let raised = text::or_unknown(it.raised.map(|raised| if raised { "yes" } else { "no" }));
        vec![it.id.clone(), it.rule.clone(), it.ruling.to_string(), raised]
    };
    let share = |ruling: Ruling| {
        let own = Vec::from_iter(
            replay.findings.iter().filter(|it| it.ruling == ruling).filter_map(|it| it.raised),
        );
        format!("{} of {}", own.iter().filter(|raised| **raised).count(), own.len())
    };
    let open = replay.findings.iter().filter(|it| it.raised.is_none());
    let mut notes =
        Vec::from_iter(open.map(|it| (Mark::Undecided, format!("{}: {}", it.id, it.message))));
    let missing = text::count(replay.unavailable.len(), "ruled finding");
    let plain = [
        Some(format!(
            "Raised again: {} that were confirmed, and {} that were wrong.",
            share(Ruling::Confirmed),
            share(Ruling::Wrong)
        )),
        (!replay.unavailable.is_empty())
            .then(|| format!("The question or the code of {missing} is not here.")),
        Some(format!("For `compare`, this is the arm {}.", replay.arm)),
        Some(note_of_spending(&replay.spending)),
    ];
    notes.extend(plain.into_iter().flatten().map(|note| (Mark::Plain, note)));
    let agreed = replay.findings.iter().filter(|it| mark(it) == Mark::Passed).count();
    Sheet {
        title: "Replay of past rulings".to_owned(),
        verdict: (
            verdict(replay).into(),
            format!("agrees with {agreed} of {}", replay.findings.len()),
        ),
        notes,
        grids: vec![Grid {
            headings: vec!["Finding", "Rule", "Ruling", "Raised now"],
            rows: replay.findings.iter().map(row).collect(),
        }],
        cases: replay.findings.iter().map(case).collect(),
    }
}
