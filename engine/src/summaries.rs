//! Brings the summaries of changed sessions up to date.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use driftgate_analysis::forks::{self, Relative};
use driftgate_analysis::metrics::{self, MeasuredRun};
use driftgate_analysis::prices::Prices;
use driftgate_analysis::scoring;
use driftgate_analysis::sources::reconcile;
use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::batch::Source;
use driftgate_model::fact::Fact;
use driftgate_model::{Digest, NamedBy, Session, SessionKey, Time};
use driftgate_store::{Lookup, Record, Store, Summary};

use crate::error::Result;
use crate::projects::{Naming, Renames};
use driftgate_config::Config;

/// How many summaries are saved together, which bounds memory and how long writers wait.
pub(crate) const SUMMARIES_PER_WRITE: usize = 128;

/// Brings every summary up to date.
pub(crate) fn refresh(store: &mut dyn Store, config: &Config) -> Result<()> {
    refresh_all_but(store, config, &[])
}

/// Brings every summary up to date for a query. Where the store cannot be written, as on a full disk
/// or under another writer's lock, it does so in a private copy and returns that.
pub(crate) fn refresh_or_copy(
    store: &mut dyn Store,
    config: &Config,
) -> Result<Option<Box<dyn Store>>> {
    if store.find(Lookup::Stale(config.analysis_version()))?.is_empty() {
        return Ok(None);
    }
    let saved = store.is_writable().then(|| refresh(store, config));
    if matches!(saved, Some(Ok(()))) {
        return Ok(None);
    }
    let Some(mut copy) = store.private_copy()? else { return saved.transpose().map(|_| None) };
    tracing::debug!("the store cannot be written, so the query works on a copy in memory");
    let stale = copy.find(Lookup::Stale(config.analysis_version()))?;
    summarize(&mut *copy, &stale, config)?;
    Ok(Some(copy))
}

/// Like [`refresh`], but skips the `growing` sessions, which are still being written to.
pub(crate) fn refresh_all_but(
    store: &mut dyn Store,
    config: &Config,
    growing: &[SessionKey],
) -> Result<()> {
    /// Threads that find the same sessions stale take turns, so that each is summarised once.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut stale = store.find(Lookup::Stale(config.analysis_version()))?;
    if !growing.is_empty() {
        let growing = store.find(Lookup::Roots { files: &[], others: growing })?;
        stale.retain(|key| growing.binary_search(key).is_err());
    }
    summarize(store, &stale, config)
}

pub(crate) fn summarize(store: &mut dyn Store, keys: &[SessionKey], config: &Config) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    tracing::debug!("summarising {} sessions", keys.len());
    let naming = Naming::load(store, &config.aliases)?;
    for keys in keys.chunks(SUMMARIES_PER_WRITE) {
        let mut summaries = Vec::new();
        store.records(keys, &mut |key, record| {
            let revision = record.revision;
            let session = summary(key, record, &config.prices).map(|session| naming.apply(session));
            summaries.push(Summary { key: key.clone(), revision, session });
        })?;
        Renames::record(store, &summaries)?;
        store.save_summaries(config.analysis_version(), &summaries)?;
    }
    Ok(())
}

/// Computes a session's summary. A pruned session keeps its earlier metrics, unless all its events have been read
/// again.
fn summary(key: &SessionKey, record: Record, prices: &Prices) -> Option<Session> {
    let Some(mut kept) = record.pruned.clone() else { return measure(key, record, None, prices).0 };
    let (user_attributes, passed) = (record.user_attributes.clone(), record.passed);
    let (session, trajectory) = measure(key, record, None, prices);
    if !trajectory.is_pruned {
        return session;
    }
    if user_attributes.project.is_some() {
        kept.checkout.named_by = NamedBy::User;
    }
    // A summary from an earlier release has no checkout, so fall back on the summary's own project.
    kept.checkout.project =
        user_attributes.project.or(kept.checkout.project).or(kept.project.take());
    kept.labels.extend(user_attributes.labels);
    kept.ended_at = kept.ended_at.max(trajectory.ended_at);
    let run = MeasuredRun {
        trajectory: &trajectory,
        labels: &kept.labels,
        is_attended: kept.is_attended(),
        passed,
    };
    if let Some((_, reading)) = kept.readings.0.iter_mut().find(|(name, _)| name == "pass") {
        *reading = metrics::named("pass").map_or(reading.clone(), |pass| pass.measure(&run));
    }
    Some(*kept)
}

/// Whether a pruned session has been read again in full: it starts no later than the `kept` summary, and has at least
/// as many model and tool calls. These may be spread over several files.
fn is_restored(kept: &Session, trajectory: &Trajectory, session: Option<&Session>) -> bool {
    let has_all =
        |count| session.and_then(|it| it.readings.value(count)) >= kept.readings.value(count);
    (Time::UNKNOWN < trajectory.started_at && trajectory.started_at <= kept.started_at)
        && ["model_calls", "tool_calls"].into_iter().all(has_all)
}

/// Computes a session's summary and trajectory from its stored facts. With `after`, only later steps count,
/// though files that the agent read earlier still count as read.
pub(crate) fn measure(
    key: &SessionKey,
    record: Record,
    after: Option<Time>,
    prices: &Prices,
) -> (Option<Session>, Trajectory) {
    let sources: BTreeSet<Source> = record.chunks.iter().map(|chunk| chunk.source).collect();
    let mut facts = reconcile(record.chunks);
    undate_future(&mut facts, jiff::Timestamp::now().into());
    let forks: Vec<(SessionKey, Vec<Fact>)> =
        record.forks.into_iter().map(|(key, chunks)| (key, reconcile(chunks))).collect();
    let forks: Vec<Relative<'_>> =
        forks.iter().map(|(key, facts)| Relative { key, facts }).collect();
    let mut uncounted = forks::inherited(Relative { key, facts: &facts }, &forks);
    uncounted.extend(facts.iter().filter(|fact| Some(fact.time) <= after).map(|fact| fact.id));
    scoring::claim(key, &mut facts, &forks);
    let mut trajectory = Trajectory::new(facts, &uncounted, prices);
    let mut session = driftgate_analysis::summarize(
        key.clone(),
        &trajectory,
        record.user_attributes,
        sources.into_iter().collect(),
        record.passed,
    );
    if let (Some(session), Some(relative)) = (&mut session, forks.iter().map(|it| it.key).min()) {
        session.work.conversation = Some(Digest::of(&relative.min(key).id));
    }
    trajectory.is_pruned =
        record.pruned.is_some_and(|kept| !is_restored(&kept, &trajectory, session.as_ref()));
    (session, trajectory)
}

/// Gives each fact that is dated far in the future the time of the last fact with a plausible one.
fn undate_future(facts: &mut [Fact], now: Time) {
    let times = facts.iter().map(|fact| fact.time);
    let last = times.filter(|time| !time.is_far_after(now)).max().unwrap_or(Time::UNKNOWN);
    facts.iter_mut().for_each(|fact| fact.time = fact.time.min(last));
}
