//! The public JSON of a finding. It has the fields of drift whatever its source, empty where they do not apply.

use driftgate_model::Time;
use driftgate_model::finding::{Cause, Cohort, Evidence, Severity, State};
use driftgate_model::ledger::{Remark, Ruling, Source};
use serde::{Serialize, Serializer};

use super::Item;

#[derive(Serialize)]
struct View<'a> {
    id: &'a str,
    source: Source,
    rule: &'a str,
    subject: &'a str,
    rubric: &'a str,
    author: Option<&'a String>,
    judge: Option<&'a String>,
    tasks: &'a [String],
    probability: Option<f64>,
    cost_usd: Option<f64>,
    detector: &'a str,
    detectors: Vec<&'a str>,
    severity: Severity,
    state: State,
    cohort: Option<&'a Cohort>,
    metrics: &'a [String],
    flagged_session: Option<&'a String>,
    sessions: &'a [String],
    started_at: Time,
    last_seen_at: Time,
    onset_session: Option<&'a String>,
    ended_session: Option<&'a String>,
    causes: &'a [Cause],
    message: &'a str,
    evidence: &'a [Evidence],
    ruling: Option<Ruling>,
    history: &'a [Remark],
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (entry, drift) = (&self.entry, self.drift.as_ref());
        // The subject of drift is the session that it was flagged at.
        let flagged = match entry.source {
            Source::Drift => Some(&entry.subject),
            _ => entry.sessions.first(),
        };
        View {
            id: self.id(),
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
            state: self.state(),
            cohort: entry.cohort.as_ref(),
            metrics: drift.map_or(&[], |it| &it.metrics),
            flagged_session: drift.map(|it| &it.flagged_session).or(flagged),
            sessions: drift.map_or(&entry.sessions, |it| &it.sessions),
            started_at: drift.map_or(entry.raised_at, |it| it.started_at),
            last_seen_at: drift.map_or(entry.raised_at, |it| it.last_seen_at),
            ended_session: drift.and_then(|it| it.ended_session.as_ref()),
            onset_session: drift.map(|it| &it.onset_session).or(entry.sessions.first()),
            causes: drift.map_or(&[], |it| &it.causes),
            message: self.message(),
            evidence: drift.map_or(&[], |it| &it.evidence),
            ruling: self.ruling(),
            history: &self.history,
        }
        .serialize(serializer)
    }
}
