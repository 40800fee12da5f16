//! `driftgate preflight`: the deterministic checks, held against a snapshot of the errors that were there before.

use std::io::Write;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser as Name;
use clap::{Args, Subcommand};
use driftgate_model::finding::Verdict;
use driftgate_review::preflight::{self, PreflightReport, StepReport, StepResult};

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::sheet::Mark;
use crate::output::style::{FAINT, STRONG, paint};
use crate::output::{self, text};

const MAX_ERRORS: usize = 20;

#[derive(Debug, Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    /// The task that the work is for, which then has a snapshot and a verdict of its own
    #[arg(long, global = true, value_name = "NAME", value_parser = Name::new())]
    task: Option<String>,
    /// How to print the report
    #[arg(long, global = true, value_enum, default_value_t)]
    format: ReportFormat,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Before the work begins, note the errors that are there already
    Snapshot,
    /// Run the steps, cheapest first, and exit 1 on an error that the snapshot lacks
    Check {
        /// Go on after a step has failed
        #[arg(long)]
        all: bool,
    },
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let (mut api, work) = (context.api_to_write()?, context.work(options.task)?);
    let report = match options.action {
        Action::Snapshot => preflight::snapshot(&mut *api, &work, context.now)?,
        Action::Check { all } => preflight::check(&mut *api, &work, all, context.now)?,
    };
    match (options.format, options.action) {
        (ReportFormat::Json, _) => output::json(out, &report)?,
        (ReportFormat::Table, Action::Snapshot) => {
            report.steps.iter().try_for_each(|step| write_step(out, step))?;
            writeln!(
                out,
                "Snapshot taken. `{}` now fails only on new errors.",
                context.command("preflight check")
            )?;
        }
        (ReportFormat::Table, Action::Check { .. }) => write_report(out, &report, context)?,
    }
    Ok(report.verdict.into())
}

pub fn write_report(
    out: &mut dyn Write,
    report: &PreflightReport,
    context: &Context,
) -> Result<()> {
    report.steps.iter().try_for_each(|step| write_step(out, step))?;
    let word = if report.verdict == Verdict::Degraded {
        "FAIL".to_owned()
    } else {
        report.verdict.to_string().to_uppercase()
    };
    let against =
        report.snapshot_at.map_or("with no snapshot, so every error is new".to_owned(), |time| {
            format!("against the snapshot of {}", context.minute(time))
        });
    Ok(writeln!(out, "Pre-flight: {}, {against}.", Mark::from(report.verdict).paint(&word))?)
}

fn write_step(out: &mut dyn Write, step: &StepReport) -> Result<()> {
    let (mark, word, lines) = match step.result {
        StepResult::Pass => (Mark::Passed, "PASS", 3),
        StepResult::Fail => (Mark::Failed, "FAIL", 15),
        StepResult::Undecided => (Mark::Undecided, "UNDECIDED", 15),
        StepResult::Skipped => (Mark::Plain, "SKIPPED", 0),
    };
    let mut row = |label: &str, text: String| {
        writeln!(out, "{}", format!("  {} {text}", paint(FAINT, format!("{label:8}"))).trim_end())
    };
    let output: Vec<&str> = step.output.lines().collect();
    row("step", paint(STRONG, text::clean(&step.name)))?;
    row("command", text::clean(&step.command))?;
    if let Some(code) = step.exit_code {
        row(
            "observed",
            format!(
                "exit code {code} after {:.1} s{}",
                step.duration_s,
                if output.is_empty() { ", and no output" } else { "" }
            ),
        )?;
    }
    output[output.len().saturating_sub(lines)..]
        .iter()
        .try_for_each(|line| row("", paint(FAINT, text::clean(line))))?;
    row("result", format!("{}: {}", mark.paint(word), text::clean(&step.message)))?;
    for error in step.new_errors.iter().take(MAX_ERRORS) {
        let place = error
            .file
            .iter()
            .cloned()
            .chain(error.line.map(|line| line.to_string()))
            .map(|part| format!("{part}:"));
        row("new", text::clean(format!("{} {}", place.collect::<String>(), error.message).trim()))?;
    }
    if step.new_errors.len() > MAX_ERRORS {
        row(
            "",
            format!("and {} more, which --format json lists", step.new_errors.len() - MAX_ERRORS),
        )?;
    }
    Ok(writeln!(out)?)
}
