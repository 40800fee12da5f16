//! The settings of pre-flight's steps and of the judges.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::outputs::Endpoint;
use crate::values::{Command, Dollars, Timeout};

/// One pre-flight check, such as a build, a test run or a search for a forbidden pattern.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "StepTable")]
#[schemars(with = "StepTable")]
pub struct Step {
    /// The step's name, which no other step may have.
    pub name: String,
    /// What the step does to find errors.
    pub probe: Probe,
    /// The time limit of the step's command. `None` means ten minutes.
    pub timeout: Option<Timeout>,
}

/// How a pre-flight step finds errors.
#[derive(Debug, Clone)]
pub enum Probe {
    /// Runs a command, and reads the errors that it reports.
    Command {
        /// The command to run.
        command: Command,
        /// The JUnit file that the command writes, if it writes one.
        report: Option<PathBuf>,
    },
    /// Searches files. Each line that matches is an error.
    Search {
        /// The regular expression to search for.
        pattern: String,
        /// Patterns for the paths to search. If there are none, every file is searched.
        paths: Vec<String>,
    },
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

/// A model or a command that reviews a diff or a run.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "JudgeTable")]
#[schemars(with = "JudgeTable")]
pub struct Judge {
    /// The judge's name, which no other judge may have.
    pub name: String,
    /// How the judge is asked.
    pub via: Via,
    /// Text for the user to change when the judge's behaviour changes in a way that no other setting shows.
    pub version: String,
    /// The time limit for one answer. `None` means two minutes.
    pub timeout: Option<Timeout>,
    /// The size in bytes of the largest material that the judge is shown in one call.
    pub max_bytes: usize,
}

/// How a judge is asked a question.
#[derive(Debug, Clone)]
pub enum Via {
    /// By running a command.
    Command(Command),
    /// By sending a request to a model's HTTP API.
    Endpoint {
        /// The API's URL.
        url: Endpoint,
        /// The name of the model to ask.
        model: String,
        /// The environment variable that holds the API key. `None` if no key is sent.
        api_key_env: Option<String>,
        /// Further fields to put in the body of each request.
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

/// The budget of `judge`, and the caps on what a review posts.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    /// The most that one command spends on judges, in US dollars.
    pub max_cost_usd: Dollars,
    /// The most calls that one command makes. It also bounds judges whose cost is unknown.
    pub max_calls: usize,
    /// How many sites are decided.
    pub max_sites: NonZeroUsize,
    /// How many findings are posted on their lines.
    pub max_inline: usize,
    /// How many more are posted in the summary.
    pub max_summary: usize,
    /// The name of the judge that decides the sites, and makes no claims. By default the first judge does both.
    pub decider: Option<String>,
    /// Your own words, which are added to what the judges are told of units and sites.
    pub guidance: String,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            max_cost_usd: Dollars(5.0),
            max_calls: 500,
            max_sites: const { NonZeroUsize::new(10).unwrap() },
            max_inline: 10,
            max_summary: 5,
            decider: None,
            guidance: String::new(),
        }
    }
}
