//! Finds the outcomes and sessions that a base and a candidate stand for.

use std::collections::BTreeSet;

use driftgate_api::{Api, Error, Filter, Result, filter};
use driftgate_model::outcome::{ARM_LABEL, Outcome, SUITE_LABEL};
use driftgate_model::{Labels, Session, Time, text};

use crate::suite::{self, Change, PairedRuns, Progress, SuiteRun};

/// The most names that a message lists.
const MAX_NAMED: usize = 6;

const STOPPED_ELSEWHERE: &str = "Some outcomes are from a comparison with another arm, which stopped on its own results. That can tilt this one.";

/// One side of a comparison: an arm with its outcomes, or a set of ordinary sessions with none.
pub(super) struct Side {
    pub is_arm: bool,
    pub outcomes: Vec<Outcome>,
    pub sessions: Vec<Session>,
}

/// A base and a candidate, narrowed to what can be compared.
pub(super) struct Sides {
    pub both: [Side; 2],
    /// The one suite that the outcomes are from, if they name one.
    pub suite: Option<String>,
    /// How the tasks differ between the arms' last runs, unless a person has accepted that.
    pub changed: Vec<String>,
    /// Set if the arms' last runs were one sequential comparison. Only its outcomes are kept then.
    pub sequential: Option<Progress>,
    /// Warnings, such as about outcomes that were left out.
    pub warnings: Vec<String>,
}

impl Sides {
    pub fn find(api: &mut dyn Api, names: &[String; 2], filter: &Filter) -> Result<Self> {
        let mut outcomes = [of_arm(api, &names[0], filter)?, of_arm(api, &names[1], filter)?];
        let are_arms = outcomes.each_ref().map(|outcomes| !outcomes.is_empty());
        let suite = one_suite(names, &mut outcomes)?;
        let runs = suite::runs(api, suite.as_deref())?;
        let last = outcomes
            .each_ref()
            .map(|outcomes| runs.iter().rfind(|run| outcomes.iter().any(|it| run.has(it))));
        let (mut changed, mut sequential, mut warnings) = (Vec::new(), None, Vec::new());
        if let [Some(mut base), Some(mut candidate)] = last {
            let partner = |run: &SuiteRun, arm: &str| {
                runs.iter().find(|other| other.arm == arm && PairedRuns::of(run, other).is_some())
            };
            if let Some(other) = partner(candidate, &base.arm) {
                base = other;
            } else if let Some(other) = partner(base, &candidate.arm) {
                candidate = other;
            }
            if let Some(paired) = PairedRuns::of(base, candidate) {
                for (outcomes, run) in outcomes.iter_mut().zip(&paired.0) {
                    outcomes.retain(|outcome| run.has(outcome));
                }
                sequential = Some(paired.progress(&outcomes.concat()));
            } else if base.paired.is_some() || candidate.paired.is_some() {
                warnings.push(STOPPED_ELSEWHERE.to_owned());
            }
            warnings.extend(drop_other_versions(&mut outcomes, &runs, candidate));
            changed = task_changes(base, candidate);
        }
        let mut side = |at: usize| {
            let (is_arm, outcomes) = (are_arms[at], std::mem::take(&mut outcomes[at]));
            let sessions = if is_arm {
                sessions_of_arm(api, &outcomes, filter)?
            } else {
                ordinary_sessions(api, &names[at], filter)?
            };
            Ok::<_, Error>(Side { is_arm, outcomes, sessions })
        };
        let both = [side(0)?, side(1)?];
        Ok(Self { both, suite, changed, sequential, warnings })
    }
}

pub(super) fn list(names: &BTreeSet<String>) -> String {
    text::list(names.iter().map(String::as_str), MAX_NAMED)
}

/// The outcomes of an arm that match the filter. The list is empty only if no arm has this name.
fn of_arm(api: &mut dyn Api, name: &str, filter: &Filter) -> Result<Vec<Outcome>> {
    let mut outcomes = api.outcomes(Some(name.strip_prefix("arm:").unwrap_or(name).to_owned()))?;
    if outcomes.is_empty() {
        return Ok(outcomes);
    }
    if let Some(suite) = filter.labels.get(SUITE_LABEL) {
        outcomes.retain(|outcome| suite_of(outcome) == suite);
        if outcomes.is_empty() {
            return Err(Error::Invalid(format!("`{name}` has no outcomes in the suite `{suite}`")));
        }
    }
    outcomes.retain(|outcome| {
        Some(outcome.recorded_at) >= filter.since
            && filter.until.is_none_or(|until| outcome.recorded_at < until)
    });
    if outcomes.is_empty() {
        return Err(Error::Invalid(format!("`{name}` has no outcomes in this range of time")));
    }
    Ok(outcomes)
}

/// The suite name used for imported outcomes, which belong to no suite.
pub const IMPORTED: &str = "imported";

/// The suite that an outcome is from, or [`IMPORTED`].
fn suite_of(outcome: &Outcome) -> &str {
    outcome.suite.as_deref().unwrap_or(IMPORTED)
}

/// Narrows the arms to the one suite that they share. Suites are never pooled, as two may reuse a task name.
fn one_suite(names: &[String; 2], outcomes: &mut [Vec<Outcome>; 2]) -> Result<Option<String>> {
    let [base, candidate] = outcomes
        .each_ref()
        .map(|outcomes| outcomes.iter().map(|it| suite_of(it).to_owned()).collect::<BTreeSet<_>>());
    let either = &base | &candidate;
    let shared =
        if base.is_empty() || candidate.is_empty() { either.clone() } else { &base & &candidate };
    // Imported results, from another harness, may be compared with a suite's.
    let is_against_import = base.len() == 1 && candidate.len() == 1 && either.contains(IMPORTED);
    let suite = match Vec::from_iter(&shared).as_slice() {
        [] if either.is_empty() || is_against_import => return Ok(None),
        [only] => (*only).clone(),
        [] => {
            return Err(Error::Invalid(format!(
                "`{}` ran {} and `{}` ran {}, so they have no suite in common",
                names[0],
                list(&base),
                names[1],
                list(&candidate)
            )));
        }
        _ => {
            return Err(Error::Invalid(format!(
                "the arms ran several suites, {}; choose one with --label suite=NAME",
                list(&shared)
            )));
        }
    };
    outcomes.iter_mut().for_each(|all| all.retain(|outcome| suite_of(outcome) == suite));
    Ok(outcomes.iter().flatten().next().and_then(|outcome| outcome.suite.clone()))
}

/// Drops the outcomes of tasks whose definition or grader differed from that in the run `last`, and returns a warning.
fn drop_other_versions(
    outcomes: &mut [Vec<Outcome>; 2],
    runs: &[SuiteRun],
    last: &SuiteRun,
) -> Option<String> {
    let is_other = |outcome: &mut Outcome| {
        runs.iter().any(|run| run.has(outcome) && !run.shares_task(last, &outcome.case))
    };
    let mut tasks = BTreeSet::new();
    for outcomes in outcomes {
        tasks.extend(outcomes.extract_if(.., is_other).map(|outcome| outcome.case));
    }
    (!tasks.is_empty())
        .then(|| format!("Outcomes from another version of {} are left out.", list(&tasks)))
}

fn task_changes(base: &SuiteRun, candidate: &SuiteRun) -> Vec<String> {
    let both = base.definition.as_ref().zip(candidate.definition.as_ref());
    let mut changes = both.map(|(before, now)| before.changes(now)).unwrap_or_default();
    changes.retain(|change| change.is_of_task() && !candidate.accepted);
    Change::describe(&changes)
}

fn sessions_of_arm(
    api: &mut dyn Api,
    outcomes: &[Outcome],
    filter: &Filter,
) -> Result<Vec<Session>> {
    // Imported outcomes may refer to sessions that have no `suite` label.
    let mut filter = filter.clone();
    filter.labels.remove(SUITE_LABEL);
    let mut sessions = suite::graded_sessions(api, outcomes)?;
    filter.narrow(&mut sessions);
    let unlabelled = Filter { labels: Labels::new(), ..filter };
    sessions.retain(|session| unlabelled.fits(&api.config().detection.cohort.cohort_of(session)));
    Ok(sessions)
}

/// The sessions that a name selects. A name with no prefix is tried as an `arm` label, a model, then an agent version.
fn ordinary_sessions(api: &mut dyn Api, name: &str, filter: &Filter) -> Result<Vec<Session>> {
    let all = api.sessions(filter.clone())?;
    let choose = |filter: Filter| {
        let mut sessions = all.clone();
        filter.narrow(&mut sessions);
        sessions
    };
    let of_model =
        |model: &str| choose(Filter { model: Some(model.to_owned()), ..Filter::default() });
    let of_label = |label| choose(Filter { labels: [label].into(), ..Filter::default() });
    let of_version = |version: &str| {
        all.iter()
            .filter(|session| session.agent_version.as_deref() == Some(version))
            .cloned()
            .collect::<Vec<_>>()
    };
    let of_period = |period: &str| {
        let (since, until) = period.split_once("..").ok_or("write it as FROM..TO")?;
        let edge = |text: &str, read: fn(&str) -> std::result::Result<Time, String>| {
            (!text.is_empty()).then(|| read(text)).transpose()
        };
        Ok::<_, String>(choose(Filter {
            since: edge(since, filter::since)?,
            until: edge(until, filter::until)?,
            ..Filter::default()
        }))
    };
    let sessions = match name.split_once([':', '=']) {
        Some(("model", model)) => Ok(of_model(model)),
        Some(("version", version)) => Ok(of_version(version)),
        Some(("label", label)) => filter::label(label).map(of_label),
        Some(("period", period)) => of_period(period),
        _ if name.contains("..") => of_period(name),
        _ => Ok([
            of_label((ARM_LABEL.to_owned(), name.to_owned())),
            of_model(name),
            of_version(name),
        ]
        .into_iter()
        .find(|found| !found.is_empty())
        .unwrap_or_default()),
    };
    let sessions = sessions.map_err(|cause| Error::Invalid(format!("`{name}`: {cause}")))?;
    let sessions: Vec<Session> = api
        .config()
        .detection
        .cohort
        .judged(&sessions.iter().collect::<Vec<_>>(), Time(i64::MAX))
        .into_iter()
        .cloned()
        .collect();
    if sessions.is_empty() {
        let arms: BTreeSet<String> = api.arms()?.into_iter().collect();
        let arms = if arms.is_empty() {
            "no outcome is recorded".to_owned()
        } else {
            format!("the arms are {}", list(&arms))
        };
        return Err(Error::Invalid(format!(
            "nothing fits `{name}`; {arms}, and sessions are named as model:NAME, version:NAME, label:KEY=VALUE or FROM..TO"
        )));
    }
    Ok(sessions)
}
