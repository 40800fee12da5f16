//! Judges the cohorts of a group (one agent in one project) for drift. It resumes from a checkpoint where there is one,
//! so that the cost does not grow with the history.

use crate::projects;
use crate::terms;
use driftgate_config::Config;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use driftgate_detectors::{History, Judgement, Outline, Pin, Rules, Standing, Terms};
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::{Digest, Session, SessionKey, Time};
use driftgate_store::{Backlog, Group, Selection, Slice, Store};

use crate::backlog::Pages;
use crate::error::Result;
use crate::unchanged::{FOR_GOOD, Results};
use driftgate_api::Filter;

/// How many of the newest sessions stay out of a checkpoint, since those are the likeliest to be resumed.
const UNSETTLED: usize = 10;
/// A new checkpoint is saved only if it covers at least this many more sessions than the last.
const LEAST_ADVANCE: usize = 25;
/// A new project's baseline borrows up to `BORROWED` of its user's sessions in other projects, from the `BORROWED_DAYS`
/// before its first session.
const BORROWED: usize = 30;
const BORROWED_DAYS: i64 = 60;
/// A group with fewer sessions than this to process is quick to check, so it is not judged in advance.
const WORTH_JUDGING: usize = 500;
/// A new project's borrowed sessions can change while its own group does not, so its cached result expires after this
/// long.
const BORROWED_TTL_MS: i64 = 600_000;

/// The cached findings of each group's cohorts.
static FINDINGS: Results<Group, Vec<Vec<Finding>>> = Results::new();

/// Judges the groups that an ingest added many sessions to, while the user is waiting anyway, and saves checkpoints for
/// `check` to resume from. `groups` names a group once for each session that changed in it.
pub(crate) fn judge_ahead(
    store: &mut dyn Store,
    config: &Config,
    mut groups: Vec<Group>,
    now: Time,
) -> Result<()> {
    groups.sort();
    let long = groups.chunk_by(PartialEq::eq).filter(|same| same.len() >= WORTH_JUDGING);
    let groups: Vec<&Group> = long.map(|same| &same[0]).collect();
    if groups.is_empty() {
        return Ok(());
    }
    let judge = Judge::new(&config.detection, terms::load(store, &config.aliases)?, now);
    for group in groups {
        judge.histories(store, group, &Filter::default(), None)?;
    }
    Ok(())
}

/// The drift findings, past ones too, oldest first. The filter's `since` selects findings, but does not
/// shorten baselines.
pub fn findings(
    store: &mut dyn Store,
    config: &Config,
    filter: &Filter,
    now: Time,
) -> Result<Vec<Finding>> {
    findings_against(store, config, &[], filter, now)
}

pub(crate) fn findings_against(
    store: &mut dyn Store,
    config: &Config,
    pins: &[Pin],
    filter: &Filter,
    now: Time,
) -> Result<Vec<Finding>> {
    let filter = &projects::follow(store, config, filter)?;
    let mut terms = terms::load(store, &config.aliases)?;
    terms.pins.extend_from_slice(pins);
    let judge = Judge::new(&config.detection, terms, now);
    let mut findings = Vec::new();
    for group in store.groups(filter.agent.as_deref(), filter.project.as_deref())? {
        let of_history = |history: History| history.judgement(&judge.rules, &judge.terms).findings;
        findings
            .extend(judge.unless_unchanged(&FINDINGS, store, &group, filter, of_history)?.concat());
    }
    findings.retain(|finding| filter.since.is_none_or(|since| finding.last_seen_at >= since));
    findings.sort_by_key(|finding| finding.started_at);
    Ok(findings)
}

/// How each metric of one cohort compares with its baseline.
pub fn standings(
    store: &mut dyn Store,
    config: &Config,
    cohort: &Cohort,
    now: Time,
) -> Result<Vec<Standing>> {
    let judge = Judge::new(&config.detection, terms::load(store, &config.aliases)?, now);
    let judgement = judge.of_cohort(store, cohort, None)?;
    Ok(judgement.map(|judgement| judgement.standings).unwrap_or_default())
}

/// Whether the filter keeps each cohort's whole history. Filtering by model, labels or `until` gives a different
/// history, which cannot use a checkpoint and is judged from its start.
pub(crate) fn is_whole(filter: &Filter) -> bool {
    filter.model.is_none() && filter.labels.is_empty() && filter.until.is_none()
}

/// What a first look through a backlog shows.
#[derive(Default)]
struct Survey {
    /// Each cohort's first session, and the outline of them all.
    cohorts: BTreeMap<Cohort, (Session, Outline)>,
    /// When the first session started that may yet change.
    first_open: Option<Time>,
}

/// Runs the drift detectors over cohorts' histories, under one set of settings and terms (pins, accepted levels and
/// rulings).
pub(crate) struct Judge<'a> {
    pub rules: Rules<'a>,
    pub terms: Terms,
    pub now: Time,
    /// A digest of the rules and terms, under which checkpoints are saved.
    pub digest: Digest,
}

impl<'a> Judge<'a> {
    pub fn new(settings: &'a driftgate_detectors::Settings, terms: Terms, now: Time) -> Self {
        let digest = Digest::of(format!("{settings:?}{terms:?}"))
            .and_number(driftgate_detectors::VERSION)
            .and(env!("CARGO_PKG_VERSION"));
        Self { rules: Rules::new(settings), terms, now, digest }
    }

    /// Applies `conclude` to the history of each of a group's cohorts. The answer is cached in `results` until the
    /// group changes.
    pub fn unless_unchanged<T: Clone>(
        &self,
        results: &Results<Group, Vec<T>>,
        store: &mut dyn Store,
        (group, revision): &(Group, i64),
        filter: &Filter,
        conclude: impl Fn(History) -> T,
    ) -> Result<Vec<T>> {
        let mut work = || {
            let (histories, until) = self.histories(store, group, filter, None)?;
            Ok((histories.into_iter().map(&conclude).collect(), until))
        };
        if !is_whole(filter) {
            return work().map(|(conclusions, _)| conclusions);
        }
        results.get_or(group, self.digest.and_number(*revision as u64), self.now, work)
    }

    /// The history of each of a group's cohorts, and the time until which these stay valid if no session changes.
    pub fn histories(
        &self,
        store: &mut dyn Store,
        group: &Group,
        filter: &Filter,
        without: Option<&SessionKey>,
    ) -> Result<(Vec<History>, Time)> {
        let is_whole = is_whole(filter);
        let mut pages = Pages::of(store, group, filter, is_whole.then_some(self.digest))?;
        let mut survey = self.survey(store, &pages, without)?;
        let mut histories = match self.resume(&pages.backlog, &survey) {
            Some(histories) => histories,
            None => {
                pages = Pages::of(store, group, filter, None)?;
                survey = self.survey(store, &pages, without)?;
                BTreeMap::new()
            }
        };
        let starts = pages.backlog.starts();
        tracing::debug!(group.agent, group.project, sessions = starts.len(), "judging");
        let mut until = FOR_GOOD;
        for (cohort, (first, outline)) in survey.cohorts {
            if let Entry::Vacant(slot) = histories.entry(cohort.clone()) {
                slot.insert(self.begin(store, cohort, &first, &outline)?);
                if first.labels.contains_key("user") {
                    until = Time(self.now.0 + BORROWED_TTL_MS);
                }
            }
        }
        if survey.first_open.is_some() {
            until = self.now;
        }

        // A checkpoint ends at a timestamp, so it never splits sessions that started in the same millisecond.
        let newest = starts.get(starts.len().saturating_sub(UNSETTLED)).copied();
        let unsettled = survey.first_open.into_iter().chain(newest).min().unwrap_or(self.now);
        pages.for_each(store, None, Some(unsettled), |it| self.extend(&mut histories, it, None))?;
        let settled = starts.partition_point(|start| *start < unsettled);
        if is_whole && settled >= LEAST_ADVANCE {
            let state =
                rmp_serde::to_vec(&histories.values().collect::<Vec<_>>()).unwrap_or_default();
            // A checkpoint only saves time, so a store that is read-only or busy is no reason to fail.
            let _ = store.save_checkpoint(group, self.digest, &pages.backlog, settled, &state);
        }
        pages.for_each(store, Some(unsettled), None, |it| {
            self.extend(&mut histories, it, without)
        })?;
        Ok((histories.into_values().filter(|history| history.latest.is_some()).collect(), until))
    }

    /// Judges one cohort, leaving out the session `without`. `None` if the cohort has no other session.
    pub fn of_cohort(
        &self,
        store: &mut dyn Store,
        cohort: &Cohort,
        without: Option<&SessionKey>,
    ) -> Result<Option<Judgement>> {
        let group = Group { agent: cohort.agent.clone(), project: cohort.project.clone() };
        let (histories, _) = self.histories(store, &group, &Filter::default(), without)?;
        let own = histories.iter().find(|history| history.cohort == *cohort);
        Ok(own.map(|history| history.judgement(&self.rules, &self.terms)))
    }

    fn survey(
        &self,
        store: &dyn Store,
        pages: &Pages,
        without: Option<&SessionKey>,
    ) -> Result<Survey> {
        let settings = &self.rules.settings.cohort;
        let is_open = |it: &&Session| !settings.is_over(it, self.now) || Some(&it.key) == without;
        let mut survey = Survey::default();
        pages.for_each(store, None, None, |page| {
            let first_open = || page.iter().find(is_open).map(|session| session.started_at);
            survey.first_open = survey.first_open.or_else(first_open);
            for (cohort, sessions) in settings.split(page) {
                let pin = self.terms.pin(&cohort);
                let new = || (sessions[0].clone(), Outline::default());
                let (_, outline) = survey.cohorts.entry(cohort).or_insert_with(new);
                outline.add(&sessions, &self.rules, pin, self.now);
            }
        })?;
        Ok(survey)
    }

    /// Starts a cohort's history with any borrowed sessions. The caller must still add the cohort's own.
    pub fn begin(
        &self,
        store: &dyn Store,
        cohort: Cohort,
        first: &Session,
        outline: &Outline,
    ) -> Result<History> {
        let borrowed = self.borrowed(store, &cohort, first)?;
        Ok(History::begin(cohort, outline, &borrowed, &self.rules, &self.terms))
    }

    /// The sessions that a new cohort borrows for its baseline, oldest first: the latest comparable ones that
    /// the user of its first session ran in other projects.
    fn borrowed(
        &self,
        store: &dyn Store,
        cohort: &Cohort,
        first: &Session,
    ) -> Result<Vec<Session>> {
        let Some(user) = first.labels.get("user") else { return Ok(Vec::new()) };
        let settings = &self.rules.settings.cohort;
        let selection = Selection {
            agent: Some(cohort.agent.clone()),
            labels: cohort
                .labels
                .clone()
                .into_iter()
                .chain([("user".into(), user.clone())])
                .collect(),
            since: Some(Time(first.started_at.0.saturating_sub(BORROWED_DAYS * 86_400_000))),
            until: Some(first.started_at),
            min_tool_calls: settings.min_tool_calls.into(),
            ..Selection::default()
        };
        let mut sessions =
            store.select(&selection, Slice { take: BORROWED, ..Slice::default() })?;
        sessions.retain(|session| {
            settings.cohort_of(session).labels == cohort.labels
                && session.is_attended() == first.is_attended()
                && settings.has_been_over(session, self.now)
        });
        sessions.reverse();
        Ok(sessions)
    }

    /// Restores the histories from the backlog's checkpoint, if it has one. `None` if the checkpoint cannot be decoded,
    /// or cannot be continued with the backlog's sessions.
    fn resume(&self, backlog: &Backlog, survey: &Survey) -> Option<BTreeMap<Cohort, History>> {
        let Some((_, state)) = &backlog.checkpoint else { return Some(BTreeMap::new()) };
        let histories: Vec<History> = rmp_serde::from_slice(state).ok()?;
        let can_go_on = |history: &History| {
            let later = survey.cohorts.get(&history.cohort);
            later.is_none_or(|(_, outline)| history.can_take(outline, &self.rules))
        };
        histories.iter().all(can_go_on).then(|| {
            histories.into_iter().map(|history| (history.cohort.clone(), history)).collect()
        })
    }

    fn extend(
        &self,
        histories: &mut BTreeMap<Cohort, History>,
        sessions: &[Session],
        without: Option<&SessionKey>,
    ) {
        for (cohort, mut sessions) in self.rules.settings.cohort.split(sessions) {
            sessions.retain(|session| Some(&session.key) != without);
            histories.entry(cohort).and_modify(|history| {
                history.extend(&sessions, &self.rules, &self.terms, self.now)
            });
        }
    }
}
