//! Explains the rules that raise findings, in the words of `driftgate explain`.

use driftgate_api::explain;
use driftgate_detectors::DETECTORS;
use driftgate_model::ledger::{Entry, Source};

pub(crate) const RUBRIC: &str = "A rubric is a fingerprint of a rule's definition, settings and judge. A rule that is \
    changed gets a new one, and its precision is counted afresh.";
pub(crate) const SIGMA: &str = "σ (sigma) is a metric's usual spread from one session to the next.";

/// What a drift detector looks for, in one line.
pub(crate) fn of_detector(name: &str) -> Option<&'static str> {
    DETECTORS.iter().find(|detector| detector.name == name).map(|detector| detector.summary)
}

/// Describes a finding's rule: one line on what it looks for, and a text on how it decides, which may be empty.
pub(crate) fn of_entry(entry: &Entry) -> (&'static str, &'static str) {
    let built_in = || explain::rule(&entry.rule).map(|rule| (rule.summary, rule.explanation));
    let plain = |summary| (summary, "");
    match entry.source {
        Source::Drift => built_in().unwrap_or(plain("A detector of drift")),
        Source::Gate => built_in()
            .unwrap_or(plain("A rule of the gate, which judges a run while it is running")),
        Source::Hygiene => built_in().unwrap_or(plain("A rule on how work was reviewed")),
        Source::Assertion => plain("An assertion, which is a condition that every run must meet"),
        Source::Judge => plain("A question that a model answered about the work"),
        Source::Import => plain("A rule of another tool, whose findings were imported"),
    }
}
