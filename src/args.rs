//! The options that several commands share.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use driftgate_api::Error;
use driftgate_api::filter::{self, Filter};
use driftgate_config::Config;
use driftgate_engine::Location;
use driftgate_model::Time;

#[derive(Debug, Default, Args)]
pub struct Global {
    /// The store: a file, or clickhouse://HOST/DATABASE [default: driftgate/store.db in your data folder] [env: DRIFTGATE_DB]
    #[arg(long, global = true, value_name = "STORE", help_heading = "Global options")]
    db: Option<PathBuf>,
    /// Use the store of this daemon, with the token in DRIFTGATE_TOKEN [env: DRIFTGATE_SERVER]
    #[arg(long, global = true, value_name = "URL", help_heading = "Global options")]
    server: Option<String>,
    /// The config file [default: your own config and the nearest driftgate.toml]
    #[arg(
        long,
        global = true,
        env = "DRIFTGATE_CONFIG",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    pub config: Option<PathBuf>,
    /// Take the repository's config, and a suite's tasks and graders, from this git revision, such as a pull request's base
    #[arg(long, global = true, value_name = "REVISION", help_heading = "Global options", value_parser = NonEmptyStringValueParser::new())]
    pub rules_from: Option<String>,
}

impl Global {
    pub fn names_store(&self) -> bool {
        self.db.is_some() || self.server.is_some()
    }

    /// Picks the store. A flag overrides the environment, which overrides the config.
    pub fn store(&self, config: &Config) -> driftgate_api::Result<Location> {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let (named, both) = if self.names_store() {
            ((self.db.clone(), self.server.clone()), "--db and --server")
        } else {
            let server = set("DRIFTGATE_SERVER").map(|url| url.to_string_lossy().into_owned());
            ((set("DRIFTGATE_DB").map(PathBuf::from), server), "DRIFTGATE_DB and DRIFTGATE_SERVER")
        };
        let configured = config.server.as_ref();
        match (named, configured) {
            ((Some(_), Some(_)), _) => {
                Err(Error::Invalid(format!("{both} each name a store; give one")))
            }
            ((Some(db), _), _) => Location::of_db(db),
            ((_, Some(url)), _) => Location::of_server(&url, configured),
            (_, Some(server)) => Location::of_server(&server.url, configured),
            _ => Location::usual(),
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

/// For output that has no rows to put in a CSV file.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    #[default]
    Table,
    Json,
}

#[derive(Debug, Default, Clone, Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// Only this agent: pi, claude-code, codex, gemini-cli, opencode, copilot-cli, or an OTLP service name
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only this project
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub project: Option<String>,
    /// Only this model; * matches anything
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Only sessions with this label; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = filter::label)]
    pub labels: Vec<(String, String)>,
    /// From this date or time on, or this long ago, such as 2026-03-01, 7d or all
    #[arg(long, value_name = "WHEN", value_parser = filter::since)]
    pub since: Option<Time>,
    /// Up to this time, or through this date
    #[arg(long, value_name = "WHEN", value_parser = filter::until)]
    pub until: Option<Time>,
}

impl From<FilterOptions> for Filter {
    fn from(FilterOptions { agent, project, model, labels, since, until }: FilterOptions) -> Self {
        Self { agent, project, model, labels: labels.into_iter().collect(), since, until }
    }
}

/// Parses an amount of US dollars, such as `20` or `$0.50`.
pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().unwrap_or(f64::NAN);
    driftgate_config::Dollars::try_from(amount).map(|dollars| dollars.0)
}
