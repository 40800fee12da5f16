//! Runs the deterministic checks, cheapest first, and fails only on errors that a snapshot lacks.

mod known;
mod probe;

use std::path::{Path, PathBuf};
use std::time::Instant;

use driftgate_collector::diagnostics::Diagnostic;
use driftgate_model::finding::Verdict;
use driftgate_model::{Digest, Time};
use driftgate_store::Collection;
use driftgate_system::git::Tree;
use serde::{Deserialize, Serialize};

use self::known::Known;
use self::probe::Observed;
use crate::baselines::to_json;
use crate::config::{Probe, Step};
use crate::{Engine, Error, Result};

/// Where the work is, and what it is for.
#[derive(Debug, Clone)]
pub struct Work {
    pub folder: PathBuf,
    pub project: Option<String>,
    pub task: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub snapshot_at: Option<Time>,
    pub steps: Vec<StepReport>,
}

#[derive(Debug, Serialize)]
pub struct StepReport {
    pub name: String,
    pub command: String,
    pub result: StepResult,
    pub message: String,
    pub exit_code: Option<u8>,
    pub duration_s: f64,
    /// The end of what it printed, which is shown and never stored.
    pub output: String,
    pub known_errors: usize,
    pub new_errors: Vec<Diagnostic>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepResult {
    Fail,
    Undecided,
    Skipped,
    Pass,
}

/// It is stored as JSON, as is [`Last`], so their fields never change their meaning.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    time: Time,
    steps: Vec<Before>,
}

#[derive(Serialize, Deserialize)]
struct Before {
    name: String,
    /// The digest of its command or pattern.
    probe: String,
    exit_code: u8,
    duration_s: f64,
    errors: Vec<Known>,
}

/// The latest verdict on some work.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Last {
    pub time: Time,
    pub verdict: Verdict,
    pub message: String,
    /// The files that it was for, in a git repository.
    pub tree: Option<String>,
}

impl Work {
    /// A task's name may be reused in another project, and a caller over the API knows no folder.
    fn keys(&self) -> impl Iterator<Item = String> {
        [
            self.task.as_ref().map(|task| to_json(&(task, &self.project))),
            Some(to_json(&((), &self.project))),
        ]
        .into_iter()
        .flatten()
    }

    pub(crate) fn key(&self) -> String {
        self.keys().next().unwrap_or_default()
    }
}

impl Engine {
    /// It fails, and stores nothing, unless every step can run.
    pub fn snapshot(&mut self, work: &Work, now: Time) -> Result<Report> {
        let (folder, mut steps, mut reports) = (self.steps_folder(work)?, Vec::new(), Vec::new());
        for step in &self.config.preflight {
            let (observed, mut report) = self.observe(step, &folder)?;
            let observed = observed.map_err(|cause| {
                Error::Invalid(format!("the step `{}` {cause}; no snapshot was taken", step.name))
            })?;
            (report.result, report.known_errors, report.message) = match (
                observed.errors.len(),
                observed.exit_code,
            ) {
                (0, 0) => (StepResult::Pass, 0, "no error".to_owned()),
                (0, _) => (
                    StepResult::Undecided,
                    0,
                    "it fails with no error that can be read, so it will pass only by exiting 0"
                        .to_owned(),
                ),
                (count, _) => (StepResult::Pass, count, format!("{count} known from now on")),
            };
            steps.push(Before {
                name: step.name.clone(),
                probe: digest(step),
                exit_code: observed.exit_code,
                duration_s: report.duration_s,
                errors: known::of(&observed.errors, &folder),
            });
            reports.push(report);
        }
        self.shelve(Collection::Snapshots, work.key(), &Snapshot { time: now, steps })?;
        Ok(Report { verdict: Verdict::Pass, snapshot_at: Some(now), steps: reports })
    }

    /// It stops at the first step that fails, unless it `runs_all`.
    pub fn preflight(&mut self, work: &Work, runs_all: bool, now: Time) -> Result<Report> {
        let (folder, snapshot) = (self.steps_folder(work)?, self.snapshot_for(work)?);
        let earlier = snapshot.as_ref().map_or(&[][..], |snapshot| &snapshot.steps);
        let before = |step: &Step| earlier.iter().find(|before| before.name == step.name);
        let cost = |step: &Step| match step.probe {
            Probe::Search { .. } => 0.0,
            Probe::Command { .. } => before(step).map_or(f64::INFINITY, |before| before.duration_s),
        };
        let mut steps: Vec<&Step> = self.config.preflight.iter().collect();
        steps.sort_by(|a, b| cost(a).total_cmp(&cost(b)));

        // The agent may be able to edit the config, and must not pass by dropping or softening a step.
        let is_changed = |before: &&Before| {
            !steps.iter().any(|step| step.name == before.name && digest(step) == before.probe)
        };
        let changed = |before: &Before| {
            StepReport::unrun(
                &before.name,
                String::new(),
                StepResult::Undecided,
                "it has been changed or removed since the snapshot; take a new one",
            )
        };
        let mut reports: Vec<StepReport> = earlier.iter().filter(is_changed).map(changed).collect();
        for step in steps
            .iter()
            .filter(|step| before(step).is_none_or(|before| before.probe == digest(step)))
        {
            if !runs_all && reports.iter().any(|report| report.result == StepResult::Fail) {
                reports.push(StepReport::unrun(
                    &step.name,
                    probe::describe(&step.probe),
                    StepResult::Skipped,
                    "a cheaper step has failed",
                ));
                continue;
            }
            let (observed, mut report) = self.observe(step, &folder)?;
            match observed {
                Ok(observed) => report.judge(observed, before(step), &folder),
                Err(cause) => report.message = format!("it {cause}"),
            }
            reports.push(report);
        }
        let worst = reports.iter().min_by_key(|report| report.result);
        let verdict = match worst.map(|worst| worst.result) {
            Some(StepResult::Pass) => Verdict::Pass,
            Some(StepResult::Fail) => Verdict::Degraded,
            _ => Verdict::Undecided,
        };
        let message =
            worst.map(|worst| format!("at the step `{}`", worst.name)).unwrap_or_default();
        let last = Last {
            time: now,
            verdict,
            message,
            tree: self.tree(&work.folder).ok().map(|tree| tree.id),
        };
        self.shelve(Collection::Preflights, work.key(), &last)?;
        Ok(Report { verdict, snapshot_at: snapshot.map(|snapshot| snapshot.time), steps: reports })
    }

    /// Whether there is anything that has to pass.
    pub(crate) fn has_preflight(&self, work: &Work) -> Result<bool> {
        Ok(!self.config.preflight.is_empty() || self.snapshot_for(work)?.is_some())
    }

    /// The newer of the task's own and the one made for no task.
    pub(crate) fn last_preflight(&self, work: &Work) -> Result<Option<Last>> {
        let all = work
            .keys()
            .map(|key| self.shelved::<Last>(Collection::Preflights, &key))
            .collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().flatten().max_by_key(|last| last.time))
    }

    /// The working copy, without the store if that is in it.
    pub(crate) fn tree(&self, folder: &Path) -> Result<Tree> {
        Tree::of(folder, &self.own_files()).map_err(Error::Invalid)
    }

    fn snapshot_for(&self, work: &Work) -> Result<Option<Snapshot>> {
        work.keys()
            .find_map(|key| self.shelved(Collection::Snapshots, &key).transpose())
            .transpose()
    }

    fn steps_folder(&self, work: &Work) -> Result<PathBuf> {
        let steps = &self.config.preflight;
        if steps.is_empty() {
            return Err(Error::Invalid("no pre-flight step is configured; add a [[preflight]] table with a `name` and a `command` to driftgate.toml".to_owned()));
        }
        crate::config::distinct("pre-flight steps", steps.iter().map(|step| &step.name))?;
        Ok(self.config.folder.clone().unwrap_or(work.folder.clone()))
    }

    /// The inner error says why it could not run. The report is undecided as yet.
    fn observe(
        &self,
        step: &Step,
        folder: &Path,
    ) -> Result<(std::result::Result<Observed, String>, StepReport)> {
        tracing::info!("running {}", step.name);
        let (start, left_out) = (
            Instant::now(),
            [
                self.own_files(),
                self.config.origin.files().filter_map(|file| file.canonicalize().ok()).collect(),
            ]
            .concat(),
        );
        let observed = probe::run(step, folder, &left_out)?;
        let mut report =
            StepReport::unrun(&step.name, probe::describe(&step.probe), StepResult::Undecided, "");
        report.duration_s = start.elapsed().as_millis() as f64 / 1e3;
        if let Ok(observed) = &observed {
            (report.exit_code, report.output) =
                (Some(observed.exit_code), observed.end_of_output());
        }
        Ok((observed, report))
    }
}

fn digest(step: &Step) -> String {
    Digest::of(probe::describe(&step.probe)).to_string()
}

impl StepReport {
    fn unrun(name: &str, command: String, result: StepResult, message: &str) -> Self {
        Self {
            name: name.to_owned(),
            command,
            result,
            message: message.to_owned(),
            exit_code: None,
            duration_s: 0.0,
            output: String::new(),
            known_errors: 0,
            new_errors: Vec::new(),
        }
    }

    fn judge(
        &mut self,
        Observed { exit_code, errors, early_stop, .. }: Observed,
        before: Option<&Before>,
        folder: &Path,
    ) {
        let (exit_before, known) =
            before.map_or((0, &[][..]), |before| (before.exit_code, &before.errors));
        self.new_errors = known::lacks(known, &errors, folder);
        self.known_errors = errors.len() - self.new_errors.len();
        let tally = format!("{} new, {} known", self.new_errors.len(), self.known_errors);
        (self.result, self.message) = match exit_code {
            _ if !self.new_errors.is_empty() => (StepResult::Fail, tally),
            0 => (StepResult::Pass, tally),
            _ if exit_before == 0 => (StepResult::Fail, format!("it exited {exit_code}")),
            _ if errors.is_empty() => (
                StepResult::Undecided,
                format!(
                    "it exited {exit_code} with no error that can be read, and failed in the snapshot too"
                ),
            ),
            _ if exit_code != exit_before => (
                StepResult::Undecided,
                format!(
                    "it exited {exit_code} and not {exit_before}, so it may have stopped early"
                ),
            ),
            _ => (StepResult::Pass, tally),
        };
        if let (StepResult::Pass, Some(cause)) =
            (self.result, early_stop.filter(|_| !errors.is_empty()))
        {
            self.result = StepResult::Undecided;
            self.message = format!("a known error may hide new ones: {cause}");
        }
    }
}
