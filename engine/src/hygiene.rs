//! Gathers each task's builders and reviewers, and finds faults in its review, such as self-review.

use crate::entries;
use std::collections::BTreeMap;

use driftgate_api::ledger::{Item, Task};
use driftgate_detectors::hygiene::{self, BUILDER, Part, REVIEWER};
use driftgate_model::ledger::{Entry, Source};
use driftgate_model::{SessionKey, Time};
use driftgate_store::Store;

use crate::error::Result;
use crate::projects::Naming;
use crate::summaries;
use driftgate_config::Config;

/// Reports on one task or on all, with the most recent last.
pub fn hygiene(store: &dyn Store, config: &Config, task: Option<&str>) -> Result<Vec<Task<Item>>> {
    let mut tasks = Vec::new();
    for (task, roles) in roles(store, task)? {
        let (mut projects, mut builders) =
            (BTreeMap::<Option<String>, Vec<Part>>::new(), Vec::new());
        for part in parts(store, config, roles)? {
            builders.extend(part.builds.then(|| part.session.key.clone()));
            projects.entry(part.session.project.clone()).or_default().push(part);
        }
        for (project, parts) in projects {
            let ids = |has_role: fn(&&Part) -> bool| {
                parts.iter().filter(has_role).map(|part| part.session.key.id.clone()).collect()
            };
            let faults = hygiene::faults(&task, &parts, &builders, config.gate.max_rework_rounds());
            let ends = || parts.iter().map(|part| part.session.ended_at);
            tasks.push(Task {
                builders: ids(|part| part.builds),
                reviewers: ids(|part| part.reviews),
                rework_rounds: hygiene::rounds(&parts).into_iter().max().unwrap_or(0),
                first_ended_at: ends().min().unwrap_or_default(),
                last_active_at: ends().max().unwrap_or_default(),
                faults: faults
                    .into_iter()
                    .map(|fault| item_of(store, config, &task, fault))
                    .collect::<Result<_>>()?,
                task: task.clone(),
                project,
            });
        }
    }
    tasks.sort_by_key(|task| task.last_active_at);
    Ok(tasks)
}

fn item_of(
    store: &dyn Store,
    config: &Config,
    task: &str,
    fault: hygiene::Fault<'_>,
) -> Result<Item> {
    let first = &fault.parts[0].session;
    let cohort = config.detection.cohort.cohort_of(first);
    let entry = Entry {
        tasks: vec![task.to_owned()],
        sessions: fault.parts.iter().map(|part| part.session.key.id.clone()).collect(),
        ..Entry::of_session(
            Source::Hygiene,
            fault.rule.name,
            &fault.rubric,
            first,
            cohort,
            fault.message,
        )
    };
    Ok(Item { history: entries::history(store, &entry.id)?, entry, drift: None })
}

/// Which round of rework `builder` is in on a task. With `time`, a new turn at that time counts as well as the stored
/// turns.
pub(crate) fn rework_round(
    store: &dyn Store,
    config: &Config,
    (task, project): (&str, Option<&str>),
    builder: &SessionKey,
    time: Option<Time>,
) -> Result<usize> {
    let mut parts =
        parts(store, config, roles(store, Some(task))?.remove(task).unwrap_or_default())?;
    parts.retain(|part| part.session.project.as_deref() == project);
    parts.extend(time.map(|time| Part::turn_of(builder.clone(), time)));
    let rounds = hygiene::rounds(&parts);
    Ok(parts
        .iter()
        .zip(rounds)
        .rfind(|(part, _)| part.session.key == *builder)
        .map_or(0, |(_, round)| round))
}

type Roles = BTreeMap<SessionKey, Vec<String>>;

fn roles(store: &dyn Store, task: Option<&str>) -> Result<BTreeMap<String, Roles>> {
    let mut tasks = BTreeMap::<String, Roles>::new();
    for (task, session, role) in store
        .roles(task)?
        .into_iter()
        .filter(|(.., role)| [BUILDER, REVIEWER].contains(&role.as_str()))
    {
        tasks.entry(task).or_default().entry(session).or_default().push(role);
    }
    Ok(tasks)
}

/// Loads the sessions that have these roles in a task, in the order in which they started.
fn parts(store: &dyn Store, config: &Config, roles: Roles) -> Result<Vec<Part>> {
    let naming = Naming::load(store, &config.aliases)?;
    let mut parts = Vec::new();
    for (key, roles) in roles {
        let Some(record) = store.record(&key)? else { continue };
        let forks = record.forks.iter().map(|(key, _)| key.clone()).collect();
        let (session, trajectory) = summaries::measure(&key, record, None, &config.prices);
        let session = session.filter(|_| !trajectory.is_pruned).map(|it| naming.apply(it));
        parts.extend(session.map(|session| Part::new(session, &trajectory, &roles, forks)));
    }
    parts.sort_by_key(|part| part.session.started_at);
    // A review is often made in a clone with another project name. So if all builders share one project, the reviewers
    // are put in it too.
    let built: Vec<_> =
        parts.iter().filter(|part| part.builds).map(|part| part.session.project.clone()).collect();
    if let Some(home) = built.first().filter(|first| built.iter().all(|other| other == *first)) {
        parts.iter_mut().for_each(|part| part.session.project.clone_from(home));
    }
    Ok(parts)
}
