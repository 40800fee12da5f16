//! Merges the events that hooks sent to the gate with what session files and OTLP say of the same run.

use std::collections::VecDeque;
use std::mem::discriminant;

use driftgate_model::fact::{Call, CallResult, Fact, FactKind, Status, ToolClass};
use driftgate_model::{Digest, Time};
use foldhash::{HashMap, HashSet};

use crate::merge::sort;
use crate::trajectory::results_by_call;

/// How far apart two sources' timestamps for the same event may be.
const NEAR_MS: i64 = 5000;

/// Merges the gate's facts into the `logged` ones. The gate's record of a tool call is the earliest and has its
/// arguments. For everything else the log wins.
pub(super) fn add(mut logged: Vec<Fact>, gate_facts: Vec<Fact>) -> Vec<Fact> {
    let gate_results = results_by_call(&gate_facts);
    let last_prompt = gate_facts
        .iter()
        .chain(&logged)
        .filter(|fact| fact.kind == FactKind::Prompt)
        .map(|fact| fact.time)
        .max();
    let mut calls = Vec::new();
    let mut others = Vec::new();
    for fact in gate_facts {
        match fact.kind {
            FactKind::Call(_) => calls.push(fact),
            FactKind::Result(_) => {}
            // Drop an end that a later prompt follows, because the session was resumed.
            FactKind::End(_) if Some(fact.time) < last_prompt => {}
            _ => others.push(fact),
        }
    }
    let mut added = only_new(&mut logged, others);
    let results = Results::of(&logged);
    let matching_calls = matching_calls(&logged, &calls);
    let scripts = scripts(&logged, &results);
    for (mut fact, duplicate) in calls.into_iter().zip(matching_calls) {
        let result = gate_results.get(&fact.id).copied();
        let FactKind::Call(call) = &mut fact.kind else { continue };
        let is_refused = result.is_some_and(|(_, result)| result.status == Status::Refused);
        if is_refused {
            drop_halt_interrupt(&mut logged, fact.time);
        }
        let begun = &scripts[..scripts.partition_point(|script| script.start <= fact.time)];
        let script = begun
            .iter()
            .rfind(|script| script.thread == fact.thread)
            .filter(|script| script.end.is_none_or(|end| end >= fact.time));
        let logged_as = match (duplicate.map(|at| &mut logged[at].kind), script) {
            (Some(FactKind::Call(duplicate)), _) => {
                if duplicate.signature.is_none() {
                    **duplicate = Call {
                        call_id: duplicate.call_id,
                        group: duplicate.group,
                        ..Call::clone(call)
                    };
                }
                duplicate.call_id
            }
            // The script has ended, so the log already has all of its calls.
            (_, Some(script)) if script.end.is_some() && !is_refused => continue,
            (_, script) => {
                // Use the fact's id, which is unique, because call ids that the gate generated can repeat.
                call.call_id = fact.id;
                call.wrapper = call.wrapper.or(script.map(|script| script.call_id));
                if let Some((script, ended)) = script.zip(result).filter(|_| is_refused) {
                    added.extend(results.improve(&mut logged, script.call_id, ended, &fact));
                }
                added.push(fact.clone());
                fact.id
            }
        };
        added
            .extend(result.and_then(|ended| results.improve(&mut logged, logged_as, ended, &fact)));
    }
    logged.append(&mut added);
    sort(&mut logged);
    logged
}

fn call_of(fact: &Fact) -> Option<&Call> {
    match &fact.kind {
        FactKind::Call(call) => Some(call),
        _ => None,
    }
}

/// The gate's facts that the log lacks. Sources share no ids for prompts, messages and responses, so one is new only if
/// it is beyond the log's count of that kind and later than the log's last one.
fn only_new(logged: &mut [Fact], mut gate_facts: Vec<Fact>) -> Vec<Fact> {
    let is_upkeep =
        |fact: &Fact| matches!(&fact.kind, FactKind::Response(response) if response.upkeep);
    let mut kinds = HashMap::<_, (usize, Time)>::default();
    for fact in logged.iter().filter(|fact| !is_upkeep(fact)) {
        let (count, last) = kinds.entry(discriminant(&fact.kind)).or_default();
        *count += 1;
        *last = fact.time;
    }
    let mut of_file = logged.iter_mut().find_map(|fact| match &mut fact.kind {
        FactKind::Context(context) if context.dialect.is_none() => Some(context),
        _ => None,
    });
    gate_facts.retain(|fact| match (&fact.kind, &mut of_file) {
        (FactKind::Context(context), Some(of_file)) => {
            of_file.mode = of_file.mode.or(context.mode);
            of_file.cwd = of_file.cwd.take().or_else(|| context.cwd.clone());
            false
        }
        (FactKind::Prompt | FactKind::Response(_) | FactKind::Message(_), _) => {
            let (unmatched, last) = kinds.entry(discriminant(&fact.kind)).or_default();
            let is_beyond = *unmatched == 0;
            *unmatched = unmatched.saturating_sub(1);
            is_beyond && fact.time > *last
        }
        _ => true,
    });
    gate_facts
}

/// For each of the gate's calls, its index among the logged facts: by id, or else the next call of its class.
///
/// Gemini CLI gives calls no ids, and Codex's telemetry names a long command by its process.
fn matching_calls(logged: &[Fact], gate_facts: &[Fact]) -> Vec<Option<usize>> {
    let gate_ids: HashSet<Digest> =
        gate_facts.iter().filter_map(|fact| Some(call_of(fact)?.call_id)).collect();
    let mut by_id: HashMap<Digest, VecDeque<usize>> = HashMap::default();
    let mut by_class: HashMap<ToolClass, VecDeque<usize>> = HashMap::default();
    for (at, call) in logged.iter().enumerate().filter_map(|(at, fact)| Some((at, call_of(fact)?)))
    {
        if gate_ids.contains(&call.call_id) {
            by_id.entry(call.call_id).or_default().push_back(at);
        } else {
            by_class.entry(call.class).or_default().push_back(at);
        }
    }
    let duplicate = |fact: &Fact| {
        let call = call_of(fact)?;
        by_id.get_mut(&call.call_id).and_then(VecDeque::pop_front).or_else(|| {
            let unnamed = by_class.get_mut(&call.class)?;
            std::iter::from_fn(|| unnamed.pop_front())
                .find(|at| logged[*at].time.0 >= fact.time.0 - NEAR_MS)
        })
    };
    gate_facts.iter().map(duplicate).collect()
}

/// A tool call that runs code which calls other tools. Hooks fire only for those inner calls.
struct Script {
    call_id: Digest,
    thread: Option<String>,
    start: Time,
    end: Option<Time>,
}

fn scripts(logged: &[Fact], results: &Results) -> Vec<Script> {
    let script = |fact: &Fact| {
        let call = call_of(fact).filter(|call| call.class == ToolClass::Script)?;
        let end = results.0.get(&call.call_id).map(|at| logged[*at].time);
        Some(Script { call_id: call.call_id, thread: fact.thread.clone(), start: fact.time, end })
    };
    logged.iter().filter_map(script).collect()
}

/// Where each call's result is among the logged facts.
struct Results(HashMap<Digest, usize>);

impl Results {
    fn of(logged: &[Fact]) -> Self {
        let place = |(at, fact): (usize, &Fact)| match fact.kind {
            FactKind::Result(result) => Some((result.call_id, at)),
            _ => None,
        };
        let mut places: Vec<_> = logged.iter().enumerate().rev().filter_map(place).collect();
        // The first result counts, unless it only says that the command outlived its call.
        places.sort_by_key(
            |(_, at)| matches!(logged[*at].kind, FactKind::Result(it) if it.status != Status::Unknown),
        );
        Self(places.into_iter().collect())
    }

    /// Corrects a call's logged result if the gate's is more informative. If the log has none, returns the gate's to
    /// add.
    fn improve(
        &self,
        logged: &mut [Fact],
        call_id: Digest,
        (time, from_gate): (Time, CallResult),
        call: &Fact,
    ) -> Option<Fact> {
        let from_gate = CallResult { call_id, ..from_gate };
        let Some(FactKind::Result(known)) = self.0.get(&call_id).map(|at| &mut logged[*at].kind)
        else {
            let (result, _) = call.clone().with(FactKind::Result(from_gate));
            return Some(Fact { id: call_id.and("told"), time, seq: result.seq + 1, ..result });
        };
        // Agents log a call that the gate refused as a failure of their own.
        let knows_better = from_gate.status == Status::Refused
            || known.status == Status::Unknown
            || (known.output.is_none() && known.status == from_gate.status);
        if knows_better {
            *known = from_gate;
        }
        None
    }
}

/// Removes the interrupt that Pi and Codex log when the gate halts them, which would look like the person's.
fn drop_halt_interrupt(logged: &mut [Fact], halted_at: Time) {
    let from = logged.partition_point(|fact| fact.time < halted_at);
    let mut soon_after =
        logged[from..].iter_mut().take_while(|fact| fact.time.0 - halted_at.0 < NEAR_MS);
    if let Some(fact) = soon_after.find(|fact| fact.kind == FactKind::Interrupt) {
        fact.kind = FactKind::Marker;
    }
}
