//! `driftgate baseline`: shows, pins and exports cohorts' baselines, and accepts a new level.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::{Args, Subcommand};
use driftgate_analysis::metrics::format_judged;
use driftgate_api::check::CheckRequest;
use driftgate_api::history::Baselines;
use driftgate_api::{Api, Filter};
use driftgate_detectors::{Pin, Terms};
use driftgate_engine::baseline_file::BaselineFile;
use serde_json::{Value, json};

use crate::Exit;
use crate::args::{FilterOptions, ReportFormat};
use crate::context::Context;
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Show each cohort's usual values and limits
    Show {
        /// How to print them
        #[arg(long, value_enum, default_value_t)]
        format: ReportFormat,
        #[command(flatten)]
        filter: FilterOptions,
    },
    /// Fix the baseline to the last healthy sessions, or to the period of --since and --until
    Pin(FilterOptions),
    /// Let a pinned baseline follow the newest sessions again
    Unpin(FilterOptions),
    /// Take the level of a cohort's active findings as its new normal
    Accept {
        /// A finding's id, or its start. Not needed if only one cohort has any
        finding: Option<String>,
        /// Why. It is recorded
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// The file that `check` found it with, if any
        #[arg(long, value_name = "FILE")]
        baseline: Option<PathBuf>,
        #[command(flatten)]
        filter: FilterOptions,
    },
    /// Write the baselines as JSON, for `check --baseline`
    Export {
        /// The file to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        filter: FilterOptions,
    },
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let is_change = !matches!(options.action, Action::Show { .. } | Action::Export { .. });
    let mut api = if is_change { context.api_to_change()? } else { context.api_to_read()? };
    match options.action {
        Action::Show { format, filter } => show(&mut *api, filter.into(), format, context, out)?,
        Action::Pin(filter) => {
            let pins = baselines(&mut *api, &filter.into(), false, context)?;
            api.pin(pins.clone())?;
            pins.iter().try_for_each(|pin| {
                writeln!(
                    out,
                    "Pinned {} to {}.",
                    text::clean(&pin.cohort.to_string()),
                    period(pin, context)
                )
            })?;
        }
        Action::Unpin(filter) => match api.unpin(filter.into())?.as_slice() {
            [] => writeln!(out, "No such baseline is pinned.")?,
            cohorts => cohorts.iter().try_for_each(|cohort| {
                writeln!(out, "Unpinned {}.", text::clean(&cohort.to_string()))
            })?,
        },
        Action::Accept { finding, reason, baseline, filter } => {
            let pins = pins(baseline.as_deref(), context)?;
            for finding in api.accept(finding, filter.into(), reason, pins)? {
                writeln!(
                    out,
                    "Accepted {} for {}: {}.",
                    finding.id,
                    text::clean(&finding.cohort.to_string()),
                    text::clean(&finding.message)
                )?;
            }
        }
        Action::Export { out: path, filter } => {
            let file =
                BaselineFile::of(baselines(&mut *api, &filter.into(), true, context)?).text();
            match path {
                Some(path) => std::fs::write(&path, file)
                    .with_context(|| format!("cannot write {}", path.display()))?,
                None => write!(out, "{file}")?,
            }
        }
    }
    Ok(Exit::Success)
}

/// The baselines in a file, if one is named.
pub fn pins(file: Option<&std::path::Path>, context: &Context) -> Result<Vec<Pin>> {
    let file = file.map(|file| BaselineFile::read(file, context.config.detection.baseline.least()));
    Ok(file.transpose()?.map(|file| file.cohorts).unwrap_or_default())
}

fn baselines(
    api: &mut dyn Api,
    filter: &Filter,
    keeps_pin: bool,
    context: &Context,
) -> Result<Vec<Pin>> {
    let Baselines { pins, too_short } = api.baselines(filter.clone(), keeps_pin)?;
    let least = context.config.detection.baseline.least();
    match too_short.iter().max_by_key(|(_, sessions)| *sessions) {
        None if pins.is_empty() => {
            bail!("there is no baseline: {}", context.why_no_sessions(api, filter)?)
        }
        Some((cohort, sessions)) if pins.is_empty() => {
            bail!("a baseline takes {least} healthy sessions, and {cohort} has {sessions}")
        }
        Some(_) => tracing::info!(
            "left out {} with fewer than {least} sessions",
            text::count(too_short.len(), "cohort")
        ),
        None => {}
    }
    Ok(pins)
}

fn period(pin: &Pin, context: &Context) -> String {
    format!(
        "{} from {} to {}",
        text::count(pin.sessions.len(), "session"),
        context.date(pin.from),
        context.date(pin.until)
    )
}

fn show(
    api: &mut dyn Api,
    filter: Filter,
    format: ReportFormat,
    context: &Context,
    out: &mut dyn Write,
) -> Result<()> {
    let cohorts =
        api.check(CheckRequest { filter: filter.clone(), ..CheckRequest::default() })?.cohorts;
    let (pins, acceptances) = api.pins_and_acceptances()?;
    let terms = Terms { pins, acceptances, ..Terms::default() };
    let mut views: Vec<Value> = Vec::new();
    for report in &cohorts {
        let (cohort, pin) = (&report.cohort, terms.pin(&report.cohort));
        let accepted: Vec<_> =
            terms.acceptances.iter().filter(|acceptance| acceptance.cohort == *cohort).collect();
        if format == ReportFormat::Json {
            let pinned = pin.map(
                |pin| json!({"from": pin.from, "until": pin.until, "sessions": pin.sessions.len()}),
            );
            views.push(json!({"cohort": cohort, "pinned": pinned, "accepted": accepted, "metrics": report.metrics}));
            continue;
        }
        let source = pin.map_or("follows its last healthy sessions".to_owned(), |pin| {
            format!("pinned to {}", period(pin, context))
        });
        writeln!(
            out,
            "{}  {}",
            paint(STRONG, text::clean(&cohort.to_string())),
            paint(FAINT, source)
        )?;
        for acceptance in accepted {
            let reason = acceptance
                .reason
                .as_deref()
                .map(|reason| format!(": {}", text::clean(reason)))
                .unwrap_or_default();
            writeln!(
                out,
                "  A new level was accepted on {}{reason}",
                context.date(acceptance.accepted_at)
            )?;
        }
        let mut table = Table::new(["METRIC", ">USUAL", ">LIMIT", ""]);
        for standing in &report.metrics {
            let [usual, limit] = [standing.baseline, standing.limit].map(|value| {
                value
                    .map_or(text::UNKNOWN.to_owned(), |value| format_judged(standing.metric, value))
            });
            let needs = (standing.sessions_needed > 0).then(|| {
                format!("needs {}", text::count(standing.sessions_needed, "more session"))
            });
            table.row([
                text::clean(standing.metric),
                usual,
                limit,
                paint(FAINT, needs.unwrap_or_default()),
            ]);
        }
        table.write(out, 2)?;
        writeln!(out)?;
    }
    match format {
        ReportFormat::Json => output::json(out, &views)?,
        ReportFormat::Table if cohorts.is_empty() => {
            tracing::info!("{}", context.why_no_sessions(api, &filter)?)
        }
        ReportFormat::Table => {}
    }
    Ok(())
}
