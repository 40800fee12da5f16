//! Compares the digests of a call's arguments with those of an expected value.

use driftgate_analysis::reduce::fingerprint;
use driftgate_model::fact::{Argument, Call, Coverage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use super::fit::Fit;

const TOO_LARGE: Fit = Fit::Maybe("an argument is too large to be matched in part");
const SECRET: Fit = Fit::Maybe("an argument may hold a secret, and so has no digest of its value");

/// The arguments that a call is expected to have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ExpectedArguments")]
pub(super) struct Expected {
    arguments: Vec<Argument>,
    /// Whether further arguments, and further keys in objects, are a mismatch.
    is_exact: bool,
    /// An argument with its default value counts as not given.
    defaults: Vec<Argument>,
    /// Patterns for the names of arguments that are not compared.
    ignored: Vec<String>,
}

impl Expected {
    pub fn new(
        value: &Value,
        is_exact: bool,
        defaults: Option<&Value>,
        ignored: Vec<String>,
    ) -> Self {
        Self {
            arguments: fingerprint::of(value),
            is_exact,
            defaults: defaults.map(fingerprint::of).unwrap_or_default(),
            ignored,
        }
    }

    pub fn fit(&self, call: &Call) -> Fit {
        if call.signature.is_none() {
            return Fit::Maybe("the log hides the tools' arguments");
        }
        if call
            .arguments
            .iter()
            .chain(&self.arguments)
            .any(|argument| argument.name == fingerprint::REST)
        {
            return TOO_LARGE;
        }
        let counts = |argument: &&Argument| {
            !self.ignored.iter().any(|pattern| WildMatch::new(pattern).matches(&argument.name))
        };
        let actual: Vec<&Argument> = call
            .arguments
            .iter()
            .filter(counts)
            .filter(|given| !self.defaults.iter().any(|default| is_same(default, given)))
            .collect();
        let expected: Vec<&Argument> = self.arguments.iter().filter(counts).collect();
        let fit = |wanted: &&Argument| match actual.iter().find(|given| given.name == wanted.name) {
            Some(given) if given.coverage == Coverage::Nothing => SECRET,
            // An unnamed text argument may be a shell command. Whether its tool is a shell is not known here.
            Some(given) if given.name.is_empty() && !given.coverage.is_whole() => SECRET,
            Some(given) if is_same(wanted, given) => surest(wanted),
            Some(given) if !self.is_exact => match (&wanted.parts, &given.parts) {
                (Some(wanted), _) if wanted.is_empty() => Fit::No,
                (Some(parts), Some(given)) => {
                    Fit::from(parts.iter().all(|part| given.contains(part))).min(surest(wanted))
                }
                (None, Some(_)) => Fit::No,
                (_, None) => TOO_LARGE,
            },
            _ => Fit::No,
        };
        expected
            .iter()
            .map(fit)
            .fold((!self.is_exact || actual.len() == expected.len()).into(), Fit::min)
    }
}

/// The fit of an argument whose digests all match. It is uncertain if secrets were left out of
/// them.
fn surest(wanted: &Argument) -> Fit {
    if wanted.coverage.is_whole() { Fit::Yes } else { SECRET }
}

fn is_same(a: &Argument, b: &Argument) -> bool {
    (&a.name, a.whole) == (&b.name, b.whole)
}
