//! Looks sessions up.

use std::collections::BTreeSet;

use driftgate_analysis::trajectory::Trajectory;
use driftgate_api::Filter;
use driftgate_api::paging::SESSIONS_PER_PAGE;
use driftgate_api::timeline::{Offences, Timeline};
use driftgate_config::Config;
use driftgate_model::finding::Cohort;
use driftgate_model::outcome::{SUITE_LABEL, TASK_LABEL};
use driftgate_model::slice::Position;
use driftgate_model::{Session, SessionKey, Time};
use driftgate_store::{Group, Lookup, Order, Selection, Slice, Store};

use crate::error::{Error, Result};
use crate::{offences, projects, summaries};

/// All of a selection, in the order in which the sessions started.
pub const OLDEST_FIRST: Slice =
    Slice { order: Order::Start, is_ascending: true, skip: 0, take: usize::MAX };

/// The sessions that pass the filter, in the order in which they started.
pub fn sessions(store: &dyn Store, config: &Config, filter: &Filter) -> Result<Vec<Session>> {
    let selection = selection(&projects::follow(store, config, filter)?);
    Ok(store.select(&selection, OLDEST_FIRST)?)
}

/// Calls `take` with the selected sessions, a page at a time, in the order in which they started.
pub fn scan(
    store: &dyn Store,
    mut selection: Selection,
    mut take: impl FnMut(Vec<Session>) -> Result<()>,
) -> Result<()> {
    loop {
        let page = store.select(&selection, Slice { take: SESSIONS_PER_PAGE, ..OLDEST_FIRST })?;
        selection.after = page.get(SESSIONS_PER_PAGE - 1).map(Position::of);
        take(page)?;
        if selection.after.is_none() {
            return Ok(());
        }
    }
}

/// Calls `take` with the sessions that pass the filter, one agent and project at a time.
pub fn by_group(
    store: &dyn Store,
    config: &Config,
    filter: &Filter,
    mut take: impl FnMut(&[Session]) -> Result<()>,
) -> Result<()> {
    let filter = projects::follow(store, config, filter)?;
    for (group, _) in store.groups(filter.agent.as_deref(), filter.project.as_deref())? {
        take(&store.select(&selection_in(&group, &filter), OLDEST_FIRST)?)?;
    }
    Ok(())
}

/// The one session whose id is, or starts with, `prefix`.
pub fn session(store: &dyn Store, prefix: &str, agent: Option<&str>) -> Result<Session> {
    let mut keys = store.find(Lookup::IdPrefix(prefix))?;
    keys.retain(|key| agent.is_none_or(|agent| key.agent == agent));
    if keys.iter().any(|key| key.id == prefix) {
        keys.retain(|key| key.id == prefix);
    }
    if let [one, other, ..] = &keys[..] {
        let [one, other] = [one, other].map(|SessionKey { agent, id }| format!("{id} ({agent})"));
        let count = keys.len();
        let message = format!(
            "`{prefix}` fits {count} sessions, such as {one} and {other}; give more of the id"
        );
        return Err(Error::invalid(message));
    }
    by_keys(store, &keys)?.pop().ok_or_else(|| {
        Error::not_found(format!(
            "no session has an id that starts with `{prefix}`; `driftgate sessions` lists them"
        ))
    })
}

/// Those of these sessions that have a summary, each once, in the order in which they started.
pub fn by_keys(store: &dyn Store, keys: &[SessionKey]) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    for key in BTreeSet::from_iter(keys) {
        sessions.extend(store.summary(key)?);
    }
    sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
    sessions.dedup_by(|a, b| a.key == b.key);
    Ok(sessions)
}

/// The sessions that have these ids or belong to these runs.
pub fn named(store: &dyn Store, ids: &[String], run_ids: &[String]) -> Result<Vec<Session>> {
    let mut keys = Vec::new();
    for id in ids {
        keys.extend(store.find(Lookup::Id(id))?);
    }
    for run_id in run_ids {
        keys.extend(store.find(Lookup::Run(run_id))?);
    }
    by_keys(store, &keys)
}

/// The sessions that have this `task` label, or have had a role in the task.
pub fn of_task(store: &dyn Store, config: &Config, task: &str) -> Result<Vec<Session>> {
    let labels = [(TASK_LABEL.to_owned(), task.to_owned())].into();
    let labelled = sessions(store, config, &Filter { labels, ..Filter::default() })?;
    let keys: Vec<SessionKey> =
        store.roles(Some(task))?.into_iter().map(|(_, key, _)| key).collect();
    Ok([labelled, by_keys(store, &keys)?].concat())
}

/// A session's trajectory, and its steps as they are shown. Both are empty for a session that is not stored.
pub fn timeline(
    store: &dyn Store,
    config: &Config,
    key: &SessionKey,
    now: Time,
) -> Result<(Trajectory, Timeline)> {
    let Some(record) = store.record(key)? else { return Ok(Default::default()) };
    let (session, trajectory) = summaries::measure(key, record, None, &config.prices);
    let offences = match &session {
        Some(session) => offences::of_session(store, config, session, &trajectory, now)?,
        None => Offences::new(),
    };
    let timeline = Timeline::new(&trajectory, &offences);
    Ok((trajectory, timeline))
}

/// Converts an API filter into a store selection.
pub fn selection(filter: &Filter) -> Selection {
    let Filter { agent, project, model, labels, since, until } = filter.clone();
    Selection {
        agent,
        project: project.map(Some),
        model,
        labels,
        since,
        until,
        ..Selection::default()
    }
}

/// Selects those of the group's sessions that pass the filter.
pub fn selection_in(group: &Group, filter: &Filter) -> Selection {
    let Group { agent, project } = group.clone();
    Selection { agent: Some(agent), project: Some(project), ..selection(filter) }
}

/// Selects exactly the cohort's sessions. A session with an extra cohort label, such as a suite's, belongs to another
/// cohort and is left out.
pub fn selection_of(config: &Config, cohort: &Cohort) -> Selection {
    let keys = config.detection.cohort.labels.iter().map(String::as_str).chain([SUITE_LABEL]);
    Selection {
        agent: Some(cohort.agent.clone()),
        project: Some(cohort.project.clone()),
        labels: cohort.labels.clone(),
        without: keys.filter(|key| !cohort.labels.contains_key(*key)).map(str::to_owned).collect(),
        ..Selection::default()
    }
}
