//! Runs the deterministic checks, cheapest first, and fails only on errors that are not in the snapshot.

mod inventory;
mod known;
mod probe;

use std::path::{Path, PathBuf};
use std::time::Instant;

use driftgate_analysis::reduce::test_output::shows_tests;
use driftgate_collector::diagnostics::Diagnostic;
use driftgate_model::finding::Verdict;
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

use self::inventory::Inventory;
use self::known::Known;
use self::probe::Observed;
use crate::work::{Latest, PREFLIGHTS, Work};
use driftgate_api::documents::Documents;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Result};
use driftgate_config::{Config, Probe, Step};

const SNAPSHOTS: Documents<Snapshot> = Documents::of(DocumentKind::Snapshots);

/// The result of running the pre-flight steps.
#[derive(Debug, Serialize)]
pub struct PreflightReport {
    /// The verdict of the worst step. Taking a snapshot always passes.
    pub verdict: Verdict,
    /// When the snapshot of known errors was taken. Null if there is none.
    pub snapshot_at: Option<Time>,
    /// The result of each step.
    pub steps: Vec<StepReport>,
}

/// The result of one pre-flight step.
#[derive(Debug, Serialize)]
pub struct StepReport {
    /// The step's name.
    pub name: String,
    /// The step's command, or a description of its search. Empty if the step has changed since the snapshot.
    pub command: String,
    /// Whether the step passed.
    pub result: StepResult,
    /// Why the step has this result, in a few words.
    pub message: String,
    /// The step's exit code. Null if it did not run to its end.
    pub exit_code: Option<u8>,
    /// How long the step took, in seconds.
    pub duration_s: f64,
    /// The end of the step's output, which is shown but never stored.
    pub output: String,
    /// How many of the step's errors are in the snapshot too.
    pub known_errors: usize,
    /// The errors that the snapshot does not have.
    pub new_errors: Vec<Diagnostic>,
}

/// How a pre-flight step ended. The results are ordered from worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepResult {
    /// The step has a new error, or it exited with a failure that the snapshot does not have.
    Fail,
    /// The step could not run, has changed since the snapshot, or failed in a way that may hide new errors.
    Undecided,
    /// The step was not run, because a cheaper one had failed.
    Skipped,
    /// The step has no new error.
    Pass,
}

/// Each step's results from before the work began.
#[derive(Serialize, Deserialize)]
struct Snapshot {
    time: Time,
    steps: Vec<Before>,
}

#[derive(Serialize, Deserialize)]
struct Before {
    name: String,
    /// The digest of the step's command or search pattern.
    probe: String,
    exit_code: u8,
    duration_s: f64,
    errors: Vec<Known>,
    /// The step's tests, if it ran any.
    #[serde(default)]
    tests: Option<Inventory>,
}

/// Runs every step, and stores its errors as known. It fails, and stores nothing, unless every step can run.
pub fn snapshot(api: &mut dyn Api, work: &Work, now: Time) -> Result<PreflightReport> {
    let config = api.config().clone();
    let (folder, mut steps, mut reports) = (steps_folder(&config, work)?, Vec::new(), Vec::new());
    for step in &config.preflight {
        let (observed, mut report) = observe(&config, work, step, &folder)?;
        let observed = observed.map_err(|cause| {
            Error::Invalid(format!("the step `{}` {cause}; no snapshot was taken", step.name))
        })?;
        (report.result, report.known_errors, report.message) =
            match (observed.errors.len(), observed.exit_code) {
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
            tests: (observed.reported.is_some() || shows_tests(&observed.output))
                .then(|| Inventory::take(&observed.output, observed.reported, &folder)),
        });
        reports.push(report);
    }
    SNAPSHOTS.put(api, work.key(), &Snapshot { time: now, steps })?;
    Ok(PreflightReport { verdict: Verdict::Pass, snapshot_at: Some(now), steps: reports })
}

/// Runs the steps against the snapshot, cheapest first. It stops at the first failure unless it `runs_all`.
pub fn check(api: &mut dyn Api, work: &Work, runs_all: bool, now: Time) -> Result<PreflightReport> {
    let config = api.config().clone();
    let (folder, snapshot) = (steps_folder(&config, work)?, snapshot_for(api, work)?);
    let earlier = snapshot.as_ref().map_or(&[][..], |snapshot| &snapshot.steps);
    let before = |step: &Step| earlier.iter().find(|before| before.name == step.name);
    let cost = |step: &Step| match step.probe {
        Probe::Search { .. } => 0.0,
        Probe::Command { .. } => before(step).map_or(f64::INFINITY, |before| before.duration_s),
    };
    let mut steps: Vec<&Step> = config.preflight.iter().collect();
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
    for step in
        steps.iter().filter(|step| before(step).is_none_or(|before| before.probe == digest(step)))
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
        let (observed, mut report) = observe(&config, work, step, &folder)?;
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
    let message = worst.map(|worst| format!("at the step `{}`", worst.name)).unwrap_or_default();
    let last = Latest { time: now, verdict, message, tree: work.tree().ok().map(|tree| tree.id) };
    PREFLIGHTS.put(api, work.key(), &last)?;
    Ok(PreflightReport {
        verdict,
        snapshot_at: snapshot.map(|snapshot| snapshot.time),
        steps: reports,
    })
}

/// Whether pre-flight applies: a step is configured, or there is a snapshot.
pub(crate) fn has_preflight(api: &mut dyn Api, work: &Work) -> Result<bool> {
    Ok(!api.config().preflight.is_empty() || snapshot_for(api, work)?.is_some())
}

/// The latest pre-flight verdict, whether it was recorded for this task or for no task.
pub(crate) fn last_preflight(api: &mut dyn Api, work: &Work) -> Result<Option<Latest>> {
    let all =
        work.keys().into_iter().map(|key| PREFLIGHTS.get(api, &key)).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().max_by_key(|last| last.time))
}

fn snapshot_for(api: &mut dyn Api, work: &Work) -> Result<Option<Snapshot>> {
    work.keys().into_iter().find_map(|key| SNAPSHOTS.get(api, &key).transpose()).transpose()
}

fn steps_folder(config: &Config, work: &Work) -> Result<PathBuf> {
    let steps = &config.preflight;
    if steps.is_empty() {
        return Err(Error::Invalid("no pre-flight step is configured; add a [[preflight]] table with a `name` and a `command` to driftgate.toml".to_owned()));
    }
    driftgate_config::distinct("pre-flight steps", steps.iter().map(|step| &step.name))?;
    Ok(config.folder.clone().unwrap_or(work.folder.clone()))
}

/// Runs one step. The inner error says why the step could not run. The report is `Undecided` until
/// the caller judges it.
fn observe(
    config: &Config,
    work: &Work,
    step: &Step,
    folder: &Path,
) -> Result<(std::result::Result<Observed, String>, StepReport)> {
    tracing::info!("running {}", step.name);
    let (start, left_out) = (
        Instant::now(),
        [
            work.store_files.clone(),
            config.origin.files().filter_map(|file| file.canonicalize().ok()).collect(),
        ]
        .concat(),
    );
    let observed = probe::run(step, folder, &left_out)?;
    let mut report =
        StepReport::unrun(&step.name, probe::describe(&step.probe), StepResult::Undecided, "");
    report.duration_s = start.elapsed().as_millis() as f64 / 1e3;
    if let Ok(observed) = &observed {
        (report.exit_code, report.output) = (Some(observed.exit_code), observed.end_of_output());
    }
    Ok((observed, report))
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
        Observed { exit_code, errors, early_stop, reported, output }: Observed,
        before: Option<&Before>,
        folder: &Path,
    ) {
        let (exit_before, known) =
            before.map_or((0, &[][..]), |before| (before.exit_code, &before.errors));
        self.new_errors = known::lacks(known, &errors, folder);
        self.known_errors = errors.len() - self.new_errors.len();
        if let Some(tests) = before.and_then(|before| before.tests.as_ref()) {
            let now = Inventory::take(&output, reported, folder);
            // A run that stopped early reports too few tests, so its counts are not compared.
            let is_whole = early_stop.is_none()
                && self.new_errors.is_empty()
                && (exit_code == 0 || exit_code == exit_before);
            self.new_errors.extend(tests.losses(&now, is_whole));
        }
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
