//! `driftgate baseline`: shows what cohorts are held against, and fixes or moves that.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::{Args, Subcommand};
use driftgate_analysis::metrics::format_judged;
use driftgate_engine::baselines::BaselineFile;
use driftgate_engine::check::{Request, Scope};
use driftgate_engine::detectors::Pin;
use driftgate_engine::{Engine, Filter};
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
    let mut engine = context.engine_to_read()?;
    match options.action {
        Action::Show { format, filter } => show(&mut engine, filter.into(), format, context, out)?,
        Action::Pin(filter) => {
            let pins = baselines(&mut engine, &filter.into(), false, context)?;
            engine.pin(&pins)?;
            pins.iter().try_for_each(|pin| {
                writeln!(
                    out,
                    "Pinned {} to {}.",
                    text::clean(&pin.cohort.to_string()),
                    period(pin, context)
                )
            })?;
        }
        Action::Unpin(filter) => match engine.unpin(&filter.into())?.as_slice() {
            [] => writeln!(out, "No such baseline is pinned.")?,
            cohorts => cohorts.iter().try_for_each(|cohort| {
                writeln!(out, "Unpinned {}.", text::clean(&cohort.to_string()))
            })?,
        },
        Action::Accept { finding, reason, baseline, filter } => {
            let pins = pins(baseline.as_deref(), context)?;
            for finding in
                engine.accept(finding.as_deref(), &filter.into(), reason, &pins, context.now)?
            {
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
                BaselineFile::of(baselines(&mut engine, &filter.into(), true, context)?).text();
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
    engine: &mut Engine,
    filter: &Filter,
    keeps_pin: bool,
    context: &Context,
) -> Result<Vec<Pin>> {
    let all = engine.baselines(filter, keeps_pin, context.now)?;
    let pins: Vec<Pin> = all.iter().flatten().cloned().collect();
    let least = context.config.detection.baseline.least();
    match all
        .iter()
        .filter_map(|baseline| baseline.as_ref().err())
        .max_by_key(|(_, sessions)| *sessions)
    {
        None if pins.is_empty() => {
            bail!("there is no baseline: {}", context.why_no_sessions(engine, filter)?)
        }
        Some((cohort, sessions)) if pins.is_empty() => {
            bail!("a baseline takes {least} healthy sessions, and {cohort} has {sessions}")
        }
        Some(_) => tracing::info!(
            "left out {} with fewer than {least} sessions",
            text::count(all.len() - pins.len(), "cohort")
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
    engine: &mut Engine,
    filter: Filter,
    format: ReportFormat,
    context: &Context,
    out: &mut dyn Write,
) -> Result<()> {
    let request = Request { filter, ..Request::new(Scope::All, context.now) };
    let cohorts = engine.check(&request)?.cohorts;
    // They follow a renamed cohort only once the check has brought its sessions up to date.
    let terms = engine.terms()?;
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
            tracing::info!("{}", context.why_no_sessions(engine, &request.filter)?)
        }
        ReportFormat::Table => {}
    }
    Ok(())
}
