//! Every operation of the API, by the token scope that it needs.
//!
//! To add one, declare it here and implement it in `engine/src/local/`. Its client, its route
//! and its entry in the OpenAPI document follow from the declaration.

mod declare;

use driftgate_analysis::diagnosis::Diagnosis;
use driftgate_config::{Config, Scope};
use driftgate_detectors::assertions::PortableAssertion;
use driftgate_detectors::backtest::Plan;
use driftgate_detectors::changes::Change;
use driftgate_detectors::{Acceptance, Pin, Standing};
use driftgate_model::batch::{FileOffset, UserAttributes};
use driftgate_model::fact::Message;
use driftgate_model::finding::{Cohort, Contributor, Finding};
use driftgate_model::gate::{Logged, Reply};
use driftgate_model::ledger::{Entry, Remark, Ruling};
use driftgate_model::outcome::Outcome;
use driftgate_model::slice::{Position, Slice};
use driftgate_model::{Session, SessionKey, Time};
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::declare::interface;
use crate::caller::{Call, Caller, Sender};
use crate::check::{CheckReport, CheckRequest, Checked};
use crate::client::Client;
use crate::doctor::DoctorReport;
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::gate::{GateRequest, RunName};
use crate::history::{Baselines, CohortBacktest};
use crate::ledger::{FindingsReceipt, Item, Task};
use crate::pages::{
    Charts, Choices, CohortPage, Cost, ListRequest, Listing, Overview, SessionPage,
};
use crate::rollup::{By, Rollup, Zone};
use crate::timeline::Timeline;
use crate::writes::{Batches, DocumentKind, IngestTotals, Input, OutcomesReceipt};

/// All that can be asked, of a store or of a daemon.
pub trait Api: IngestApi + ReadApi + AdminApi + Send {
    /// The settings of the process that asks.
    fn config(&self) -> &Config;

    /// Makes the requests that follow on behalf of this caller.
    fn act_for(&mut self, caller: Caller);
}

impl Api for Client {
    fn config(&self) -> &Config {
        &self.config
    }

    fn act_for(&mut self, caller: Caller) {
        self.sender = caller.sender;
        self.run = caller.run;
    }
}

interface! {
    /// Sends sessions and asks the gate. Nothing here reveals another session, or clears a run.
    trait IngestApi, table INGEST, scope Ingest;

    /// How far each of these files has been read, if at all.
    fn file_offsets(FileOffsets { paths: Vec<String> }) -> Vec<Option<FileOffset>>;
    /// The paths of a machine's files that an earlier release read. Only the owner is told of any.
    fn outdated_files(OutdatedFiles { machine: String }) -> Vec<String>;
    /// Says that a machine has read its outdated files again, or no longer has them, so none is listed any more.
    fn mark_reread(MarkReread { machine: String }) -> ();
    /// The sessions that these files hold, together with `others`, each once and in order.
    fn sessions_in(SessionsIn { paths: Vec<String>, others: Vec<SessionKey> }) -> Vec<SessionKey>;
    /// Stores all of the batches or none. To store one again adds nothing.
    fn write(Write { batches: Batches }) -> ();
    /// Gives sessions a project and labels. Only the owner can move one to another cohort.
    fn annotate(Annotate { sessions: Vec<SessionKey>, attributes: UserAttributes }) -> ();
    /// Takes these sessions as finished, for as long as they do not grow.
    fn finish(Finish { sessions: Vec<SessionKey> }) -> ();
    /// Works out the metrics of all sessions that have changed, but for those that are still `growing`.
    fn summarize(Summarize { growing: Vec<SessionKey> }) -> ();
    /// Ends an ingest that `changed` these sessions and `reread` others: folds worktrees into their projects, and counts.
    fn end_ingest(EndIngest { changed: Vec<SessionKey>, reread: Vec<SessionKey> }) -> IngestTotals;
    /// Stores a run's next events, and decides whether it may go on.
    fn ask_gate(AskGate { request: GateRequest }) -> Reply;
    /// Decides whether a run may stop with these last words. A warning says why it should go on.
    fn ask_to_stop(AskToStop { run: RunName, last_words: Message }) -> Reply;
    /// How the sessions with exactly this id stand. An id that is not known yet may go on.
    fn gate_standing(GateStanding { run: RunName }) -> Reply;
    /// Replays all that is logged of a running session against the gate's rules. The cost grows with the session.
    fn review_run(ReviewRun { session: SessionKey }) -> Reply;
    /// The halt that is stored for a run. It needs neither the rules nor a write, so it works when the gate does not.
    fn stored_halt(StoredHalt { run: RunName }) -> Option<Reply>;
}

interface! {
    /// Looks at what is stored, and judges it.
    trait ReadApi, table READ, scope Read;

    /// The sessions that pass the filter, in the order in which they started.
    fn sessions(Sessions { filter: Filter }) -> Vec<Session>;
    /// A part of the list of those sessions that pass the filter and lie between two positions.
    fn slice_of_sessions(SliceOfSessions { filter: Filter, after: Option<Position>, before: Option<Position>, slice: Slice }) -> Vec<Session>;
    /// How many sessions pass the filter.
    fn count_sessions(CountSessions { filter: Filter }) -> usize;
    /// The one session whose id is, or starts with, `id`.
    fn session(OneSession { id: String, agent: Option<String> }) -> Session;
    /// A session's steps.
    fn timeline(TimelineOf { session: SessionKey }) -> Timeline;
    /// The ids of the sessions that start with any of these prefixes.
    fn session_ids(SessionIds { prefixes: Vec<String> }) -> Vec<String>;
    /// The sessions of one `driftgate run`, whether or not they have any activity yet.
    fn sessions_of_run(SessionsOfRun { run_id: String }) -> Vec<SessionKey>;
    /// The sessions that have these ids or belong to these runs, in the order in which they started.
    fn sessions_named(SessionsNamed { ids: Vec<String>, run_ids: Vec<String> }) -> Vec<Session>;
    /// The sessions that have this `task` label, or have had a role in the task.
    fn sessions_of_task(SessionsOfTask { task: String }) -> Vec<Session>;
    /// Adds up these metrics, or all if none is named, for each group of sessions, or for the last `limit` groups.
    fn roll_up(RollUp { filter: Filter, by: By, metrics: Vec<String>, zone: Zone, limit: Option<usize> }) -> Rollup;
    /// What the sessions that pass the filter have cost since midnight, whenever they started.
    fn spent_today(SpentToday { filter: Filter, zone: Zone }) -> Cost;
    /// Judges cohorts and assertions. A report with no cohorts means that no session was found.
    fn check(Check { request: CheckRequest }) -> CheckReport;
    /// The findings of drift, past ones too, oldest first. `since` chooses among them and leaves baselines whole.
    fn drift_findings(DriftFindings { filter: Filter }) -> Vec<Finding>;
    /// Why calls fail and where money goes, in the sessions that pass the filter or the `newest` of them.
    fn diagnose(Diagnose { filter: Filter, newest: Option<usize> }) -> Diagnosis;
    /// The behaviours that differ between two sets of sessions, with those that `metrics` count first.
    fn explain_move(ExplainMove { before: Vec<SessionKey>, after: Vec<SessionKey>, metrics: Vec<String> }) -> Vec<Contributor>;
    /// Where each watched metric of a cohort stands.
    fn standings(Standings { cohort: Cohort }) -> Vec<Standing>;
    /// Where metrics changed, oldest first. `since` chooses among the changes and leaves the history whole.
    fn changes(Changes { filter: Filter }) -> Vec<Change>;
    /// Tries the detectors on each cohort's own history. The cohorts with the most sessions come first.
    fn backtest(Backtest { filter: Filter, plan: Plan }) -> Vec<CohortBacktest>;
    /// Each cohort's baseline as it could be pinned: the last sessions between `since` and `until`, or else
    /// its pin if `keeps_pin`, or else its last healthy sessions.
    fn baselines(BaselinesOf { filter: Filter, keeps_pin: bool }) -> Baselines;
    /// A baseline file's pins, under the names that their cohorts have now.
    fn follow_pins(FollowPins { pins: Vec<Pin> }) -> Vec<Pin>;
    /// The baselines that are pinned in the store, and the levels that have been accepted.
    fn pins_and_acceptances(PinsAndAcceptances {}) -> (Vec<Pin>, Vec<Acceptance>);
    /// The findings of every source, oldest first.
    fn ledger(Ledger { filter: Filter }) -> Vec<Item>;
    /// The one finding whose id starts with `id`.
    fn finding(OneFinding { id: String }) -> Item;
    /// Whether a finding with exactly this id has been entered in the ledger.
    fn is_entered(IsEntered { id: String }) -> bool;
    /// The builders, reviewers and review faults of one task or all, the latest last.
    fn hygiene(Hygiene { task: Option<String> }) -> Vec<Task<Item>>;
    /// The gate's decisions, oldest first. `since` and `until` apply to them, and the other filters to their sessions.
    /// It gives the newest `limit` of those `before` a cursor, and the cursor for any older ones.
    fn decisions(Decisions { filter: Filter, before: Option<i64>, limit: Option<usize> }) -> (Vec<Logged>, Option<i64>);
    /// The gate's decisions on one session, oldest first.
    fn decisions_on(DecisionsOn { session: SessionKey }) -> Vec<Logged>;
    /// The outcomes of one arm or all, in the order in which they were first recorded.
    fn outcomes(Outcomes { arm: Option<String> }) -> Vec<Outcome>;
    /// The arms that have outcomes, the one with the newest first.
    fn arms(Arms {}) -> Vec<String>;
    /// The documents of one kind whose keys start with `prefix`, with their keys, oldest first.
    fn documents(Documents { kind: DocumentKind, prefix: String }) -> Vec<(String, Value)>;
    /// What each agent has sent, and which metrics that leaves unknown.
    fn doctor(Doctor {}) -> DoctorReport;
    /// What the dashboard's first page shows.
    fn overview(OverviewOf { filter: Filter, zone: Zone }) -> Overview;
    /// One page of a sorted list of sessions.
    fn listing(ListingOf { request: ListRequest }) -> Listing;
    /// The agents, projects and models that there are sessions of.
    fn choices(ChoicesOf {}) -> Choices;
    /// A cohort's verdict and findings as they stood at `until`, or else now. Null if it had no session.
    fn cohort_page(CohortPageOf { cohort: Cohort, until: Option<Time> }) -> Option<CohortPage>;
    /// Of a cohort's judged sessions in the filter's time range, the newest `take` after the newest `skip`,
    /// each with what it was held against.
    fn charts(ChartsOf { cohort: Cohort, filter: Filter, skip: usize, take: usize }) -> Charts;
    /// One session, with the gate's decisions on it and the baselines of its time.
    fn session_page(SessionPageOf { id: String, agent: Option<String> }) -> SessionPage;
}

interface! {
    /// Makes a person's decisions, and all other writes that could clear a run.
    trait AdminApi, table ADMIN, scope Admin;

    /// Halts the session whose id starts with `id`. Returns it, and whether it was halted already.
    fn halt(Halt { id: String, agent: Option<String>, why: Option<String> }) -> (Session, bool);
    /// Lets a halted session go on. Returns it, and whether it was halted.
    fn resume(Resume { id: String, agent: Option<String> }) -> (Session, bool);
    /// Fixes these cohorts' baselines.
    fn pin(PinBaselines { pins: Vec<Pin> }) -> ();
    /// Lets the matching cohorts' baselines move again. Returns those that were pinned.
    fn unpin(Unpin { filter: Filter }) -> Vec<Cohort>;
    /// Accepts the active findings of one cohort as its new level, and returns them. The cohort is that of
    /// the finding `id`, or the only one that matches. `pins` are those of a baseline file.
    fn accept(Accept { id: Option<String>, filter: Filter, reason: Option<String>, pins: Vec<Pin> }) -> Vec<Finding>;
    /// Adds a ruling or an author's account to a finding. `callers` are the sessions that the command runs in.
    fn remark(AddRemark { id: String, remark: Remark, callers: Vec<String> }) -> Item;
    /// Adds the findings in these CSV or JSON texts, all or none.
    fn import_findings(ImportFindings { inputs: Vec<Input>, callers: Vec<String> }) -> FindingsReceipt;
    /// Enters what is new of these findings, and returns how each has been ruled.
    fn raise(Raise { entries: Vec<Entry> }) -> Vec<Option<Ruling>>;
    /// Holds finished sessions against the config's assertions and these further ones, and enters those that are broken.
    fn check_assertions(CheckAssertions { sessions: Vec<SessionKey>, assertions: Vec<PortableAssertion> }) -> Vec<Checked>;
    /// Stores outcomes, all or none. Each comes with the start of any message about it. Unless it
    /// `replaces`, it is an error to give a graded outcome another result.
    fn record_outcomes(RecordOutcomes { outcomes: Vec<(String, Outcome)>, replaces: bool }) -> OutcomesReceipt;
    /// Stores a document, in place of any of its kind with the same key.
    fn put_document(PutDocument { kind: DocumentKind, key: String, document: Value }) -> ();
    /// Drops the events of the sessions that ended before a time, or in a dry run only counts those sessions.
    fn prune(Prune { before: Time, dry_run: bool }) -> usize;
}

/// One operation, as the daemon serves and documents it.
pub struct Operation {
    /// The last part of its path.
    pub name: &'static str,
    /// The scope that a token needs for it.
    pub scope: Scope,
    /// What it does.
    pub description: &'static str,
    /// The JSON Schemas of its body and of its reply.
    pub schemas: fn(&mut SchemaGenerator) -> [Schema; 2],
    /// Reads a body, performs the operation for a caller, and returns the reply as JSON.
    pub perform: Perform,
}

type Perform = fn(&mut dyn Api, Caller, &[u8]) -> Result<Vec<u8>>;

/// Every operation.
pub fn all() -> impl Iterator<Item = &'static Operation> {
    INGEST.iter().chain(READ).chain(ADMIN)
}

/// Reads a call's body. Returns its arguments, and the caller as the call amends it.
pub fn decode<R: DeserializeOwned>(caller: Caller, body: &[u8]) -> Result<(R, Caller)> {
    let Call { request, settings, relayed } = serde_json::from_slice(body).map_err(|error| {
        Error::Invalid(format!(
            "the daemon cannot read the call ({:.200}); see its arguments in /api/v1/openapi.json, or if driftgate sent it, use the daemon's release, {}",
            error.to_string(),
            env!("CARGO_PKG_VERSION")
        ))
    })?;
    let sender = if relayed { Sender::Agent } else { caller.sender };
    Ok((request, Caller { sender, settings, ..caller }))
}

fn open<R: DeserializeOwned>(api: &mut dyn Api, caller: Caller, body: &[u8]) -> Result<R> {
    let (request, caller) = decode(caller, body)?;
    api.act_for(caller);
    Ok(request)
}

fn encode(reply: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(reply).map_err(|error| Error::Unavailable(error.to_string()))
}
