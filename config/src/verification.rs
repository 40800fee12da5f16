//! The settings of pre-flight's steps and of the judges.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::outputs::Endpoint;
use crate::values::{Command, Timeout};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "StepTable")]
#[schemars(with = "StepTable")]
pub struct Step {
    pub name: String,
    pub probe: Probe,
    pub timeout: Option<Timeout>,
}

#[derive(Debug, Clone)]
pub enum Probe {
    /// `report` is a JUnit file that it writes.
    Command { command: Command, report: Option<PathBuf> },
    /// Each line that matches is an error.
    Search { pattern: String, paths: Vec<String> },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StepTable {
    name: String,
    command: Option<Command>,
    junit: Option<PathBuf>,
    pattern: Option<String>,
    paths: Option<Vec<String>>,
    timeout: Option<Timeout>,
}

impl TryFrom<StepTable> for Step {
    type Error = String;

    fn try_from(table: StepTable) -> Result<Self, Self::Error> {
        let probe = match (table.command, table.junit, table.pattern, table.paths) {
            (Some(command), ..) if command.to_string().trim().is_empty() => {
                return Err("`command` is empty".to_owned());
            }
            (Some(command), report, None, None) => Probe::Command { command, report },
            (None, None, Some(pattern), paths) => {
                let paths = paths.unwrap_or_default();
                regex::Regex::new(&pattern).map_err(|error| error.to_string())?;
                driftgate_gate::paths::check(&paths)?;
                Probe::Search { pattern, paths }
            }
            _ => {
                return Err(
                    "a step takes either `command` and perhaps `junit`, or `pattern` and perhaps `paths`".to_owned(),
                );
            }
        };
        Ok(Self { name: table.name, probe, timeout: table.timeout })
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "JudgeTable")]
#[schemars(with = "JudgeTable")]
pub struct Judge {
    pub name: String,
    pub via: Via,
    /// Whatever pins its behaviour that its other settings do not show.
    pub version: String,
    pub timeout: Option<Timeout>,
    /// It is not asked about more than this.
    pub max_bytes: usize,
}

#[derive(Debug, Clone)]
pub enum Via {
    Command(Command),
    /// `options` are further fields of each request.
    Endpoint {
        url: Endpoint,
        model: String,
        api_key_env: Option<String>,
        options: Map<String, Value>,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JudgeTable {
    name: String,
    command: Option<Command>,
    endpoint: Option<Endpoint>,
    model: Option<String>,
    api_key_env: Option<String>,
    options: Option<Map<String, Value>>,
    #[serde(default)]
    version: String,
    timeout: Option<Timeout>,
    max_bytes: Option<usize>,
}

impl TryFrom<JudgeTable> for Judge {
    type Error = &'static str;

    fn try_from(table: JudgeTable) -> Result<Self, Self::Error> {
        let via = match (
            table.command,
            table.endpoint,
            table.model,
            table.api_key_env,
            table.options,
        ) {
            (Some(command), None, None, None, None) => Via::Command(command),
            (None, Some(url), Some(model), api_key_env, options) => {
                Via::Endpoint { url, model, api_key_env, options: options.unwrap_or_default() }
            }
            _ => {
                return Err(
                    "a judge takes either `command`, or `endpoint` with `model` and perhaps `api_key_env` and `options`",
                );
            }
        };
        Ok(Self {
            name: table.name,
            via,
            version: table.version,
            timeout: table.timeout,
            max_bytes: table.max_bytes.unwrap_or(200_000),
        })
    }
}
