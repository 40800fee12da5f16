//! Decides whether a change needs a person, from what is known of it and its task, and records the decision.

use std::collections::BTreeSet;
use std::path::Path;

use driftgate_gate::route::{Evidence, Policy};
use driftgate_model::finding::{Finding, Verdict};
use driftgate_model::gate::Reason;
use driftgate_model::ledger::{Ruling, Says, Source};
use driftgate_model::{Digest, Time, path};
use serde::{Deserialize, Serialize};

use crate::judges;
use crate::preflight::{has_preflight, last_preflight};
use crate::work::{JUDGEMENTS, PREFLIGHTS, Work};
use driftgate_api::documents::Documents;
use driftgate_api::ledger::Item;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Api, Error, Filter, Result};
use driftgate_eval::compare;
use schemars::JsonSchema;
use serde_json::json;

const ROUTES: Documents<Routed> = Documents::of(DocumentKind::Routes);

/// What is known of a change that is to be routed.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouteRequest {
    /// The paths of the files that the change touches.
    pub changed: Vec<String>,
    /// What the change cost to make, in US dollars.
    pub cost: Option<f64>,
    /// The confidence that the change is right, from 0 to 1.
    pub confidence: Option<f64>,
    /// The lower and upper bound of the change's effect on a benchmark, where more is better.
    pub interval: Option<[f64; 2]>,
    /// A base and a candidate arm, whose comparison gives the interval. It cannot be given with `interval`.
    pub compare: Option<[String; 2]>,
    /// The task whose drift, findings, pre-flight and reviews also count.
    pub task: Option<String>,
    /// A git revision. All that has changed since it in the working copy is part of the change.
    #[serde(skip)]
    pub diff: Option<String>,
    /// The working copy, which a caller over the API does not share with us.
    #[serde(skip)]
    pub work: Option<Work>,
}

/// A recorded decision on whether a change needs a person. Its fields never change their meaning.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Routed {
    /// Whether the change needs a person.
    pub route: Route,
    /// Why the change needs a person. Empty if it does not.
    pub reasons: Vec<Reason>,
    /// When the decision was made.
    pub time: Time,
    /// The task that the change belongs to, if one was named.
    pub task: Option<String>,
    /// What was known of the change.
    pub evidence: Evidence,
    /// The policy that was in force.
    pub policy: Policy,
}

/// Whether a change needs a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// The change may go ahead without a person.
    Auto,
    /// A person must review the change.
    Human,
}

/// Decides whether a change needs a person, and records the decision.
pub fn route(api: &mut dyn Api, request: RouteRequest, now: Time) -> Result<Routed> {
    let RouteRequest { cost, confidence, task, work, .. } = &request;
    let interval = match (&request.compare, request.interval) {
        (Some(_), Some(_)) => {
            return Err(Error::Invalid("give `interval` or `compare`, and not both".to_owned()));
        }
        (Some(names), None) => {
            let request = compare::CompareRequest {
                names: names.clone(),
                filter: Filter::default(),
                stage: None,
                seed: 1,
            };
            let compare::Comparison { interval, changed, .. } = compare::compare(api, &request)?;
            if !changed.is_empty() {
                return Err(Error::Invalid(format!(
                    "`{}` ran the suite with {}, so it cannot be compared with `{}`",
                    names[1],
                    changed.join("; "),
                    names[0]
                )));
            }
            let interval = interval.ok_or_else(|| {
                Error::Invalid(format!(
                    "`{}` and `{}` have no graded case in common",
                    names[0], names[1]
                ))
            })?;
            Some([interval.lower95, interval.upper95])
        }
        (None, interval) => interval,
    };
    let evidence = Evidence {
        changed: changed(&request)?,
        cost_usd: *cost,
        confidence: *confidence,
        interval,
    };
    let policy = api.config().route.clone();
    let mut reasons = policy.reasons(&evidence).map_err(Error::Invalid)?;
    if let Some(task) = task {
        reasons.extend(against_task(api, task, work.as_ref())?);
    }
    if let Some((revision, work)) = request.diff.as_ref().zip(work.as_ref()) {
        let subject = judges::diff_subject(&work.tree()?.patch(revision).map_err(Error::Invalid)?);
        let items = api.ledger(Filter::default())?;
        let own = items.iter().filter(|item| item.entry.subject == subject).filter_map(against);
        reasons.extend(own.filter(|reason| !reasons.contains(reason)).collect::<Vec<_>>());
    }
    let route = if reasons.is_empty() { Route::Auto } else { Route::Human };
    let routed = Routed { route, reasons, time: now, task: request.task, evidence, policy };
    ROUTES.put(api, Digest::of(json!(routed).to_string()).to_string(), &routed)?;
    Ok(routed)
}

/// The recorded decisions for one task or for all, oldest first.
pub fn routes(api: &mut dyn Api, task: Option<&str>) -> Result<Vec<Routed>> {
    let mut all = ROUTES.under(api, "")?;
    all.retain(|routed| task.is_none() || routed.task.as_deref() == task);
    Ok(all)
}

/// The changed paths, relative to the repository's root, so that they are the same in any checkout and
/// folder.
fn changed(request: &RouteRequest) -> Result<Vec<String>> {
    if request.changed.iter().any(|file| file == "-") {
        return Err(Error::Invalid(
            "`changed` takes the files' names, and does not read standard input".to_owned(),
        ));
    }
    let here = request.work.as_ref().map(|work| work.folder.as_path());
    let folder = here;
    let root = folder.and_then(|folder| {
        folder.ancestors().find(|above| above.join(".git").exists()).or(Some(folder))
    });
    let [folder, root] =
        [folder, root].map(|path| path.map(|path| path.to_string_lossy().into_owned()));
    let inside = |file: &String| {
        let whole = path::resolve(file, folder.as_deref());
        root.as_ref()
            .and_then(|root| whole.strip_prefix(&format!("{root}/")))
            .unwrap_or(&whole)
            .to_owned()
    };
    let mut changed: BTreeSet<String> = request
        .changed
        .iter()
        .flat_map(|files| files.lines())
        .flat_map(|line| names_in(line, here))
        .map(|file| inside(&file))
        .collect();
    if let Some((revision, work)) = request.diff.as_ref().zip(request.work.as_ref()) {
        changed.extend(work.tree()?.changed(revision).map_err(Error::Invalid)?);
    }
    Ok(changed.into_iter().collect())
}

fn against_task(api: &mut dyn Api, task: &str, work: Option<&Work>) -> Result<Vec<Reason>> {
    let sessions = api.sessions_of_task(task.to_owned())?;
    let cohorts: Vec<_> =
        sessions.iter().map(|session| api.config().detection.cohort.cohort_of(session)).collect();
    let mut items = api.ledger(Filter::default())?;
    items.retain(|Item { entry, .. }| match entry.source {
        Source::Drift => entry.cohort.as_ref().is_some_and(|cohort| cohorts.contains(cohort)),
        _ => {
            entry.tasks.iter().chain([&entry.subject]).any(|name| name == task)
                || sessions.iter().any(|session| {
                    entry.sessions.contains(&session.key.id) || entry.subject == session.key.id
                })
        }
    });
    let mut reasons: Vec<Reason> = items.iter().filter_map(against).collect();

    // A caller over the API names no project, so the task's records in any project count.
    let prefix = work.map_or(format!("[{},", json!(task)), Work::key);
    let panels = JUDGEMENTS.under(api, &prefix)?;
    let mut preflights = PREFLIGHTS.under(api, &prefix)?;
    if sessions.is_empty() && items.is_empty() && panels.is_empty() && preflights.is_empty() {
        reasons.push(Reason::new(
            "missing-evidence",
            format!("Nothing is recorded of the task `{task}`."),
        ));
    }
    let last = work.map_or(Ok(preflights.pop()), |work| last_preflight(api, work))?;
    let tree = || work.and_then(|work| work.tree().ok()).map(|tree| tree.id);
    let fault = match last {
        Some(last) if last.verdict == Verdict::Degraded => {
            Some(format!("Pre-flight failed {}.", last.message))
        }
        Some(last) if last.verdict == Verdict::Undecided => {
            Some(format!("Pre-flight is undecided {}.", last.message))
        }
        Some(last) => last
            .tree
            .zip(tree())
            .filter(|(then, now)| then != now)
            .map(|_| "Files have changed since pre-flight passed.".to_owned()),
        None => work
            .map_or(Ok(!api.config().preflight.is_empty()), |work| has_preflight(api, work))?
            .then(|| "Pre-flight has not been run.".to_owned()),
    };
    reasons.extend(fault.map(|message| Reason::new("failed-preflight", message)));
    let unasked = (panels.is_empty() && !api.config().judges.is_empty())
        .then(|| "The judges have not been asked".to_owned());
    let doubts = panels.into_iter().filter_map(|last| match last.verdict {
        Verdict::Pass => last
            .tree
            .zip(tree())
            .filter(|(then, now)| then != now)
            .map(|_| "Files have changed since the judges saw them".to_owned()),
        _ => Some(last.message),
    });
    reasons.extend(
        doubts.chain(unasked).map(|doubt| Reason::new("undecided-judge", format!("{doubt}."))),
    );
    Ok(reasons)
}

/// The file names that a line may hold. A line that may be a list gives itself and each item, with
/// git's quotes removed.
fn names_in(line: &str, folder: Option<&Path>) -> Vec<String> {
    let line = line.trim().trim_matches('"');
    let is_one =
        !line.contains([' ', ',', '\t']) || folder.is_some_and(|folder| folder.join(line).exists());
    let pieces =
        line.split([' ', ',', '\t']).filter(|_| !is_one).map(|piece| piece.trim_matches('"'));
    [line].into_iter().chain(pieces).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

fn against(item: &Item) -> Option<Reason> {
    let last_ruling = item.history.iter().rfind(|remark| matches!(remark.says, Says::Ruling(_)));
    let is_fixed = last_ruling.is_some_and(|ruling| ruling.fixed);
    let rule = match (item.entry.source, item.ruling()) {
        (Source::Drift, _) => {
            item.drift.as_ref().is_some_and(Finding::blocks).then_some("active-drift")?
        }
        (_, Some(Ruling::Wrong)) => return None,
        (_, Some(Ruling::Confirmed)) if is_fixed => return None,
        (Source::Hygiene, _) => &item.entry.rule,
        (_, Some(Ruling::Confirmed)) => "confirmed-finding",
        (_, None) => "open-finding",
    };
    Some(Reason::new(
        rule,
        format!(
            "Finding {} ({}, on {}). {}",
            item.id(),
            item.entry.rule,
            item.entry.subject,
            item.message()
        )
        .trim_end()
        .to_owned(),
    ))
}
