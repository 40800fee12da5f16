//! Prices responses whose cost the agent did not report.
//!
//! A price comes from the first of three places that has one: the user's `[prices]`, the user's copy
//! of the genai-prices data file, and the table that is built in, which is generated from that file.

mod built_in;
mod listing;
mod name;
mod own;
mod published;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use driftgate_model::Digest;
use driftgate_model::fact::Usage;

use self::listing::Listing;
use self::name::{Name, canonical};
pub use self::own::Price;
pub use self::published::PriceFile;

/// Every price that is known. It is cheap to clone.
#[derive(Debug, Default, Clone)]
pub struct Prices {
    own: Arc<BTreeMap<String, Listing>>,
    file: Option<Arc<PriceFile>>,
}

impl Prices {
    /// The built-in table, with the user's price file over it, and the user's own prices over both.
    pub fn new(own: &BTreeMap<String, Price>, file: Option<PriceFile>) -> Self {
        let own = own.iter().map(|(model, price)| (canonical(model), price.listing())).collect();
        Self { own: Arc::new(own), file: file.map(Arc::new) }
    }

    /// The day on which the built-in table was generated.
    pub fn as_of() -> &'static str {
        built_in::as_of()
    }

    /// Whether this is a public model's name and nothing more: one in the built-in table, in any case,
    /// with dots for dashes or the reverse. No prefix or suffix is allowed.
    pub fn is_public_name(model: &str) -> bool {
        built_in::has(&name::key(model))
    }

    /// The user's copy of the genai-prices data file.
    pub fn file(&self) -> Option<&PriceFile> {
        self.file.as_deref()
    }

    /// The cost of one response.
    pub fn cost(&self, model: &str, usage: &Usage) -> Option<f64> {
        self.listing(model)?.cost(usage, usage.all_input())
    }

    /// Like [`Self::cost`], for a series of responses. The returned closure caches the last model's listing.
    pub(crate) fn costs(&self) -> impl FnMut(&str, &Usage) -> Option<f64> {
        let mut last = (String::new(), self.listing(""));
        move |model, usage| {
            if last.0 != model {
                last = (model.to_owned(), self.listing(model));
            }
            last.1?.cost(usage, usage.all_input())
        }
    }

    /// The cost of one response's uncached input, cache reads, cache writes and output, in that order.
    pub(crate) fn cost_by_kind(&self, model: &str, usage: &Usage) -> Option<[f64; 4]> {
        let listing = self.listing(model)?;
        let Usage { input, cache_read, cache_write, cache_write_1h, output, .. } = *usage;
        let none = Usage {
            input: 0,
            cache_read: 0,
            cache_write: 0,
            cache_write_1h: 0,
            output: 0,
            ..*usage
        };
        let cost = |part: Usage| listing.cost(&part, usage.all_input());
        Some([
            cost(Usage { input, ..none })?,
            cost(Usage { cache_read, ..none })?,
            cost(Usage { cache_write, cache_write_1h, ..none })?,
            cost(Usage { output, ..none })?,
        ])
    }

    /// The cost of several responses' summed usage, assuming that none of them paid a long-context rate.
    pub(crate) fn cost_of_many(&self, model: &str, usage: &Usage) -> Option<f64> {
        self.listing(model)?.cost(usage, 0)
    }

    fn listing(&self, model: &str) -> Option<&Listing> {
        if !self.own.is_empty()
            && let Some(own) = self.own.get(&canonical(model))
        {
            return Some(own);
        }
        let listed =
            |key: &str| self.file().and_then(|it| it.get(key)).or_else(|| built_in::get(key));
        match Name::parse(model) {
            Name::Local => None,
            Name::Free => Some(&listing::FREE),
            Name::Hosted { bedrock, exact, plain } => self
                .own
                .get(&plain)
                .or_else(|| listed(bedrock.as_deref()?))
                .or_else(|| listed(&exact))
                .or_else(|| listed(&plain)),
        }
    }

    /// A digest that changes when any price does.
    pub(crate) fn digest(&self) -> Digest {
        let file = self.file().map(PriceFile::digest).unwrap_or_default();
        built_in::digest().and_digest(file).and_digest(listing::digest(self.own.iter()))
    }
}
