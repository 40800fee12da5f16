//! `driftgate ingest`: reads session files, and says what it read and what it skipped.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use driftgate_api::Filter;
use driftgate_api::check::DIAGNOSED_SESSIONS;
use driftgate_api::{Api, filter};
use driftgate_engine::ingest::{IngestReport, IngestRequest, Inputs, SkipReason};
use driftgate_model::batch::UserAttributes;
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::Context;
use crate::output::style::{COMMAND, paint};
use crate::output::{self, text};

const MAX_WARNINGS: usize = 20;

#[derive(Debug, Args)]
pub struct Options {
    /// Files or folders, or - for standard input [default: the agents' own folders]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Label the sessions in PATH, or with no PATH those that have something new; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = filter::label)]
    labels: Vec<(String, String)>,
    /// Put the same sessions in this project, whatever folder they ran in
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// Read the files again from the start, as after a change to [phrases] or [tools]
    #[arg(long)]
    reread: bool,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let inputs = if options.paths.is_empty() {
        Inputs::agent_folders()
    } else {
        Inputs::Named(options.paths)
    };
    let user_attributes =
        UserAttributes { project: options.project, labels: options.labels.into_iter().collect() };
    let is_labelled = user_attributes != UserAttributes::default();
    let mut api = context.api_to_write()?;
    let report = read(
        &mut *api,
        context,
        &IngestRequest { inputs, user_attributes, reread: options.reread },
    )?;
    match options.format {
        ReportFormat::Json => output::json(out, &report)?,
        ReportFormat::Table => {
            write_summary(out, &report)?;
            if is_labelled && !report.held.is_empty() {
                writeln!(out, "Labelled {}.", text::count(report.held.len(), "session"))?;
            }
            // A token that may only send sessions gets no diagnosis.
            if report.sessions.values().sum::<usize>() == report.sessions_in_store
                && let Ok(diagnosis) = api.diagnose(Filter::default(), Some(DIAGNOSED_SESSIONS))
                && let Some(problem) = diagnosis.top_problem()
            {
                super::diagnose::write_top_problem(out, problem, "", context)?;
            }
            if !report.sessions.is_empty() {
                writeln!(out, "Next: {}", paint(COMMAND, context.command("check")))?;
            }
        }
    }
    Ok(if has_failed(&report) { Exit::CouldNotRun } else { Exit::Success })
}

/// Ingests with a progress bar, and reports problems. Finding nothing to read is an error.
pub fn read(api: &mut dyn Api, context: &Context, request: &IngestRequest) -> Result<IngestReport> {
    let style = ProgressStyle::with_template(
        "Reading {bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
    )?;
    let bar = ProgressBar::no_length().with_style(style);
    let report = context.reader().ingest(api, request, &mut |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    let report = report?;

    // Folders hold all sorts of files, so those of another kind are counted and not listed.
    let (fatal, others): (Vec<_>, Vec<_>) =
        report.problems.iter().partition(|problem| problem.named);
    let mut warnings: Vec<_> =
        others.iter().filter(|problem| problem.reason != SkipReason::UnknownFormat).collect();
    // What holds for a whole format is said once, and not for each of its files.
    let mut causes = HashSet::new();
    warnings.retain(|problem| {
        !matches!(problem.reason, SkipReason::OtherAgent | SkipReason::ChangedFormat)
            || causes.insert(&problem.cause)
    });
    warnings.iter().take(MAX_WARNINGS).for_each(|problem| tracing::warn!("{problem}"));
    if warnings.len() > MAX_WARNINGS {
        tracing::warn!("and more; `ingest --reread --format json` lists them");
    }
    fatal.iter().for_each(|problem| tracing::error!("{problem}"));

    if report.files_read + report.files_unchanged == 0 && fatal.is_empty() {
        let places: Vec<String> =
            request.inputs.paths().iter().map(|path| path.display().to_string()).collect();
        let places = text::list(places.iter().map(String::as_str), 8);
        match (&request.inputs, report.skipped.get(&SkipReason::UnknownFormat)) {
            (Inputs::AgentFolders(_), _) => {
                bail!(
                    "found no session files in {places}; if yours are elsewhere, name their folder"
                )
            }
            (_, Some(files)) => {
                bail!(
                    "found no session files in {places}, only {} of no known format",
                    text::count(*files, "file")
                )
            }
            (_, None) if report.skipped.contains_key(&SkipReason::OtherAgent) => {
                bail!(
                    "found no session files in {places}, only those of an agent that is not supported"
                )
            }
            (_, None) => bail!("found no session files in {places}"),
        }
    }
    if matches!(request.inputs, Inputs::Named(_))
        && report.held.is_empty()
        && report.problems.is_empty()
    {
        tracing::warn!("there is no session in what was read");
    }
    Ok(report)
}

/// Whether a file that the user named could not be read.
pub fn has_failed(report: &IngestReport) -> bool {
    report.problems.iter().any(|problem| problem.named)
}

pub fn write_summary(out: &mut dyn Write, report: &IngestReport) -> Result<()> {
    let unchanged = text::count(report.files_unchanged, "file");
    let (files, lines) =
        (text::count(report.files_read, "file"), text::count(report.lines_read, "line"));
    if report.files_reread > 0 {
        let files = text::count(report.files_reread, "file");
        writeln!(out, "Read {files} again that an earlier release had read.")?;
    }
    match (report.files_read, report.files_unchanged) {
        (0, 0) => writeln!(out, "Read nothing.")?,
        (0, _) if report.files_reread >= report.files_unchanged => {}
        (0, _) => writeln!(out, "Nothing new in {unchanged}.")?,
        (_, 0) => writeln!(out, "Read {files} ({lines}, {}).", DecimalBytes(report.bytes_read))?,
        _ => writeln!(
            out,
            "Read {files} ({lines}, {}); nothing new in {unchanged}.",
            DecimalBytes(report.bytes_read)
        )?,
    }
    for (agent, sessions) in &report.sessions {
        writeln!(out, "  {agent}: {} new or updated", text::count(*sessions, "session"))?;
    }
    for (reason, count) in &report.skipped {
        let (noun, remark) = match reason {
            SkipReason::BrokenLine => ("broken line", ""),
            SkipReason::LongLine => ("overlong line", ""),
            SkipReason::TooLarge => ("record", " past a limit"),
            SkipReason::UnfinishedLine => {
                ("half-written line", ", which a later ingest reads once finished")
            }
            SkipReason::UnknownFormat => ("file", " of no known format"),
            SkipReason::UnreadableFile => ("unreadable file", ""),
            SkipReason::OtherAgent => ("file", " of an agent that is not supported"),
            SkipReason::ChangedFormat => {
                let files = text::count(*count, "file");
                writeln!(
                    out,
                    "Skipped part of {files} whose format seems to have changed; upgrade driftgate."
                )?;
                continue;
            }
        };
        let example = report
            .problems
            .iter()
            .find(|problem| problem.reason == *reason && *reason == SkipReason::UnknownFormat);
        let example = example.map(|problem| {
            format!(" ({}{})", problem.path.display(), if *count > 1 { ", …" } else { "" })
        });
        writeln!(
            out,
            "Skipped {}{remark}{}.",
            text::count(*count, noun),
            text::clean(&example.unwrap_or_default())
        )?;
    }
    Ok(writeln!(out, "The store holds {}.", text::count(report.sessions_in_store, "session"))?)
}
