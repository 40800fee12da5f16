//! `driftgate judge`: puts yes-or-no questions about a diff or a run to independent judges.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser as Name;
use driftgate_analysis::metrics::Unit;
use driftgate_model::finding::Verdict;
use driftgate_model::ledger::Ruling;
use driftgate_review::judges::{self, Answer, JudgesReport, JudgesRequest, STARTER, Subject};

use crate::Exit;
use crate::context::Context;
use crate::output::sheet::{Case, Grid, Mark, Sheet};
use crate::output::verdict::{VerdictFormat, VerdictOptions};
use crate::output::{self, text};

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
    /// The questions [default: the starter pack]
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
    /// Print the starter pack, and ask nothing
    #[arg(long)]
    print_pack: bool,
    #[command(flatten)]
    output: VerdictOptions,
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    if options.print_pack {
        return Ok(out.write_all(STARTER.as_bytes()).map(|()| Exit::Success)?);
    }
    let session =
        options.session.map(|prefix| Subject::Session { prefix, output: options.final_output });
    let report = judges::ask(
        &mut *context.api_to_write()?,
        JudgesRequest {
            subject: session
                .or(options.patch.map(Subject::Patch))
                .unwrap_or(Subject::Revision(options.diff)),
            work: context.work(options.task)?,
            pack: options.pack,
            assertions: options
                .assertions
                .as_deref()
                .map(driftgate_eval::assertions::read)
                .transpose()?
                .unwrap_or_default(),
            author: options.author,
            now: context.now,
        },
    )?;
    let header = [
        "rule",
        "judge",
        "rubric",
        "probability",
        "threshold",
        "finding",
        "ruling",
        "cost_usd",
        "message",
    ];
    options.output.write(out, |format, out| match (format, &report.preflight) {
        (VerdictFormat::Json, _) => output::json(out, &report),
        (VerdictFormat::Csv, _) => output::csv_of(out, header, &report.answers),
        (VerdictFormat::Table, Some(failed)) if failed.verdict != Verdict::Pass => {
            super::preflight::write_report(out, failed, context)?;
            Ok(writeln!(out, "No judge was asked.")?)
        }
        (other, _) => sheet(&report).write(other, out),
    })?;
    Ok(report.verdict.into())
}

fn sheet(report: &JudgesReport) -> Sheet {
    let case = |answer: &Answer| {
        let (mark, what) = match (&answer.finding, answer.ruling) {
            (Some(id), Some(Ruling::Wrong)) => {
                (Mark::Plain, format!("finding {id}, which is ruled wrong. "))
            }
            (Some(id), _) => (Mark::Failed, format!("finding {id}. ")),
            (None, _) => {
                (answer.probability.map_or(Mark::Undecided, |_| Mark::Passed), String::new())
            }
        };
        Case {
            group: answer.judge.clone(),
            name: answer.rule.clone(),
            mark,
            message: format!("{what}{}", answer.message),
        }
    };
    let mut cases: Vec<Case> = report.answers.iter().map(case).collect();
    if cases.is_empty() {
        let message = "it did not pass, so no judge was asked".to_owned();
        cases.push(Case {
            group: "driftgate".to_owned(),
            name: "pre-flight".to_owned(),
            mark: report.verdict.into(),
            message,
        });
    }
    let told = cases.iter().filter(|case| case.mark != Mark::Passed);
    let mut notes: Vec<(Mark, String)> = told
        .map(|case| (case.mark, format!("{}, by {}: {}", case.name, case.group, case.message)))
        .collect();
    let unpriced = report.answers.iter().filter(|answer| answer.cost_usd.is_none()).count();
    notes.extend(report.cost_usd.map(|cost| {
        (
            Mark::Plain,
            format!(
                "It cost {}{}.",
                if unpriced > 0 { "at least " } else { "" },
                Unit::Usd.format(cost)
            ),
        )
    }));
    let row = |answer: &Answer| {
        let probability =
            text::or_unknown(answer.probability.map(|it| format!("{it:.2}")).as_deref());
        vec![
            answer.rule.clone(),
            answer.judge.clone(),
            probability,
            format!("{:.2}", answer.threshold),
            answer.finding.clone().unwrap_or_default(),
        ]
    };
    let word = if report.verdict == Verdict::Degraded {
        "flagged".to_owned()
    } else {
        report.verdict.to_string()
    };
    Sheet {
        title: format!("Judges on {}", report.subject),
        verdict: (report.verdict.into(), word),
        notes,
        grids: vec![Grid {
            headings: vec!["Question", "Judge", ">Probability", ">Threshold", "Finding"],
            rows: report.answers.iter().map(row).collect(),
        }],
        cases,
    }
}
