//! `driftgate findings`: lists findings, past ones included.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_engine::{Filter, ShortIds};
use driftgate_model::finding::{Finding, State};

use crate::Exit;
use crate::args::{FilterOptions, Format};
use crate::context::Context;
use crate::output::style::{BAD, CAUTION, FAINT, paint};
use crate::output::table::Table;
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// Only those that have not recovered
    #[arg(long)]
    active: bool,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut engine, filter) = (context.engine_to_read()?, Filter::from(options.filter));
    let mut findings = engine.findings(&filter, context.now)?;
    findings.retain(|finding| !options.active || finding.state == State::Active);
    match options.format {
        Format::Json => output::json(out, &findings)?,
        Format::Csv => write_csv(out, &findings)?,
        Format::Table if !findings.is_empty() => {
            write_table(out, &findings, &engine.short_ids()?, context)?
        }
        Format::Table if engine.sessions(&filter)?.is_empty() => {
            tracing::info!("{}", context.why_no_sessions(&mut engine, &filter)?);
        }
        Format::Table => {
            writeln!(
                out,
                "No findings. `{}` says which cohorts have enough sessions to be judged.",
                context.command("check")
            )?;
        }
    }
    Ok(Exit::Success)
}

fn write_table(
    out: &mut dyn Write,
    findings: &[Finding],
    ids: &ShortIds,
    context: &Context,
) -> Result<()> {
    let mut table = Table::new([
        "FINDING",
        "DETECTOR",
        "STATE",
        "SEVERITY",
        "COHORT",
        "SINCE",
        ">SESSIONS",
        "FLAGGED AT",
        "WHAT MOVED",
    ]);
    for finding in findings {
        let style = match finding.state {
            State::Active if finding.blocks() => BAD,
            State::Active => CAUTION,
            _ => FAINT,
        };
        table.row([
            finding.id.clone(),
            finding.detector.clone(),
            paint(style, finding.state),
            finding.severity.to_string(),
            text::clean(&finding.cohort.to_string()),
            context.date(finding.started_at),
            finding.sessions.len().to_string(),
            text::clean(ids.of(&finding.flagged_session)),
            finding.message.replace("; ", "\n"),
        ]);
    }
    Ok(table.write(out, 0)?)
}

fn write_csv(out: &mut dyn Write, findings: &[Finding]) -> Result<()> {
    let header = [
        "id",
        "detector",
        "severity",
        "state",
        "agent",
        "project",
        "metrics",
        "started_at",
        "flagged_session",
        "sessions",
        "message",
    ];
    let row = |finding: &Finding| {
        vec![
            finding.id.clone(),
            finding.detector.clone(),
            finding.severity.to_string(),
            finding.state.to_string(),
            finding.cohort.agent.clone(),
            finding.cohort.project.clone().unwrap_or_default(),
            finding.metrics.join(";"),
            finding.started_at.to_string(),
            finding.flagged_session.clone(),
            finding.sessions.join(";"),
            finding.message.clone(),
        ]
    };
    output::csv(out, header, findings.iter().map(row))
}
