//! A price that the user sets under `[prices]` in the config.

use serde::Deserialize;

use super::listing::{Amount, Listing, Rate, Rates, Step};

/// US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Amount,
    output: Amount,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    cache_write_1h: Option<Amount>,
    long_context: Option<LongContext>,
    /// The factor for fast mode. Without it, a response in fast mode has no price.
    fast: Option<Amount>,
    /// The factors for the service tiers, each 1 if not given.
    priority: Option<Amount>,
    flex: Option<Amount>,
    batch: Option<Amount>,
    /// The factor for inference in the United States only.
    us_only: Option<Amount>,
}

/// The factors for a request whose whole input is above a number of tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct LongContext {
    above: u64,
    input: Amount,
    output: Amount,
}

impl Price {
    pub(super) fn listing(&self) -> Listing {
        let tier = |factor: Option<Amount>| Some(self.rates(factor.map_or(1.0, |it| it.0)));
        Listing {
            standard: self.rates(1.0),
            fast: self.fast.map(|factor| self.rates(factor.0)),
            priority: tier(self.priority),
            flex: tier(self.flex),
            batch: tier(self.batch),
            us_only: self.us_only,
        }
    }

    fn rates(&self, factor: f64) -> Rates {
        let rate = |price: Amount, when_long: fn(LongContext) -> Amount| {
            let base = price.0 * factor;
            let step = |long: LongContext| Step {
                start: long.above,
                price: Amount(base * when_long(long).0),
            };
            Rate::Stepped { base: Amount(base), tiers: Vec::from_iter(self.long_context.map(step)) }
        };
        let input = |price| rate(price, |long| long.input);
        Rates {
            input: Some(input(self.input)),
            output: Some(rate(self.output, |long| long.output)),
            cache_read: self.cache_read.map(input),
            cache_write: self.cache_write.map(input),
            cache_write_1h: self.cache_write_1h.map(input),
        }
    }
}
