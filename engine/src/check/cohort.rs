//! Works out one cohort's verdict in a check, and the findings that bear on it.

use driftgate_api::check::{CohortReport, OUTLIER};
use driftgate_detectors::History;
use driftgate_detectors::assertions::Status;
use driftgate_model::finding::{Finding, Severity, State, Verdict};
use driftgate_model::ledger::{Entry, Source};
use driftgate_model::{Session, Time};

use crate::assertions::Tested;
use crate::drift::Judge;

/// A cohort's verdict, from its findings and its assertions.
pub(super) fn verdict(
    cohort: &CohortReport,
    findings: &[Finding],
    assertions: &[Tested],
) -> Verdict {
    let has_doubt = assertions.iter().any(|it| it.checked.answer.status == Status::Undecided);
    let has_drift_verdict = cohort.sessions_needed == 0 && !cohort.named_too_small;
    // Assertions need no baseline, so they count as evidence. Only trusted ones do, as the agent under test could have
    // added one to the repository that always holds.
    let has_evidence = has_drift_verdict || assertions.iter().any(|it| it.is_trusted);
    if findings.iter().any(Finding::is_grave) {
        Verdict::Degraded
    } else if has_doubt || !has_evidence {
        Verdict::Undecided
    } else {
        Verdict::Pass
    }
}

/// Marks a cohort as too old to pass.
pub(super) fn expire(cohort: &mut CohortReport) {
    cohort.stale = true;
    if cohort.verdict == Verdict::Pass {
        cohort.verdict = Verdict::Undecided;
    }
}

/// Judges a cohort for drift. `named` are its sessions that were named, oldest first.
/// The report is undecided until it is given its [`verdict`].
pub(super) fn judge(
    history: History,
    judge: &Judge<'_>,
    named: Option<&[&Session]>,
    as_of: Time,
) -> (CohortReport, Vec<Finding>) {
    let judgement = history.judgement(&judge.rules, &judge.terms);
    let settings = judge.rules.settings;
    let from_scratch = settings.baseline.least() + settings.sigma.run_length();
    let known = judgement.standings.iter().filter(|standing| standing.unknown.is_none());
    let sessions_needed =
        known.map(|standing| standing.sessions_needed).min().unwrap_or(from_scratch);

    let judged: Vec<&Session> =
        named.into_iter().flatten().copied().filter(|it| history.can_judge(it)).collect();
    let is_cleared_of = |finding: &Finding| {
        let mut since = judged.iter().filter(|session| session.started_at >= finding.started_at);
        !judged.is_empty() && since.all(|session| history.clears(session, &judge.rules))
    };
    let (mut findings, mut unrelated_findings, mut past_findings) = (Vec::new(), Vec::new(), 0);
    for finding in judgement.findings {
        let has_newest = judged.last().is_some_and(|it| finding.sessions.contains(&it.key.id));
        match finding.state {
            State::Active if finding.is_grave() && is_cleared_of(&finding) => {
                unrelated_findings.push(finding.id)
            }
            State::Active => findings.push(finding),
            // Named sessions are judged as of the newest of them, whatever has happened since.
            State::Recovered | State::Superseded if has_newest => findings.push(finding),
            _ => past_findings += 1,
        }
    }
    findings.extend(outliers(&history, judge, &judged, &findings));

    let evidence = history.latest.iter().chain(named.into_iter().flatten().copied());
    let report = CohortReport {
        judged_through: evidence.map(|session| session.ended_at).max().unwrap_or_default(),
        pinned: judge.terms.pin(&history.cohort).is_some(),
        cohort: history.cohort,
        verdict: Verdict::Undecided,
        judged_sessions: history.judged,
        running_sessions: history.running,
        small_sessions: history.too_small,
        min_tool_calls: history.min_tool_calls as u64,
        sessions_needed,
        last_active_at: history.last_active_at,
        age_s: as_of.since(history.last_active_at).as_secs(),
        stale: false,
        named_too_small: named.is_some() && judged.is_empty(),
        past_findings,
        unrelated_findings,
        metrics: judgement.standings,
        latest: history.latest,
    };
    (report, findings)
}

/// A warning for each named session that is far past its limits, unless a finding tells of it already.
fn outliers(
    history: &History,
    judge: &Judge<'_>,
    named: &[&Session],
    findings: &[Finding],
) -> Vec<Finding> {
    let outliers = history.outliers(&judge.rules);
    let warning = |session: &&Session| {
        let id = &session.key.id;
        let own: Vec<_> = outliers.iter().filter(|outlier| outlier.session == *id).collect();
        let is_told = |it: &Finding| it.severity == Severity::Block && it.sessions.contains(id);
        if own.is_empty() || findings.iter().any(is_told) {
            return None;
        }
        let descriptions: Vec<&str> = own.iter().map(|it| it.description.as_str()).collect();
        let message = format!("This run is far past its limits: {}.", descriptions.join("; "));
        let cohort = &history.cohort;
        let entry = Entry::of_session(Source::Drift, OUTLIER, "", session, cohort.clone(), message);
        Some(Finding {
            severity: Severity::Warn,
            metrics: own.iter().map(|outlier| outlier.metric.to_owned()).collect(),
            ..entry.finding(session, cohort.clone(), None)
        })
    };
    named.iter().filter_map(warning).collect()
}
