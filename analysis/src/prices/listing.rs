//! One model's rates in each service tier, and the arithmetic of a cost.

use driftgate_model::Digest;
use driftgate_model::fact::{Tier, Usage};
use serde::{Deserialize, Serialize};

/// A price or a factor, which is finite and not negative.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "f64")]
pub(super) struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount.is_finite() && amount >= 0.0 {
            Ok(Self(amount))
        } else {
            Err("a price cannot be negative")
        }
    }
}

/// US dollars per million tokens, written as genai-prices writes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a price must be a number of at least 0, or have `base` and `tiers`")]
pub(super) enum Rate {
    Flat(Amount),
    Stepped { base: Amount, tiers: Vec<Step> },
}

/// A price step: a request with more than `start` input tokens pays this rate on all its tokens, not just the excess.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub start: u64,
    pub price: Amount,
}

impl Rate {
    fn parts(&self) -> (Amount, &[Step]) {
        match self {
            Self::Flat(base) => (*base, &[]),
            Self::Stepped { base, tiers } => (*base, tiers),
        }
    }

    fn at(&self, context: u64) -> f64 {
        let (base, steps) = self.parts();
        let passed = steps.iter().filter(|step| context > step.start);
        passed.max_by_key(|step| step.start).map_or(base, |step| step.price).0
    }
}

/// The rates for each kind of token in one tier. The aliases are the keys of genai-prices.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Rates {
    #[serde(alias = "input_mtok", skip_serializing_if = "Option::is_none")]
    pub input: Option<Rate>,
    #[serde(alias = "output_mtok", skip_serializing_if = "Option::is_none")]
    pub output: Option<Rate>,
    /// Defaults to the `input` rate.
    #[serde(alias = "cache_read_mtok", skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Rate>,
    /// Defaults to the `input` rate.
    #[serde(alias = "cache_write_mtok", skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Rate>,
    /// Defaults to twice the `input` rate.
    #[serde(alias = "cache_write_1h_mtok", skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<Rate>,
}

impl Rates {
    /// These rates, with those that are missing taken from `other`.
    pub fn or(self, other: &Self) -> Self {
        Self {
            input: self.input.or_else(|| other.input.clone()),
            output: self.output.or_else(|| other.output.clone()),
            cache_read: self.cache_read.or_else(|| other.cache_read.clone()),
            cache_write: self.cache_write.or_else(|| other.cache_write.clone()),
            cache_write_1h: self.cache_write_1h.or_else(|| other.cache_write_1h.clone()),
        }
    }

    fn cost(&self, usage: &Usage, context: u64) -> Option<f64> {
        let rate = |rate: &Option<Rate>| rate.as_ref().map(|rate| rate.at(context));
        let input = rate(&self.input)?;
        let kept_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let millionths = usage.input as f64 * input
            + usage.cache_read as f64 * rate(&self.cache_read).unwrap_or(input)
            + (usage.cache_write - kept_an_hour) as f64 * rate(&self.cache_write).unwrap_or(input)
            + kept_an_hour as f64 * rate(&self.cache_write_1h).unwrap_or(2.0 * input)
            + usage.output as f64 * rate(&self.output)?;
        Some(millionths / 1e6)
    }
}

/// What a model costs. A response in a tier that has no rates has no price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing {
    pub standard: Rates,
    /// Anthropic's fast mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast: Option<Rates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Rates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flex: Option<Rates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Rates>,
    /// The factor for inference in the United States only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub us_only: Option<Amount>,
}

/// The listing of a model that costs nothing.
pub(super) static FREE: Listing = Listing {
    standard: Rates {
        input: Some(Rate::Flat(Amount(0.0))),
        output: Some(Rate::Flat(Amount(0.0))),
        cache_read: None,
        cache_write: None,
        cache_write_1h: None,
    },
    fast: None,
    priority: None,
    flex: None,
    batch: None,
    us_only: None,
};

impl Listing {
    /// The cost of `usage`, at the rates for a request with `context` tokens of input.
    pub fn cost(&self, usage: &Usage, context: u64) -> Option<f64> {
        let rates = match (usage.fast, usage.tier) {
            (true, _) => self.fast.as_ref()?,
            (false, Tier::Standard) => &self.standard,
            (false, Tier::Priority) => self.priority.as_ref()?,
            (false, Tier::Flex) => self.flex.as_ref()?,
            (false, Tier::Batch) => self.batch.as_ref()?,
        };
        let region = self.us_only.filter(|_| usage.us_only).map_or(1.0, |factor| factor.0);
        Some(rates.cost(usage, context)? * region)
    }

    fn add_to(&self, digest: Digest) -> Digest {
        let Self { standard, fast, priority, flex, batch, us_only } = self;
        let none = Rates::default();
        let variants = [fast, priority, flex, batch].map(|it| it.as_ref().unwrap_or(&none));
        let mut digest = digest.and_number(us_only.map_or(1.0, |factor| factor.0).to_bits());
        for rates in [standard].into_iter().chain(variants) {
            let Rates { input, output, cache_read, cache_write, cache_write_1h } = rates;
            for rate in [input, output, cache_read, cache_write, cache_write_1h] {
                digest = digest.and("rate");
                let Some((base, steps)) = rate.as_ref().map(Rate::parts) else { continue };
                digest = steps.iter().fold(digest.and_number(base.0.to_bits()), |digest, step| {
                    digest.and_number(step.start).and_number(step.price.0.to_bits())
                });
            }
        }
        digest
    }
}

/// A digest of the names and numbers in a table.
pub(super) fn digest<'a>(table: impl Iterator<Item = (&'a String, &'a Listing)>) -> Digest {
    table.fold(Digest::default(), |digest, (name, listing)| listing.add_to(digest.and(name)))
}
