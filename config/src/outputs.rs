//! The settings by which the daemon sends things away. Only the user's own file can hold them.

use std::collections::BTreeMap;
use std::num::NonZero;

use driftgate_model::Digest;
use schemars::JsonSchema;
use serde::Deserialize;

/// Where the daemon sends its metrics and findings, by OTLP over HTTP.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub endpoint: Endpoint,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub interval_s: Option<NonZero<u32>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Endpoint(pub String);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(url: String) -> std::result::Result<Self, Self::Error> {
        let is_url = url.starts_with("http://") || url.starts_with("https://");
        is_url
            .then(|| Self(url.trim_end_matches('/').to_owned()))
            .ok_or("it must start with http:// or https://")
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "AlertTable")]
#[schemars(with = "AlertTable")]
pub struct AlertTarget {
    pub to: Destination,
    pub format: AlertFormat,
    /// Whether findings that only warn are sent too.
    pub warnings: bool,
}

#[derive(Debug, Clone)]
pub enum Destination {
    Webhook(String),
    /// A program and its arguments. It gets the alert on standard input.
    Command(Vec<String>),
}

#[derive(Debug, Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertFormat {
    #[default]
    Json,
    Slack,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct AlertTable {
    webhook: Option<String>,
    command: Vec<String>,
    format: AlertFormat,
    warnings: bool,
}

impl TryFrom<AlertTable> for AlertTarget {
    type Error = &'static str;

    fn try_from(
        AlertTable { webhook, command, format, warnings }: AlertTable,
    ) -> Result<Self, Self::Error> {
        let to = match (webhook, command.is_empty()) {
            (Some(url), true) => {
                Endpoint::try_from(url.clone()).map(|_| Destination::Webhook(url))?
            }
            (None, false) => Destination::Command(command),
            _ => return Err("an alert takes either `webhook` or `command`"),
        };
        Ok(Self { to, format, warnings })
    }
}

impl AlertTarget {
    /// Names it in the store, which must not hold a webhook's secret address.
    pub fn digest(&self) -> Digest {
        match &self.to {
            Destination::Webhook(url) => Digest::of(url),
            Destination::Command(words) => words.iter().fold(Digest::default(), Digest::and),
        }
    }
}
