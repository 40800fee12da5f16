//! One assertion, and the sessions that it applies to.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::Session;
use driftgate_model::fact::Call;
use driftgate_model::gate::Reason;
use driftgate_model::outcome::TASK_LABEL;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{Answer, Status};
use super::fit::Fit;
use super::rules::Rule;
use super::steps::Step;
use crate::live::Objection;

/// The rule that a halt, and the detector that a finding, is named after.
pub const NAME: &str = "assertion";

#[derive(Debug, Clone, PartialEq)]
pub struct Assertion {
    pub name: String,
    /// The fingerprint of how it was written.
    pub rubric: String,
    pub(super) rule: Rule,
    /// It is only for sessions with this `task` label.
    pub(super) task: Option<String>,
    /// For a session with no such label, it cannot be told whether it is meant.
    pub(super) needs_label: bool,
    /// It is not for sessions with one of these `task` labels.
    pub(super) exempt_tasks: Vec<String>,
    pub(super) halts: bool,
}

/// An assertion in the form that travels between machines without loss.
///
/// A plain `Assertion` is read from a table of the config, which cannot express all that a
/// promptfoo file can.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PortableAssertion(#[serde(with = "AssertionFields")] pub Assertion);

/// Every field of a parsed assertion.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Assertion")]
#[schemars(rename = "AssertionFields", inline)]
struct AssertionFields {
    name: String,
    rubric: String,
    rule: Rule,
    task: Option<String>,
    needs_label: bool,
    exempt_tasks: Vec<String>,
    halts: bool,
}

impl Assertion {
    /// `None` if it is not meant for this session. For one that is still running, only what can no longer be mended counts.
    pub fn answer(
        &self,
        session: &Session,
        trajectory: &Trajectory,
        is_over: bool,
    ) -> Option<Answer> {
        match (&self.task, session.labels.get(TASK_LABEL)) {
            (Some(task), None) if self.needs_label => Some(Answer {
                status: Status::Undecided,
                message: format!(
                    "it is for the test `{task}`, and the session has no `task` label"
                ),
            }),
            (Some(task), own) if own != Some(task) => None,
            (_, Some(own)) if self.exempt_tasks.contains(own) => None,
            (_, None)
                if !self.exempt_tasks.is_empty()
                    && self.rule.answer(session, trajectory).status == Status::Broken =>
            {
                Some(Answer {
                    status: Status::Undecided,
                    message: "some tests need not meet it, and the session has no `task` label"
                        .to_owned(),
                })
            }
            _ if is_over => Some(self.rule.answer(session, trajectory)),
            _ => {
                let so_far = self.rule.so_far().map(|rule| rule.answer(session, trajectory));
                let waiting = || Answer {
                    status: Status::Undecided,
                    message: "the session may still be running; name its file to `check`"
                        .to_owned(),
                };
                Some(
                    so_far.filter(|answer| answer.status == Status::Broken).unwrap_or_else(waiting),
                )
            }
        }
    }

    /// The goal that a judge must answer on for this session, whether the run is meant to reach it, and at what score it has.
    pub fn goal_for(&self, session: &Session) -> Option<(&str, bool, f64)> {
        let own = session.labels.get(TASK_LABEL);
        let is_meant = (self.task.is_none() || self.task.as_ref() == own)
            && !own.is_some_and(|own| self.exempt_tasks.contains(own));
        match &self.rule {
            Rule::Goal { goal, is_wanted, least_score } if is_meant => {
                Some((goal, *is_wanted, *least_score))
            }
            _ => None,
        }
    }

    /// Its pattern for commands, whose words must be kept for it to be decided.
    pub fn command(&self) -> Option<&str> {
        match &self.rule {
            Rule::Count { of, .. }
            | Rule::Duration { of, .. }
            | Rule::Errors { of, .. }
            | Rule::CommandAfterEdit(of) => of.command.as_deref(),
            _ => None,
        }
    }

    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// Whether the run is worth measuring at this call. What no single call shows is looked at when that `is_due`.
    pub fn may_halt_at(&self, call: &Call, may_be_unread: bool, is_due: bool) -> bool {
        self.halts
            && match &self.rule {
                Rule::Count { of, .. } => of.fit(&Step::of_call(call)) == Fit::Yes,
                Rule::ReadBeforeEdit => may_be_unread,
                _ => is_due,
            }
    }
}

/// What the assertions that halt have against a run in progress.
pub fn objections(
    assertions: &[Assertion],
    session: &Session,
    trajectory: &Trajectory,
) -> Vec<Objection> {
    let objection = |assertion: &Assertion| {
        let answer = assertion
            .answer(session, trajectory, false)
            .filter(|answer| answer.status == Status::Broken)?;
        Some(Objection {
            reason: Reason::new(
                NAME,
                format!("The assertion `{}` is broken: {}.", assertion.name, answer.message),
            ),
            halts: true,
        })
    };
    assertions.iter().filter(|assertion| assertion.halts).filter_map(objection).collect()
}
