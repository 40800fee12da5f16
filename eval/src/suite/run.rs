//! Keeps track of a suite's runs, and of the outcomes of their attempts.

use std::collections::BTreeSet;
use std::path::Path;

use driftgate_api::documents::Documents;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Result};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session, Time, text};
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::definition::Definition;
use super::file::Suite;

const RUNS: Documents<SuiteRun> = Documents::of(DocumentKind::SuiteRuns);

/// One run of a suite. It is stored as JSON, so its fields never change their meaning.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct SuiteRun {
    /// The run's id, which also starts the name of each of its repeats.
    pub id: String,
    /// The suite's name.
    pub suite: String,
    /// The arm that the run's outcomes are recorded under.
    pub arm: String,
    /// How many times each task is run. For a paired run, this is the maximum.
    pub repeats: usize,
    /// The commit that was tested, if it is known.
    pub commit: Option<String>,
    /// When the run started.
    pub started_at: Time,
    /// The digest of the suite's file.
    pub(super) digest: String,
    /// The run's verdict. Null until the run has ended.
    pub verdict: Option<Verdict>,
    /// The pass rate, from 0 to 1. Null until the run has ended, or if no attempt was graded.
    pub rate: Option<f64>,
    /// Whether the run was accepted as the new normal. Later runs are not compared with any run before it.
    pub accepted: bool,
    /// The messages of the run's reasons, without the warnings.
    #[serde(default)]
    pub faults: Vec<String>,
    /// The changes to the suite that left the run undecided.
    #[serde(default)]
    pub changed: Vec<String>,
    /// Whether the run failed only the default floor that applies without a history. It still joins the history.
    #[serde(default)]
    pub starts_history: bool,
    /// Set if the run is one half of a sequential comparison with another arm.
    #[serde(default)]
    pub paired: Option<Pairing>,
    /// What the suite asked and how it graded. It is `None` for runs stored by driftgate's first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) definition: Option<Definition>,
}

/// What ties the two runs of a sequential comparison together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    /// The id of the other arm's run.
    pub with: String,
    /// Whether this run is the base's.
    pub is_base: bool,
    /// The comparison stops if the arms are shown to differ by less than this.
    pub margin: f64,
    /// The comparison stops once both arms together have cost this many US dollars.
    pub budget_usd: Option<f64>,
}

impl SuiteRun {
    /// A run that starts at `now` and has no verdict yet.
    pub fn new(api: &dyn Api, suite: &Suite, arm: &str, repeats: usize, now: Time) -> Self {
        let id = Digest::of(&suite.name).and(arm).and_number(now.0 as u64);
        Self {
            id: id.to_string()[..8].to_owned(),
            suite: suite.name.clone(),
            arm: arm.to_owned(),
            repeats,
            started_at: now,
            digest: suite.digest.to_string(),
            definition: Some(suite.definition(&api.config().assertions)),
            ..Self::default()
        }
    }

    /// The name of this run's repeat with this number (from 1), such as `1a2b3c4d/2`. It is unique across runs.
    pub fn repeat(&self, number: usize) -> String {
        format!("{}/{number}", self.id)
    }

    /// Whether an outcome is from this run.
    pub fn has(&self, outcome: &Outcome) -> bool {
        outcome.repeat.split('/').next() == Some(&self.id)
    }

    /// Whether the run can be part of a suite's history: it is unpaired, and has ended with a graded attempt.
    pub fn is_of_history(&self) -> bool {
        self.rate.is_some() && self.paired.is_none()
    }

    /// Whether the two runs had the same version of this task. That is assumed where it is not recorded.
    pub(crate) fn shares_task(&self, other: &Self, task: &str) -> bool {
        let both = self.definition.as_ref().zip(other.definition.as_ref());
        both.is_none_or(|(own, theirs)| own.tasks.get(task) == theirs.tasks.get(task))
    }

    /// Whether the two runs are of the same suite, arm and commit.
    pub(super) fn tests_the_same_as(&self, other: &Self) -> bool {
        (&self.arm, &self.digest, &self.commit, &self.definition)
            == (&other.arm, &other.digest, &other.commit, &other.definition)
    }

    /// Locks the run, using a lock file next to `store`. Returns `None` if another process is working on the run.
    pub(super) fn claim(&self, store: &Path) -> Result<Option<Claim>> {
        Claim::of(store, &self.id).map_err(|cause| {
            Error::Invalid(format!("cannot lock a file beside {}: {cause}", store.display()))
        })
    }

    /// Stores the run as it is now.
    pub(super) fn save(&self, api: &mut dyn Api) -> Result<()> {
        RUNS.put(api, self.id.clone(), self)
    }

    /// The outcomes that the run has recorded so far.
    pub fn outcomes(&self, api: &mut dyn Api) -> Result<Vec<Outcome>> {
        let mut outcomes = api.outcomes(Some(self.arm.clone()))?;
        outcomes.retain(|outcome| self.has(outcome));
        Ok(outcomes)
    }
}

/// Starts `wanted`, or resumes the arm's last run if that is the same and was interrupted. Returns the run
/// and its lock, which is a file beside `store`.
pub fn begin_run(
    api: &mut dyn Api,
    wanted: SuiteRun,
    may_resume: bool,
    store: &Path,
) -> Result<(SuiteRun, Option<Claim>)> {
    let last = runs(api, Some(&wanted.suite))?.into_iter().rfind(|run| run.arm == wanted.arm);
    let is_interrupted = |run: &SuiteRun| {
        run.verdict.is_none()
            && run.paired.is_none()
            && run.repeats == wanted.repeats
            && run.tests_the_same_as(&wanted)
    };
    if let Some(run) = last.filter(|run| may_resume && is_interrupted(run))
        && let Some(claim) = run.claim(store)?
    {
        return Ok((run, Some(claim)));
    }
    let claim = wanted.claim(store)?;
    wanted.save(api)?;
    Ok((wanted, claim))
}

/// Fails unless the arm `base` has results for this suite.
pub fn require_base(api: &mut dyn Api, suite: &str, base: &str) -> Result<()> {
    let runs = runs(api, Some(suite))?;
    let arms: BTreeSet<&str> =
        runs.iter().filter(|it| it.is_of_history()).map(|it| &*it.arm).collect();
    let others = match text::list(arms.iter().copied(), 6) {
        _ if arms.contains(base) => return Ok(()),
        none if none.is_empty() => "no arm has, so any history is lost".to_owned(),
        arms => format!("these have: {arms}"),
    };
    Err(Error::Invalid(format!("the base `{base}` has not run the suite `{suite}`; {others}")))
}

/// The runs of one suite or of all, oldest first.
pub fn runs(api: &mut dyn Api, suite: Option<&str>) -> Result<Vec<SuiteRun>> {
    let mut runs = RUNS.under(api, "")?;
    runs.retain(|run| suite.is_none_or(|suite| run.suite == suite));
    runs.sort_by_key(|run| run.started_at);
    Ok(runs)
}

/// Marks the sessions of an attempt as finished, and returns them, the one with the most tool calls first.
pub fn end_sessions(api: &mut dyn Api, run_id: &str) -> Result<Vec<Session>> {
    let keys = api.sessions_of_run(run_id.to_owned())?;
    api.finish(keys)?;
    let mut sessions = api.sessions_named(Vec::new(), vec![run_id.to_owned()])?;
    sessions.sort_by(|a, b| b.tool_calls().total_cmp(&a.tool_calls()));
    Ok(sessions)
}

/// Ties an attempt's outcome to its sessions, and stores it.
pub fn record_attempt(api: &mut dyn Api, mut outcome: Outcome) -> Result<Outcome> {
    let sessions = end_sessions(api, outcome.run_id.as_deref().unwrap_or_default())?;
    outcome.session_id = sessions.first().map(|session| session.key.id.clone());
    outcome.cost_usd = sessions
        .iter()
        .map(|session| session.readings.whole_value("cost_usd"))
        .reduce(|a, b| Some(a? + b?))
        .flatten();
    let is_reused =
        |other: &Outcome| other.session_id == outcome.session_id && other.key() != outcome.key();
    if let Some(id) = &outcome.session_id
        && api.outcomes(None)?.iter().any(is_reused)
    {
        return Err(Error::Invalid(format!(
            "the agent has used the session id `{id}` in an earlier attempt, so the two cannot be told apart; give each run its own"
        )));
    }
    api.record_outcomes(vec![(String::new(), outcome.clone())], true)?;
    Ok(outcome)
}

/// The sessions of the graded attempts among these outcomes, in the order in which they started.
/// Ungraded attempts are left out, as an outage says nothing about the agent.
pub(crate) fn graded_sessions(api: &mut dyn Api, outcomes: &[Outcome]) -> Result<Vec<Session>> {
    let graded = || outcomes.iter().filter(|outcome| outcome.passed.is_some());
    let ids = graded().filter_map(|outcome| outcome.session_id.clone()).collect();
    api.sessions_named(ids, graded().filter_map(|outcome| outcome.run_id.clone()).collect())
}
