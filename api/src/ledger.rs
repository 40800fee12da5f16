//! The ledger's findings, from every source, and what became of each.

use driftgate_model::Time;
use driftgate_model::finding::{Cause, Cohort, Contributor, Evidence, Finding, Severity, State};
use driftgate_model::ledger::{self, Entry, Remark, Ruling, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A finding as it stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    /// What is stored of it, or would be.
    pub entry: Entry,
    /// What the detectors make of it now, if it is drift that they still see.
    pub drift: Option<Finding>,
    /// Its rulings and accounts, oldest first.
    pub history: Vec<Remark>,
}

impl Item {
    /// The id that users see.
    pub fn id(&self) -> &str {
        self.drift.as_ref().map_or(&self.entry.id, |finding| &finding.id)
    }

    /// The ruling that stands, if there is one.
    pub fn ruling(&self) -> Option<Ruling> {
        self.drift.as_ref().map_or(ledger::ruling(&self.history), |finding| finding.ruling)
    }

    /// Whether it is active, and if not, how it ended.
    pub fn state(&self) -> State {
        match &self.drift {
            Some(finding) => finding.state,
            None if self.entry.source == Source::Drift => State::Superseded,
            None => self.ruling().map_or(State::Active, |_| State::Closed),
        }
    }

    /// Whether it passes `--active` and `--open`.
    pub fn fits(&self, only_active: bool, only_open: bool) -> bool {
        (!only_active || self.state() == State::Active) && (!only_open || self.ruling().is_none())
    }

    /// What it says.
    pub fn message(&self) -> &str {
        self.drift.as_ref().map_or(&self.entry.message, |finding| &finding.message)
    }
}

/// A finding as `findings` prints it. The fields that do not apply to its source are null or empty.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FindingView<'a> {
    /// Its id.
    id: &'a str,
    /// What raised it.
    source: Source,
    /// The rule or detector that raised it.
    rule: &'a str,
    /// The session, task or change that it is about.
    subject: &'a str,
    /// The fingerprint of the rule as it was configured.
    rubric: &'a str,
    /// Whoever made the work that it is about.
    author: Option<&'a String>,
    /// The judge that raised it.
    judge: Option<&'a String>,
    /// The tasks that it bears on.
    tasks: &'a [String],
    /// How sure its judge was.
    probability: Option<f64>,
    /// What it cost to raise.
    cost_usd: Option<f64>,
    /// The detector that fired first, or else the rule.
    detector: &'a str,
    /// All detectors that saw the incident.
    detectors: Vec<&'a str>,
    /// Whether it blocks or only warns.
    severity: Severity,
    /// Whether it is active, and if not, how it ended.
    state: State,
    /// The cohort that it is in.
    cohort: Option<&'a Cohort>,
    /// The metrics that moved.
    metrics: &'a [String],
    /// The session at which it first fired.
    flagged_session: Option<&'a String>,
    /// The sessions from its onset to its end.
    sessions: &'a [String],
    /// When the first of them started.
    started_at: Time,
    /// When the last of them ended.
    last_seen_at: Time,
    /// Where it most likely began.
    onset_session: Option<&'a String>,
    /// The session at which it was seen to be over.
    ended_session: Option<&'a String>,
    /// The settings that changed at its onset.
    causes: &'a [Cause],
    /// What it says.
    message: &'a str,
    /// Each metric's baseline and values.
    evidence: &'a [Evidence],
    /// The behaviours that account for its move. Only `findings show` works them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<&'a [Contributor]>,
    /// The ruling that stands.
    ruling: Option<Ruling>,
    /// Its rulings and accounts, oldest first.
    history: &'a [Remark],
}

impl<'a> From<&'a Item> for FindingView<'a> {
    fn from(item: &'a Item) -> Self {
        let (entry, drift) = (&item.entry, item.drift.as_ref());
        // The subject of drift is the session that it was flagged at.
        let flagged = match entry.source {
            Source::Drift => Some(&entry.subject),
            _ => entry.sessions.first(),
        };
        Self {
            id: item.id(),
            source: entry.source,
            rule: &entry.rule,
            subject: &entry.subject,
            rubric: &entry.rubric,
            author: entry.authors.first(),
            judge: entry.judge.as_ref(),
            tasks: &entry.tasks,
            probability: entry.probability,
            cost_usd: entry.cost_usd,
            detector: drift.map_or(entry.detector(), |it| &it.detector),
            detectors: match drift {
                Some(finding) => finding.detectors.iter().map(String::as_str).collect(),
                None => vec![entry.detector()],
            },
            severity: entry.severity,
            state: item.state(),
            cohort: entry.cohort.as_ref(),
            metrics: drift.map_or(&[], |it| &it.metrics),
            flagged_session: drift.map(|it| &it.flagged_session).or(flagged),
            sessions: drift.map_or(&entry.sessions, |it| &it.sessions),
            started_at: drift.map_or(entry.raised_at, |it| it.started_at),
            last_seen_at: drift.map_or(entry.raised_at, |it| it.last_seen_at),
            ended_session: drift.and_then(|it| it.ended_session.as_ref()),
            onset_session: drift.map(|it| &it.onset_session).or(entry.sessions.first()),
            causes: drift.map_or(&[], |it| &it.causes),
            message: item.message(),
            evidence: drift.map_or(&[], |it| &it.evidence),
            explanation: drift.and_then(|it| it.explanation.as_deref()),
            ruling: item.ruling(),
            history: &item.history,
        }
    }
}

/// The findings as `findings` prints them.
pub fn views(items: &[Item]) -> Vec<FindingView<'_>> {
    items.iter().map(FindingView::from).collect()
}

/// What became of the findings that were imported.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FindingsReceipt {
    /// How many are new.
    pub added: usize,
    /// How many the ledger had already.
    pub already_known: usize,
    /// How many rulings came with them that are new.
    pub rulings_added: usize,
    /// The id of each row's finding.
    pub ids: Vec<String>,
}

/// One task's builders and reviewers, and the faults in its review.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TaskWith{F}")]
pub struct Task<F> {
    /// The task's name.
    pub task: String,
    /// The project that it was built in.
    pub project: Option<String>,
    /// The ids of the sessions that built it.
    pub builders: Vec<String>,
    /// The ids of the sessions that reviewed it.
    pub reviewers: Vec<String>,
    /// How often a builder took a turn after a reviewer had.
    pub rework_rounds: usize,
    /// When the first of its sessions ended.
    pub first_ended_at: Time,
    /// When the last of its sessions ended.
    pub last_active_at: Time,
    /// The findings on its review.
    pub faults: Vec<F>,
}

impl Task<Item> {
    /// As `hygiene` prints it.
    pub fn view(&self) -> Task<FindingView<'_>> {
        Task {
            task: self.task.clone(),
            project: self.project.clone(),
            builders: self.builders.clone(),
            reviewers: self.reviewers.clone(),
            rework_rounds: self.rework_rounds,
            first_ended_at: self.first_ended_at,
            last_active_at: self.last_active_at,
            faults: views(&self.faults),
        }
    }
}
