//! Kinds of value that several settings share.

use std::time::Duration;

use driftgate_system::keys::keyless;
use driftgate_system::shell;
use jiff::{Span, SpanRelativeTo};
use schemars::JsonSchema;
use serde::Deserialize;

/// A command to run, written as one line for the shell or as a list of words.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a command as a line for sh, or as a list of words")]
pub enum Command {
    /// A line that `/bin/sh -c` runs.
    Line(String),
    /// A program and its arguments, which run without a shell.
    Words(Vec<String>),
}

/// A time limit above zero: a number of seconds, or a length of time such as `90s` or `10m`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value")]
pub struct Timeout(Duration);

/// A number from 0 to 1, such as 0.95.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Rate(pub f64);

/// An amount of US dollars above 0.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let is_valid = amount > 0.0 && amount.is_finite();
        is_valid.then_some(Self(amount)).ok_or("write an amount above 0, such as 20")
    }
}

impl Command {
    /// The program and its arguments, with `fill` applied to each word of a list. A shell line is left as it
    /// is, because the shell would execute whatever a filled-in value contains.
    pub fn words(&self, fill: impl Fn(&str) -> String) -> Vec<String> {
        match self {
            Self::Line(line) => vec![shell::program(), "-c".to_owned(), line.clone()],
            Self::Words(words) => words.iter().map(|word| fill(word)).collect(),
        }
    }

    /// Prepares the command to run in `folder`, without the store's password or token in its environment.
    pub fn in_folder(&self, folder: &std::path::Path) -> std::process::Command {
        let words = self.words(str::to_owned);
        let mut command = keyless(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1)).current_dir(folder);
        command
    }
}

/// Shows the command as a person would type it.
impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(line) => f.write_str(line),
            Self::Words(words) => {
                f.write_str(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
            }
        }
    }
}

impl Timeout {
    /// The length of `timeout`, or this many minutes if it is `None`.
    pub fn or_minutes(timeout: Option<Self>, minutes: u64) -> Duration {
        timeout.map_or(Duration::from_secs(60 * minutes), |timeout| timeout.0)
    }
}

impl TryFrom<toml::Value> for Timeout {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let time = duration(&value.as_str().map_or(format!("{value}s"), str::to_owned))?;
        if time.is_zero() { Err("it must be above zero".to_owned()) } else { Ok(Self(time)) }
    }
}

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0)
            .contains(&rate)
            .then_some(Self(rate))
            .ok_or("it must be from 0 to 1, such as 0.95")
    }
}

/// Reads a length of time as people type it, such as `90m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.and_then(Duration::try_from)
        .map_err(|_| "write it as a length of time, such as 90m, 12h, 7d or 2w".to_owned())
}
