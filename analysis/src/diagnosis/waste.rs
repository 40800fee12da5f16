//! Estimates how much of the spend was wasted, and splits all of it by tool and by subagent.
//!
//! Each response's cost goes to the kinds of waste in turn, and each takes its share of what is
//! left, so no dollar counts twice.

use std::collections::BTreeMap;

use driftgate_model::fact::{ToolClass, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spend::Exchange;
use crate::prices::Prices;
use crate::trajectory::{ToolCall, Trajectory};

/// A context of more tokens than this is very long.
const LONG_CONTEXT: u64 = 200_000;
/// Providers do not cache a shorter context than this.
const MIN_CACHED: u64 = 4096;

/// One kind of waste, or one tool's or subagent's part of all spend.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WasteItem {
    /// What the money went on.
    pub kind: WasteKind,
    /// The tool, or the type of subagent.
    pub name: Option<String>,
    /// The estimate, in US dollars.
    pub cost_usd: f64,
    /// How many responses have a part in it.
    pub responses: usize,
    /// Whether it is waste, and counts in `wasted_usd`. Spend by tool and by subagent overlaps those items.
    pub in_total: bool,
    /// How it is estimated.
    pub method: String,
}

/// What money went on.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum WasteKind {
    /// Recovering from failures.
    FailureRecovery,
    /// Reading again what had not changed.
    RepeatedReads,
    /// Input that the cache should have held.
    BrokenCache,
    /// Carrying a very long context.
    LongContext,
    /// Calls of one tool.
    Tool,
    /// One type of subagent.
    Subagent,
}

impl WasteKind {
    /// The heading that this kind has in a table.
    pub fn title(self) -> &'static str {
        match self {
            Self::FailureRecovery => "Recovering from failures",
            Self::RepeatedReads => "Repeated reads",
            Self::BrokenCache => "A broken cache",
            Self::LongContext => "Very long contexts",
            Self::Tool => "By tool",
            Self::Subagent => "By subagent",
        }
    }

    fn method(self) -> &'static str {
        match self {
            Self::FailureRecovery => "the first response after each failed call",
            Self::RepeatedReads => {
                "responses that ask for a read which gives what an earlier one gave"
            }
            Self::BrokenCache => {
                "the extra price of input that the previous response had sent already"
            }
            Self::LongContext => "the price of the input past 200,000 tokens",
            Self::Tool => "each response's cost, split evenly among the calls that it makes",
            Self::Subagent => "all responses of subagents of this type",
        }
    }
}

/// The cost in dollars and the number of responses, keyed by kind and by the tool's or subagent's name.
#[derive(Default)]
pub(super) struct Waste(BTreeMap<(WasteKind, Option<String>), (f64, usize)>);

impl Waste {
    pub fn add(&mut self, trajectory: &Trajectory, responses: &[Exchange<'_>], prices: &Prices) {
        let types = subagent_types(trajectory);
        for exchange in responses {
            let Some(cost) = exchange.call.cost_usd else { continue };
            let share = |counts: &dyn Fn(&ToolCall) -> bool| {
                exchange.calls.iter().filter(|tool| counts(tool)).count() as f64
                    / exchange.calls.len().max(1) as f64
            };
            let [of_cache, of_length] = excess_shares(exchange, prices).unwrap_or_default();
            let mut left = cost;
            for (kind, share) in [
                (WasteKind::FailureRecovery, f64::from(!exchange.failures.is_empty())),
                (WasteKind::RepeatedReads, share(&is_repeated_read)),
                (WasteKind::BrokenCache, of_cache),
                (WasteKind::LongContext, of_length),
            ] {
                self.count(kind, None, left * share);
                left *= 1.0 - share;
            }
            let mut tools: Vec<&str> = exchange.calls.iter().map(|tool| &*tool.call.tool).collect();
            tools.sort_unstable();
            tools.dedup();
            for name in tools {
                self.count(
                    WasteKind::Tool,
                    Some(name),
                    cost * share(&|tool| tool.call.tool == name),
                );
            }
            if let Some(thread) = exchange.thread {
                self.count(WasteKind::Subagent, types.get(thread).copied().flatten(), cost);
            }
        }
    }

    fn count(&mut self, kind: WasteKind, name: Option<&str>, cost: f64) {
        if cost > 0.0 {
            let (dollars, responses) = self.0.entry((kind, name.map(str::to_owned))).or_default();
            *dollars += cost;
            *responses += 1;
        }
    }

    /// Lists the kinds of waste, then the tools, then the subagents, each group with the most expensive first.
    pub fn finish(self) -> Vec<WasteItem> {
        let item = |((kind, name), (cost_usd, responses)): ((WasteKind, _), _)| WasteItem {
            kind,
            name,
            cost_usd,
            responses,
            in_total: kind < WasteKind::Tool,
            method: kind.method().to_owned(),
        };
        let mut items: Vec<WasteItem> = self.0.into_iter().map(item).collect();
        let section = |item: &WasteItem| item.kind.max(WasteKind::LongContext);
        items.sort_by(|a, b| section(a).cmp(&section(b)).then(b.cost_usd.total_cmp(&a.cost_usd)));
        items
    }
}

fn is_repeated_read(tool: &ToolCall) -> bool {
    let effects = &tool.call.effects;
    tool.redundant && !effects.runs && !effects.touches.is_empty() && tool.edits().next().is_none()
}

/// Two shares: how much of a response's price a warm cache would have saved, and how much of the rest a context cut to
/// [`LONG_CONTEXT`] tokens would have saved. `None` if the model has no price.
fn excess_shares(exchange: &Exchange<'_>, prices: &Prices) -> Option<[f64; 2]> {
    let response = &exchange.call.response;
    let usage = response.usage.filter(|usage| !usage.lacks_input)?;
    let price =
        |usage: &Usage| prices.cost(response.model.as_deref()?, usage).filter(|it| *it > 0.0);
    let previous = exchange.previous.map(|it| &it.response).filter(|it| it.model == response.model);
    // A context that has shrunk was compacted, and is new to the cache.
    let sent =
        previous.and_then(|it| it.usage).filter(|it| it.cache_read > 0 || it.cache_write > 0);
    let sent = sent
        .map(|it| it.all_input())
        .filter(|sent| (MIN_CACHED..=usage.all_input()).contains(sent));
    let mut warm = usage;
    if let Some(sent) = sent.filter(|sent| usage.cache_read < sent / 2) {
        take_uncached(&mut warm, sent - usage.cache_read);
        warm.cache_read = sent;
    }
    let mut short = warm;
    let excess = warm.all_input().saturating_sub(LONG_CONTEXT);
    short.cache_read = warm.cache_read.saturating_sub(excess);
    take_uncached(&mut short, excess.saturating_sub(warm.cache_read));
    let [actual, warm, short] = [price(&usage)?, price(&warm)?, price(&short)?];
    Some([1.0 - warm / actual, 1.0 - short / warm].map(|share| share.max(0.0)))
}

/// Takes this many tokens out of those that were written to the cache, and then out of the plain input.
fn take_uncached(usage: &mut Usage, tokens: u64) {
    usage.input = usage.input.saturating_sub(tokens.saturating_sub(usage.cache_write));
    usage.cache_write = usage.cache_write.saturating_sub(tokens);
    usage.cache_write_1h = usage.cache_write_1h.min(usage.cache_write);
}

/// Each subagent's type. Logs do not tie a subagent to its call, so the type is known only if all the
/// calls that could have started it name the same one.
fn subagent_types(trajectory: &Trajectory) -> BTreeMap<&str, Option<&str>> {
    let mut types = BTreeMap::new();
    let mut latest: Vec<&ToolCall> = Vec::new();
    for step in &trajectory.steps {
        if let Some(thread) = &step.thread {
            types.entry(thread.as_str()).or_insert_with(|| {
                let mut names = latest.iter().map(|tool| tool.call.detail.as_deref());
                names.next().flatten().filter(|first| names.all(|other| other == Some(first)))
            });
        } else if let Some(tool) =
            step.tool_call().filter(|it| it.call.class == ToolClass::Delegate)
        {
            latest.retain(|earlier| earlier.call.group == tool.call.group);
            latest.push(tool);
        }
    }
    types
}
