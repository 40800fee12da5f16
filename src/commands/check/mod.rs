//! `driftgate check`: the verdict, and the exit code that goes with it.

mod prose;
mod sheet;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use driftgate_api::Api;
use driftgate_api::ShortIds;
use driftgate_api::check::{CheckReport, CheckRequest, CohortReport, Subject};
use driftgate_api::filter::{self, Filter};
use driftgate_detectors::assertions::{PortableAssertion, Status};
use driftgate_engine::ingest::{IngestRequest, Inputs};
use driftgate_model::batch::UserAttributes;
use driftgate_model::finding::Verdict;

use super::ingest;
use crate::args::FilterOptions;
use crate::context::{Context, subject_of};
use crate::output::verdict::{VerdictFormat, VerdictOptions};
use crate::{Exit, output};

const UNTRUSTED: &str =
    "the repository's file, which passes a build only if it is named with --config or --assertions";

#[derive(Debug, Default, Args)]
pub struct Options {
    /// Read these first, take their sessions as finished, and judge them and their cohorts. --project and --label are then
    /// given to those sessions, as by ingest
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Judge every recently active cohort, and not only the project that this folder is in
    #[arg(long, conflicts_with = "paths")]
    all: bool,
    /// Exit 0 and not 3 when there is too little evidence
    #[arg(long)]
    allow_insufficient: bool,
    /// Be undecided if any cohort's newest session is older than this, such as 36h or 7d [default: only if all are older than 14d]
    #[arg(long, value_name = "AGE", value_parser = filter::duration)]
    max_age: Option<Duration>,
    /// Hold the cohorts in this file, from `baseline export`, against its baselines
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Show every watched metric of every cohort
    #[arg(long, short)]
    verbose: bool,
    /// Also check the assertions in this file: promptfoo's YAML or JSON, or TOML; may be repeated
    #[arg(long, value_name = "FILE")]
    assertions: Vec<PathBuf>,
    #[command(flatten)]
    output: VerdictOptions,
    #[command(flatten)]
    filter: FilterOptions,
}

impl Options {
    pub fn of_all_cohorts() -> Self {
        Self { all: true, ..Self::default() }
    }
}

pub fn run(options: Options, context: &Context, out: &mut dyn Write) -> Result<Exit> {
    let baseline = options.baseline.as_ref().map(|file| context.trusted(file));
    let pins = super::baseline::pins(baseline.as_deref(), context)?;
    let assertions = options
        .assertions
        .iter()
        .map(|file| driftgate_eval::assertions::read(&context.trusted(file)))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let mut filter = Filter::from(options.filter);
    let (mut api, subject) = if options.paths.is_empty() {
        let here = std::env::current_dir().ok().filter(|_| !options.all);
        (context.api_to_read()?, here.as_deref().map_or(Subject::All, subject_of))
    } else {
        let mut api = context.api_to_write()?;
        let user_attributes = UserAttributes {
            project: filter.project.clone(),
            labels: std::mem::take(&mut filter.labels),
        };
        let read = ingest::read(
            &mut *api,
            context,
            &IngestRequest { inputs: Inputs::Named(options.paths), user_attributes, reread: false },
        )?;
        if ingest::has_failed(&read) {
            return Ok(Exit::CouldNotRun);
        }
        api.finish(read.held.clone())?;
        (api, Subject::Sessions(read.held))
    };
    let request = CheckRequest {
        subject,
        filter,
        max_age: options.max_age,
        pins: if pins.is_empty() { pins } else { api.follow_pins(pins)? },
        assertions: assertions.into_iter().map(PortableAssertion).collect(),
        keeps_inactive: false,
        explains: true,
    };
    let report = api.check(request.clone())?;
    match request.subject {
        _ if !report.cohorts.is_empty() => {}
        Subject::Sessions(_) => bail!(
            "nothing to check: the files hold no session with any activity that fits the filters"
        ),
        _ if report.project.is_some() && request.filter == Filter::default() => {
            let (project, all) =
                (report.project.unwrap_or_default(), context.command("check --all"));
            bail!(
                "nothing to check: the store has no session of this repository, {project}; `{all}` judges the other projects"
            )
        }
        _ => bail!("nothing to check: {}", context.why_no_sessions(&mut *api, &request.filter)?),
    }
    if let Some(file) = &context.config.origin.foreign_file
        && report.verdict != Verdict::Degraded
    {
        bail!(
            "another user owns {}, so its checks were not made; pass it with --config to trust it",
            file.display()
        );
    }
    let has_baseline =
        |cohort: &CohortReport| request.pins.iter().any(|pin| pin.cohort == cohort.cohort);
    if let Some(file) =
        options.baseline.as_ref().filter(|_| !report.cohorts.iter().any(has_baseline))
    {
        let theirs: Vec<String> = request.pins.iter().map(|pin| pin.cohort.to_string()).collect();
        let theirs = output::text::list(theirs.iter().map(String::as_str), 5);
        bail!(
            "{} has no baseline for {}; it has {theirs}. With paths, --project renames the sessions",
            file.display(),
            report.cohorts[0].cohort
        );
    }
    let report = report.public();
    let ids = &ShortIds::of_findings(&mut *api, &report.findings)?;
    let prose = prose::Prose {
        report: &report,
        ids,
        context,
        verbose: options.verbose,
        baseline: options.baseline.as_deref(),
    };
    options.output.write(out, |format, out| match format {
        VerdictFormat::Json => output::json(out, &report),
        VerdictFormat::Csv => write_csv(out, &report),
        VerdictFormat::Table => Ok(prose.write(out, options.allow_insufficient)?),
        other => sheet::sheet(&report).write(other, out),
    })?;
    Ok(match report.verdict {
        Verdict::Pass => Exit::Success,
        Verdict::Degraded => Exit::Degraded,
        Verdict::Undecided if options.allow_insufficient => Exit::Success,
        Verdict::Undecided => Exit::Undecided,
    })
}

/// The report as `check` words it.
pub fn write_report(
    out: &mut dyn Write,
    report: &CheckReport,
    api: &mut dyn Api,
    context: &Context,
) -> Result<()> {
    Ok(prose::Prose {
        report,
        ids: &ShortIds::of_findings(api, &report.findings)?,
        context,
        verbose: false,
        baseline: None,
    }
    .write(out, false)?)
}

/// The age at which a cohort is stale, such as `14d`.
fn max_age(report: &CheckReport) -> String {
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let whole = units.into_iter().find(|(seconds, _)| report.max_age_s.is_multiple_of(*seconds));
    let (seconds, unit) = whole.unwrap_or((1, "s"));
    format!("{}{unit}", report.max_age_s / seconds)
}

/// Whether the cohort would pass on its assertions, if the file that they are in were trusted.
fn lacks_only_trust(cohort: &CohortReport, report: &CheckReport) -> bool {
    let own = || report.assertions.iter().filter(|checked| checked.cohort == cohort.cohort);
    cohort.verdict == Verdict::Undecided
        && !cohort.stale
        && own().next().is_some()
        && own().all(|checked| checked.answer.status != Status::Undecided)
}

fn write_csv(out: &mut dyn Write, report: &CheckReport) -> Result<()> {
    let header = [
        "cohort",
        "agent",
        "project",
        "verdict",
        "judged_sessions",
        "sessions_needed",
        "last_active_at",
        "findings",
        "settings",
    ];
    let row = |cohort: &CohortReport| {
        let findings = report.findings.iter().filter(|finding| finding.cohort == cohort.cohort);
        vec![
            cohort.cohort.to_string(),
            cohort.cohort.agent.clone(),
            cohort.cohort.project.clone().unwrap_or_default(),
            cohort.verdict.to_string(),
            cohort.judged_sessions.to_string(),
            cohort.sessions_needed.to_string(),
            cohort.last_active_at.to_string(),
            findings.map(|finding| finding.message.as_str()).collect::<Vec<_>>().join("; "),
            report.settings.to_string(),
        ]
    };
    output::csv(out, header, report.cohorts.iter().map(row))
}
