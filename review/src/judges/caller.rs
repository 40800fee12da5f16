//! Makes calls to judges, a few at a time, within a budget, and only where the cache has no answer.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc;

use driftgate_analysis::prices::Prices;
use driftgate_api::documents::Documents;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Result};
use driftgate_config::Config;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::call::{Call, Sent};
use crate::work::Work;

const AT_ONCE: usize = 4;

/// A judge's answer after it has been parsed. The cache holds it in this form, so it must hold no code.
pub(super) trait Parsed: Serialize + DeserializeOwned {
    /// Whether it answers all that was asked. Only such an answer is cached.
    fn is_whole(&self) -> bool;
}

pub(super) struct Reply<T> {
    /// An error is a phrase that completes "it …".
    pub answer: Result<T, String>,
    /// What the answer cost when it was given.
    pub cost_usd: Option<f64>,
    pub is_cached: bool,
}

#[derive(Serialize, Deserialize)]
struct Cached<T> {
    answer: T,
    cost_usd: Option<f64>,
}

/// What one command has asked of the judges.
#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Spending {
    /// How many calls were made.
    pub calls: usize,
    /// How many more were answered from the cache.
    pub cached_calls: usize,
    /// How many of the calls that were made have no known cost.
    pub unpriced_calls: usize,
    /// The total cost in US dollars of the calls whose cost is known. Null if none is.
    pub cost_usd: Option<f64>,
}

pub(super) struct Caller {
    prices: Prices,
    folder: PathBuf,
    max_cost_usd: f64,
    max_calls: usize,
    uses_cache: bool,
    /// For each judge, the cost and the size of each of its calls. An unknown cost counts as zero.
    history: HashMap<String, Vec<(f64, usize)>>,
    pub spending: Spending,
}

impl Caller {
    pub fn new(config: &Config, work: &Work, max_cost_usd: Option<f64>, uses_cache: bool) -> Self {
        Self {
            prices: config.prices.clone(),
            max_calls: config.review.max_calls,
            folder: config.folder.as_ref().unwrap_or(&work.folder).clone(),
            max_cost_usd: max_cost_usd.unwrap_or(config.review.max_cost_usd.0),
            uses_cache,
            history: HashMap::new(),
            spending: Spending::default(),
        }
    }

    /// The reply to each call, in order. No call is made that is likely to take the spending past this `share`
    /// of the budget. `parse` is given a call's index and its bare answer.
    pub fn ask<T: Parsed>(
        &mut self,
        api: &mut dyn Api,
        calls: &[Call<'_>],
        share: f64,
        parse: impl Fn(usize, &str) -> Result<T, String>,
    ) -> Result<Vec<Reply<T>>> {
        let cache = Documents::<Cached<T>>::of(DocumentKind::Answers);
        let (mut replies, mut waiting) = (Vec::new(), VecDeque::new());
        for (at, call) in calls.iter().enumerate() {
            match self.uses_cache.then(|| cache.get(api, &call.key())).transpose()?.flatten() {
                Some(Cached { answer, cost_usd }) => {
                    self.spending.cached_calls += 1;
                    replies.push((at, Reply { answer: Ok(answer), cost_usd, is_cached: true }));
                }
                None => waiting.push_back(at),
            }
        }
        let (folder, prices) = (&self.folder.clone(), &self.prices.clone());
        let (sender, finished) = mpsc::channel();
        std::thread::scope(|scope| -> Result<()> {
            let mut running: Vec<usize> = Vec::new();
            loop {
                while let Some(&at) = waiting.front() {
                    let others = Vec::from_iter(running.iter().map(|at| &calls[*at]));
                    let refusal = self.refusal(&calls[at], &others, share);
                    // A call that is under way may yet leave room, or show what its judge costs.
                    if !others.is_empty()
                        && (refusal.is_some() || self.must_wait(&calls[at], &others))
                    {
                        break;
                    }
                    waiting.pop_front();
                    if let Some(refusal) = refusal {
                        replies.push((
                            at,
                            Reply { answer: Err(refusal), cost_usd: None, is_cached: false },
                        ));
                    } else {
                        let sender = sender.clone();
                        running.push(at);
                        scope.spawn(move || sender.send((at, calls[at].send(folder, prices))));
                    }
                }
                let next = if running.is_empty() { None } else { finished.recv().ok() };
                let Some((at, Sent { answer, cost_usd })) = next else { return Ok(()) };
                running.retain(|other| *other != at);
                self.count(&calls[at], cost_usd);
                let mut answer = answer.and_then(|text| parse(at, &text));
                if let Ok(whole) = answer {
                    let cached = Cached { answer: whole, cost_usd };
                    if self.uses_cache && cached.answer.is_whole() {
                        cache.put(api, calls[at].key(), &cached)?;
                    }
                    answer = Ok(cached.answer);
                }
                replies.push((at, Reply { answer, cost_usd, is_cached: false }));
            }
        })?;
        replies.sort_by_key(|(at, _)| *at);
        Ok(replies.into_iter().map(|(_, reply)| reply).collect())
    }

    fn must_wait(&self, call: &Call<'_>, running: &[&Call<'_>]) -> bool {
        let is_first = !self.history.contains_key(&call.judge.name);
        running.len() == AT_ONCE
            || (is_first && running.iter().any(|it| it.judge.name == call.judge.name))
    }

    /// Why the call does not fit the budget, if it does not.
    fn refusal(&self, call: &Call<'_>, running: &[&Call<'_>], share: f64) -> Option<String> {
        let expected: f64 = running.iter().chain([&call]).map(|call| self.estimate(call)).sum();
        let (max_cost, max_calls) = (self.max_cost_usd, self.max_calls);
        if self.spending.cost_usd.unwrap_or(0.0) + expected > share * max_cost + 1e-9 {
            Some(format!("was not asked, as the budget of ${max_cost} would not cover it"))
        } else {
            let is_over = (self.spending.calls + running.len()) as f64 >= share * max_calls as f64;
            is_over.then(|| {
                format!("was not asked, as the budget of {max_calls} calls would not cover it")
            })
        }
    }

    /// The highest cost of the judge's earlier calls, each scaled up if this one is larger.
    fn estimate(&self, call: &Call<'_>) -> f64 {
        let earlier = self.history.get(&call.judge.name).into_iter().flatten();
        earlier
            .map(|(cost, bytes)| cost * (size(call) as f64 / *bytes as f64).max(1.0))
            .fold(0.0, f64::max)
    }

    fn count(&mut self, call: &Call<'_>, cost_usd: Option<f64>) {
        self.history
            .entry(call.judge.name.clone())
            .or_default()
            .push((cost_usd.unwrap_or(0.0), size(call)));
        self.spending.calls += 1;
        self.spending.unpriced_calls += usize::from(cost_usd.is_none());
        self.spending.cost_usd = total([self.spending.cost_usd, cost_usd]);
    }
}

fn size(call: &Call<'_>) -> usize {
    call.brief.len() + call.material.len()
}

/// The sum of the costs that are known. `None` if none is.
pub(super) fn total(costs: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    costs.into_iter().flatten().reduce(|a, b| a + b)
}
