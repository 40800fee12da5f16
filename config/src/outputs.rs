//! The settings for the daemon's OTLP export and its alerts. Only the user's own file can hold them.

use std::collections::BTreeMap;
use std::num::NonZero;

use driftgate_model::Digest;
use schemars::JsonSchema;
use serde::Deserialize;

/// Where the daemon sends its metrics and findings, by OTLP over HTTP.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The base URL of the OTLP receiver, such as `http://localhost:4318`.
    pub endpoint: Endpoint,
    /// HTTP headers to send with each request, such as one for an API key.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The number of seconds between exports. The default is 60.
    pub interval_s: Option<NonZero<u32>>,
}

/// A URL that starts with `http://` or `https://`. Slashes at its end are dropped.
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

/// One place that the daemon sends alerts to.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "AlertTable")]
#[schemars(with = "AlertTable")]
pub struct AlertTarget {
    /// The webhook or command that receives the alerts.
    pub to: Destination,
    /// The form in which each alert is sent.
    pub format: AlertFormat,
    /// Whether findings that only warn are sent too.
    pub warnings: bool,
}

/// What receives an alert.
#[derive(Debug, Clone)]
pub enum Destination {
    /// A URL that the alert is posted to.
    Webhook(String),
    /// A program and its arguments. It gets the alert on standard input.
    Command(Vec<String>),
}

/// The form in which an alert is sent.
#[derive(Debug, Default, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertFormat {
    /// The whole alert as a JSON object.
    #[default]
    Json,
    /// Only the alert's text, as a message for a Slack webhook.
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
    /// Identifies the target in the store, which must not hold a webhook's secret address.
    pub fn digest(&self) -> Digest {
        match &self.to {
            Destination::Webhook(url) => Digest::of(url),
            Destination::Command(words) => words.iter().fold(Digest::default(), Digest::and),
        }
    }
}
