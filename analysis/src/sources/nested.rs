//! Deduplicates a call that was traced by two spans, one inside the other.
//!
//! A framework and a provider's client may each trace the same model call, and a framework and an
//! MCP client the same tool call.

use std::collections::BTreeMap;
use std::mem::discriminant;

use driftgate_model::Digest;
use driftgate_model::fact::{Call, Fact, FactKind, Response, Status};
use foldhash::{HashMap, HashSet};

use crate::merge::complete;

/// How many other spans, such as one for an HTTP request or a retry, may lie between the outer and the inner span.
const MAX_BETWEEN: usize = 8;

/// Merges each inner span's call into the outer one's, and leaves a marker in its place.
pub(super) fn fold(mut facts: Vec<Fact>) -> Vec<Fact> {
    // The fact ids of responses and the call ids of tool calls, inner and outer, innermost first.
    let mut responses = Vec::new();
    let mut calls = Vec::new();
    // Go backwards, so that with three nested spans the innermost's data is passed up to the outermost.
    for (outer, inner) in inner_spans(&facts).into_iter().rev() {
        let Ok([outer, first]) = facts.get_disjoint_mut([outer, inner[0]]) else { continue };
        match (&mut outer.kind, &mut first.kind, inner.len()) {
            (FactKind::Response(kept), FactKind::Response(inner), 1) => {
                complete(kept, inner.clone());
                responses.push((first.id, outer.id));
            }
            // An outer span around several model calls only sums them, so it is dropped.
            (FactKind::Response(_), ..) => {
                outer.kind = FactKind::Marker;
                continue;
            }
            (FactKind::Call(outer), FactKind::Call(inner), 1) if is_same_tool(outer, inner) => {
                if outer.signature.is_none() {
                    **outer = Call { call_id: outer.call_id, ..Call::clone(inner) };
                }
                calls.push((inner.call_id, outer.call_id));
            }
            _ => continue,
        }
        first.kind = FactKind::Marker;
    }
    pass_up_output(&mut facts, &responses);
    pass_up_failures(&mut facts, &calls);
    facts
}

/// Maps the index of each call to the indexes of the calls of the same kind directly inside it.
fn inner_spans(facts: &[Fact]) -> BTreeMap<usize, Vec<usize>> {
    let spans: HashMap<Digest, usize> =
        facts.iter().enumerate().filter_map(|(at, fact)| Some((fact.node?, at))).collect();
    let parent = |at: &usize| spans.get(&facts[*at].inside?).copied();
    let is_outline = |at: usize| matches!(facts[at].kind, FactKind::Span(_));
    let mut inner_spans: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for at in (0..facts.len()).filter(|at| !is_outline(*at)) {
        let mut ancestors =
            std::iter::successors(parent(&at), parent).take(MAX_BETWEEN + 1).enumerate();
        let Some((between, outer)) = ancestors.find(|(_, outer)| !is_outline(*outer)) else {
            continue;
        };
        let is_duplicate = match (&facts[outer].kind, &facts[at].kind) {
            // A deeper span may be a subagent's own call, so it is a duplicate only if the token counts match.
            (FactKind::Response(outer), FactKind::Response(inner)) if between > 0 => {
                counts(outer).is_some() && counts(outer) == counts(inner)
            }
            (outer, inner) => discriminant(outer) == discriminant(inner),
        };
        if is_duplicate && outer != at {
            inner_spans.entry(outer).or_default().push(at);
        }
    }
    inner_spans
}

fn counts(response: &Response) -> Option<(u64, u64)> {
    response.usage.map(|usage| (usage.all_input(), usage.output))
}

/// Frameworks put the name of an MCP server before those of its tools, as in `github_get_issue`.
fn is_same_tool(outer: &Call, inner: &Call) -> bool {
    let prefix = outer.tool.strip_suffix(&*inner.tool);
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['_', '-', '.', '/', ':']))
}

/// A merged response keeps one copy of its text and thinking: the outer span's, if that has any.
fn pass_up_output(facts: &mut Vec<Fact>, merged: &[(Digest, Digest)]) {
    if merged.is_empty() {
        return;
    }
    let mut texts: HashMap<Digest, usize> = HashMap::default();
    let mut thoughts: HashMap<Digest, Vec<usize>> = HashMap::default();
    for (at, fact) in facts.iter().enumerate() {
        match &fact.kind {
            FactKind::Message(_) => drop(texts.insert(fact.id, at)),
            FactKind::Thought(thought) => thoughts.entry(thought.response).or_default().push(at),
            _ => {}
        }
    }
    let mut repeats: HashSet<Digest> = HashSet::default();
    for (inner, outer) in merged {
        if let Some(at) = texts.remove(&inner.and("text"))
            && *texts.entry(outer.and("text")).or_insert(at) != at
        {
            repeats.insert(facts[at].id);
        }
        if let Some(places) = thoughts.remove(inner) {
            for at in thoughts.entry(*outer).or_insert(places) {
                if let FactKind::Thought(thought) = &mut facts[*at].kind {
                    thought.response = *outer;
                }
            }
        }
    }
    facts.retain(|fact| !repeats.contains(&fact.id));
}

/// A merged tool call failed if either span says so: a framework hands an MCP tool's error to the
/// model as a plain result.
fn pass_up_failures(facts: &mut [Fact], merged: &[(Digest, Digest)]) {
    if merged.is_empty() {
        return;
    }
    let mut failed: HashSet<Digest> = HashSet::default();
    for fact in facts.iter() {
        if let FactKind::Result(result) = fact.kind
            && result.status == Status::Failed
        {
            failed.insert(result.call_id);
        }
    }
    for (inner, outer) in merged {
        if failed.contains(inner) {
            failed.insert(*outer);
        }
    }
    for fact in facts {
        if let FactKind::Result(result) = &mut fact.kind
            && result.status == Status::Ok
            && failed.contains(&result.call_id)
        {
            result.status = Status::Failed;
        }
    }
}
