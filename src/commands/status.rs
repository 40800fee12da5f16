//! `driftgate status`: the verdict, today's spend and the top problem, in one line.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use driftgate_analysis::diagnosis::FailureGroup;
use driftgate_analysis::metrics::Unit;
use driftgate_api::Filter;
use driftgate_api::check::{CheckReport, CheckRequest, DIAGNOSED_SESSIONS, Subject};
use driftgate_api::pages::Cost;
use driftgate_api::rollup::Zone;
use driftgate_model::finding::{Severity, Verdict};
use driftgate_model::path;
use serde::Serialize;

use crate::Exit;
use crate::args::ReportFormat;
use crate::context::{Context, subject_of};
use crate::output::style::{BAD, CAUTION, FAINT, GOOD, paint};
use crate::output::{self, text};

#[derive(Debug, Args)]
pub struct Options {
    /// Judge every recently active cohort, and not only the project that this folder is in
    #[arg(long)]
    all: bool,
    /// Has no effect. It records that `setup` added this status line
    #[arg(long, hide = true)]
    from_setup: bool,
    /// How to print the status
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
}

#[derive(Serialize)]
struct Status {
    /// `None` if there is no session to judge.
    verdict: Option<Verdict>,
    project: Option<String>,
    /// The metrics of the findings that block.
    metrics: Vec<String>,
    today: Cost,
    daily_budget_usd: Option<f64>,
    top_problem: Option<FailureGroup>,
}

/// It exits 0 on any verdict, as a status line shows nothing of a command that fails.
pub fn run(options: &Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let mut api = context.api_to_read()?;
    let here = std::env::current_dir().ok().filter(|_| !options.all);
    let subject = here.as_deref().map_or(Subject::All, subject_of);
    let report = api.check(CheckRequest { subject, ..CheckRequest::default() })?;
    let of_project = Filter { project: report.project.clone(), ..Filter::default() };
    let diagnosis = api.diagnose(of_project, Some(DIAGNOSED_SESSIONS))?;
    let status = Status {
        verdict: (!report.cohorts.is_empty()).then_some(report.verdict),
        metrics: blocking_metrics(&report),
        project: report.project,
        today: api.spent_today(own_sessions(context), Zone(context.zone.clone()))?,
        daily_budget_usd: context.config.gate.budget.daily_limits()[0],
        top_problem: diagnosis.top_problem().cloned(),
    };
    match options.format {
        ReportFormat::Json => output::json(out, &status)?,
        ReportFormat::Table => writeln!(out, "{}", line(&status))?,
    }
    Ok(Exit::Success)
}

fn blocking_metrics(report: &CheckReport) -> Vec<String> {
    let mut metrics = Vec::new();
    for finding in report.findings.iter().filter(|it| it.severity == Severity::Block) {
        for metric in &finding.metrics {
            if !metrics.contains(metric) {
                metrics.push(metric.clone());
            }
        }
    }
    metrics
}

/// A store file is one person's. In a team's store, the label `user` is named after the home folder.
fn own_sessions(context: &Context) -> Filter {
    let home = std::env::home_dir().filter(|_| context.store.file().is_none());
    let home = home.map(|home| path::resolve(&home.to_string_lossy(), None));
    let user = home.as_deref().and_then(path::name);
    let labels = user.map(|user| ("user".to_owned(), user.to_owned())).into_iter().collect();
    Filter { labels, ..Filter::default() }
}

fn line(status: &Status) -> String {
    let verdict = match status.verdict {
        None => paint(FAINT, "no sessions here"),
        Some(Verdict::Pass) => paint(GOOD, "PASS"),
        Some(Verdict::Undecided) => paint(CAUTION, "UNDECIDED"),
        Some(Verdict::Degraded) if status.metrics.is_empty() => paint(BAD, "DEGRADED"),
        Some(Verdict::Degraded) => {
            let metrics = text::list(status.metrics.iter().map(String::as_str), 2);
            format!("{} in {}", paint(BAD, "DEGRADED"), text::clean(&metrics))
        }
    };
    let mut parts = vec![format!("driftgate: {verdict}"), spend(status)];
    if let Some(problem) = &status.top_problem {
        parts.push(format!("{} ({}×)", text::clean(&problem.summary), problem.calls));
    }
    parts.join(" · ")
}

fn spend(Status { today, daily_budget_usd, .. }: &Status) -> String {
    let Some(usd) = today.known() else { return "today's cost is unknown".to_owned() };
    let at_least = if today.is_short() { "at least " } else { "" };
    let budget = daily_budget_usd.map(|limit| format!(" of {}", Unit::Usd.format(limit)));
    format!("{at_least}{}{} today", Unit::Usd.format(usd), budget.unwrap_or_default())
}
