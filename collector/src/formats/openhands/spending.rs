//! Matches the tokens and costs in an OpenHands conversation's state with the responses in its events.

use std::collections::{BTreeMap, HashMap};

use driftgate_model::fact::Response;
use driftgate_model::{Digest, Time};

use super::wire::State;
use crate::names::bounded;

/// One response as the state records it.
pub(super) struct Spent {
    pub response: Response,
    /// Known only for a response that has a price.
    pub time: Option<Time>,
}

/// Gives each response an id that the state and the events agree on. A gateway may reuse one id for every response, so
/// repeats are numbered.
#[derive(Default)]
pub(super) struct ResponseIds(HashMap<Digest, u64>);

impl ResponseIds {
    pub fn next(&mut self, providers_id: &str) -> Digest {
        let id = Digest::of(providers_id);
        let uses = self.0.entry(id).or_default();
        *uses += 1;
        id.and_number(*uses)
    }
}

/// The conversation's own responses, by id.
pub(super) fn responses(state: &State) -> BTreeMap<Digest, Spent> {
    let llm = &state.agent.llm;
    let mut ids = ResponseIds::default();
    let mut responses = BTreeMap::new();
    for (purpose, metrics) in &state.stats.usage_to_metrics {
        // These repeat what a subagent has in its own state.
        if purpose.starts_with("task:") || purpose.starts_with("delegate:") {
            continue;
        }
        // A response with no price has no entry in `costs`, and then the two lists cannot be paired.
        let is_paired = metrics.costs.len() == metrics.token_usages.len();
        for (index, tokens) in metrics.token_usages.iter().enumerate() {
            let cost = metrics.costs.get(index).filter(|_| is_paired);
            let is_main_model = llm.model.as_ref() == Some(&tokens.model);
            let response = Response {
                model: Some(bounded(&tokens.model).to_owned()).filter(|model| !model.is_empty()),
                effort: llm.reasoning_effort.clone().filter(|_| is_main_model),
                usage: Some(tokens.usage()),
                cost_usd: cost.map(|it| it.cost).filter(|cost| *cost > 0.0),
                ..Response::default()
            };
            let time = cost.and_then(|it| it.timestamp).map(|at| Time((at * 1000.0) as i64));
            responses.insert(ids.next(&tokens.response_id), Spent { response, time });
        }
    }
    responses
}
