//! `driftgate backup`, `copy` and `prune`: look after the store.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use driftgate_api::filter;
use driftgate_engine::{Location, backup};
use driftgate_model::Time;
use indicatif::DecimalBytes;
use serde_json::json;

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Backup {
    /// The new file. It is a store like any other
    file: PathBuf,
}

#[derive(Debug, Args)]
pub struct Copy {
    /// The store to copy into, such as clickhouse://HOST/driftgate
    #[arg(long, value_name = "URL")]
    to: PathBuf,
}

#[derive(Debug, Args)]
pub struct Prune {
    /// How long ago a session must have ended, such as 90d [default: retention.event_days in the config]
    #[arg(long, value_name = "AGE", value_parser = filter::duration)]
    older_than: Option<Duration>,
    /// Only count the sessions
    #[arg(long)]
    dry_run: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn backup(Backup { file }: &Backup, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    backup::back_up(&context.store, file)?;
    let size = DecimalBytes(file.metadata()?.len());
    writeln!(out, "Backed up {} to {} ({size}).", context.store, file.display())?;
    Ok(Exit::Success)
}

pub fn copy(Copy { to }: Copy, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let to @ Location::ClickHouse(_) = Location::of_db(to)? else {
        bail!("--to must start with clickhouse:// or clickhouses://; `backup` copies to a file");
    };
    let sessions = backup::copy(&context.store, &to, &context.config)?;
    writeln!(out, "Copied {} from {} to {to}.", text::count(sessions, "session"), context.store)?;
    writeln!(out, "To use that store from now on, set DRIFTGATE_DB to its address.")?;
    Ok(Exit::Success)
}

pub fn prune(options: &Prune, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let age = options.older_than.or(context.config.retention.of_events()).context(
        "nothing is deleted by default; say what is old with --older-than 90d, or set retention.event_days",
    )?;
    let idle = context.config.own_detection.cohort.idle_minutes;
    if age < Duration::from_mins(idle.into()) {
        bail!(
            "a session that was active within {idle} minutes may still be running; give a longer --older-than"
        );
    }
    let before = Time(context.now.0.saturating_sub(age.as_millis() as i64).max(0));
    let sessions = context.api_to_change()?.prune(before, options.dry_run)?;
    let (count, time) = (text::count(sessions, "session"), context.minute(before));
    match options.format {
        ReportFormat::Json => {
            output::json(
                out,
                &json!({"sessions": sessions, "before": before, "dry_run": options.dry_run}),
            )?;
        }
        ReportFormat::Table if sessions == 0 => {
            writeln!(out, "There is nothing to prune from before {time}.")?
        }
        ReportFormat::Table => writeln!(
            out,
            "{} the events of {count} that ended before {time}. Metrics, findings and rulings stay.",
            if options.dry_run { "This would drop" } else { "Dropped" }
        )?,
    }
    Ok(Exit::Success)
}
