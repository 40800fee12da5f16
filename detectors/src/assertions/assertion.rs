//! One assertion, and the sessions that it applies to.

use std::collections::HashSet;
use std::ptr;

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::fact::Call;
use driftgate_model::gate::Reason;
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Digest, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{Answer, Status};
use super::fit::Fit;
use super::rules::Rule;
use super::steps::Step;
use crate::live::Objection;

/// The name that an assertion's halts give as their rule, and its findings as their detector.
pub const NAME: &str = "assertion";

/// A condition on how a run went, read from an `[[assertions]]` table or a promptfoo file.
#[derive(Debug, Clone, PartialEq)]
pub struct Assertion {
    /// The name that the user gave, or else one made from the condition.
    pub name: String,
    /// The fingerprint of how the condition was written.
    pub rubric: String,
    pub(super) rule: Rule,
    /// If set, the assertion applies only to sessions with this `task` label.
    pub(super) task: Option<String>,
    /// Whether a session with no `task` label is undecided, rather than skipped.
    pub(super) needs_label: bool,
    /// The assertion does not apply to sessions with one of these `task` labels.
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
    /// The name that it is reported under.
    name: String,
    /// The fingerprint of how the condition was written.
    rubric: String,
    /// The condition.
    rule: Rule,
    /// If set, it applies only to sessions with this `task` label.
    task: Option<String>,
    /// Whether a session with no `task` label is undecided, rather than skipped.
    needs_label: bool,
    /// It does not apply to sessions with one of these `task` labels.
    exempt_tasks: Vec<String>,
    /// Whether breaking it halts a run in progress.
    halts: bool,
}

impl Assertion {
    /// Checks a session, or returns `None` if the assertion does not apply to it.
    ///
    /// Until the session `is_over`, only a violation that the rest of the run cannot undo counts as
    /// broken, such as a call to a forbidden tool. Anything else is undecided.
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

    /// The [keys](driftgate_analysis::trajectory::Step::key) of the tool calls that break the assertion.
    ///
    /// The list is empty if the assertion is not broken, or if no single call is at fault.
    pub fn offending_steps(
        &self,
        session: &Session,
        trajectory: &Trajectory,
        is_over: bool,
    ) -> Vec<Digest> {
        if self.answer(session, trajectory, is_over).is_none_or(|it| it.status != Status::Broken) {
            return Vec::new();
        }
        let offenders: HashSet<*const Call> =
            self.rule.offenders(session, trajectory).into_iter().map(ptr::from_ref).collect();
        let offending = trajectory.steps.iter().filter(|step| {
            step.tool_call().is_some_and(|tool| offenders.contains(&ptr::from_ref(&*tool.call)))
        });
        offending.filter_map(|step| step.key()).collect()
    }

    /// If this is a goal that a judge must assess for this session: the goal, whether the run
    /// should reach it, and the lowest score that counts as reaching it.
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

    /// The assertion's pattern for commands. Its words must be left unmasked in stored commands.
    pub fn command(&self) -> Option<&str> {
        match &self.rule {
            Rule::Count { of, .. }
            | Rule::Duration { of, .. }
            | Rule::Errors { of, .. }
            | Rule::CommandAfterEdit(of) => of.command.as_deref(),
            _ => None,
        }
    }

    /// The `task` label that the assertion is limited to.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// Whether this call could break a halting assertion, so that the run is worth measuring. If one call cannot show
    /// that the assertion is broken, this is true only when a full check `is_due`.
    pub fn may_halt_at(&self, call: &Call, may_be_unread: bool, is_due: bool) -> bool {
        self.halts
            && match &self.rule {
                Rule::Count { of, .. } => of.fit(&Step::of_call(call)) == Fit::Yes,
                Rule::ReadBeforeEdit => may_be_unread,
                _ => is_due,
            }
    }
}

/// An objection for each halting assertion that a run in progress has broken.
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
