//! Decides whether a change needs a person's review. Uncertain or missing evidence always does.

use driftgate_model::gate::Reason;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::paths::{self, Patterns};

/// The `[route]` table: when a change needs a person's review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "RoutePolicy")]
pub struct Policy {
    /// A change that cost more US dollars than this needs review.
    #[serde(deserialize_with = "cost")]
    pub max_cost_usd: f64,
    /// A change with a lower confidence than this, from 0 to 1, needs review.
    #[serde(deserialize_with = "confidence")]
    pub min_confidence: f64,
    /// Patterns of high-risk paths, as in `.gitignore`. A change to one needs review.
    #[serde(deserialize_with = "patterns")]
    pub high_risk: Vec<String>,
    /// Patterns of security-sensitive paths. A change to one needs review.
    #[serde(deserialize_with = "patterns")]
    pub security_sensitive: Vec<String>,
}

/// The upper bound of a number, and its range in words.
type Range = (f64, &'static str);
const COST: Range = (f64::MAX, "0 or more");
const CONFIDENCE: Range = (1.0, "from 0 to 1");

fn within(name: &str, value: f64, (max, range): Range) -> Result<f64, String> {
    let is_within = (0.0..=max).contains(&value);
    is_within.then_some(value).ok_or_else(|| format!("{name} is {value}, and must be {range}"))
}

fn cost<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    within("it", f64::deserialize(from)?, COST).map_err(D::Error::custom)
}

fn confidence<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    within("it", f64::deserialize(from)?, CONFIDENCE).map_err(D::Error::custom)
}

fn patterns<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let written = Vec::deserialize(from)?;
    paths::check(&written).map(|()| written).map_err(D::Error::custom)
}

/// What is known of a change.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RouteEvidence")]
pub struct Evidence {
    /// The changed paths, from the repository's root.
    pub changed: Vec<String>,
    /// What the change cost to make, in US dollars.
    pub cost_usd: Option<f64>,
    /// The confidence that the change is right, from 0 to 1.
    pub confidence: Option<f64>,
    /// The interval of the candidate's difference from its base on a benchmark, where more is
    /// better.
    pub interval: Option<[f64; 2]>,
}

impl Default for Policy {
    fn default() -> Self {
        let list = |patterns: &str| patterns.split_whitespace().map(str::to_owned).collect();
        Self {
            max_cost_usd: 20.0,
            min_confidence: 0.7,
            high_risk: list(
                "migrations migrate schema.* billing* payment* deploy infra terraform *.tf Dockerfile* .github/workflows .gitlab-ci.yml CODEOWNERS driftgate.toml",
            ),
            security_sensitive: list(
                "auth auth[._-]* *[._-]auth.* auth[nz]* *authenticat* *authori[sz]* *oauth* security* *secret* *credential* *password* *permission* login* *jwt* crypto* id_rsa* id_ed25519* .env .env.* *.pem *.key",
            ),
        }
    }
}

impl Policy {
    /// Combines two policies, taking the stricter limits and the patterns of both.
    #[must_use]
    pub fn stricter(&self, other: &Self) -> Self {
        let union = |own: &[String], theirs: &[String]| {
            own.iter()
                .chain(theirs.iter().filter(|pattern| !own.contains(pattern)))
                .cloned()
                .collect()
        };
        Self {
            max_cost_usd: self.max_cost_usd.min(other.max_cost_usd),
            min_confidence: self.min_confidence.max(other.min_confidence),
            high_risk: union(&self.high_risk, &other.high_risk),
            security_sensitive: union(&self.security_sensitive, &other.security_sensitive),
        }
    }

    /// Every reason why the change needs a person's review. The error names the invalid field of the evidence.
    pub fn reasons(&self, evidence: &Evidence) -> Result<Vec<Reason>, String> {
        let Evidence { changed, cost_usd, confidence, interval } = evidence;
        if let Some(cost) = cost_usd {
            within("the cost", *cost, COST)?;
        }
        if let Some(confidence) = confidence {
            within("the confidence", *confidence, CONFIDENCE)?;
        }
        if interval.is_some_and(|[low, high]| !(low <= high && (high - low).is_finite())) {
            return Err("the interval must be two numbers, the lower first".to_owned());
        }

        let mut reasons = Vec::new();
        for (rule, patterns) in
            [("high-risk-file", &self.high_risk), ("security-sensitive", &self.security_sensitive)]
        {
            let patterns = Patterns::new(patterns)?;
            let hits: Vec<String> = changed
                .iter()
                .filter_map(|path| {
                    Some(format!(
                        "{path} ({})",
                        patterns.find(path).or_else(|| patterns.find(&split_camel_case(path)))?
                    ))
                })
                .collect();
            if !hits.is_empty() {
                reasons.push(Reason::new(rule, format!("It changes {}.", hits.join(", "))));
            }
        }

        let Self { max_cost_usd, min_confidence, .. } = *self;
        let missing = |what: &str| Reason::new("missing-evidence", format!("No {what} was given."));
        if changed.is_empty() {
            reasons.push(missing("changed file"));
        }
        match *cost_usd {
            None => reasons.push(missing("cost")),
            Some(cost) if cost > max_cost_usd => {
                let message = format!("It cost ${cost}, and the limit is ${max_cost_usd}.");
                reasons.push(Reason::new("over-budget", message));
            }
            Some(_) => {}
        }
        match *confidence {
            None => reasons.push(missing("confidence")),
            Some(confidence) if confidence < min_confidence => {
                let message = format!("The confidence, {confidence}, is below {min_confidence}.");
                reasons.push(Reason::new("low-confidence", message));
            }
            Some(_) => {}
        }
        match *interval {
            None => reasons.push(missing("benchmark interval")),
            Some([low, high]) if low <= 0.0 => reasons.push(no_clear_gain(low, high)),
            Some(_) => {}
        }
        Ok(reasons)
    }
}

/// The reason for a benchmark's interval that is not wholly above zero.
fn no_clear_gain(low: f64, high: f64) -> Reason {
    let (rule, how) = if high < 0.0 {
        ("benchmark-regression", "is wholly below")
    } else {
        ("ambiguous-benchmark", "includes")
    };
    let [from, to] =
        [low, high].map(|edge| if edge.abs() < 1e-6 { edge } else { (edge * 1e6).round() / 1e6 });
    Reason::new(rule, format!("The benchmark's interval, {from} to {to}, {how} zero."))
}

/// Turns `AuthService.java` into `Auth_Service.java`, so that a pattern for one word finds it.
fn split_camel_case(path: &str) -> String {
    let mut spaced = String::new();
    for letter in path.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push('_');
        }
        spaced.push(letter);
    }
    spaced
}
