//! The ledger: what was flagged, by driftgate or another tool, and how people ruled on it.
//!
//! It is stored as JSON, so no field ever changes its meaning.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
pub use crate::finding::Ruling;
use crate::finding::{Cohort, Finding, Severity, State};
use crate::{Digest, Session, Time};

/// A finding in the ledger: one rule that fired on one subject under one rubric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LedgerEntry")]
pub struct Entry {
    /// The id by which the finding is shown and ruled on.
    pub id: String,
    /// What kind of check raised it.
    pub source: Source,
    /// The rule or detector that fired.
    pub rule: String,
    /// What it is about, such as a session's id.
    pub subject: String,
    /// The fingerprint of the rule's wording, its settings and its judge's version.
    pub rubric: String,
    /// Whose work it is about. The first is the author against whom it was first raised.
    pub authors: Vec<String>,
    /// The judge that raised it, if one did.
    pub judge: Option<String>,
    /// Whether it warns or blocks.
    pub severity: Severity,
    /// What was found, in words.
    pub message: String,
    /// The judge's confidence, from 0 to 1.
    pub probability: Option<f64>,
    /// What the judgement cost, in US dollars.
    pub cost_usd: Option<f64>,
    /// The tasks that it is about.
    pub tasks: Vec<String>,
    /// The sessions that it measured.
    pub sessions: Vec<String>,
    /// The cohort of those sessions.
    pub cohort: Option<Cohort>,
    /// When it was first raised.
    pub raised_at: Time,
    /// For a broken assertion, the keys of the steps that break it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Digest>,
}

/// The kind of check that raised a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LedgerSource")]
pub enum Source {
    /// A drift detector.
    Drift,
    /// A rule of the gate.
    Gate,
    /// A broken assertion.
    Assertion,
    /// A rule on how work was reviewed.
    Hygiene,
    /// A judge that reviewed the work.
    Judge,
    /// Another tool, whose findings were imported.
    Import,
}

display_as_serialized!(Source);

/// What the author of the work says about a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Account {
    /// The author has fixed it.
    Fixed,
    /// The author disputes it.
    NotReal,
}

/// A ruling on a finding, or its author's account of it. Remarks are never changed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    /// The ruling or the account.
    #[serde(flatten)]
    pub says: Says,
    /// Who made the remark.
    pub by: String,
    /// The reason that they gave.
    pub because: String,
    /// When the remark was made.
    pub time: Time,
    /// With a ruling of `confirmed`: whoever rules has also seen that it is now fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fixed: bool,
}

/// What a remark says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Says {
    /// A decision on whether the finding was right.
    Ruling(Ruling),
    /// The author's own answer to the finding.
    Account(Account),
}

impl Entry {
    /// A blocking entry with no message yet. Its id is made from the rule, the subject and the
    /// rubric.
    pub fn new(
        source: Source,
        rule: &str,
        subject: &str,
        rubric: &str,
        author: &str,
        raised_at: Time,
    ) -> Self {
        Self {
            id: Digest::of(rule).and(subject).and(rubric).to_string()[..12].to_owned(),
            source,
            rule: rule.to_owned(),
            subject: subject.to_owned(),
            rubric: rubric.to_owned(),
            authors: vec![author.to_owned()],
            judge: None,
            severity: Severity::Block,
            message: String::new(),
            probability: None,
            cost_usd: None,
            tasks: Vec::new(),
            sessions: Vec::new(),
            cohort: None,
            raised_at,
            steps: Vec::new(),
        }
    }

    /// An entry about one session.
    pub fn of_session(
        source: Source,
        rule: &str,
        rubric: &str,
        session: &Session,
        cohort: Cohort,
        message: String,
    ) -> Self {
        let id = &session.key.id;
        Self {
            message,
            sessions: vec![id.clone()],
            cohort: Some(cohort),
            ..Self::new(source, rule, id, rubric, &session.key.agent, session.ended_at)
        }
    }

    /// The entry of a drift finding, under the finding's own id.
    pub fn of_drift(finding: &Finding, rubric: &str) -> Self {
        let Finding { detector, cohort, .. } = finding;
        Self {
            id: finding.id.clone(),
            severity: finding.severity,
            message: finding.message.clone(),
            sessions: finding.sessions.clone(),
            cohort: Some(cohort.clone()),
            ..Self::new(
                Source::Drift,
                detector,
                &finding.flagged_session,
                rubric,
                &cohort.agent,
                finding.started_at,
            )
        }
    }

    /// Finds the entry of a drift finding among `entries`, and returns the value paired with it.
    /// `all` holds the current findings, this one included.
    ///
    /// A backfill, new settings or an upgrade can change a finding's id, by moving the incident,
    /// changing which detector leads it or renaming its project. So an entry whose id no current
    /// finding has is matched by its sessions.
    pub fn of<'a, T>(
        finding: &Finding,
        all: &[Finding],
        entries: impl Iterator<Item = (&'a Self, T)>,
    ) -> Option<T> {
        let is_moved = |entry: &Self| {
            entry.severity == finding.severity
                && entry.cohort.as_ref().is_some_and(|it| it.agent == finding.cohort.agent)
                && entry.sessions.iter().any(|session| finding.sessions.contains(session))
                && all.iter().all(|other| other.id != entry.id)
        };
        let mut by_id = None;
        let mut by_sessions = None;
        for (entry, kept) in entries.filter(|(entry, _)| entry.source == Source::Drift) {
            if entry.id == finding.id {
                by_id = Some(kept);
            } else if is_moved(entry) {
                by_sessions = Some(kept);
            }
        }
        by_id.or(by_sessions)
    }

    /// Adds the authors, tasks and sessions of the same finding raised again, and takes its steps.
    pub fn absorb(&mut self, again: &Self) {
        if !again.steps.is_empty() {
            self.steps.clone_from(&again.steps);
        }
        for (own, theirs) in [
            (&mut self.authors, &again.authors),
            (&mut self.tasks, &again.tasks),
            (&mut self.sessions, &again.sessions),
        ] {
            let added: Vec<String> =
                theirs.iter().filter(|name| !own.contains(name)).cloned().collect();
            own.extend(added);
        }
    }

    /// The name that `check` reports as the detector. All assertions share one.
    pub fn detector(&self) -> &str {
        if self.source == Source::Assertion { "assertion" } else { &self.rule }
    }

    /// The entry as `check` reports it for one of its sessions.
    pub fn finding(&self, session: &Session, cohort: Cohort, ruling: Option<Ruling>) -> Finding {
        let id = &session.key.id;
        Finding {
            id: self.id.clone(),
            detector: self.detector().to_owned(),
            detectors: vec![self.detector().to_owned()],
            severity: self.severity,
            state: State::Active,
            cohort,
            metrics: Vec::new(),
            flagged_session: id.clone(),
            sessions: vec![id.clone()],
            started_at: session.started_at,
            last_seen_at: session.ended_at,
            onset_session: id.clone(),
            ended_session: None,
            causes: Vec::new(),
            message: self.message.clone(),
            evidence: Vec::new(),
            ruling,
            explanation: None,
        }
    }
}

/// The fingerprint of all that decides what a rule flags.
pub fn rubric<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    parts.into_iter().fold(Digest::default(), Digest::and).to_string()[..8].to_owned()
}

/// The ruling that stands, which is the last.
pub fn ruling(remarks: &[Remark]) -> Option<Ruling> {
    remarks.iter().rev().find_map(|remark| match remark.says {
        Says::Ruling(ruling) => Some(ruling),
        Says::Account(_) => None,
    })
}

impl FromStr for Account {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "fixed" => Ok(Self::Fixed),
            "not-real" => Ok(Self::NotReal),
            _ => Err(format!("`{text}` is no account; write fixed or not-real")),
        }
    }
}
