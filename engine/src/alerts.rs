//! Decides which findings and halts need an alert, and keeps each alert in the store until it is delivered.

use crate::drift;
use driftgate_config::Config;
use driftgate_store::Store;
use std::collections::HashSet;
use std::time::Duration;

use driftgate_model::finding::{Finding, Severity, State, coincidence};
use driftgate_model::gate::Action;
use driftgate_model::{Digest, SessionKey, Time};
use driftgate_store::DocumentChange;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::Result;
use crate::records::Records;
use driftgate_api::Filter;
use driftgate_api::view;
use driftgate_config::AlertTarget;

/// No alert is sent for an event older than this, however recently it was read.
const FRESH: Duration = Duration::from_secs(24 * 3600);
/// The findings that have been announced, by the id that each had at first.
const ANNOUNCED: Records<Announced> = Records::named("announced");
/// The cursor is stored in the same collection as the announced findings, under [`CURSOR_KEY`].
const CURSOR: Records<Cursor> = Records::named("announced");
const CURSOR_KEY: &str = "mark";
/// The alerts that have yet to be delivered, by target and id.
const OUTBOX: Records<Value> = Records::named("outbox");

/// One alert for one target.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// The delivery's key in the outbox.
    pub key: String,
    /// Where it goes.
    pub target: AlertTarget,
    /// The alert's JSON: `id`, `event`, `time`, `text`, and either `finding` or `decision`.
    pub alert: Value,
}

/// Records which events have had their alerts already.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Cursor {
    /// When alerts were first turned on. No alert is sent for anything earlier.
    since: Time,
    decisions: i64,
    /// The alert ids of the halts in the last scan. The store may return those halts again, and they must not alert
    /// twice.
    #[serde(default)]
    halts: Vec<Value>,
}

/// A finding as it was at its last alert. It is stored under the id that it had at first.
#[derive(Serialize, Deserialize)]
struct Announced {
    finding: Finding,
    /// How many times the finding has become active. A relapse counts again.
    openings: u32,
}

impl Announced {
    /// Finds this finding among the current ones. A backfill can change its id, so its sessions are matched
    /// too.
    fn among<'a>(&self, findings: &'a [Finding]) -> Option<&'a Finding> {
        let told = &self.finding;
        let is_moved = |finding: &&Finding| {
            (&told.cohort.agent, told.severity) == (&finding.cohort.agent, finding.severity)
                && (finding.sessions.contains(&told.flagged_session)
                    || told.sessions.contains(&finding.flagged_session))
        };
        let same = findings.iter().find(|finding| finding.id == told.id);
        same.or_else(|| findings.iter().rfind(is_moved))
    }
}

/// Adds new alerts to the outbox, and returns all undelivered alerts for the configured targets, oldest first.
pub fn alerts(store: &mut dyn Store, config: &Config, now: Time) -> Result<Vec<Delivery>> {
    let stored = CURSOR.get(store, CURSOR_KEY)?;
    let mut cursor =
        stored.clone().unwrap_or(Cursor { since: now, decisions: 0, halts: Vec::new() });
    let (since, mut filings, mut news) = (cursor.since, Vec::<DocumentChange>::new(), Vec::new());
    let is_fresh = |time: Time| time >= since && now.since(time) < FRESH;

    for logged in store.decisions_since(&mut cursor.decisions)? {
        let (key, entry) = &logged;
        if entry.action == Action::Halt && !entry.shadow && is_fresh(entry.time) {
            let text = format!("{} session {}: {}", key.agent, key.id, entry.announcement());
            let about = json!(view::decisions(std::slice::from_ref(&logged))[0]);
            news.push(alert("run_halted", &about.to_string(), text, "decision", about, now));
        }
    }
    let told =
        std::mem::replace(&mut cursor.halts, news.iter().map(|it| it["id"].clone()).collect());
    news.retain(|alert| !told.contains(&alert["id"]));
    let findings = drift::findings(store, config, &Filter::default(), now)?;
    let mut changes: Vec<(String, Announced, bool)> = Vec::new();
    let mut announced = ANNOUNCED.all_but(store, CURSOR_KEY)?;
    announced.sort_by_key(|(_, told)| told.finding.state);
    let mut told_of = HashSet::new();
    for (id, told) in announced {
        let same = told.among(&findings).cloned();
        // Two announced findings have merged into one incident, so only the first record is kept.
        if same.as_ref().is_some_and(|finding| !told_of.insert(finding.id.clone())) {
            filings.push(ANNOUNCED.delete(id));
            continue;
        }
        // A finding that has disappeared was raised against a baseline that no longer applies.
        let finding =
            same.unwrap_or_else(|| Finding { state: State::Superseded, ..told.finding.clone() });
        let opens = finding.state == State::Active;
        if opens != (told.finding.state == State::Active) {
            changes.push((
                id,
                Announced { finding, openings: told.openings + u32::from(opens) },
                opens,
            ));
        }
    }
    let is_news = |it: &Finding| is_fresh(it.last_seen_at) && !told_of.contains(&it.id);
    for finding in findings.into_iter().filter(is_news) {
        let flagged =
            store.summary(&SessionKey::new(&finding.cohort.agent, &finding.flagged_session))?;
        if flagged.is_some_and(|session| is_fresh(session.ended_at)) {
            changes.push((finding.id.clone(), Announced { finding, openings: 1 }, true));
        }
    }
    for (id, told, opens) in changes {
        let identity = format!("{id} {}", told.openings);
        news.extend(opens.then(|| of_finding(&told.finding, &identity, true, now)));
        news.extend(
            (told.finding.state != State::Active)
                .then(|| of_finding(&told.finding, &identity, false, now)),
        );
        filings.push(ANNOUNCED.put(id, &told));
    }

    let targets = &config.alerts;
    for alert in &news {
        let wanted = targets.iter().filter(|target| {
            target.warnings || alert["finding"]["severity"] != json!(Severity::Warn)
        });
        filings.extend(
            wanted.map(|target| OUTBOX.put(format!("{} {}", target.digest(), alert["id"]), alert)),
        );
    }
    if stored.as_ref() != Some(&cursor) {
        filings.push(CURSOR.put(CURSOR_KEY, &cursor));
    }
    if !filings.is_empty() {
        store.change_documents(&filings)?;
    }
    let mut deliveries = Vec::new();
    for (key, alert) in OUTBOX.under(store, "")? {
        if let Some(target) =
            targets.iter().find(|target| key.starts_with(&target.digest().to_string()))
        {
            deliveries.push(Delivery { key, target: target.clone(), alert });
        }
    }
    Ok(deliveries)
}

pub fn delivered(store: &mut dyn Store, key: &str) -> Result<()> {
    Ok(store.change_documents(&[OUTBOX.delete(key)])?)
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
