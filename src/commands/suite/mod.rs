//! `driftgate suite run`: runs a fixed set of tasks under the gate, grades them, and judges the run.

mod attempt;
mod bench;
mod paired;
mod sheet;

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser as Name;
use clap::{Args, Subcommand};
use driftgate_api::Api;
use driftgate_config::{Config, Rate};
use driftgate_eval::outcomes::DEFAULT_ARM;
use driftgate_eval::suite::{self, Suite, SuiteRun, Task, Terms};
use driftgate_system::git;

use self::attempt::Job;
use self::bench::Bench;
use super::outcomes;
use crate::Exit;
use crate::args::dollars;
use crate::context::Context;
use crate::output;
use crate::output::verdict::{VerdictFormat, VerdictOptions};

#[derive(Debug, Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Run each task in a fresh working copy, and exit 1 if too few pass, an assertion breaks or the agent has drifted
    Run(RunOptions),
}

#[derive(Debug, Args)]
struct RunOptions {
    /// The suite's TOML file
    file: PathBuf,
    /// The name under which the outcomes are kept
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ARM, value_parser = Name::new())]
    arm: String,
    /// How many times to run each task [default: 1, or with --against at most 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeats: Option<u16>,
    /// Hold the run against this arm's earlier runs [default: its own arm's, or for a new arm those of the one that runs most]
    #[arg(long, value_name = "ARM", value_parser = Name::new())]
    base: Option<String>,
    /// Run this base arm in turn with --arm, stop as soon as the answer is known, and give the verdict of `compare`
    #[arg(long, value_name = "ARM", value_parser = Name::new(), conflicts_with_all = ["accept", "base", "min_pass_rate"])]
    against: Option<String>,
    /// With --against, stop once both arms together have cost this many US dollars
    #[arg(long, value_name = "USD", requires = "against", value_parser = dollars)]
    budget: Option<f64>,
    /// With --against, stop once the pass rates are shown to differ by less than this [default: 0.1]
    #[arg(long, value_name = "RATE", requires = "against", value_parser = rate)]
    margin: Option<f64>,
    /// How many attempts run at once [default: the file's, or 1]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZero<usize>>,
    /// Fail below this pass rate [default: the file's, or 0.95 until the suite has a history]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    min_pass_rate: Option<f64>,
    /// The project of its sessions [default: the repository or folder that the file is in]
    #[arg(long, value_name = "NAME", value_parser = Name::new())]
    project: Option<String>,
    /// The commit to record [default: that of the file's repository]
    #[arg(long, value_name = "ID", value_parser = Name::new())]
    commit: Option<String>,
    /// Start again, and do not take up a run that was interrupted
    #[arg(long)]
    fresh: bool,
    /// Take this run, and any change to its tasks and graders, as the new normal
    #[arg(long)]
    accept: bool,
    /// Keep each attempt's working copy and output in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    output: VerdictOptions,
}

fn rate(text: &str) -> Result<f64, String> {
    let number: f64 = text.parse().map_err(|_| "write a number from 0 to 1, such as 0.9")?;
    Ok(Rate::try_from(number).map_err(|cause| cause.to_string())?.0)
}

impl RunOptions {
    fn tasks(&self, suite: &Suite, arm: &str) -> Result<Vec<Task>> {
        suite.tasks(arm).map_err(|cause| anyhow!("{}: {cause}", self.file.display()))
    }

    fn new_run(
        &self,
        api: &dyn Api,
        context: &Context,
        suite: &Suite,
        arm: &str,
        repeats: u16,
    ) -> SuiteRun {
        let mut run =
            SuiteRun::new(api, suite, arm, self.repeats.unwrap_or(repeats).into(), context.now);
        run.commit = self.commit.clone().or_else(|| git::commit(&suite.folder));
        run
    }
}

pub fn run(
    Options { action: Action::Run(options) }: Options,
    context: &Context,
    out: &mut dyn Write,
) -> Result<Exit> {
    let (suite, terms) = read(&options, context)?;
    if let Some(base) = &options.against {
        return paired::run(base, &options, &suite, &terms, context, out);
    }
    let tasks = options.tasks(&suite, &options.arm)?;
    if let Some(base) = &options.base {
        suite::require_base(&mut *context.api_to_read()?, &suite.name, base)?;
    }
    let mut api = context.api_to_write()?;
    let bench = Bench::new(context, &suite, &options)?;
    let wanted = options.new_run(&*api, context, &suite, &options.arm, 1);
    let store = context.store.anchor().unwrap_or_default();
    let (run, _claim) = suite::begin_run(&mut *api, wanted, !options.fresh, &store)?;

    // A whole round at a time, so that a slow hour of the provider's falls on no one task.
    let round =
        |repeat| tasks.iter().map(|task| Job { run: &run, task, repeat }).collect::<Vec<_>>();
    let done = run.outcomes(&mut *api)?;
    bench.work(&mut *api, (1..=run.repeats).flat_map(round).collect(), done, |_| false)?;

    let report = suite::conclude_run(&mut *api, run, &suite, &terms)?;
    options.output.write(out, |format, out| match format {
        VerdictFormat::Json => output::json(out, &report),
        VerdictFormat::Csv => outcomes::write_csv(out, &report.outcomes),
        other => sheet::sheet(&report).write(other, out),
    })?;
    Ok(report.verdict.into())
}

/// Reads the suite, with the tasks and graders of `--rules-from` if that is given.
fn read(options: &RunOptions, context: &Context) -> Result<(Suite, Terms)> {
    let mut suite = Suite::read(&options.file)?;
    let mut unused_changes = None;
    if let Some(rules) = &context.rules {
        let file = context.trusted(&options.file);
        ensure!(
            file != options.file,
            "{} has no {}; run a new suite without --rules-from",
            rules.revision,
            options.file.display()
        );
        let trusted = Suite::read(&file)?;
        let config =
            match context.config.origin.file.as_ref().filter(|_| context.config_file.is_some()) {
                Some(file) => Config::from_file(file)?,
                None => Config::discover(&std::env::current_dir()?)?,
            };
        let proposed = suite.definition(&config.assertions);
        let changes = trusted.definition(&context.config.assertions).changes(&proposed);
        unused_changes = Some((rules.revision.clone(), changes));
        suite = suite.graded_by(trusted);
    }
    let min_pass_rate = options.min_pass_rate.or(suite.min_pass_rate.map(|rate| rate.0));
    Ok((
        suite,
        Terms {
            min_pass_rate,
            base: options.base.clone(),
            accepts: options.accept,
            unused_changes,
        },
    ))
}
