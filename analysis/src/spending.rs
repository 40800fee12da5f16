//! Splits one session's cost by model, by subagent and by kind of token.

use driftgate_model::fact::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prices::Prices;
use crate::trajectory::Trajectory;

/// The kinds of token, in the order of [`Prices::cost_by_kind`].
const TOKEN_KINDS: [&str; 4] = ["input", "cache reads", "cache writes", "output"];

/// Where one session's money went. Each list has the dearest part first.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    /// By the model's name. The part with no name is of responses that name no model.
    pub by_model: Vec<Part>,
    /// By the subagent's id. The part with no name is the main agent's. Empty if only totals are logged.
    pub by_subagent: Vec<Part>,
    /// By kind of token, in proportion to list prices. The part with no name has no such prices or counts.
    pub by_token: Vec<Part>,
}

/// What one model, subagent or kind of token cost.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SpendingPart")]
pub struct Part {
    /// What the money went on.
    pub name: Option<String>,
    /// The known cost in US dollars, or null if none of it is known.
    pub cost_usd: Option<f64>,
    /// Some of its responses have no cost, or only part of one.
    pub is_lower_bound: bool,
}

/// One response, or one model's total.
struct Charge<'a> {
    model: Option<&'a str>,
    usage: Option<Usage>,
    cost_usd: Option<f64>,
    is_short: bool,
}

impl Spending {
    /// Splits the responses' costs, or the agent's own totals if those are more complete.
    pub fn of(trajectory: &Trajectory, prices: &Prices) -> Self {
        let mut spending = Self::default();
        let has_priced_response = trajectory.model_calls().any(|call| call.cost_usd.is_some());
        if trajectory.totals_are_fuller() || (!has_priced_response && !trajectory.totals.is_empty())
        {
            for total in &trajectory.totals {
                let (model, usage, cost_usd) =
                    (total.model.as_deref(), total.usage, total.cost_usd);
                spending.add(&Charge { model, usage, cost_usd, is_short: false }, prices);
            }
        } else {
            for step in &trajectory.steps {
                let Some(call) = step.model_call() else { continue };
                let response = &call.response;
                let charge = Charge {
                    model: response.model.as_deref(),
                    usage: response.usage,
                    cost_usd: call.cost_usd,
                    is_short: response.cost_usd.is_none()
                        && (response.partial || call.lacks_a_count()),
                };
                spending.add(&charge, prices);
                let subagent = step.thread.as_deref();
                add_to(&mut spending.by_subagent, subagent, charge.cost_usd, charge.is_short);
            }
        }
        for parts in [&mut spending.by_model, &mut spending.by_subagent, &mut spending.by_token] {
            parts.sort_by(|a, b| b.cost_usd.unwrap_or(-1.0).total_cmp(&a.cost_usd.unwrap_or(-1.0)));
        }
        spending
    }

    /// The sum of the known costs, in US dollars.
    pub fn known_usd(&self) -> f64 {
        self.by_model.iter().filter_map(|part| part.cost_usd).fold(0.0, |sum, cost| sum + cost)
    }

    fn add(&mut self, &Charge { model, usage, cost_usd, is_short }: &Charge<'_>, prices: &Prices) {
        add_to(&mut self.by_model, model, cost_usd, is_short);
        let listed = model.zip(usage).and_then(|(model, usage)| prices.cost_by_kind(model, &usage));
        let listed = listed.map(|costs| (costs, costs.iter().sum::<f64>()));
        match (cost_usd, listed) {
            (Some(cost), Some((costs, all))) if all > 0.0 => {
                for (kind, part) in TOKEN_KINDS.into_iter().zip(costs).filter(|it| it.1 > 0.0) {
                    add_to(&mut self.by_token, Some(kind), Some(cost * part / all), is_short);
                }
            }
            (Some(0.0), _) => {}
            _ => add_to(&mut self.by_token, None, cost_usd, is_short),
        }
    }
}

fn add_to(parts: &mut Vec<Part>, name: Option<&str>, cost_usd: Option<f64>, is_short: bool) {
    let at = parts.iter().position(|part| part.name.as_deref() == name).unwrap_or_else(|| {
        parts.push(Part { name: name.map(str::to_owned), ..Part::default() });
        parts.len() - 1
    });
    let part = &mut parts[at];
    part.is_lower_bound |= is_short || cost_usd.is_none();
    if let Some(cost) = cost_usd {
        *part.cost_usd.get_or_insert_default() += cost;
    }
}
