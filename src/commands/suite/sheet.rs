//! Turns the result of a suite run into a report for people and CI systems.

use driftgate_detectors::compare::Movement;
use driftgate_eval::suite::{Reason, SuiteReport};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;

use crate::commands::compare::{arm_grid, case_grid, metric_grid};
use crate::commands::outcomes::result;
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::text;

pub fn sheet(report: &SuiteReport) -> Sheet {
    let run = &report.run;
    let mut notes: Vec<(Mark, String)> = report.reasons.iter().map(note).collect();
    let has_drifted = report
        .reasons
        .iter()
        .any(|reason| reason.rule == "drift" && reason.verdict == Verdict::Degraded);
    if run.accepted {
        notes.push((Mark::Plain, "Later runs will be held against this one.".to_owned()));
    } else if report.earlier_runs > 0 {
        let runs = text::count(report.earlier_runs, "earlier run");
        let arms = text::list(report.earlier_arms.iter().map(String::as_str), 3);
        let advice =
            if has_drifted { " If the change is intended, run it with --accept." } else { "" };
        notes.push((Mark::Plain, format!("It was held against {runs} of {arms}.{advice}")));
    } else if report.reasons.iter().all(|reason| reason.rule != "no-history") {
        notes.push((Mark::Warning, "No earlier run is fit to hold it against.".to_owned()));
    }

    let mut outcomes: Vec<&Outcome> = report.outcomes.iter().collect();
    outcomes.sort_by_key(|outcome| (&outcome.case, outcome.repeat.len(), &outcome.repeat));
    let repeat =
        |outcome: &Outcome| outcome.repeat.rsplit('/').next().unwrap_or_default().to_owned();
    let why = |outcome: &Outcome| outcome.note.clone().unwrap_or_default();
    let missed = outcomes.iter().filter(|outcome| outcome.passed != Some(true));
    let rows = missed.map(|it| {
        vec![
            it.case.clone(),
            repeat(it),
            result(it).to_owned(),
            it.session_id.clone().unwrap_or_default(),
            why(it),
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
        mark: match outcome.passed {
            None => Mark::Undecided,
            Some(true) => Mark::Passed,
            // A miss that the verdict allows for must not turn a green build's report red.
            Some(false) if report.verdict == Verdict::Pass => Mark::Warning,
            Some(false) => Mark::Failed,
        },
        message: why(outcome),
    });
    let reasons = report.reasons.iter().map(|reason| case(&run.suite, reason));
    Sheet {
        title: format!("Suite {}, run {}", run.suite, run.id),
        verdict: (report.verdict.into(), report.verdict.to_string()),
        notes,
        grids: vec![
            arm_grid(&[(&run.arm, &report.figures)]),
            case_grid(&report.by_case, ["Task", ">Earlier", ">Now"]),
            Grid {
                headings: vec!["Task", ">Repeat", "Result", "Session", "Why"],
                rows: rows.collect(),
            },
            metric_grid(moved, ["Metric", ">Earlier", ">Now"]),
        ],
        cases: attempts.chain(reasons).collect(),
    }
}

pub fn note(reason: &Reason) -> (Mark, String) {
    let mark = if reason.verdict == Verdict::Pass { Mark::Warning } else { reason.verdict.into() };
    (mark, reason.message.clone())
}

pub fn case(suite: &str, reason: &Reason) -> Case {
    let (mark, message) = note(reason);
    Case { group: format!("{suite} as a whole"), name: reason.subject(), mark, message }
}
