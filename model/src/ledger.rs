//! The ledger: what was flagged, by us or by anyone, and what became of it.
//!
//! All of it is stored as JSON, so no field ever changes its meaning.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::display::display_as_serialized;
pub use crate::finding::Ruling;
use crate::finding::{Cohort, Finding, Severity, State};
use crate::{Digest, Session, Time};

/// One rule, on one subject, under one rubric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LedgerEntry")]
pub struct Entry {
    pub id: String,
    pub source: Source,
    pub rule: String,
    pub subject: String,
    /// The fingerprint of the rule's wording, its settings and its judge's version.
    pub rubric: String,
    /// Whose work it is about. The first is the one that it was first raised against.
    pub authors: Vec<String>,
    pub judge: Option<String>,
    pub severity: Severity,
    pub message: String,
    pub probability: Option<f64>,
    pub cost_usd: Option<f64>,
    pub tasks: Vec<String>,
    /// The sessions that it measured.
    pub sessions: Vec<String>,
    pub cohort: Option<Cohort>,
    pub raised_at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "LedgerSource")]
pub enum Source {
    Drift,
    Gate,
    Assertion,
    Hygiene,
    Judge,
    Import,
}

display_as_serialized!(Source);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Account {
    Fixed,
    NotReal,
}

/// A ruling on a finding, or its author's account of it. None is ever changed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    #[serde(flatten)]
    pub says: Says,
    pub by: String,
    pub because: String,
    pub time: Time,
    /// With a ruling of `confirmed`: whoever rules has also seen that it is now fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fixed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Says {
    Ruling(Ruling),
    Account(Account),
}

impl Entry {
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
        }
    }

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

    /// What is kept with the entry of this drift finding, which is one of `all`.
    ///
    /// A backfill, new settings or an upgrade may have moved the incident, changed which detector
    /// leads it, or renamed its project. An entry whose id no finding has is known by its sessions.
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

    /// Takes in whom and what else it concerns, as it has been raised again.
    pub fn absorb(&mut self, again: &Self) {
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

    pub fn detector(&self) -> &str {
        if self.source == Source::Assertion { "assertion" } else { &self.rule }
    }

    /// As `check` reports it for one of its sessions.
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
