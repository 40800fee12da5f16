//! `driftgate suite run`: runs a fixed set of tasks under the gate, grades them, and judges the run.

mod attempt;
mod sheet;

use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result, anyhow};
use clap::builder::NonEmptyStringValueParser as Name;
use clap::{Args, Subcommand};
use driftgate_config::Config;
use driftgate_config::Rate;
use driftgate_engine::Location;
use driftgate_eval::outcomes::DEFAULT_ARM;
use driftgate_eval::suite::{self, Suite, SuiteRun, Task};
use driftgate_system::{child, git};

use self::attempt::{Bench, Ended};
use super::outcomes;
use crate::Exit;
use crate::context::Context;
use crate::output::verdict::{VerdictFormat, VerdictOptions};
use crate::output::{self, text};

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
    /// How many times to run each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
    /// How many attempts run at once [default: the file's, or 1]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZero<usize>>,
    /// Fail below this pass rate [default: the file's, or 0.95]
    #[arg(long, value_name = "RATE")]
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
    /// Take this run as the new normal, and do not hold it against earlier ones
    #[arg(long)]
    accept: bool,
    /// Keep each attempt's working copy and output in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    output: VerdictOptions,
}

pub fn run(
    Options { action: Action::Run(options) }: Options,
    context: &Context,
    out: &mut dyn Write,
) -> Result<Exit> {
    let suite = Suite::read(&options.file)?;
    let tasks = suite
        .tasks(&options.arm)
        .map_err(|cause| anyhow!("{}: {cause}", options.file.display()))?;
    let min_pass_rate = options
        .min_pass_rate
        .map(Rate::try_from)
        .transpose()
        .map_err(|cause| anyhow!("--min-pass-rate: {cause}"))?;
    let mut api = context.api_to_write()?;
    let commit = options.commit.or_else(|| git::commit(&suite.folder));
    let (run, done, _claim) = suite::begin_run(
        &mut *api,
        SuiteRun::new(&suite, options.arm, options.repeats.into(), commit, context.now),
        !options.fresh,
        &context.store.anchor().unwrap_or_default(),
    )?;

    // A whole round at a time, so that a slow hour of the provider's falls on no one task.
    let mut attempts: Vec<(usize, &Task)> =
        (1..=run.repeats).flat_map(|repeat| tasks.iter().map(move |task| (repeat, task))).collect();
    let total = attempts.len();
    attempts.retain(|(repeat, task)| {
        !done.iter().any(|outcome| {
            outcome.repeat == run.repeat(*repeat)
                && outcome.case == task.name
                && outcome.passed.is_some()
        })
    });
    if attempts.len() < total {
        tracing::info!(
            "taking up run {} with {} of {total} attempts done; --fresh starts again",
            run.id,
            total - attempts.len()
        );
    }

    let scratch = tempfile::Builder::new()
        .prefix("driftgate-suite-")
        .tempdir()
        .context("cannot create a temporary folder")?;
    let config = scratch.path().join("config.toml");
    std::fs::write(&config, suite::config_for(&context.config, &suite))?;
    let keep = options
        .keep
        .map(|folder| {
            std::fs::create_dir_all(&folder)
                .and_then(|()| folder.canonicalize())
                .with_context(|| format!("cannot create {}", folder.display()))
        })
        .transpose()?;
    let file = context.store.file().map(std::fs::canonicalize).transpose()?;
    let store = file.map_or_else(|| context.store.clone(), Location::File);
    let bench = Bench {
        context: &Context::with(store, Config::from_file(&config)?, Some(&config))?,
        suite: &suite,
        run: &run,
        project: options.project.or_else(|| crate::context::project_of(&suite.folder)),
        folder: keep.clone().map_or_else(|| scratch.path().canonicalize(), Ok)?,
        keeps: keep.is_some(),
        interrupted: child::interruption()?,
    };
    let parallel = options.parallel.or(suite.parallel).map_or(1, NonZero::get).min(attempts.len());
    let (progress, queue) =
        (Mutex::new((&mut *api, total - attempts.len())), Mutex::new(attempts.into_iter()));
    let work = || -> Result<()> {
        while let Some((repeat, task)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            let Some(Ended { outcome, last_words }) = bench.attempt(task, repeat)? else { break };
            let (api, done) =
                &mut *progress.lock().map_err(|_| anyhow!("another attempt has crashed"))?;
            let outcome = suite::record_attempt(*api, outcome)?;
            *done += 1;
            let why = outcome.note.as_ref().map(|note| {
                format!(
                    ": {note}{}",
                    last_words.map(|words| format!(" ({words})")).unwrap_or_default()
                )
            });
            tracing::info!(
                "[{done}/{total}] {}, repeat {repeat}: {}{}",
                text::clean(&task.name),
                outcomes::result(&outcome),
                text::clean(&why.unwrap_or_default())
            );
        }
        Ok(())
    };
    let stop = |_: &anyhow::Error| bench.interrupted.store(true, Ordering::Relaxed);
    std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..parallel).map(|_| scope.spawn(|| work().inspect_err(stop))).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().map_err(|_| anyhow!("an attempt has crashed"))?)
    })?;
    let done = progress.into_inner().map_or(0, |(_, done)| done);
    anyhow::ensure!(
        done == total,
        "interrupted with {done} of {total} attempts done; the same command takes the run up from there"
    );

    let mut run = run.clone();
    run.accepted = options.accept;
    let report = suite::conclude_run(
        &mut *api,
        run,
        &suite,
        min_pass_rate.or(suite.min_pass_rate).map_or(0.95, |rate| rate.0),
    )?;
    options.output.write(out, |format, out| match format {
        VerdictFormat::Json => output::json(out, &report),
        VerdictFormat::Csv => outcomes::write_csv(out, &report.outcomes),
        other => sheet::sheet(&report).write(other, out),
    })?;
    Ok(report.verdict.into())
}
