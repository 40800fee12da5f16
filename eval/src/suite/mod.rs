//! Keeps track of a suite's runs, and judges one that has ended.

mod claim;
mod file;

use driftgate_analysis::metrics::format_judged;
use std::path::Path;

use driftgate_detectors::assertions::{PortableAssertion, Status};
use driftgate_detectors::compare::{self, Arm, MetricChange};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Time};
use serde::{Deserialize, Serialize};

pub use self::claim::Claim;
pub use self::file::{Suite, Task};
use crate::compare::sessions_of;
use driftgate_api::check::Checked;
use driftgate_api::documents::Documents;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Result};

const RUNS: Documents<SuiteRun> = Documents::of(DocumentKind::SuiteRuns);

/// How many earlier runs a run is compared with.
const BASELINE_RUNS: usize = 5;
/// The chance of a false alarm in a run, from the pass rate and again from all metrics together.
const RISK: f64 = 0.005;
const DECLINES: usize = 3;

/// One run of a suite. It is stored as JSON, so its fields never change their meaning.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteRun {
    /// The run's id, which also starts the name of each of its repeats.
    pub id: String,
    /// The suite's name.
    pub suite: String,
    /// The arm that the run's outcomes are recorded under.
    pub arm: String,
    /// How many times each task is run.
    pub repeats: usize,
    /// The commit that was tested, if it is known.
    pub commit: Option<String>,
    /// When the run started.
    pub started_at: Time,
    /// The digest of the suite's file.
    digest: String,
    /// The run's verdict. Null until the run has ended.
    pub verdict: Option<Verdict>,
    /// The pass rate, from 0 to 1. Null until the run has ended, or if no attempt was graded.
    pub rate: Option<f64>,
    /// Whether the run was accepted as the new normal. Later runs are not compared with any run before it.
    pub accepted: bool,
    /// The messages of the run's reasons, without the warnings.
    #[serde(default)]
    pub faults: Vec<String>,
}

/// The verdict on a suite run that has ended, with its evidence.
#[derive(Debug, Serialize)]
pub struct SuiteReport {
    /// The worst verdict among the reasons, or a pass if there are none.
    pub verdict: Verdict,
    /// The failures and warnings that were found.
    pub reasons: Vec<Reason>,
    /// The run, as it is stored.
    pub run: SuiteRun,
    /// The lowest pass rate with which the run passes, from 0 to 1.
    pub min_pass_rate: f64,
    /// The run's pass rate and other totals.
    #[serde(flatten)]
    pub figures: Arm,
    /// How many earlier runs this one was compared with.
    pub earlier_runs: usize,
    /// How the sessions' metrics differ from those of the earlier runs.
    pub metrics: Vec<MetricChange>,
    /// Each assertion's answer for each session.
    pub assertions: Vec<Checked>,
    /// The outcome of each attempt.
    pub outcomes: Vec<Outcome>,
}

/// One failure or warning in a suite run.
#[derive(Debug, Serialize)]
pub struct Reason {
    /// `pass-rate`, `ungraded`, `assertion`, `no-session`, `drift` or `trend`.
    pub rule: &'static str,
    /// The verdict that this reason gives the run. A reason whose verdict is a pass is only a warning.
    pub verdict: Verdict,
    /// What was found, in a sentence or two.
    pub message: String,
    /// The assertion or the metric that it is about.
    pub about: Option<String>,
}

impl Reason {
    /// Its rule, with the assertion or the metric that it is about.
    pub fn subject(&self) -> String {
        self.about.as_ref().map_or(self.rule.to_owned(), |name| format!("{}: {name}", self.rule))
    }
}

impl SuiteRun {
    /// A run that starts at `now` and has no verdict yet.
    pub fn new(
        suite: &Suite,
        arm: String,
        repeats: usize,
        commit: Option<String>,
        now: Time,
    ) -> Self {
        let id =
            Digest::of(&suite.name).and(&arm).and_number(now.0 as u64).to_string()[..8].to_owned();
        Self {
            id,
            suite: suite.name.clone(),
            arm,
            repeats,
            commit,
            started_at: now,
            digest: suite.digest.to_string(),
            verdict: None,
            rate: None,
            accepted: false,
            faults: Vec::new(),
        }
    }

    /// The name of a repeat, from 1, among all of the arm's.
    pub fn repeat(&self, number: usize) -> String {
        format!("{}/{number}", self.id)
    }

    fn has(&self, outcome: &Outcome) -> bool {
        outcome.repeat.split('/').next() == Some(&self.id)
    }
}

/// Starts `wanted`, or resumes the arm's last run if that is the same and was interrupted. Returns the run,
/// the outcomes that it has already, and its lock, which is a file beside `store`.
pub fn begin_run(
    api: &mut dyn Api,
    wanted: SuiteRun,
    may_resume: bool,
    store: &Path,
) -> Result<(SuiteRun, Vec<Outcome>, Claim)> {
    let last = runs(api, Some(&wanted.suite))?.into_iter().rfind(|run| run.arm == wanted.arm);
    let is_same = |run: &SuiteRun| {
        may_resume
            && run.verdict.is_none()
            && (run.repeats, &run.digest, &run.commit)
                == (wanted.repeats, &wanted.digest, &wanted.commit)
    };
    let mut claimed = last
        .filter(is_same)
        .into_iter()
        .chain([wanted])
        .filter_map(|run| Some((Claim::of(store, &run.id).transpose()?, run)));
    let cannot_lock = |cause: &dyn std::fmt::Display| {
        Error::Invalid(format!("cannot lock a file beside {}: {cause}", store.display()))
    };
    let (claim, run) = claimed.next().ok_or_else(|| cannot_lock(&"another process holds it"))?;
    let claim = claim.map_err(|error| cannot_lock(&error))?;
    RUNS.put(api, run.id.clone(), &run)?;
    let done = outcomes_of(api, &[&run])?;
    Ok((run, done, claim))
}

/// The config for a suite's hooks. They halt nothing for drift, which would bias the arms against each other.
pub fn config_for(config: &driftgate_config::Config, suite: &Suite) -> String {
    config.for_attempts(&suite.assertion_tables)
}

/// Ties an attempt's outcome to its sessions, and stores it.
pub fn record_attempt(api: &mut dyn Api, mut outcome: Outcome) -> Result<Outcome> {
    let run_id = outcome.run_id.clone().unwrap_or_default();
    let keys = api.sessions_of_run(run_id.clone())?;
    api.finish(keys)?;
    let mut sessions = api.sessions_named(Vec::new(), vec![run_id])?;
    sessions.sort_by(|a, b| b.tool_calls().total_cmp(&a.tool_calls()));
    outcome.session_id = sessions.first().map(|session| session.key.id.clone());
    outcome.cost_usd = sessions
        .iter()
        .map(|session| session.readings.whole_value("cost_usd"))
        .reduce(|a, b| Some(a? + b?))
        .flatten();
    let is_reused = |other: &Outcome| {
        other.session_id.is_some()
            && other.session_id == outcome.session_id
            && other.key() != outcome.key()
    };
    if api.outcomes(None)?.iter().any(is_reused) {
        return Err(Error::Invalid(format!(
            "the agent has used the session id `{}` in an earlier attempt, so the two cannot be told apart; give each run its own",
            outcome.session_id.unwrap_or_default()
        )));
    }
    api.record_outcomes(vec![(String::new(), outcome.clone())], true)?;
    Ok(outcome)
}

/// Judges a finished run by its pass rate, its assertions and earlier runs, and stores the verdict.
pub fn conclude_run(
    api: &mut dyn Api,
    mut run: SuiteRun,
    suite: &Suite,
    min_pass_rate: f64,
) -> Result<SuiteReport> {
    let outcomes = outcomes_of(api, &[&run])?;
    let (sessions, mut reasons) = (sessions_of(api, &outcomes)?, Vec::new());
    let mut figures = Arm::of(&outcomes, &[], None);
    figures.sessions = sessions.len();
    let mut say = |rule, about: Option<&str>, verdict, message| {
        reasons.push(Reason { rule, verdict, message, about: about.map(str::to_owned) })
    };
    let percent = |rate: f64| format!("{}%", (1e3 * rate).round() / 10.0);

    if let Some(rate) = figures.rate.filter(|rate| *rate < min_pass_rate - 1e-9) {
        say(
            "pass-rate",
            None,
            Verdict::Degraded,
            format!("The pass rate, {}, is below {}.", percent(rate), percent(min_pass_rate)),
        );
    }
    if !figures.ungraded.is_empty() {
        say(
            "ungraded",
            None,
            Verdict::Undecided,
            format!(
                "{} of {} attempts could not be graded.",
                figures.ungraded.len(),
                outcomes.len()
            ),
        );
    }
    let wanted = [api.config().assertions.clone(), suite.assertions.clone()].concat();
    let keys = sessions.iter().map(|session| session.key.clone()).collect();
    let further = suite.assertions.iter().cloned().map(PortableAssertion).collect();
    let assertions = api.check_assertions(keys, further)?;
    for (assertion, (status, verdict, word)) in wanted.iter().flat_map(|it| {
        [
            (Status::Broken, Verdict::Degraded, "broken"),
            (Status::Undecided, Verdict::Undecided, "undecided"),
        ]
        .map(|kind| (it, kind))
    }) {
        let own: Vec<&Checked> = assertions
            .iter()
            .filter(|checked| checked.name == assertion.name && checked.answer.status == status)
            .collect();
        if let Some(Checked { name, session_id, answer, .. }) = own.first() {
            say(
                "assertion",
                Some(name),
                verdict,
                format!(
                    "The assertion `{name}` is {word} in {} of {} sessions. In {session_id}, {}.",
                    own.len(),
                    sessions.len(),
                    answer.message
                ),
            );
        }
    }
    let unseen = outcomes
        .iter()
        .filter(|outcome| outcome.session_id.is_none() && outcome.passed.is_some())
        .count();
    if unseen > 0 {
        let verdict = if wanted.is_empty() { Verdict::Pass } else { Verdict::Undecided };
        say(
            "no-session",
            None,
            verdict,
            format!(
                "In {unseen} of {} attempts the gate saw no session, so only the grader judged them.",
                outcomes.len()
            ),
        );
    }

    let mut past = runs(api, Some(&run.suite))?;
    past.retain(|other| other.verdict.is_some());
    let own: Vec<&SuiteRun> = past.iter().filter(|other| other.arm == run.arm).collect();
    let baseline = if run.accepted {
        Vec::new()
    } else {
        [own.clone(), past.iter().collect()]
            .into_iter()
            .map(baseline)
            .find(|runs| !runs.is_empty())
            .unwrap_or_default()
    };
    let earlier = outcomes_of(api, &baseline)?;
    let before = Arm::of(&earlier, &[], None);
    if let Some((before, now)) =
        before.rate.zip(figures.rate).filter(|_| compare::chance_of_fall(&before, &figures) < RISK)
    {
        say(
            "drift",
            None,
            Verdict::Degraded,
            format!(
                "The pass rate fell from {} to {} against earlier runs.",
                percent(before),
                percent(now)
            ),
        );
    }
    let metrics = compare::metric_changes(
        [&sessions_of(api, &earlier)?, &sessions],
        &api.config().detection,
        2.0 * RISK,
    );
    for change in metrics
        .iter()
        .filter(|change| change.movement == compare::Movement::Worse && change.metric != "pass")
    {
        let [before, now] =
            [change.base, change.candidate].map(|value| format_judged(change.metric, value));
        say(
            "drift",
            Some(change.metric),
            if change.blocks { Verdict::Degraded } else { Verdict::Pass },
            format!("{} went from {before} to {now} against earlier runs.", change.metric),
        );
    }
    let rates: Vec<f64> = own.iter().filter_map(|other| other.rate).chain(figures.rate).collect();
    if let Some(last) = rates
        .last_chunk::<{ DECLINES + 1 }>()
        .filter(|last| last.is_sorted_by(|a, b| *a > b + 1e-9))
    {
        say(
            "trend",
            None,
            Verdict::Pass,
            format!(
                "The pass rate has declined in three runs in a row: {}.",
                last.map(percent).join(", ")
            ),
        );
    }

    let has = |verdict| reasons.iter().any(|reason| reason.verdict == verdict);
    let verdict = [Verdict::Degraded, Verdict::Undecided]
        .into_iter()
        .find(|verdict| has(*verdict))
        .unwrap_or(Verdict::Pass);
    run.faults = reasons
        .iter()
        .filter(|reason| reason.verdict != Verdict::Pass)
        .map(|reason| reason.message.clone())
        .collect();
    (run.verdict, run.rate) = (Some(verdict), figures.rate);
    RUNS.put(api, run.id.clone(), &run)?;
    Ok(SuiteReport {
        verdict,
        reasons,
        earlier_runs: baseline.len(),
        run,
        min_pass_rate,
        figures,
        metrics,
        assertions,
        outcomes,
    })
}

/// The runs of one suite or of all, oldest first.
pub fn runs(api: &mut dyn Api, suite: Option<&str>) -> Result<Vec<SuiteRun>> {
    let mut runs = RUNS.under(api, "")?;
    runs.retain(|run| suite.is_none_or(|suite| run.suite == suite));
    runs.sort_by_key(|run| run.started_at);
    Ok(runs)
}

fn outcomes_of(api: &mut dyn Api, runs: &[&SuiteRun]) -> Result<Vec<Outcome>> {
    let mut all = Vec::new();
    for run in runs {
        all.extend(api.outcomes(Some(run.arm.clone()))?.into_iter().filter(|it| run.has(it)));
    }
    Ok(all)
}

/// Picks the earlier runs to compare with. Failed runs stay out, so that a long decline never becomes the
/// norm.
fn baseline(mut runs: Vec<&SuiteRun>) -> Vec<&SuiteRun> {
    runs.drain(..runs.iter().rposition(|run| run.accepted).unwrap_or(0));
    runs.retain(|run| {
        run.rate.is_some() && (run.accepted || run.verdict != Some(Verdict::Degraded))
    });
    runs.split_off(runs.len().saturating_sub(BASELINE_RUNS))
}
