//! Joins facts into steps: results to their calls, thoughts to their responses.

use driftgate_model::fact::{
    Call, CallResult, Checking, Fact, FactKind, Response, Skipped, Status, Thought, Usage,
};
use driftgate_model::{Digest, Time};
use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Doubt, ModelCall, Outcome, Step, StepKind, ToolCall, Trajectory, totals};
use crate::prices::Prices;

pub(super) fn assemble(
    facts: Vec<Fact>,
    inherited: &HashSet<Digest>,
    prices: &Prices,
) -> Trajectory {
    let mut trajectory =
        Trajectory { steps: Vec::with_capacity(facts.len()), ..Trajectory::default() };
    (trajectory.started_at, trajectory.ended_at) = span(&facts, inherited);
    trajectory.has_skipped_work = has_skipped_work(&facts);
    let mut results = results_by_call(&facts);
    let mut thoughts: HashMap<Digest, Vec<Thought>> = HashMap::default();
    for fact in &facts {
        if let FactKind::Thought(thought) = fact.kind {
            thoughts.entry(thought.response).or_default().push(thought);
        }
    }
    let mut subagent_contexts = Vec::new();
    let mut tallies = Vec::new();
    let mut cost = prices.costs();
    for fact in facts {
        let is_main = fact.thread.is_none();
        let kind = match fact.kind {
            FactKind::Context(context) => {
                if is_main {
                    trajectory.contexts.push(context);
                } else {
                    subagent_contexts.push(context);
                }
                continue;
            }
            FactKind::CostReport(report) => {
                let is_newer = trajectory
                    .cost_report
                    .is_none_or(|known| known.input_tokens <= report.input_tokens);
                if is_newer {
                    trajectory.cost_report = Some(report);
                }
                continue;
            }
            FactKind::Tally(tally) => {
                tallies.push(tally);
                continue;
            }
            FactKind::Score(score) => {
                trajectory.scores.push(score);
                continue;
            }
            FactKind::Span(span) => {
                if !inherited.contains(&fact.id) {
                    trajectory.spans.push((fact.time, span));
                }
                continue;
            }
            FactKind::Instructions(digest) => {
                if is_main {
                    trajectory.instructions.get_or_insert(digest);
                }
                continue;
            }
            FactKind::Log(path) => {
                trajectory.logs.push(path);
                continue;
            }
            FactKind::End(session) => {
                trajectory.ended.push(session);
                continue;
            }
            FactKind::Response(response) => StepKind::ModelCall(model_call(
                response,
                thoughts.remove(&fact.id).unwrap_or_default(),
                &mut cost,
            )),
            FactKind::Call(call) => {
                StepKind::ToolCall(Box::new(tool_call(call, results.remove(&fact.id))))
            }
            FactKind::Message(message) => StepKind::Message { message, doubt: Doubt::default() },
            FactKind::Attachment(path) => StepKind::Attachment(path),
            FactKind::StopBlocked => StepKind::StopBlocked,
            // A subagent's prompts come from its parent, and its interrupts repeat the parent's.
            FactKind::Prompt if is_main => StepKind::Prompt,
            FactKind::Interrupt if is_main => StepKind::Interrupt,
            FactKind::Rewind(node) if is_main => StepKind::Rewind(node),
            _ if fact.node.is_some() => StepKind::Marker,
            _ => continue,
        };
        let inherited = inherited.contains(&fact.id);
        trajectory.steps.push(Step {
            time: fact.time,
            thread: fact.thread,
            kind,
            node: fact.node,
            inherited,
        });
    }
    trajectory.contexts.append(&mut subagent_contexts);
    trajectory.totals = totals::totals(tallies, prices);
    if !totals::cover(&trajectory.totals, &trajectory.steps) {
        trajectory.totals.clear();
    }
    drop_wrappers(&mut trajectory.steps);
    trajectory
}

fn has_skipped_work(facts: &[Fact]) -> bool {
    let has = |skipped| facts.iter().any(|fact| fact.kind == FactKind::Skipped(skipped));
    let is_work = |fact: &Fact| {
        matches!(fact.kind, FactKind::Response(_) | FactKind::Call(_) | FactKind::Message(_))
    };
    has(Skipped::Work) || (has(Skipped::UnknownRecords) && !facts.iter().any(is_work))
}

fn span(facts: &[Fact], inherited: &HashSet<Digest>) -> (Time, Time) {
    let has_work =
        facts.iter().any(|fact| matches!(fact.kind, FactKind::Response(_) | FactKind::Call(_)));
    // A fork's context may carry the timestamp of the history that the fork copied.
    let is_own = |fact: &&Fact| match fact.kind {
        FactKind::Context(_) => inherited.is_empty(),
        // These are sent after the work, and not while it is done.
        FactKind::Score(_) | FactKind::Instructions(_) => false,
        // A span may belong to something else that shares the trace.
        FactKind::Span(_) => false,
        FactKind::Skipped(_) | FactKind::Log(_) => false,
        FactKind::Tally(_) => !has_work,
        _ => !inherited.contains(&fact.id),
    };
    let times =
        || facts.iter().filter(is_own).map(|fact| fact.time).filter(|time| *time != Time::UNKNOWN);
    (times().min().unwrap_or_default(), times().max().unwrap_or_default())
}

/// Maps the id of each call's fact to a time and a result: the first result that says how the call ended.
///
/// Some providers use a call id again, so a result belongs to the latest call that has its id.
pub(crate) fn results_by_call(facts: &[Fact]) -> HashMap<Digest, (Time, CallResult)> {
    let calls = facts.iter().filter(|fact| matches!(fact.kind, FactKind::Call(_))).count();
    let mut latest: HashMap<Digest, Digest> = HashMap::with_capacity(calls);
    let mut early: HashMap<Digest, (Time, CallResult)> = HashMap::default();
    let mut results = HashMap::with_capacity(calls);
    for fact in facts {
        match &fact.kind {
            FactKind::Call(call) => {
                latest.insert(call.call_id, fact.id);
                results.extend(early.remove(&call.call_id).map(|result| (fact.id, result)));
            }
            FactKind::Result(result) => {
                let known = match latest.get(&result.call_id) {
                    Some(call) => results.entry(*call).or_insert((fact.time, *result)),
                    None => early.entry(result.call_id).or_insert((fact.time, *result)),
                };
                if known.1.status == Status::Unknown && result.status != Status::Unknown {
                    *known = (fact.time, *result);
                }
            }
            _ => {}
        }
    }
    results
}

fn model_call(
    mut response: Response,
    thoughts: Vec<Thought>,
    mut cost: impl FnMut(&str, &Usage) -> Option<f64>,
) -> ModelCall {
    // Every response uses some tokens, so all zeros mean that a gateway did not count them.
    response.usage.take_if(|usage| usage.all_input() == 0 && usage.output == 0);
    let cost_usd = response.cost_usd.or_else(|| cost(response.model.as_deref()?, &response.usage?));
    ModelCall { response, thoughts, cost_usd }
}

fn tool_call(call: Box<Call>, ended: Option<(Time, CallResult)>) -> ToolCall {
    let (ended_at, result) = ended.unzip();
    ToolCall {
        outcome: result
            .map_or(Outcome::NoResult, |result| Outcome::of(&result, call.effects.no_match)),
        call,
        result,
        ended_at,
        unread: Vec::new(),
        doubtful_edits: 0,
        retry: false,
        redundant: false,
        cascade: None,
        test_run: None,
        weakened_test: false,
    }
}

/// Removes each script call whose inner calls are logged, unless the script failed and none of those calls did.
fn drop_wrappers(steps: &mut [Step]) {
    #[derive(Default)]
    struct Inner {
        failed: bool,
        paths: Vec<Option<String>>,
    }
    let mut wrappers: HashMap<Digest, Inner> = HashMap::default();
    // Inner calls follow their wrapper, so going backwards meets them first.
    for step in steps.iter_mut().rev() {
        let StepKind::ToolCall(tool) = &mut step.kind else { continue };
        let inner = wrappers.remove(&tool.call.call_id);
        if let Some(wrapper) = tool.call.wrapper {
            let siblings = wrappers.entry(wrapper).or_default();
            siblings.failed |= matches!(tool.outcome, Outcome::Failed | Outcome::NoMatch);
            siblings.paths.extend(tool.edits().map(|touch| touch.path.clone()));
        }
        match inner {
            Some(inner) if tool.outcome == Outcome::Failed && !inner.failed => {
                let mut touches = std::mem::take(&mut tool.call.effects).touches;
                touches
                    .retain(|touch| touch.access.is_edit() && !inner.paths.contains(&touch.path));
                tool.call.effects.touches = touches;
                tool.call.checking = Some(Checking::default());
            }
            Some(_) => step.kind = StepKind::Marker,
            None => {}
        }
    }
}
