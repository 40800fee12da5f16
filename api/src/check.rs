//! The request for a verdict, and the report that answers it.

use std::time::Duration;

use driftgate_analysis::diagnosis::FailureGroup;
use driftgate_config::Origin;
use driftgate_detectors::assertions::{Answer, PortableAssertion};
use driftgate_detectors::{Pin, Standing};
use driftgate_model::finding::{Cohort, Finding, Verdict};
use driftgate_model::ledger::Ruling;
use driftgate_model::{Session, SessionKey, Time, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;

/// A cohort that has been quiet for this long before the newest session is no longer judged, unless there is a `max_age`.
pub const ACTIVE_DAYS: u64 = 30;
/// A cohort whose newest judged session is older than this is too old to pass, unless there is a `max_age`.
pub const MAX_AGE_DAYS: u64 = 14;
/// The top problem is looked for in this many of the newest sessions.
pub const DIAGNOSED_SESSIONS: usize = 50;
/// The detector of the warning about one named session that is far past its limits.
pub const OUTLIER: &str = "outlier";

/// What to judge. The default is every recently active cohort.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckRequest {
    /// Which cohorts or sessions it is about.
    pub subject: Subject,
    /// Limits the cohorts. Its `since` chooses which are judged, and earlier sessions still form their
    /// baselines.
    pub filter: Filter,
    /// If any cohort has been quiet for longer than this, the verdict is undecided.
    pub max_age: Option<Duration>,
    /// Baselines from a file, which outrank the store's.
    pub pins: Vec<Pin>,
    /// Assertions besides those of the config.
    pub assertions: Vec<PortableAssertion>,
    /// Judges every cohort that fits, however long it has been quiet.
    pub keeps_inactive: bool,
    /// Also explains each finding and names the top problem, which takes reading sessions' events.
    pub explains: bool,
}

/// Which cohorts or sessions a check is about.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Every cohort that passes the filter.
    #[default]
    All,
    /// The project of this repository, even if it has no session.
    Repository(String),
    /// The project that has this folder's name if the store knows one, and otherwise all.
    Folder(String),
    /// The cohorts of these sessions, which are also held against the gate's rules.
    Sessions(Vec<SessionKey>),
}

/// The verdict that a build passes or fails on, with its evidence.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckReport {
    /// The worst of the cohorts' verdicts.
    pub verdict: Verdict,
    /// The project that the working folder chose.
    pub project: Option<String>,
    /// The cohorts, the worst first.
    pub cohorts: Vec<CohortReport>,
    /// The active findings, and any that the newest named session is part of.
    pub findings: Vec<Finding>,
    /// Each assertion's answer for each session.
    pub assertions: Vec<Checked>,
    /// How many cohorts were left out for having gone quiet.
    pub inactive_cohorts: usize,
    /// The age in seconds past which a cohort is stale.
    pub max_age_s: u64,
    /// Where the settings came from.
    pub settings: Origin,
    /// The failure most worth fixing in the newest sessions. It has no part in the verdict.
    pub top_problem: Option<FailureGroup>,
}

impl CheckReport {
    /// As `check --format json` prints it, which is without each cohort's newest session.
    pub fn public(mut self) -> Self {
        self.cohorts.iter_mut().for_each(|cohort| cohort.latest = None);
        self
    }
}

/// One cohort's part in a check.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CohortReport {
    /// The cohort.
    #[serde(flatten)]
    pub cohort: Cohort,
    /// Its own verdict.
    pub verdict: Verdict,
    /// How many of its sessions are over and large enough to be judged.
    pub judged_sessions: usize,
    /// How many are neither finished nor idle.
    pub running_sessions: usize,
    /// How many have fewer than `min_tool_calls`.
    pub small_sessions: usize,
    /// The fewest tool calls with which a session's rates are judged.
    pub min_tool_calls: u64,
    /// How many more judged sessions it takes for a verdict.
    pub sessions_needed: usize,
    /// When its last event happened.
    pub last_active_at: Time,
    /// How many seconds ago that was.
    pub age_s: u64,
    /// When the newest session ended that the verdict rests on.
    pub judged_through: Time,
    /// Whether the cohort has been quiet for too long to pass.
    pub stale: bool,
    /// Sessions were named, and none of them is large enough to be judged.
    pub named_too_small: bool,
    /// How many of its findings are over.
    pub past_findings: usize,
    /// The ids of its active blocking findings that the named sessions have no part in.
    pub unrelated_findings: Vec<String>,
    /// Its baseline is fixed, in the store or by a file.
    pub pinned: bool,
    /// Where each watched metric stands.
    pub metrics: Vec<Standing>,
    /// The newest judged session, or while there is none the newest of any kind. Only the `check` operation gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest: Option<Session>,
}

impl CohortReport {
    /// The metrics that used to be judged and no longer are, each with the rest of a sentence that says why.
    pub fn not_judged(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.metrics.iter().filter_map(|standing| {
            let why = match &standing.unknown {
                Some(unknown) => format!(
                    "is unknown in the last {} sessions: {}",
                    unknown.sessions, unknown.reason
                ),
                None if standing.relearning && self.pinned => {
                    "is now logged another way; pin or export the baseline again".to_owned()
                }
                None if standing.relearning => format!(
                    "is now logged another way, and needs {}",
                    text::count(standing.sessions_needed, "more session")
                ),
                None => return None,
            };
            Some((standing.metric, why))
        })
    }

    /// The metrics whose last sessions are in breach, and that none of the `findings` reports yet.
    pub fn close_to_a_finding<'a>(
        &'a self,
        findings: &'a [&Finding],
    ) -> impl Iterator<Item = &'a Standing> {
        let is_reported = |metric: &str| {
            findings.iter().any(|finding| finding.metrics.iter().any(|name| name == metric))
        };
        self.metrics
            .iter()
            .filter(move |it| it.streak > 1 && it.unknown.is_none() && !is_reported(it.metric))
    }

    /// How many sessions its baselines borrow, while it has fewer than the `needed` of its own.
    pub fn borrowed_sessions(&self, needed: usize) -> Option<usize> {
        let borrowed = self.metrics.iter().map(|standing| standing.borrowed_sessions).max();
        borrowed.filter(|borrowed| *borrowed > 0 && self.judged_sessions < needed)
    }
}

/// The result of checking one assertion on one session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// The assertion's name.
    pub name: String,
    /// The session's cohort.
    pub cohort: Cohort,
    /// The session's id.
    pub session_id: String,
    /// Whether it holds, and why.
    #[serde(flatten)]
    pub answer: Answer,
    /// The id of its finding, if it is broken.
    pub finding: Option<String>,
    /// How that finding has been ruled.
    pub ruling: Option<Ruling>,
}
