//! Finds the tool calls by which a run breaks a rule.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::Session;
use driftgate_model::fact::Call;

use super::answer::Status;
use super::fit::Fit;
use super::rules::{Rule, calls_and_last_edit};
use super::steps::{Matcher, Step};

impl Rule {
    /// The calls that break this rule. Call this only for a broken rule. The list is empty if the
    /// fault is an omission, such as a missing step, or lies with the run as a whole.
    pub fn offenders<'a>(&self, session: &Session, run: &'a Trajectory) -> Vec<&'a Call> {
        match self {
            Self::Count { of, bounds } => {
                let allowed = bounds.max.map_or(usize::MAX, |max| max as usize);
                calls(matching(of, run).skip(allowed))
            }
            Self::Arguments { of, .. } => calls(matching(of, run)),
            Self::Sequence { steps: wanted, is_exact: true } => {
                let is_astray = |(at, step): &(usize, Step<'_>)| {
                    wanted.get(*at).is_none_or(|matcher| matcher.fit(step) == Fit::No)
                };
                calls(in_view(wanted, run).enumerate().find(is_astray).map(|(_, step)| step))
            }
            Self::Duration { of, max_ms, .. } => {
                calls(matching(of, run).filter(|step| step.milliseconds > Some(*max_ms)))
            }
            Self::Errors { of, .. } => {
                calls(matching(of, run).filter(|step| step.failed == Fit::Yes))
            }
            Self::ReadBeforeEdit => run
                .tool_calls()
                .filter(|tool| tool.changed_files() && !tool.unread.is_empty())
                .map(|tool| &*tool.call)
                .collect(),
            Self::CommandAfterEdit(_) => {
                let (calls, last_edit) = calls_and_last_edit(run);
                Vec::from_iter(last_edit.map(|at| &*calls[at].call))
            }
            Self::Weighed { own, .. } => own.offenders(session, run),
            Self::All(rules) => rules
                .iter()
                .filter(|rule| rule.answer(session, run).status == Status::Broken)
                .flat_map(|rule| rule.offenders(session, run))
                .collect(),
            Self::Not(rule) => rule.witnesses(run),
            Self::Sequence { .. }
            | Self::Metric { .. }
            | Self::Goal { .. }
            | Self::Unanswerable(_) => Vec::new(),
        }
    }

    /// The calls that satisfy this rule, and so are the offenders when the rule is negated.
    fn witnesses<'a>(&self, run: &'a Trajectory) -> Vec<&'a Call> {
        match self {
            Self::Count { of, bounds } if bounds.min > Some(0.0) => calls(matching(of, run)),
            Self::Arguments { of, expected } => {
                let mut calls = calls(matching(of, run));
                calls.retain(|call| expected.fit(call) == Fit::Yes);
                calls
            }
            Self::Sequence { steps: wanted, .. } => {
                let mut rest = in_view(wanted, run);
                calls(wanted.iter().filter_map(|it| rest.find(|step| it.fit(step) == Fit::Yes)))
            }
            Self::All(rules) => rules.iter().flat_map(|rule| rule.witnesses(run)).collect(),
            _ => Vec::new(),
        }
    }
}

/// The steps that definitely match, leaving out `Fit::Maybe`.
fn matching<'a>(of: &Matcher, run: &'a Trajectory) -> impl Iterator<Item = Step<'a>> + use<'a> {
    of.among(run).into_iter().filter(|(fit, _)| *fit == Fit::Yes).map(|(_, step)| step)
}

/// The steps that a sequence is looked for in.
fn in_view<'a>(wanted: &[Matcher], run: &'a Trajectory) -> std::vec::IntoIter<Step<'a>> {
    let Some(first) = wanted.first() else { return Vec::new().into_iter() };
    let mut steps = first.steps(run);
    steps.retain(|step| first.fit_type(step) != Fit::No);
    steps.into_iter()
}

fn calls<'a>(steps: impl IntoIterator<Item = Step<'a>>) -> Vec<&'a Call> {
    steps.into_iter().filter_map(|step| step.call).collect()
}
