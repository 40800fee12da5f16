//! The `Reason` type for a suite run's failures and warnings, and the checks that need no earlier run.

use std::collections::BTreeMap;

use driftgate_api::check::Checked;
use driftgate_api::{Api, Result};
use driftgate_detectors::assertions::{PortableAssertion, Status};
use driftgate_model::Session;
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;
use serde::Serialize;

use super::file::Suite;

/// One failure or warning in a suite run.
#[derive(Debug, Serialize)]
pub struct Reason {
    /// The rule's name, such as `pass-rate` or `drift`.
    pub rule: &'static str,
    /// The verdict that this reason gives the run. A reason whose verdict is a pass is only a warning.
    pub verdict: Verdict,
    /// What was found, in a sentence or two.
    pub message: String,
    /// The assertion or the metric that the reason is about.
    pub about: Option<String>,
}

impl Reason {
    pub(super) fn new(rule: &'static str, verdict: Verdict, message: String) -> Self {
        Self { rule, verdict, message, about: None }
    }

    pub(super) fn about(self, name: &str) -> Self {
        Self { about: Some(name.to_owned()), ..self }
    }

    /// The rule's name, followed by the assertion or the metric if there is one, as in `drift: cost_usd`.
    pub fn subject(&self) -> String {
        self.about.as_ref().map_or(self.rule.to_owned(), |name| format!("{}: {name}", self.rule))
    }
}

/// The worst verdict among the reasons, or a pass if there are none.
pub(super) fn worst(reasons: &[Reason]) -> Verdict {
    let has = |verdict: &Verdict| reasons.iter().any(|reason| reason.verdict == *verdict);
    [Verdict::Degraded, Verdict::Undecided].into_iter().find(has).unwrap_or(Verdict::Pass)
}

/// The messages of the reasons that are more than warnings.
pub(super) fn faults(reasons: &[Reason]) -> Vec<String> {
    reasons.iter().filter(|it| it.verdict != Verdict::Pass).map(|it| it.message.clone()).collect()
}

/// Counts the attempts that have no grade, by their causes.
pub(super) fn ungraded(outcomes: &[Outcome]) -> Option<Reason> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.passed.is_none()) {
        *counts.entry(outcome.note.as_deref().unwrap_or("no cause is recorded")).or_default() += 1;
    }
    let ungraded: usize = counts.values().sum();
    let cause = |(cause, count): (&&str, &usize)| {
        if *count == ungraded { (*cause).to_owned() } else { format!("{cause} ({count})") }
    };
    let causes = counts.iter().map(cause).collect::<Vec<_>>().join("; ");
    let message =
        format!("{ungraded} of {} attempts could not be graded: {causes}.", outcomes.len());
    (ungraded > 0).then(|| Reason::new("ungraded", Verdict::Undecided, message))
}

/// Checks the config's and the suite's assertions on the sessions of these outcomes.
pub(super) fn of_assertions(
    api: &mut dyn Api,
    suite: &Suite,
    outcomes: &[Outcome],
    sessions: &[Session],
) -> Result<(Vec<Reason>, Vec<Checked>)> {
    let wanted = [api.config().assertions.clone(), suite.assertions.clone()].concat();
    let keys = sessions.iter().map(|session| session.key.clone()).collect();
    let further = suite.assertions.iter().cloned().map(PortableAssertion).collect();
    let checked = api.check_assertions(keys, further)?;
    let mut reasons = Vec::new();
    for assertion in &wanted {
        for (status, verdict, word) in [
            (Status::Broken, Verdict::Degraded, "broken"),
            (Status::Undecided, Verdict::Undecided, "undecided"),
        ] {
            let is_own = |it: &&Checked| it.name == assertion.name && it.answer.status == status;
            let Some(Checked { name, session_id, answer, .. }) = checked.iter().find(is_own) else {
                continue;
            };
            let message = format!(
                "The assertion `{name}` is {word} in {} of {} sessions. In {session_id}, {}.",
                checked.iter().filter(is_own).count(),
                sessions.len(),
                answer.message
            );
            reasons.push(Reason::new("assertion", verdict, message).about(name));
        }
    }
    let unseen =
        outcomes.iter().filter(|it| it.session_id.is_none() && it.passed.is_some()).count();
    if unseen > 0 {
        let verdict = if wanted.is_empty() { Verdict::Pass } else { Verdict::Undecided };
        let message = format!(
            "In {unseen} of {} attempts the gate saw no session, so only the grader judged them.",
            outcomes.len()
        );
        reasons.push(Reason::new("no-session", verdict, message));
    }
    Ok((reasons, checked))
}
