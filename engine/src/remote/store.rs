//! The store's interface, as calls to a daemon.

use driftgate_model::batch::{Batch, FileOffset, SourceActivity, UserAttributes};
use driftgate_model::fact::Fact;
use driftgate_model::gate::{Entry, GateState, Logged};
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Session, SessionKey};
use driftgate_store::{
    Backlog, BrowseStore, Collection, Costs, Filing, GateStore, Grain, Group, JudgingStore, Masks,
    OutcomeStore, Placement, Pruning, Record, Result, Selection, Slice, Store, Summary, Tally,
};

use super::{Call, Remote};

/// So that no request is larger than a daemon takes.
const PATHS_PER_CALL: usize = 20_000;

fn owned(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}

impl Store for Remote {
    fn write(&mut self, batches: &[Batch]) -> Result<()> {
        let mut batches = batches.to_vec();
        for part in batches.iter_mut().flat_map(|batch| &mut batch.parts) {
            if let Some(packed) = part.packed.take() {
                part.facts = driftgate_store::unpack(&packed.bytes)?;
            }
        }
        self.call(Call::Write(batches))
    }

    fn file_offsets(&self, paths: &[String]) -> Result<Vec<Option<FileOffset>>> {
        let calls =
            paths.chunks(PATHS_PER_CALL).map(|some| self.call(Call::Bookmarks(some.to_vec())));
        Ok(calls.collect::<Result<Vec<Vec<_>>>>()?.concat())
    }

    fn files(&self, _: &str) -> Result<Vec<(String, FileOffset)>> {
        Ok(Vec::new())
    }

    fn sessions_of(&self, paths: &[String], others: &[SessionKey]) -> Result<Vec<SessionKey>> {
        self.call(Call::SessionsOf(paths.to_vec(), others.to_vec()))
    }

    fn placements(&self, sessions: &[SessionKey]) -> Result<Vec<Placement>> {
        self.call(Call::Placements(sessions.to_vec()))
    }

    fn annotate(&mut self, sessions: &[SessionKey], given: &UserAttributes) -> Result<()> {
        self.call(Call::Annotate(sessions.to_vec(), given.clone()))
    }

    fn finish(&mut self, sessions: &[SessionKey]) -> Result<()> {
        self.call(Call::Finish(sessions.to_vec()))
    }

    /// The daemon brings them up to date, under its own prices.
    fn stale(&self, _: Digest) -> Result<Vec<SessionKey>> {
        self.call(Call::Refresh).map(|()| Vec::new())
    }

    fn record(&self, session: &SessionKey) -> Result<Option<Record>> {
        self.call(Call::Record(session.clone()))
    }

    fn save_summaries(&mut self, _: Digest, _: &[Summary]) -> Result<()> {
        self.call(Call::Refresh)
    }

    fn summaries(&self, selection: &Selection) -> Result<Vec<Session>> {
        self.call(Call::Summaries(selection.clone()))
    }

    fn groups_of(&self, sessions: &[SessionKey]) -> Result<Vec<Group>> {
        self.call(Call::GroupsOf(sessions.to_vec()))
    }

    fn summary(&self, session: &SessionKey) -> Result<Option<Session>> {
        self.call(Call::Summary(session.clone()))
    }

    fn source_activity(&self) -> Result<Vec<SourceActivity>> {
        self.call(Call::Sightings)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<SessionKey>> {
        self.call(Call::Keys(prefix.to_owned()))
    }

    fn prune(&mut self, pruning: Pruning) -> Result<usize> {
        self.call(Call::Prune(pruning))
    }

    /// The daemon did so when it started.
    fn remask(&mut self, _: &Masks) -> Result<()> {
        Ok(())
    }
}

impl BrowseStore for Remote {
    fn select(&self, selection: &Selection, slice: Slice) -> Result<Vec<Session>> {
        self.call(Call::Select(selection.clone(), slice))
    }

    fn count(&self, selection: &Selection) -> Result<usize> {
        self.call(Call::Count(selection.clone()))
    }

    fn costs(&self, selection: &Selection) -> Result<Vec<Costs>> {
        self.call(Call::Costs(selection.clone()))
    }

    fn tally(&self, selection: &Selection, grain: &Grain) -> Result<Option<Vec<Tally>>> {
        self.call(Call::Tally(selection.clone(), grain.clone()))
    }

    fn latest_decisions(&self, most: usize) -> Result<Vec<Logged>> {
        self.call(Call::LatestDecisions(most))
    }
}

impl GateStore for Remote {
    fn gate_state(&self, session: &SessionKey) -> Result<(SessionKey, GateState)> {
        self.call(Call::GateState(session.clone()))
    }

    fn save_gate_state(
        &mut self,
        session: &SessionKey,
        hold: &GateState,
        batch: Option<&Batch>,
        entries: &[Entry],
    ) -> Result<bool> {
        self.call(Call::SaveHold(session.clone(), hold.clone(), batch.cloned(), entries.to_vec()))
    }

    fn logged_since(&self, session: &SessionKey, cursor: &mut i64) -> Result<Vec<Fact>> {
        let facts;
        (facts, *cursor) = self.call(Call::LoggedSince(session.clone(), *cursor))?;
        Ok(facts)
    }

    fn decisions(&self, session: Option<&SessionKey>) -> Result<Vec<Logged>> {
        self.call(Call::Decisions(session.cloned()))
    }

    fn decisions_since(&self, cursor: &mut i64) -> Result<Vec<Logged>> {
        let decisions;
        (decisions, *cursor) = self.call(Call::DecisionsSince(*cursor))?;
        Ok(decisions)
    }

    fn with_id(&self, id: &str) -> Result<Vec<SessionKey>> {
        self.call(Call::WithId(id.to_owned()))
    }

    fn of_run(&self, run_id: &str) -> Result<Vec<SessionKey>> {
        self.call(Call::OfRun(run_id.to_owned()))
    }

    fn newest_changed(&self, _: &str, _: usize) -> Result<Vec<SessionKey>> {
        Ok(Vec::new())
    }

    fn session_count(&self, project: Option<&str>, everywhere: bool) -> Result<u64> {
        self.call(Call::Census(owned(project), everywhere))
    }
}

impl JudgingStore for Remote {
    fn groups(&self, agent: Option<&str>, project: Option<&str>) -> Result<Vec<Group>> {
        self.call(Call::Groups(owned(agent), owned(project)))
    }

    fn backlog(&self, group: &Group, rules: Option<Digest>) -> Result<Backlog> {
        self.call(Call::Backlog(group.clone(), rules))
    }

    /// Others' verdicts would rest on it, so only the daemon saves one.
    fn save_checkpoint(
        &mut self,
        _: &Group,
        _: Digest,
        _: &Backlog,
        _: usize,
        _: &[u8],
    ) -> Result<()> {
        Ok(())
    }

    fn shelf(&self, shelf: Collection) -> Result<Vec<(String, String)>> {
        self.shelf_under(shelf, "")
    }

    fn shelf_under(&self, shelf: Collection, prefix: &str) -> Result<Vec<(String, String)>> {
        self.call(Call::Collection(shelf, prefix.to_owned()))
    }

    fn roles(&self, task: Option<&str>) -> Result<Vec<(String, SessionKey, String)>> {
        self.call(Call::Roles(owned(task)))
    }

    fn file(&mut self, filings: &[Filing]) -> Result<()> {
        self.call(Call::File(filings.to_vec()))
    }
}

impl OutcomeStore for Remote {
    fn save_outcomes(&mut self, outcomes: &[Outcome]) -> Result<()> {
        self.call(Call::SaveOutcomes(outcomes.to_vec()))
    }

    fn outcomes(&self, arm: Option<&str>) -> Result<Vec<Outcome>> {
        self.call(Call::Outcomes(owned(arm)))
    }

    fn arms(&self) -> Result<Vec<String>> {
        self.call(Call::Arms)
    }
}
