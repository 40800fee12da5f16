//! Decides which session arriving events belong to, and what they may change in a stored session.
//!
//! An agent is trusted to report what it did. But it cannot move a session out of its cohort, delete facts or
//! backdate the session, since each of those could hide a finding.

use driftgate_config::Config;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use driftgate_analysis::reduce::remask;
use driftgate_detectors::CohortSettings;
use driftgate_model::batch::{Batch, Lineage, Part, Source, UserAttributes};
use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::outcome::{SUITE_LABEL, TASK_LABEL};
use driftgate_model::{Agent, Digest, Session, SessionKey, Time};
use driftgate_store::{Lookup, Placement, Store};

use driftgate_api::Sender;

use crate::error::{Error, Result};
use crate::projects::Naming;

/// An id this long is taken to be unique, as a UUID is.
const UNIQUE_ID_LENGTH: usize = 32;
/// The least time after a session's start in which OTLP can still set its project. A short run's telemetry may arrive
/// only after the run has ended.
const LAST_EXPORT: Duration = Duration::from_secs(60);

/// Stores all of the batches or none.
pub fn write(
    store: &mut dyn Store,
    config: &Config,
    mut batches: Vec<Batch>,
    sender: Sender,
    now: Time,
) -> Result<()> {
    let mut admission = Admission::new(store, &config.own_detection.cohort, now);
    admission.load_for(&batches, sender)?;
    batches.iter_mut().try_for_each(|batch| admission.admit(batch, sender))?;
    name_projects(store, config, &mut batches)?;
    tracing::debug!("writing {} batches from {sender:?}", batches.len());
    Ok(store.write(&batches)?)
}

/// Sets the project of the summaries that a reader computed in advance, as only the store knows the folds.
fn name_projects(store: &dyn Store, config: &Config, batches: &mut [Batch]) -> Result<()> {
    let parts = batches.iter_mut().flat_map(|batch| &mut batch.parts);
    let mut measured =
        parts.filter_map(|part| part.packed.as_mut()?.alone.as_mut()?.1.as_mut()).peekable();
    if measured.peek().is_some() {
        let naming = Naming::load(store, &config.aliases)?;
        measured.for_each(|session| **session = naming.apply(std::mem::take(session)));
    }
    Ok(())
}

/// Gives sessions a project and labels. Only the owner can move one to another cohort.
pub fn annotate(
    store: &mut dyn Store,
    config: &Config,
    sessions: &[SessionKey],
    user_attributes: &UserAttributes,
    sender: Sender,
    now: Time,
) -> Result<()> {
    if sender == Sender::Agent {
        let settings = &config.own_detection.cohort;
        let mut admission = Admission::new(store, settings, now);
        admission.load(sessions)?;
        for session in sessions {
            let kept = admission.confine(user_attributes.clone(), session, Source::File);
            if kept.clone().under(user_attributes) != kept {
                return Err(Error::invalid(format!(
                    "it takes a token with the scope admin to give the session {} another project, task or cohort",
                    session.id
                )));
            }
        }
    }
    let parts = sessions.iter().cloned().map(Part::new).collect();
    let user_attributes = user_attributes.clone();
    Ok(store.write(&[Batch {
        source: Source::File,
        file: None,
        parts,
        user_attributes,
        sighting: None,
    }])?)
}

/// Applies the admission rules during one write, and caches what they look up in the store.
pub(crate) struct Admission<'a> {
    store: &'a dyn Store,
    settings: &'a CohortSettings,
    now: Time,
    placements: HashMap<SessionKey, Placement>,
}

impl<'a> Admission<'a> {
    pub fn new(store: &'a dyn Store, settings: &'a CohortSettings, now: Time) -> Self {
        Self { store, settings, now, placements: HashMap::new() }
    }

    /// Looks up in one query what [`Self::admit`] would look up batch by batch.
    fn load_for(&mut self, batches: &[Batch], sender: Sender) -> Result<()> {
        let mut keys = Vec::new();
        for batch in batches {
            let now = self.now;
            let needs_lookup = |part: &&Part| {
                may_move(part, batch, sender) || may_date_back(part, batch, sender, now)
            };
            for part in batch.parts.iter().filter(needs_lookup) {
                keys.extend(part.part_of.iter().chain([&part.session]).cloned());
            }
        }
        self.load(&keys)
    }

    fn load(&mut self, keys: &[SessionKey]) -> Result<()> {
        let missing: BTreeSet<&SessionKey> =
            keys.iter().filter(|key| !self.placements.contains_key(key)).collect();
        let missing: Vec<SessionKey> = missing.into_iter().cloned().collect();
        if !missing.is_empty() {
            let placements = self.store.placements(&missing)?;
            self.placements.extend(missing.into_iter().zip(placements));
        }
        Ok(())
    }

    /// Edits the batch in place, so that it holds only what this sender may store.
    pub fn admit(&mut self, batch: &mut Batch, sender: Sender) -> Result<()> {
        self.load_for(std::slice::from_ref(batch), sender)?;
        let mut parts = std::mem::take(&mut batch.parts);
        for part in &mut parts {
            // The sender may be an earlier release, which masked less.
            part.facts.iter_mut().for_each(|fact| _ = remask::fact(fact, batch.source));
            if sender == Sender::Agent {
                part.replaces = false;
                if batch.file.is_none() && batch.source == Source::Gate {
                    date_by_arrival(&mut part.facts, self.now);
                }
            }
            if may_move(part, batch, sender) {
                self.separate(part, batch, sender)?;
                self.keep_in_cohort(part, batch, sender);
            }
            if may_date_back(part, batch, sender, self.now) {
                self.keep_start(part);
            }
        }
        batch.parts = parts;
        if sender == Sender::Agent {
            batch.user_attributes = UserAttributes::default();
        }
        Ok(())
    }

    /// The key under which a project's session with this id is stored: `ID@PROJECT` if another project has taken the
    /// id.
    pub fn key_in(&mut self, key: &SessionKey, project: &str) -> Result<SessionKey> {
        self.load(std::slice::from_ref(key))?;
        let is_taken =
            self.placements[key].user_attributes.project.as_ref().is_some_and(|it| it != project);
        // A known coding agent keeps its key: its ids are unique, though its hooks and files may name different
        // projects.
        if !is_taken || Agent::ALL.iter().any(|agent| agent.name() == key.agent) {
            return Ok(key.clone());
        }
        let own = SessionKey::new(&key.agent, format!("{}@{project}", key.id));
        self.load(std::slice::from_ref(&own))?;
        Ok(own)
    }

    /// Gives a part an id of its own if another project has a session with its id.
    fn separate(&mut self, part: &mut Part, batch: &Batch, sender: Sender) -> Result<()> {
        let Some(project) =
            batch.user_attributes.project.clone().or(part.user_attributes.project.clone())
        else {
            return Ok(());
        };
        part.part_of = part.part_of.as_ref().map(|it| self.key_in(it, &project)).transpose()?;
        let key = self.key_in(&part.session, &project)?;
        let is_renaming = batch.user_attributes.project.is_some()
            && (sender == Sender::Owner || batch.file.is_some());
        if key == part.session
            || (self.placements[&key].user_attributes.project.is_none()
                && self.is_stored(part, batch, is_renaming)?)
        {
            return Ok(());
        }
        if let Some(packed) = part.packed.take() {
            part.facts = driftgate_store::unpack(&packed.bytes)?;
        }
        let end = FactKind::End(Digest::of(&part.session.id));
        for fact in part.facts.iter_mut().filter(|fact| fact.kind == end) {
            fact.kind = FactKind::End(Digest::of(&key.id));
        }
        part.lineage.push(Lineage::Holding(Digest::of(&key.id)));
        part.session = key;
        Ok(())
    }

    /// Whether a part belongs to the stored session although it names another project. That is so when a
    /// person is renaming the project now (`is_renaming`), or did so before the file was read again.
    fn is_stored(&self, part: &Part, batch: &Batch, is_renaming: bool) -> Result<bool> {
        if is_renaming {
            let path = Vec::from_iter(batch.file.as_ref().map(|file| file.path.clone()));
            if part.session.id.len() >= UNIQUE_ID_LENGTH
                || self
                    .store
                    .find(Lookup::Roots { files: &path, others: &[] })?
                    .contains(&part.session)
            {
                return Ok(true);
            }
        } else if !part.replaces {
            return Ok(false);
        }
        let chunks = self.store.record(&part.session)?.unwrap_or_default().chunks;
        let stored: HashSet<(Digest, Time)> =
            chunks.iter().flat_map(|it| &it.facts).map(|fact| (fact.id, fact.time)).collect();
        let packed = part.packed.as_ref().map(|it| driftgate_store::unpack(&it.bytes));
        let packed = packed.transpose()?.unwrap_or_default();
        Ok(part.facts.iter().chain(&packed).any(|fact| stored.contains(&(fact.id, fact.time))))
    }

    fn keep_in_cohort(&mut self, part: &mut Part, batch: &Batch, sender: Sender) {
        let mut user_attributes = std::mem::take(&mut part.user_attributes);
        if sender == Sender::Agent {
            user_attributes = user_attributes.under(&batch.user_attributes);
            part.part_of.take_if(|parent| !self.may_adopt(parent, &part.session, batch.source));
        }
        // The user's project and labels go to the root of the session tree.
        for key in [&part.session].into_iter().chain(&part.part_of) {
            user_attributes = self.confine(user_attributes, key, batch.source);
        }
        let root = part.part_of.as_ref().unwrap_or(&part.session);
        let has_no_project =
            self.settled(root, batch.source).is_some_and(|it| it.project.is_none());
        if has_no_project && sender == Sender::Agent && batch.source != Source::File {
            for fact in &mut part.facts {
                if let FactKind::Context(context) = &mut fact.kind {
                    (context.cwd, context.repository) = (None, None);
                }
            }
        }
        let project = batch.user_attributes.project.as_ref().filter(|_| sender == Sender::Owner);
        let named = &mut self.placements.entry(root.clone()).or_default().user_attributes.project;
        *named = project.or(user_attributes.project.as_ref()).cloned().or(named.take());
        part.user_attributes = user_attributes;
    }

    /// Moves facts that are dated long before the session's start up to that start, so that a bad
    /// timestamp cannot move the session back in the history.
    fn keep_start(&self, part: &mut Part) {
        let root = part.part_of.as_ref().unwrap_or(&part.session);
        let Some(session) = self.placements.get(root).and_then(|it| it.summary.as_ref()) else {
            return;
        };
        let start = session.started_at;
        for fact in part.facts.iter_mut().filter(|fact| start.is_far_after(fact.time)) {
            fact.time = start;
        }
    }

    /// Limits the attributes that may be set on a session. A project that was named cannot be changed, and
    /// nor can the cohort once the session may have been judged.
    fn confine(
        &self,
        mut user_attributes: UserAttributes,
        key: &SessionKey,
        source: Source,
    ) -> UserAttributes {
        if let Some(session) = self.settled(key, source) {
            // The current project and cohort labels are set explicitly, or a working folder in a late event could
            // change them.
            user_attributes.project =
                session.checkout.project.clone().or_else(|| session.project.clone());
            for label in self.cohort_labels() {
                user_attributes.labels.remove(label);
                let kept = session.labels.get_key_value(label);
                user_attributes
                    .labels
                    .extend(kept.map(|(key, value)| (key.clone(), value.clone())));
            }
        }
        let named = self.placements.get(key).and_then(|it| it.user_attributes.project.clone());
        UserAttributes {
            project: named.or(user_attributes.project),
            labels: user_attributes.labels,
        }
    }

    /// Whether neither session would change its cohort if `child` became part of `parent`.
    fn may_adopt(&self, parent: &SessionKey, child: &SessionKey, source: Source) -> bool {
        let [is_parent_settled, is_child_settled] =
            [parent, child].map(|key| self.settled(key, source).is_some());
        let values = |key: &SessionKey| {
            let Placement { user_attributes, summary } =
                self.placements.get(key).cloned().unwrap_or_default();
            let summary =
                summary.map(|it| UserAttributes { project: it.project, labels: it.labels });
            let UserAttributes { project, labels } =
                summary.unwrap_or_default().under(&user_attributes);
            let labels = self.cohort_labels().map(|label| labels.get(label).cloned());
            labels.chain([project]).collect::<Vec<_>>()
        };
        let agrees = |(of_parent, of_child): (Option<String>, Option<String>)| {
            of_child.is_none()
                || of_child == of_parent
                || (of_parent.is_none() && !is_parent_settled)
        };
        !(is_parent_settled || is_child_settled)
            || (parent.agent == child.agent
                && values(parent).into_iter().zip(values(child)).all(agrees))
    }

    /// The keys of the labels that decide which sessions a session is compared with.
    fn cohort_labels(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.settings.labels.iter().map(String::as_str).chain([SUITE_LABEL, TASK_LABEL])
    }

    /// A session's summary, if it may have been judged by now.
    fn settled(&self, key: &SessionKey, source: Source) -> Option<&Session> {
        let session = self.placements.get(key)?.summary.as_ref()?;
        let age = self.now.since(session.started_at);
        let idle = Duration::from_secs(60 * u64::from(self.settings.idle_minutes));
        let has_ended = session.finished && (source != Source::Otlp || age >= LAST_EXPORT);
        let is_old = has_ended || age >= idle.max(LAST_EXPORT);
        (is_old && session.tool_calls() > 0.0).then_some(session)
    }
}

/// Whether a part could affect its session's cohort, through a project, labels, a parent or a working folder.
fn may_move(part: &Part, batch: &Batch, sender: Sender) -> bool {
    let is_context = |fact: &Fact| matches!(&fact.kind, FactKind::Context(it) if it.cwd.is_some());
    part.user_attributes != UserAttributes::default()
        || batch.user_attributes != UserAttributes::default()
        || (sender == Sender::Agent
            && (part.part_of.is_some() || part.facts.iter().any(is_context)))
}

/// Whether an agent's events are old enough to lie far before their session's start.
fn may_date_back(part: &Part, batch: &Batch, sender: Sender, now: Time) -> bool {
    sender == Sender::Agent
        && batch.file.is_none()
        && part.facts.iter().any(|fact| now.is_far_after(fact.time))
}

/// Moves facts that a wrong clock has dated far in the future to just before `now`, in the same order.
///
/// This is for hooks only. A hook's event is current, since its agent waits for the answer; telemetry may be a replay.
fn date_by_arrival(facts: &mut [Fact], now: Time) {
    const LONGEST_MS: i64 = 3_600_000;
    let latest = facts.iter().map(|fact| fact.time).max().unwrap_or_default();
    for fact in facts.iter_mut().filter(|fact| fact.time.is_far_after(now)) {
        fact.time = Time(now.0 - (latest.0 - fact.time.0).min(LONGEST_MS));
    }
}
