//! What one driftgate can ask of another, who may ask it, and how the daemon does it.
//!
//! Laptops are upgraded later than their daemon, so a call is never changed or taken away. Add another.

use driftgate_model::batch::{Batch, UserAttributes};
use driftgate_model::gate::{Entry, GateState};
use driftgate_model::ledger;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, SessionKey, Time};
use driftgate_store::{Collection, Filing, Grain, Group, Pruning, Selection, Slice};
use serde::{Deserialize, Serialize};

use crate::config::Scope;
use crate::gate::{GateRequest, RunName};
use crate::{Engine, Error, Result, Sender};

/// Most are methods of the store's interface, with their arguments.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    Refresh,
    GroupsOf(Vec<SessionKey>),
    Census(Option<String>, bool),

    Write(Vec<Batch>),
    Ask(GateRequest),
    Review(SessionKey, bool),
    StoredHalt(RunName),
    Bookmarks(Vec<String>),
    SessionsOf(Vec<String>, Vec<SessionKey>),
    Annotate(Vec<SessionKey>, UserAttributes),
    Finish(Vec<SessionKey>),
    /// Adds to the ledger, and changes nothing that is in it.
    Raise(Vec<ledger::Entry>),

    Record(SessionKey),
    Placements(Vec<SessionKey>),
    Summaries(Selection),
    Summary(SessionKey),
    Sightings,
    Keys(String),
    Select(Selection, Slice),
    Count(Selection),
    Costs(Selection),
    Tally(Selection, Grain),
    LatestDecisions(usize),
    GateState(SessionKey),
    LoggedSince(SessionKey, i64),
    Decisions(Option<SessionKey>),
    DecisionsSince(i64),
    WithId(String),
    OfRun(String),
    Groups(Option<String>, Option<String>),
    Backlog(Group, Option<Digest>),
    Collection(Collection, String),
    Roles(Option<String>),
    Outcomes(Option<String>),
    Arms,

    SaveHold(SessionKey, GateState, Option<Batch>, Vec<Entry>),
    File(Vec<Filing>),
    SaveOutcomes(Vec<Outcome>),
    Prune(Pruning),
}

impl Call {
    /// Any one of these is enough.
    pub fn scopes(&self) -> &'static [Scope] {
        match self {
            Self::Refresh | Self::GroupsOf(_) | Self::Census(..) => &[Scope::Ingest, Scope::Read],
            Self::Write(_)
            | Self::Ask(_)
            | Self::Review(..)
            | Self::StoredHalt(_)
            | Self::Bookmarks(_)
            | Self::SessionsOf(..)
            | Self::Annotate(..)
            | Self::Finish(_)
            | Self::Raise(_) => &[Scope::Ingest],
            Self::Record(_)
            | Self::Placements(_)
            | Self::Summaries(_)
            | Self::Summary(_)
            | Self::Sightings
            | Self::Keys(_)
            | Self::Select(..)
            | Self::Count(_)
            | Self::Costs(_)
            | Self::Tally(..)
            | Self::LatestDecisions(_)
            | Self::GateState(_)
            | Self::LoggedSince(..)
            | Self::Decisions(_)
            | Self::DecisionsSince(_)
            | Self::WithId(_)
            | Self::OfRun(_)
            | Self::Groups(..)
            | Self::Backlog(..)
            | Self::Collection(..)
            | Self::Roles(_)
            | Self::Outcomes(_)
            | Self::Arms => &[Scope::Read],
            Self::SaveHold(..) | Self::File(_) | Self::SaveOutcomes(_) | Self::Prune(_) => {
                &[Scope::Admin]
            }
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map_err(|error| {
            Error::Invalid(format!(
                "it cannot read the call ({:.200}); it is driftgate {}, and must not be older than its callers",
                error.to_string(),
                env!("CARGO_PKG_VERSION")
            ))
        })
    }
}

/// Fields go by name, so that an older reader passes over those that it does not know.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).unwrap_or_default()
}

impl Engine {
    /// Returns the encoded reply. Whether the caller may ask this has been checked.
    pub fn perform(&mut self, call: Call, sender: Sender, now: Time) -> Result<Vec<u8>> {
        let store = &mut *self.store;
        Ok(match call {
            Call::Refresh => encode(&self.refresh()?),
            Call::GroupsOf(sessions) => encode(&store.groups_of(&sessions)?),
            Call::Census(project, everywhere) => {
                encode(&store.session_count(project.as_deref(), everywhere)?)
            }
            Call::Write(batches) => {
                let writes = batches.into_iter().map(|batch| (sender, batch)).collect();
                encode(&self.write(writes, now)?)
            }
            Call::Ask(asking) => encode(&self.answer(asking, sender, now)?),
            Call::Review(session, is_thorough) => {
                encode(&self.review(&session, is_thorough, sender, now)?)
            }
            Call::Bookmarks(paths) => encode(&store.file_offsets(&paths)?),
            Call::SessionsOf(paths, others) => encode(&store.sessions_of(&paths, &others)?),
            Call::Annotate(sessions, given) => {
                encode(&self.annotate(&sessions, &given, sender, now)?)
            }
            Call::Finish(sessions) => encode(&store.finish(&sessions)?),
            Call::Raise(entries) => encode(&self.enter(&entries)?),
            Call::Record(session) => encode(&store.record(&session)?),
            Call::StoredHalt(run) => encode(&self.stored_halt(&run)?),
            Call::Placements(sessions) => encode(&store.placements(&sessions)?),
            Call::Summaries(selection) => encode(&store.summaries(&selection)?),
            Call::Summary(session) => encode(&store.summary(&session)?),
            Call::Sightings => encode(&store.source_activity()?),
            Call::Keys(prefix) => encode(&store.keys(&prefix)?),
            Call::Select(selection, slice) => encode(&store.select(&selection, slice)?),
            Call::Count(selection) => encode(&store.count(&selection)?),
            Call::Costs(selection) => encode(&store.costs(&selection)?),
            Call::Tally(selection, grain) => encode(&store.tally(&selection, &grain)?),
            Call::LatestDecisions(most) => encode(&store.latest_decisions(most)?),
            Call::GateState(session) => encode(&store.gate_state(&session)?),
            Call::LoggedSince(session, mut cursor) => {
                encode(&(store.logged_since(&session, &mut cursor)?, cursor))
            }
            Call::Decisions(session) => encode(&store.decisions(session.as_ref())?),
            Call::DecisionsSince(mut cursor) => {
                encode(&(store.decisions_since(&mut cursor)?, cursor))
            }
            Call::WithId(id) => encode(&store.with_id(&id)?),
            Call::OfRun(run_id) => encode(&store.of_run(&run_id)?),
            Call::Groups(agent, project) => {
                encode(&store.groups(agent.as_deref(), project.as_deref())?)
            }
            Call::Backlog(group, rules) => {
                let mut backlog = store.backlog(&group, rules)?;
                // A caller cannot save a checkpoint, so one is made for it here, under the daemon's own settings.
                if rules.is_some() && backlog.sessions.len() >= crate::judge::WORTH_JUDGING {
                    self.judge_ahead(&[&group], now)?;
                    backlog = self.store.backlog(&group, rules)?;
                }
                encode(&backlog)
            }
            Call::Collection(shelf, prefix) => encode(&store.shelf_under(shelf, &prefix)?),
            Call::Roles(task) => encode(&store.roles(task.as_deref())?),
            Call::Outcomes(arm) => encode(&store.outcomes(arm.as_deref())?),
            Call::Arms => encode(&store.arms()?),
            Call::SaveHold(session, hold, batch, entries) => {
                let _turn = store.take_turn(&session);
                encode(&store.save_gate_state(&session, &hold, batch.as_ref(), &entries)?)
            }
            Call::File(filings) => encode(&store.file(&filings)?),
            Call::SaveOutcomes(outcomes) => encode(&store.save_outcomes(&outcomes)?),
            Call::Prune(Pruning { before, dry_run, .. }) => encode(&self.prune(before, dry_run)?),
        })
    }
}
