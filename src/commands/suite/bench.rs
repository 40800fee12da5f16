//! Works through a list of attempts, several at a time, and stores each outcome.

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result, anyhow, ensure};
use driftgate_api::Api;
use driftgate_config::Config;
use driftgate_engine::Location;
use driftgate_eval::suite::{self, Suite};
use driftgate_model::outcome::Outcome;
use driftgate_system::child;
use tempfile::TempDir;

use super::RunOptions;
use super::attempt::{Ended, Job, Site};
use crate::commands::outcomes;
use crate::context::{Context, project_of};
use crate::output::text;

pub struct Bench {
    site: Site,
    parallel: usize,
    /// Holds the hooks' config, and the attempts' folders unless they are kept.
    _scratch: TempDir,
}

struct State<'a> {
    api: &'a mut dyn Api,
    waiting: std::vec::IntoIter<Job<'a>>,
    done: Vec<Outcome>,
}

impl Bench {
    pub fn new(context: &Context, suite: &Suite, options: &RunOptions) -> Result<Self> {
        let scratch = tempfile::Builder::new()
            .prefix("driftgate-suite-")
            .tempdir()
            .context("cannot create a temporary folder")?;
        let config = scratch.path().join("config.toml");
        std::fs::write(&config, suite::config_for(&context.config, suite))?;
        let folder = options.keep.as_deref().unwrap_or(scratch.path());
        let folder = std::fs::create_dir_all(folder)
            .and_then(|()| folder.canonicalize())
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let file = context.store.file().map(std::fs::canonicalize).transpose()?;
        let store = file.map_or_else(|| context.store.clone(), Location::File);
        let site = Site {
            context: Context::with(store, Config::from_file(&config)?, Some(&config))?,
            exclude: suite.exclude.clone(),
            project: options.project.clone().or_else(|| project_of(&suite.folder)),
            folder,
            keeps: options.keep.is_some(),
            interrupted: child::interruption()?,
        };
        let parallel = options.parallel.or(suite.parallel).map_or(1, NonZero::get);
        Ok(Self { site, parallel, _scratch: scratch })
    }

    /// Runs, in order, the jobs that have no grade in `done`, and starts no more once `is_enough` holds.
    /// Returns all the outcomes.
    pub fn work<'a>(
        &self,
        api: &'a mut dyn Api,
        mut jobs: Vec<Job<'a>>,
        mut done: Vec<Outcome>,
        is_enough: impl Fn(&[Outcome]) -> bool + Sync,
    ) -> Result<Vec<Outcome>> {
        let total = jobs.len();
        done.retain(|outcome| outcome.passed.is_some());
        jobs.retain(|job| !done.iter().any(|outcome| job.gave(outcome)));
        if !done.is_empty() {
            tracing::info!(
                "taking up the last run with {} of {total} attempts done; --fresh starts again",
                done.len()
            );
        }
        let workers = self.parallel.min(jobs.len());
        let state = Mutex::new(State { api, waiting: jobs.into_iter(), done });
        let lock = || state.lock().map_err(|_| anyhow!("another attempt has crashed"));
        let next = || {
            let mut state = lock()?;
            anyhow::Ok(if is_enough(&state.done) { None } else { state.waiting.next() })
        };
        let work = || -> Result<()> {
            while let Some(job) = next()? {
                let Some(Ended { outcome, last_words }) = self.site.attempt(&job)? else { break };
                let mut state = lock()?;
                let outcome = suite::record_attempt(state.api, outcome)?;
                let line = progress_line(&job, &outcome, last_words);
                state.done.push(outcome);
                tracing::info!("[{}/{total}] {line}", state.done.len());
            }
            Ok(())
        };
        let stop = |_: &anyhow::Error| self.site.interrupted.store(true, Ordering::Relaxed);
        std::thread::scope(|scope| {
            let workers: Vec<_> =
                (0..workers).map(|_| scope.spawn(|| work().inspect_err(stop))).collect();
            workers.into_iter().try_for_each(|worker| {
                worker.join().map_err(|_| anyhow!("an attempt has crashed"))?
            })
        })?;
        let done = std::mem::take(&mut lock()?.done);
        ensure!(
            done.len() == total || is_enough(&done),
            "interrupted with {} of {total} attempts done; the same command takes the run up from there",
            done.len()
        );
        Ok(done)
    }
}

fn progress_line(job: &Job, outcome: &Outcome, last_words: Option<String>) -> String {
    let arm = job.run.paired.as_ref().map(|_| format!(", {}", job.run.arm)).unwrap_or_default();
    let mut line =
        format!("{}, repeat {}{arm}: {}", job.task.name, job.repeat, outcomes::result(outcome));
    if let Some(note) = &outcome.note {
        line += &format!(": {note}");
        line.extend(last_words.map(|words| format!(" ({words})")));
    }
    text::clean(&line)
}
