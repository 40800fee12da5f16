//! Reads the data file of Pydantic's genai-prices into a table with one listing for each name.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use driftgate_model::{Digest, Time};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::listing::{self, Amount, Listing, Rates};
use super::name::{canonical, key, on_bedrock};

/// The providers that are read. The first to list a name gives its price, so a model's maker comes
/// before Google and Mistral, which also host other makers' models, and all of them before resellers.
const PROVIDERS: [&str; 16] = [
    "anthropic",
    "openai",
    "deepseek",
    "x-ai",
    "moonshotai",
    "zai",
    "zhipuai",
    "minimax",
    "meta",
    "cohere",
    "cursor",
    "mistral",
    "google",
    "openrouter",
    "github-copilot",
    "aws",
];
/// Anthropic's factor for inference in the United States only, which the data file does not hold.
const US_ONLY: Amount = Amount(1.1);

/// A copy of the data file. It is parsed when a price is first needed, which many hooks never do.
#[derive(Debug)]
pub struct PriceFile {
    json: String,
    as_of: Time,
    table: OnceLock<Result<Table, String>>,
    digest: OnceLock<Digest>,
}

impl PriceFile {
    /// The file lists past and announced prices too. Those in force at `as_of` are used.
    pub fn new(json: String, as_of: Time) -> Self {
        Self { json, as_of, table: OnceLock::new(), digest: OnceLock::new() }
    }

    /// A placeholder for a price file that could not be read, which keeps the `cause`.
    pub fn unreadable(cause: String) -> Self {
        Self { table: Err(cause).into(), ..Self::new(String::new(), Time::UNKNOWN) }
    }

    /// Why the file cannot be used, if it cannot. It then gives no prices.
    pub fn fault(&self) -> Option<&str> {
        self.table().as_ref().err().map(String::as_str)
    }

    /// A digest of the prices, which is the same for any two files that give the same prices.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| listing::digest(self.table().iter().flat_map(Table::entries)))
    }

    pub(super) fn get(&self, key: &str) -> Option<&Listing> {
        let table = self.table().as_ref().ok()?;
        table.listings.get(*table.names.get(key)?)
    }

    pub(super) fn table(&self) -> &Result<Table, String> {
        self.table.get_or_init(|| Table::read(&self.json, self.as_of))
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// Each name's place in `listings`.
    names: BTreeMap<String, usize>,
    listings: Vec<Listing>,
}

impl Table {
    fn read(json: &str, as_of: Time) -> Result<Self, String> {
        // Version 2 of the file is a list of providers, and version 3 has that list under a key.
        let providers = if json.trim_start().starts_with('[') {
            serde_json::from_str(json)
        } else {
            serde_json::from_str(json).map(|file: Version3<'_>| file.providers)
        };
        let providers: Vec<Provider<'_>> = providers.map_err(|error| error.to_string())?;
        let mut table = Self::default();
        for id in PROVIDERS {
            for provider in providers.iter().filter(|provider| provider.id == id) {
                table.add(provider, as_of).map_err(|error| format!("provider `{id}`: {error}"))?;
            }
        }
        if table.names.is_empty() {
            return Err("it gives no price for a model of any known provider".to_owned());
        }
        Ok(table)
    }

    fn add(&mut self, provider: &Provider<'_>, as_of: Time) -> serde_json::Result<()> {
        let first_own = self.listings.len();
        let mut ids = Vec::new();
        let mut aliases = Vec::new();
        for model in serde_json::from_str::<Vec<Model<'_>>>(provider.models.get())? {
            let Some(mut listing) = model.listing(as_of)? else { continue };
            listing.us_only = (provider.id == "anthropic").then_some(US_ONLY);
            let at = self.listings.len();
            self.listings.push(listing);
            let key_of = |name: &str| match &*provider.id {
                "aws" => on_bedrock(name).map(|(key, _)| key),
                "openrouter" => on_openrouter(name),
                _ => bare(name),
            };
            model.clause.for_each_name(&mut |name| aliases.extend(key_of(name).zip(Some(at))));
            ids.extend(key_of(&model.id).zip(Some(at)));
        }
        for (name, at) in ids.into_iter().chain(aliases) {
            // A dated name gets its own entry only if the model's maker prices it differently from the undated name.
            let plain = self.names.get(&canonical(&name)).filter(|_| provider.id != "aws");
            if plain.is_none_or(|plain| *plain >= first_own && *plain != at) {
                self.names.entry(name).or_insert(at);
            }
        }
        Ok(())
    }

    /// Every name with its listing, sorted by name.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Listing)> {
        self.names.iter().map(|(name, at)| (name, &self.listings[*at]))
    }
}

/// The table key for a name, without its path. `None` if the name is only a prefix, such as `gpt-5-nano-`.
fn bare(name: &str) -> Option<String> {
    let name = name.rsplit('/').next()?.trim_end_matches('@');
    name.ends_with(char::is_alphanumeric).then(|| key(name))
}

/// The table key for an OpenRouter id. `None` if the name is too generic without its vendor, as in `acme/router`.
fn on_openrouter(id: &str) -> Option<String> {
    let (vendor, name) = id.split_once('/')?;
    let is_distinct = name.starts_with(vendor) || name.contains(|it: char| it.is_ascii_digit());
    bare(name).filter(|_| is_distinct)
}

#[derive(Deserialize)]
struct Version3<'a> {
    #[serde(borrow)]
    providers: Vec<Provider<'a>>,
}

#[derive(Deserialize)]
struct Provider<'a> {
    id: String,
    #[serde(borrow)]
    models: &'a RawValue,
}

#[derive(Deserialize)]
struct Model<'a> {
    id: String,
    #[serde(rename = "match")]
    clause: Clause,
    /// Rates, or a list of them with constraints.
    #[serde(borrow)]
    prices: &'a RawValue,
    price_variants: Option<Vec<Conditional>>,
}

/// The data file's `match` rule, which says which names refer to a model.
#[derive(Deserialize)]
struct Clause {
    equals: Option<String>,
    starts_with: Option<String>,
    contains: Option<String>,
    #[serde(default)]
    or: Vec<Clause>,
}

impl Clause {
    /// Visits each of the rule's strings as an exact name. As a prefix or substring it would also match other models.
    fn for_each_name(&self, visit: &mut impl FnMut(&str)) {
        [&self.equals, &self.starts_with, &self.contains]
            .into_iter()
            .flatten()
            .for_each(|it| visit(it));
        self.or.iter().for_each(|clause| clause.for_each_name(visit));
    }
}

#[derive(Deserialize)]
struct Conditional {
    #[serde(default)]
    when: BTreeMap<String, serde_json::Value>,
    constraint: Option<Constraint>,
    prices: Rates,
}

#[derive(Deserialize)]
struct Constraint {
    start_date: Option<String>,
}

impl Conditional {
    /// Whether these prices apply at `as_of`. A time-of-day constraint is ignored: it marks the peak hours, whose rate
    /// is taken as the list price.
    fn has_begun(&self, as_of: Time) -> bool {
        let start = self.constraint.as_ref().and_then(|it| it.start_date.as_deref());
        start.and_then(|day| Time::parse(&format!("{day}T00:00:00Z"))).is_none_or(|it| it <= as_of)
    }
}

impl Model<'_> {
    /// `None` for a model that is not billed by its input and output tokens.
    fn listing(&self, as_of: Time) -> serde_json::Result<Option<Listing>> {
        let named = |error| serde::de::Error::custom(format!("model `{}`: {error}", self.id));
        let standard: Rates = if self.prices.get().starts_with('[') {
            let all: Vec<Conditional> = serde_json::from_str(self.prices.get()).map_err(named)?;
            let current = all.iter().rfind(|it| it.has_begun(as_of)).or(all.first());
            current.map(|it| it.prices.clone()).unwrap_or_default()
        } else {
            serde_json::from_str(self.prices.get()).map_err(named)?
        };
        if standard.input.is_none() || standard.output.is_none() {
            return Ok(None);
        }
        // Among variants the first to give a rate wins, and the standard rate fills what is left.
        let variant = |key: &str, value: &str| {
            let variants = self.price_variants.iter().flatten().filter(|variant| {
                variant.when.len() == 1
                    && variant.when.get(key).is_some_and(|it| it == value)
                    && variant.has_begun(as_of)
            });
            let rates = variants.map(|it| it.prices.clone()).reduce(|first, next| first.or(&next));
            rates.map(|rates| rates.or(&standard))
        };
        Ok(Some(Listing {
            fast: variant("speed", "fast"),
            priority: variant("service_tier", "priority")
                .or_else(|| variant("service_tier", "fast")),
            flex: variant("service_tier", "flex"),
            batch: variant("processing", "batch"),
            us_only: None,
            standard,
        }))
    }
}
