//! The command line, and the options that several commands share.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use driftgate_api::Error;
use driftgate_api::filter::{self, Filter};
use driftgate_config::Config;
use driftgate_engine::Location;
use driftgate_model::Time;

use crate::commands::{
    backtest, baseline, calibration, changes, check, compare, decisions, demo, doctor, explain,
    export, findings, halt, hook, hygiene, ingest, judge, maintenance, manual, metrics, outcomes,
    preflight, report, route, serve, sessions, setup, show, sql, suite, token,
};

const AFTER_HELP: &str = "\
Start with `driftgate serve` or `driftgate ingest`, then run `driftgate check`.
To halt bad runs as they happen, run `driftgate setup AGENT`. To see an incident, run `driftgate demo`.

Exit codes: 0 pass, 1 degraded or halted, 2 driftgate could not do its job, 3 undecided.";

/// Tells you whether your AI agent got worse, and fails the build when it did.
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Parser)]
struct HookCli {
    #[command(flatten)]
    options: hook::Options,
    #[command(flatten)]
    global: Global,
}

impl Cli {
    /// An agent waits for its hook, so a well-formed one is parsed without building the other commands.
    pub fn read() -> Result<Self, clap::Error> {
        let mut words = std::env::args_os().skip(1).peekable();
        let is_hook = words.peek().is_some_and(|word| word == "hook");
        match is_hook.then(|| HookCli::try_parse_from(words)) {
            Some(Ok(HookCli { options, global })) => {
                Ok(Self { command: Command::Hook(options), global })
            }
            _ => Self::try_parse(),
        }
    }
}

#[derive(Debug, Default, Args)]
pub struct Global {
    /// The store: a file, or clickhouse://HOST/DATABASE [default: driftgate/store.db in your data folder] [env: DRIFTGATE_DB]
    #[arg(long, global = true, value_name = "STORE", help_heading = "Global options")]
    db: Option<PathBuf>,
    /// Use the store of this daemon, with the token in DRIFTGATE_TOKEN [env: DRIFTGATE_SERVER]
    #[arg(long, global = true, value_name = "URL", help_heading = "Global options")]
    server: Option<String>,
    /// The config file [default: the nearest driftgate.toml, over your own]
    #[arg(
        long,
        global = true,
        env = "DRIFTGATE_CONFIG",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    pub config: Option<PathBuf>,
}

impl Global {
    pub fn names_store(&self) -> bool {
        self.db.is_some() || self.server.is_some()
    }

    /// A flag outranks the environment, and that the config.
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

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Receive OpenTelemetry, follow the agents' session folders, and serve the dashboard and the API
    Serve(serve::Options),
    /// Read agents' session files into the store
    ///
    /// Each file is recognised by its content, also inside gzip or zstd:
    ///   logs of Claude Code, Codex, Pi, Gemini CLI and Copilot CLI
    ///   OpenCode's database and exports
    ///   the output of claude -p --output-format stream-json, codex exec --json and pi --mode json
    ///   trajectories of Harbor (ATIF), SWE-agent and mini-swe-agent
    ///   OTLP JSON, as an OpenTelemetry Collector writes it
    ///   the gate's own events, one to a line
    #[command(verbatim_doc_comment)]
    Ingest(ingest::Options),
    /// Say whether an agent got worse, and exit 1 if it did
    Check(check::Options),
    /// List findings, import a reviewer's, and rule on them
    Findings(findings::Options),
    /// Show how often each rule has been right
    Calibration(calibration::Options),
    /// Find where metrics changed, and what that coincides with
    Changes(changes::Options),
    /// Show, pin or export baselines, or accept a new level
    Baseline(baseline::Options),
    /// Measure false alarms and sensitivity on your own history
    Backtest(backtest::Options),
    /// Run a fixed suite of tasks against an agent
    Suite(suite::Options),
    /// Record, import or list what passed and what failed
    Outcomes(outcomes::Options),
    /// Tell whether a candidate is better than its base: two arms, models, versions or periods
    Compare(compare::Options),
    /// Run the type check, lint, tests and searches, and fail only on new errors
    Preflight(preflight::Options),
    /// Put yes-or-no questions about a diff or a run to independent judges
    Judge(judge::Options),
    /// Find self-review, unverified passes and too much rework
    Hygiene(hygiene::Options),
    /// Say whether a change may go on by itself, and exit 3 if it needs a person
    Route(route::Options),
    /// Print the settings that put an agent under the gate, or write them
    Setup(setup::Options),
    /// Run a command under the gate, and exit 1 if its agent is halted or degraded
    #[cfg(unix)]
    Run(crate::commands::run::Options),
    /// Halt a running session
    Halt(halt::Options),
    /// Let a halted session go on, with a fresh start
    Resume(halt::Target),
    /// List the gate's warnings and halts
    Decisions(decisions::Options),
    /// Answer one event of an agent; `setup` makes the agent call this
    Hook(hook::Options),
    /// List sessions
    Sessions(sessions::Options),
    /// Show one session as a timeline
    Show(show::Options),
    /// Show metrics by session, day, week, model, version, project or label
    Metrics(metrics::Options),
    /// Run a read-only query over sessions, metrics, events, findings and outcomes
    Sql(sql::Options),
    /// Write sessions, metrics, events, findings or outcomes as Parquet, CSV or JSON Lines
    Export(export::Options),
    /// Write the charts to one HTML file, for a CI artifact or a bug report
    Report(report::Options),
    /// Explain a metric, a detector or a loop rule, or list them all
    Explain(explain::Options),
    /// Say which sources were seen, which metrics they lack, and what would supply those
    Doctor(doctor::Options),
    /// Ingest and check a synthetic incident, in a temporary folder
    Demo(demo::Options),
    /// Write the store to a new file, while it is in use
    Backup(maintenance::Backup),
    /// Copy the store into ClickHouse
    Copy(maintenance::Copy),
    /// Drop old sessions' events, and keep their metrics, findings and rulings
    Prune(maintenance::Prune),
    /// Make a token for a shared daemon
    Token(token::Options),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Write the man pages to a folder
    Manual(manual::Manual),
}

/// Whether a command line that does not parse was meant for `hook`, and not for another command.
pub fn names_hook() -> bool {
    let mut commands = std::env::args_os()
        .skip(1)
        .filter(|word| word.to_str().is_some_and(Command::has_subcommand));
    commands.next().is_some_and(|command| command == "hook")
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
