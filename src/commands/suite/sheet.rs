//! Turns the result of a suite run into a report for people and CI systems.

use driftgate_detectors::compare::Movement;
use driftgate_eval::suite::{Reason, SuiteReport};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;

use crate::commands::compare::{arm_grid, metric_grid};
use crate::commands::outcomes::result;
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::text;

pub fn sheet(report: &SuiteReport) -> Sheet {
    let run = &report.run;
    let mark = |reason: &Reason| {
        if reason.verdict == Verdict::Pass { Mark::Warning } else { reason.verdict.into() }
    };
    let mut notes: Vec<(Mark, String)> =
        report.reasons.iter().map(|reason| (mark(reason), reason.message.clone())).collect();
    let has_drifted = report
        .reasons
        .iter()
        .any(|reason| reason.rule == "drift" && reason.verdict == Verdict::Degraded);
    notes.push((
        Mark::Plain,
        match report.earlier_runs {
            _ if run.accepted => "Later runs will be held against this one.".to_owned(),
            0 => "There is no earlier run that passed to hold it against.".to_owned(),
            runs => format!(
                "It was held against {}.{}",
                text::count(runs, "earlier run"),
                if has_drifted { " If the change is intended, run it with --accept." } else { "" }
            ),
        },
    ));

    let mut outcomes: Vec<&Outcome> = report.outcomes.iter().collect();
    outcomes.sort_by_key(|outcome| (&outcome.case, outcome.repeat.len(), &outcome.repeat));
    let repeat =
        |outcome: &Outcome| outcome.repeat.rsplit('/').next().unwrap_or_default().to_owned();
    let note = |outcome: &Outcome| outcome.note.clone().unwrap_or_default();
    let missed = outcomes.iter().filter(|outcome| outcome.passed != Some(true));
    let rows = missed.map(|it| {
        vec![
            it.case.clone(),
            repeat(it),
            result(it).to_owned(),
            it.session_id.clone().unwrap_or_default(),
            note(it),
        ]
    });
    let moved = report
        .metrics
        .iter()
        .filter(|change| change.watched && change.movement != Movement::Unclear);

    let attempts = outcomes.iter().map(|outcome| Case {
        group: run.suite.clone(),
        name: if run.repeats > 1 {
            format!("{} (repeat {})", outcome.case, repeat(outcome))
        } else {
            outcome.case.clone()
        },
        mark: outcome
            .passed
            .map_or(Mark::Undecided, |passed| if passed { Mark::Passed } else { Mark::Failed }),
        message: note(outcome),
    });
    let reasons = report.reasons.iter().map(|reason| Case {
        group: format!("{} as a whole", run.suite),
        name: reason.subject(),
        mark: mark(reason),
        message: reason.message.clone(),
    });
    Sheet {
        title: format!("Suite {}, run {}", run.suite, run.id),
        verdict: (report.verdict.into(), report.verdict.to_string()),
        notes,
        grids: vec![
            arm_grid(&[(&run.arm, &report.figures)]),
            Grid {
                headings: vec!["Task", ">Repeat", "Result", "Session", "Why"],
                rows: rows.collect(),
            },
            metric_grid(moved, ["Metric", ">Earlier", ">Now"]),
        ],
        cases: attempts.chain(reasons).collect(),
    }
}
