//! Works out what is news, and keeps each alert in the store until it has been delivered.

use std::collections::BTreeMap;
use std::time::Duration;

use driftgate_model::finding::{Finding, Severity, State, coincidence};
use driftgate_model::gate::Action;
use driftgate_model::{Digest, Time};
use driftgate_store::{Filing, Shelf};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::baselines::{from_json, to_json};
use crate::config::AlertTarget;
use crate::{Engine, Filter, Result, view};

/// What happened longer ago than this is history, however lately it was read.
const FRESH: Duration = Duration::from_secs(24 * 3600);
const MARK: &str = "mark";

/// One alert for one target.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub key: String,
    pub target: AlertTarget,
    /// It has `id`, `event`, `time` and `text`, and the finding or decision.
    pub alert: Value,
}

/// How far the news has been told.
#[derive(Serialize, Deserialize)]
struct Mark {
    /// When alerts were first on. Nothing from before then is news.
    since: Time,
    decisions: i64,
}

#[derive(Serialize, Deserialize)]
struct Announced {
    id: String,
    last_seen_at: Time,
    is_active: bool,
}

impl Engine {
    /// Puts what is new in the outbox, and returns all that is there for the configured targets, oldest first.
    pub fn alerts(&mut self, now: Time) -> Result<Vec<Delivery>> {
        let mut known: BTreeMap<String, String> =
            self.store.shelf(Shelf::Announced)?.into_iter().collect();
        let stored = known.remove(MARK);
        let mut mark =
            stored.as_deref().map_or(Ok(Mark { since: now, decisions: 0 }), from_json)?;
        let (since, mut filings, mut news) = (mark.since, Vec::<Filing>::new(), Vec::new());
        let is_fresh = |time: Time| time >= since && now.since(time) < FRESH;

        for logged in self.store.decisions_since(&mut mark.decisions)? {
            let (key, entry) = &logged;
            if entry.action == Action::Halt && !entry.shadow && is_fresh(entry.time) {
                let text = format!(
                    "{} session {}: {}",
                    key.agent,
                    key.id,
                    entry
                        .reasons
                        .iter()
                        .map(|reason| reason.message.as_str())
                        .collect::<Vec<_>>()
                        .join(" ")
                );
                let about = json!(view::decisions(std::slice::from_ref(&logged))[0]);
                news.push(alert("run_halted", &about.to_string(), text, "decision", about, now));
            }
        }
        // A backfill can move a finding and change its id, so it is known by where it is and what found it.
        let newest: BTreeMap<String, Finding> = self
            .findings(&Filter::default(), now)?
            .into_iter()
            .map(|finding| {
                (to_json(&(&finding.cohort, &finding.detector, finding.severity)), finding)
            })
            .collect();
        for (slot, finding) in newest {
            let before: Option<Announced> =
                known.get(&slot).map(|json| from_json(json)).transpose()?;
            let is_active = finding.state == State::Active;
            let is_same = before.as_ref().is_some_and(|before| {
                before.is_active || finding.started_at <= before.last_seen_at
            });
            let flagged = self.store.summary(&driftgate_model::SessionKey::new(
                &finding.cohort.agent,
                &finding.flagged_session,
            ))?;
            let opens = !is_same && flagged.is_some_and(|session| is_fresh(session.ended_at));
            let ends =
                !is_active && (opens || before.as_ref().is_some_and(|before| before.is_active));
            if opens || ends {
                let id = before.filter(|_| is_same).map_or(finding.id.clone(), |before| before.id);
                news.extend(opens.then(|| of_finding(&finding, &id, true, now)));
                news.extend(ends.then(|| of_finding(&finding, &id, false, now)));
                filings.push((
                    Shelf::Announced,
                    slot,
                    Some(to_json(&Announced { id, last_seen_at: finding.last_seen_at, is_active })),
                ));
            }
        }

        let targets = &self.config.alerts;
        for alert in &news {
            let wanted = targets.iter().filter(|target| {
                target.warnings || alert["finding"]["severity"] != json!(Severity::Warn)
            });
            filings.extend(wanted.map(|target| {
                (
                    Shelf::Outbox,
                    format!("{} {}", target.digest(), alert["id"]),
                    Some(alert.to_string()),
                )
            }));
        }
        filings.extend(
            Some(to_json(&mark))
                .filter(|mark| Some(mark) != stored.as_ref())
                .map(|mark| (Shelf::Announced, MARK.to_owned(), Some(mark))),
        );
        if !filings.is_empty() {
            self.store.file(&filings)?;
        }
        let mut deliveries = Vec::new();
        for (key, alert) in self.store.shelf(Shelf::Outbox)? {
            if let Some(target) =
                targets.iter().find(|target| key.starts_with(&target.digest().to_string()))
            {
                deliveries.push(Delivery {
                    key,
                    target: target.clone(),
                    alert: from_json(&alert)?,
                });
            }
        }
        Ok(deliveries)
    }

    pub fn delivered(&mut self, key: &str) -> Result<()> {
        Ok(self.store.file(&[(Shelf::Outbox, key.to_owned(), None)])?)
    }
}

fn of_finding(finding: &Finding, id: &str, opens: bool, now: Time) -> Value {
    let (cohort, message, detector) = (&finding.cohort, &finding.message, &finding.detector);
    let (event, text) = match opens {
        true => (
            "finding_opened",
            format!(
                "{cohort} has got worse ({detector}): {message}. {}",
                coincidence(&finding.causes)
            ),
        ),
        false => (
            "finding_closed",
            format!("{cohort}: the finding that {message} is now {}.", finding.state),
        ),
    };
    alert(event, id, text, "finding", json!(finding), now)
}

fn alert(event: &str, identity: &str, text: String, field: &str, about: Value, now: Time) -> Value {
    json!({"id": Digest::of(event).and(identity).to_string(), "event": event, "time": now, "text": text, field: about})
}
