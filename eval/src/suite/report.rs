//! Judges a run that has ended, and stores its verdict.

use std::collections::BTreeSet;

use driftgate_analysis::metrics::format_judged;
use driftgate_api::check::Checked;
use driftgate_api::{Api, Result};
use driftgate_detectors::compare::{self, Arm, CaseChange, MetricChange, Movement};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;
use serde::Serialize;

use super::definition::Change;
use super::file::Suite;
use super::history::History;
use super::paired::PairedRuns;
use super::rate;
use super::reason::{self, Reason};
use super::run::{SuiteRun, graded_sessions, runs};

/// The false-alarm rate of the metric tests together: the chance that they fail a run of an unchanged agent.
const METRICS_RISK: f64 = 0.005;

/// The user's options for judging a run, in addition to its suite's history.
#[derive(Debug, Default)]
pub struct Terms {
    /// The lowest pass rate that passes, if the user has set one.
    pub min_pass_rate: Option<f64>,
    /// The arm to compare the run with, if the user has named one.
    pub base: Option<String>,
    /// Whether a person accepts the run as the new normal.
    pub accepts: bool,
    /// If the tasks and graders came from another revision: its name, and how the working copy's suite differs from it.
    pub unused_changes: Option<(String, BTreeSet<Change>)>,
}

/// The verdict on a suite run that has ended, with its evidence.
#[derive(Debug, Serialize)]
pub struct SuiteReport {
    /// The worst verdict among the reasons, or a pass if there are none.
    pub verdict: Verdict,
    /// The failures and warnings that were found.
    pub reasons: Vec<Reason>,
    /// The run.
    pub run: SuiteRun,
    /// The floor that its pass rate was held to, or 0 if only the history judged it.
    pub min_pass_rate: f64,
    /// The run's pass rate and other totals.
    #[serde(flatten)]
    pub figures: Arm,
    /// How many earlier runs this one was compared with.
    pub earlier_runs: usize,
    /// The arms of those runs.
    pub earlier_arms: BTreeSet<String>,
    /// Each task's rate in the earlier runs and in this one, worst first.
    pub by_case: Vec<CaseChange>,
    /// The tasks that pass in some attempts and fail in others.
    pub flaky: Vec<String>,
    /// How the sessions' metrics differ from those of the earlier runs.
    pub metrics: Vec<MetricChange>,
    /// Each assertion's answer for each session.
    pub assertions: Vec<Checked>,
    /// The outcome of each attempt.
    pub outcomes: Vec<Outcome>,
}

/// Judges a finished run by its suite's history, its floor and its assertions, and stores the verdict.
pub fn conclude_run(
    api: &mut dyn Api,
    mut run: SuiteRun,
    suite: &Suite,
    terms: &Terms,
) -> Result<SuiteReport> {
    let outcomes = run.outcomes(api)?;
    let sessions = graded_sessions(api, &outcomes)?;
    let mut figures = Arm::of(&outcomes, &[], None);
    figures.sessions = sessions.len();
    // A run with no graded attempt, as in an outage, cannot be accepted, because it would replace the history.
    run.accepted = terms.accepts && figures.rate.is_some();

    let (runs, begun) = (runs(api, Some(&run.suite))?, run.clone());
    let mut history = History::of(&begun, &runs, terms.base.as_deref());
    let mut reasons = Vec::new();
    if run.accepted {
        history.earlier.clear();
    } else {
        (run.changed, reasons) = changes(&history, terms);
        reasons.extend(history.past.is_empty().then(|| no_history(&run)));
    }
    let earlier_arms: BTreeSet<String> = history.earlier.iter().map(|it| it.arm.clone()).collect();
    let mut before = Vec::new();
    for arm in &earlier_arms {
        before.extend(history.comparable(api.outcomes(Some(arm.clone()))?));
    }
    let mut rate = rate::judge(&run, &history, [&before, &outcomes], terms.min_pass_rate);
    let (of_assertions, assertions) = reason::of_assertions(api, suite, &outcomes, &sessions)?;
    let metrics = compare::metric_changes(
        [&graded_sessions(api, &before)?, &sessions],
        &api.config().detection,
        2.0 * METRICS_RISK,
    );
    reasons.extend(reason::ungraded(&outcomes));
    reasons.extend(of_assertions);
    reasons.extend(metrics.iter().filter_map(drift));
    run.starts_history = rate.starts_history && reason::worst(&reasons) != Verdict::Degraded;
    rate.reasons.append(&mut reasons);
    let mut reasons = rate.reasons;
    reasons.sort_by_key(|it| (it.verdict != Verdict::Degraded, it.verdict == Verdict::Pass));

    let verdict = reason::worst(&reasons);
    run.faults = reason::faults(&reasons);
    run.verdict = Some(verdict);
    run.rate = figures.rate;
    run.save(api)?;
    Ok(SuiteReport {
        verdict,
        reasons,
        run: SuiteRun { definition: None, ..run },
        min_pass_rate: rate.floor,
        figures,
        earlier_runs: history.earlier.len(),
        earlier_arms,
        by_case: rate.by_case,
        flaky: rate.flaky,
        metrics,
        assertions,
        outcomes,
    })
}

/// The changes to the suite that leave the run undecided, and the reasons that name them.
fn changes(history: &History, terms: &Terms) -> (Vec<String>, Vec<Reason>) {
    let mut reasons = Vec::from_iter(unused_changes(terms));
    let mut all = terms.unused_changes.clone().map(|(_, changes)| changes).unwrap_or_default();
    if let Some((since, open)) = history.open_changes().filter(|(_, open)| !open.is_subset(&all)) {
        let message = format!(
            "Since run {}, the suite has {}. If that is intended, run it with --accept, or run the base arm on it too. If this is another suite, give it its own `name`.",
            since.id,
            Change::describe(&open).join("; ")
        );
        reasons.push(Reason::new("changed", Verdict::Undecided, message));
        all.extend(open);
    }
    (Change::describe(&all), reasons)
}

/// Names the working copy's changes to the suite, which were left untested.
fn unused_changes(terms: &Terms) -> Option<Reason> {
    let (revision, changes) = terms.unused_changes.as_ref().filter(|(_, it)| !it.is_empty())?;
    let message = format!(
        "Against {revision}, whose tasks and graders were used, the suite has {}. A person has to accept that.",
        Change::describe(changes).join("; ")
    );
    Some(Reason::new("changed", Verdict::Undecided, message))
}

fn no_history(run: &SuiteRun) -> Reason {
    let message = format!(
        "The store has no earlier result of the suite `{}`, so no decline can be seen. If it has run before, its history is lost, as when a CI cache is evicted.",
        run.suite
    );
    Reason::new("no-history", Verdict::Pass, message)
}

fn drift(change: &MetricChange) -> Option<Reason> {
    // The pass rate has a test of its own.
    if change.movement != Movement::Worse || change.metric == "pass" {
        return None;
    }
    let [before, now] = [change.base, change.candidate].map(|it| format_judged(change.metric, it));
    let message = format!("{} went from {before} to {now} against earlier runs.", change.metric);
    let verdict = if change.blocks { Verdict::Degraded } else { Verdict::Pass };
    Some(Reason::new("drift", verdict, message).about(change.metric))
}

/// Ends a sequential comparison. Returns the failures and warnings other than those from the pass rate.
pub fn conclude_pair(
    api: &mut dyn Api,
    runs: PairedRuns,
    suite: &Suite,
    terms: &Terms,
) -> Result<Vec<Reason>> {
    let [before, outcomes] = [runs.0[0].outcomes(api)?, runs.0[1].outcomes(api)?];
    let sessions = graded_sessions(api, &outcomes)?;
    let (mut reasons, _) = reason::of_assertions(api, suite, &outcomes, &sessions)?;
    reasons.extend(unused_changes(terms));
    let all = [before, outcomes].concat();
    // The sequential test allows for ungraded attempts, so here they only warn.
    reasons.extend(reason::ungraded(&all).map(|it| Reason { verdict: Verdict::Pass, ..it }));
    let progress = runs.progress(&all);
    let rates = progress.pairs.rates();
    let verdict = match (reason::worst(&reasons), progress.verdict()) {
        (Verdict::Degraded, _) | (_, compare::Verdict::Revert) => Verdict::Degraded,
        (Verdict::Pass, compare::Verdict::Keep) => Verdict::Pass,
        _ => Verdict::Undecided,
    };
    let PairedRuns([base, candidate]) = runs;
    SuiteRun { verdict: Some(Verdict::Pass), rate: rates.map(|it| it[0]), ..base }.save(api)?;
    let faults = reason::faults(&reasons);
    SuiteRun { verdict: Some(verdict), rate: rates.map(|it| it[1]), faults, ..candidate }
        .save(api)?;
    Ok(reasons)
}
