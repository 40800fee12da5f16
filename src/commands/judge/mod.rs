//! `driftgate judge`: mints questions on a diff, and has independent judges review a diff or a run.

mod checklist;
mod located;
mod replay;
mod report;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{NonEmptyStringValueParser as Name, PossibleValue};
use clap::{Args, ValueEnum};
use driftgate_model::finding::Verdict;
use driftgate_review::judges::{self, JudgesRequest, ReplayRequest, STARTER, Subject};
use driftgate_review::questions::Evidence;

use crate::Exit;
use crate::args::dollars;
use crate::context::Context;
use crate::output::verdict::{VerdictFormat, VerdictOptions};

#[derive(Debug, Args)]
pub struct Options {
    /// Judge all that has changed since this revision, uncommitted and untracked files too
    #[arg(long, value_name = "REV", default_value = "HEAD", group = "subject")]
    diff: String,
    /// Judge the diff in this file, or - for standard input
    #[arg(long, value_name = "FILE", group = "subject")]
    patch: Option<PathBuf>,
    /// Judge this session's calls
    #[arg(long, value_name = "ID", group = "subject")]
    session: Option<String>,
    /// Try the judges on the findings that have been ruled on, and raise none
    #[arg(long, group = "subject", conflicts_with_all = ["task", "author"])]
    replay: bool,
    /// Print the questions that are minted from the diff, and ask no judge
    #[arg(long, conflicts_with_all = ["session", "replay", "pack", "arm", "max_cost"])]
    questions: bool,
    /// Also mint questions from the task's own words in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["session", "replay", "pack"])]
    spec: Option<PathBuf>,
    /// Also mint questions from this SARIF report of a security scanner
    #[arg(long, value_name = "FILE", conflicts_with_all = ["session", "replay", "pack"])]
    scan: Option<PathBuf>,
    /// A session that made the change; may be repeated [default: the task's, or those that edited its files]
    #[arg(long, value_name = "ID", conflicts_with_all = ["session", "replay", "pack"])]
    built_by: Vec<String>,
    /// Ask only these yes-or-no questions [default: the starter pack, and for a diff the minted questions]
    #[arg(long, value_name = "FILE")]
    pack: Option<PathBuf>,
    /// Ask about the trajectory:goal-success assertions in this file of promptfoo's, and keep the answers for `check`
    #[arg(long, value_name = "FILE", requires = "session")]
    assertions: Option<PathBuf>,
    /// The run's final output, for those assertions
    #[arg(long, value_name = "FILE", requires = "assertions")]
    final_output: Option<PathBuf>,
    /// The task that the findings hold up in `route` [default: the session's]
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    task: Option<String>,
    /// Whose work it is, who then cannot rule on the findings [default: the session's agent, or "builder"]
    #[arg(long, value_name = "WHO", value_parser = Name::new())]
    author: Option<String>,
    /// Spend at most this many US dollars [default: review.max_cost_usd, or 5]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// The name under which `compare` finds the stages of a review, or a replay [default: from the rubric]
    #[arg(long, value_name = "NAME", value_parser = Name::new(), conflicts_with = "session")]
    arm: Option<String>,
    /// Print the starter pack, and ask nothing
    #[arg(long)]
    print_pack: bool,
    #[command(flatten)]
    output: VerdictOptions<Format>,
}

/// The formats of every verdict, and SARIF for findings that have a place.
#[derive(Debug, Clone, Copy)]
enum Format {
    Verdict(VerdictFormat),
    Sarif,
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        use VerdictFormat::{Csv, Github, Json, Junit, Markdown, Table};
        &[
            Self::Verdict(Table),
            Self::Verdict(Json),
            Self::Verdict(Csv),
            Self::Verdict(Junit),
            Self::Verdict(Markdown),
            Self::Verdict(Github),
            Self::Sarif,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Verdict(format) => format.to_possible_value(),
            Self::Sarif => Some(PossibleValue::new("sarif").help("For code scanning")),
        }
    }
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    if options.print_pack {
        return Ok(out.write_all(STARTER.as_bytes()).map(|()| Exit::Success)?);
    }
    let Options { pack, arm, max_cost: max_cost_usd, output, .. } = options;
    let work = context.work(options.task)?;
    if options.replay {
        anyhow::ensure!(
            !output.has(|format| matches!(format, Format::Sarif)),
            "a replay raises no finding, so it has no SARIF"
        );
        let request = ReplayRequest { work, pack, arm, max_cost_usd };
        let replay = judges::replay(&mut *context.api_to_change()?, &request)?;
        output.write(out, |format, out| replay::write(&replay, format, out))?;
        return Ok(replay::verdict(&replay).into());
    }
    let session =
        options.session.map(|prefix| Subject::Session { prefix, output: options.final_output });
    let assertions = options.assertions.as_deref().map(driftgate_eval::assertions::read);
    let request = JudgesRequest {
        subject: session
            .or(options.patch.map(Subject::Patch))
            .unwrap_or(Subject::Revision(options.diff)),
        work,
        pack,
        assertions: assertions.transpose()?.unwrap_or_default(),
        evidence: Evidence { spec: options.spec, scan: options.scan, builders: options.built_by },
        author: options.author,
        arm,
        max_cost_usd,
        now: context.now,
    };
    if options.questions {
        let checklist = judges::checklist(&mut *context.api_to_read()?, &request)?;
        output.write(out, |format, out| checklist::write(&checklist, format, out))?;
        return Ok(Exit::Success);
    }
    let report = judges::ask(&mut *context.api_to_write()?, request)?;
    output.write(out, |format, out| match (format, &report.preflight) {
        (Format::Verdict(VerdictFormat::Table), Some(failed))
            if failed.verdict != Verdict::Pass =>
        {
            super::preflight::write_report(out, failed, context)?;
            Ok(writeln!(out, "No judge was asked.")?)
        }
        _ => report::write(&report, format, out),
    })?;
    Ok(report.verdict.into())
}
