//! The command line, and the options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use driftgate_engine::Filter;
use driftgate_model::Time;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::commands::{check, explain, findings, ingest, metrics, sessions, show};

const AFTER_HELP: &str = "\
Start with `driftgate ingest`, then `driftgate check`. To see an incident first, run `driftgate demo`.

Exit codes: 0 pass, 1 degraded, 2 driftgate could not do its job, 3 undecided.";

/// Tells you whether your AI agent got worse, and fails the build when it did.
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The store [default: driftgate/store.db in your data folder]
    #[arg(
        long,
        global = true,
        env = "DRIFTGATE_DB",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    pub db: Option<PathBuf>,
    /// The config file [default: the nearest driftgate.toml, over your own]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub config: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Read session files of Pi, Claude Code and Codex into the store
    Ingest(ingest::Options),
    /// Say whether an agent got worse, and exit 1 if it did
    Check(check::Options),
    /// List findings, past ones included
    Findings(findings::Options),
    /// List sessions
    Sessions(sessions::Options),
    /// Show one session as a timeline
    Show(show::Options),
    /// Show metrics by session, day, week, model, version, project or label
    Metrics(metrics::Options),
    /// Explain a metric or a detector, or list them all
    Explain(explain::Options),
    /// Ingest and check a synthetic incident, in a temporary folder
    Demo,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

#[derive(Debug, Default, Clone, Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterOptions {
    /// Only this agent: pi, claude-code or codex
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only this project
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub project: Option<String>,
    /// Only this model; * matches anything
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Only sessions with this label; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
    /// From this date or time on, or this long ago, such as 2026-03-01 or 7d
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Edge::Start))]
    pub since: Option<Time>,
    /// Up to this time, or through this date
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Edge::End))]
    pub until: Option<Time>,
}

impl From<FilterOptions> for Filter {
    fn from(FilterOptions { agent, project, model, labels, since, until }: FilterOptions) -> Self {
        Self { agent, project, model, labels: labels.into_iter().collect(), since, until }
    }
}

pub fn label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => {
            Ok((key.to_owned(), value.to_owned()))
        }
        _ => Err("write it as KEY=VALUE, such as task=login".to_owned()),
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let span =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.and_then(Duration::try_from)
        .map_err(|_| "write it as a length of time, such as 90m, 12h, 7d or 2w".to_owned())
}

/// Which end of a whole day a bare date means.
#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

fn moment(text: &str, edge: Edge) -> Result<Time, String> {
    let local = || {
        let time = match (text.parse::<Date>(), edge) {
            (Ok(day), Edge::End) if !text.contains(':') => day.tomorrow().ok()?.into(),
            _ => text.parse::<DateTime>().ok()?,
        };
        TimeZone::system().to_timestamp(time).ok()
    };
    let ago = || Timestamp::now().checked_sub(duration(text).ok()?).ok();
    let moment = text.parse::<Timestamp>().ok().or_else(local).or_else(ago);
    moment.map(Time::from).ok_or_else(|| {
        "write it as 2026-03-01, 2026-03-01T14:00, or a time ago such as 7d".to_owned()
    })
}
