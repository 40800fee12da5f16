//! Turns the verdict of `check` into a report for CI systems.

use driftgate_api::check::{CheckReport, CohortReport};
use driftgate_detectors::assertions::Status;
use driftgate_model::finding::{Finding, Verdict, coincidence};
use driftgate_model::ledger::Ruling;

use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::text;

pub fn sheet(report: &CheckReport) -> Sheet {
    let of_cohort = |cohort: &CohortReport| {
        let is_own = |finding: &&Finding| {
            finding.cohort == cohort.cohort
                && !report
                    .assertions
                    .iter()
                    .any(|checked| checked.finding.as_ref() == Some(&finding.id))
        };
        let mut cases: Vec<Case> = report.findings.iter().filter(is_own).map(of_finding).collect();
        if cases.iter().all(|case| case.mark != Mark::Failed) {
            let doubt = doubt(cohort, report);
            let mark = if doubt.is_some() { Mark::Undecided } else { Mark::Passed };
            cases.push(Case {
                group: cohort.cohort.to_string(),
                name: "drift".to_owned(),
                mark,
                message: doubt.unwrap_or_default(),
            });
        }
        cases
    };
    let assertions = report.assertions.iter().map(|checked| Case {
        group: checked.cohort.to_string(),
        name: format!("{} in {}", checked.name, checked.session_id),
        mark: match checked.answer.status {
            Status::Broken if checked.ruling == Some(Ruling::Wrong) => Mark::Warning,
            Status::Broken => Mark::Failed,
            Status::Undecided => Mark::Undecided,
            Status::Held => Mark::Passed,
        },
        message: checked.answer.message.clone(),
    });
    let cases: Vec<Case> = report.cohorts.iter().flat_map(of_cohort).chain(assertions).collect();
    let notes = cases.iter().filter(|case| case.mark != Mark::Passed);
    let row = |cohort: &CohortReport| {
        vec![
            cohort.cohort.to_string(),
            cohort.verdict.to_string(),
            cohort.judged_sessions.to_string(),
        ]
    };
    Sheet {
        title: "driftgate check".to_owned(),
        verdict: (report.verdict.into(), report.verdict.to_string()),
        notes: notes
            .map(|case| (case.mark, format!("{}, {}: {}", case.group, case.name, case.message)))
            .chain([(Mark::Plain, format!("Settings: {}.", report.settings))])
            .collect(),
        grids: vec![Grid {
            headings: vec!["Cohort", "Verdict", ">Sessions judged"],
            rows: report.cohorts.iter().map(row).collect(),
        }],
        cases,
    }
}

fn of_finding(finding: &Finding) -> Case {
    let story = if finding.evidence.is_empty() {
        format!(" In session {}.", finding.flagged_session)
    } else {
        let explanation = finding.explanation.iter().flatten().take(3);
        let explanation: String = explanation.map(|it| format!(" With it, {it}.")).collect();
        format!(
            ", since session {}. {}{explanation}",
            finding.onset_session,
            coincidence(&finding.causes)
        )
    };
    Case {
        group: finding.cohort.to_string(),
        name: format!("{} finding {}", finding.detector, finding.id),
        mark: if finding.is_grave() { Mark::Failed } else { Mark::Warning },
        message: format!("{}{story}", finding.message),
    }
}

fn doubt(cohort: &CohortReport, report: &CheckReport) -> Option<String> {
    if cohort.stale {
        Some(format!("its newest judged session is over {} old", super::max_age(report)))
    } else if super::lacks_only_trust(cohort, report) {
        Some(format!("drift cannot be judged, and the assertions are from {}", super::UNTRUSTED))
    } else if cohort.sessions_needed > 0 {
        Some(format!("it needs {}", text::count(cohort.sessions_needed, "more session")))
    } else {
        (cohort.named_too_small && cohort.verdict != Verdict::Degraded)
            .then(|| "the named sessions are too small to be judged".to_owned())
    }
}
