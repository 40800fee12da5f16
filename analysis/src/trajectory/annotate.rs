//! Flags the steps that depend on their neighbours: retries, redundant calls and cascades of failures.

use driftgate_model::Digest;
use driftgate_model::fact::{Status, ToolClass};
use foldhash::{HashMap, HashSet};

use super::{Outcome, Step, StepKind, ToolCall, identity};

const CASCADE_LENGTH: usize = 3;

/// Each tool call with a digest of its thread. A subagent does not see what its siblings tried.
fn calls(steps: &mut [Step]) -> impl Iterator<Item = (Digest, &mut ToolCall)> {
    steps.iter_mut().filter_map(|step| match &mut step.kind {
        StepKind::ToolCall(tool) => {
            Some((Digest::of(step.thread.as_deref().unwrap_or_default()), &mut **tool))
        }
        _ => None,
    })
}

/// The [`calls`] other than polls, each with an identity: a digest that only repeats of the same call share.
fn identified(
    steps: &mut [Step],
) -> impl Iterator<Item = ((Digest, &mut ToolCall), Option<Digest>)> {
    let tools: Vec<_> =
        calls(steps).filter(|(_, tool)| tool.call.class != ToolClass::Poll).collect();
    let calls: Vec<_> = tools.iter().map(|(thread, tool)| (*thread, &*tool.call)).collect();
    let identities = identity::of_calls(&calls);
    tools.into_iter().zip(identities)
}

pub(super) fn mark_retries(steps: &mut [Step]) {
    // The attempts that have failed since a file last changed, each with the response in which it first failed.
    let mut failed: HashMap<Digest, Option<Digest>> = HashMap::default();
    for ((thread, tool), identity) in identified(steps) {
        let files = tool
            .edits()
            .filter_map(|touch| touch.path.as_deref())
            .map(|path| thread.and("edit").and(path));
        let attempts: Vec<Digest> = files.chain(identity).collect();
        let group = tool.call.group;
        tool.retry = attempts
            .iter()
            .filter_map(|attempt| failed.get(attempt))
            .any(|first| group.is_none() || *first != group);
        if tool.changed_files() {
            failed.clear();
            continue;
        }
        for attempt in attempts {
            match tool.outcome {
                Outcome::Failed => drop(failed.entry(attempt).or_insert(group)),
                // After a refusal, the next attempt answers the person and not the failure.
                Outcome::Ok | Outcome::NoMatch | Outcome::Refused => drop(failed.remove(&attempt)),
                Outcome::Cancelled | Outcome::NoResult => {}
            }
        }
    }
}

pub(super) fn mark_redundant_calls(steps: &mut [Step]) {
    let mut seen: HashSet<Digest> = HashSet::default();
    for ((_, tool), identity) in identified(steps) {
        let Some(result) =
            tool.result.filter(|_| !matches!(tool.outcome, Outcome::Refused | Outcome::Cancelled))
        else {
            continue;
        };
        let exchange = identity.zip(result.output).map(|(identity, output)| {
            identity.and_digest(output).and_number(u64::from(tool.outcome == Outcome::Failed))
        });
        tool.redundant = result.status == Status::Unchanged
            || exchange.is_some_and(|exchange| !seen.insert(exchange));
    }
}

/// Marks cascades: three or more failures in a row in one thread. A call that was refused, cancelled or never answered
/// neither lengthens a cascade nor ends it.
pub(super) fn mark_cascades(steps: &mut [Step]) {
    let mut runs: HashMap<Digest, Vec<&mut ToolCall>> = HashMap::default();
    for (thread, tool) in calls(steps) {
        let run = runs.entry(thread).or_default();
        match tool.outcome {
            Outcome::Ok | Outcome::NoMatch => run.clear(),
            Outcome::Failed => {
                run.push(tool);
                if run.len() >= CASCADE_LENGTH {
                    let unmarked = run.iter_mut().enumerate().rev().take(CASCADE_LENGTH);
                    unmarked.for_each(|(index, tool)| tool.cascade = Some(index + 1));
                }
            }
            Outcome::Refused | Outcome::Cancelled | Outcome::NoResult => {}
        }
    }
}
