//! Gathers what is known of a change and its task, routes it, and records the decision with its policy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use driftgate_gate::route::{Evidence, Policy};
use driftgate_model::finding::{Finding, Verdict};
use driftgate_model::gate::Reason;
use driftgate_model::ledger::{Ruling, Says, Source};
use driftgate_model::outcome::TASK_LABEL;
use driftgate_model::{Digest, Time, path};
use driftgate_store::Collection;
use serde::{Deserialize, Serialize};

use crate::baselines::{documents, from_json, to_json};
use crate::ledger::Item;
use crate::preflight::{Last, Work};
use crate::{Engine, Error, Filter, Result, compare, panel};

/// It is also the body of the API's request.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub changed: Vec<String>,
    pub cost: Option<f64>,
    pub confidence: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub compare: Option<[String; 2]>,
    pub task: Option<String>,
    #[serde(skip)]
    pub diff: Option<String>,
    /// The working copy, which a caller over the API does not share with us.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

/// It is stored and shown as JSON, so its fields never change their meaning.
#[derive(Debug, Serialize, Deserialize)]
pub struct Routed {
    pub route: Route,
    pub reasons: Vec<Reason>,
    pub time: Time,
    pub task: Option<String>,
    pub evidence: Evidence,
    pub policy: Policy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Auto,
    Human,
}

impl Engine {
    pub fn route(&mut self, request: Request, now: Time) -> Result<Routed> {
        let Request { cost, confidence, task, folder, .. } = &request;
        let interval = match (&request.compare, request.interval) {
            (Some(_), Some(_)) => {
                return Err(Error::Invalid(
                    "give `interval` or `compare`, and not both".to_owned(),
                ));
            }
            (Some(names), None) => {
                let request = compare::Request {
                    names: names.clone(),
                    filter: Filter::default(),
                    stage: None,
                    seed: 1,
                };
                let interval = self.compare(&request)?.interval;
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
            changed: self.changed(&request)?,
            cost_usd: *cost,
            confidence: *confidence,
            interval,
        };
        let policy = self.config.route.clone();
        let mut reasons = policy.reasons(&evidence).map_err(Error::Invalid)?;
        if let Some(task) = task {
            reasons.extend(self.against_task(task, folder.clone(), now)?);
        }
        if let Some((revision, folder)) = request.diff.as_ref().zip(folder.as_ref()) {
            let subject =
                panel::diff_subject(&self.tree(folder)?.patch(revision).map_err(Error::Invalid)?);
            let items = self.ledger(&Filter::default(), now)?;
            let own = items.iter().filter(|item| item.entry.subject == subject).filter_map(against);
            reasons.extend(own.filter(|reason| !reasons.contains(reason)).collect::<Vec<_>>());
        }
        let route = if reasons.is_empty() { Route::Auto } else { Route::Human };
        let routed = Routed { route, reasons, time: now, task: request.task, evidence, policy };
        self.shelve(Collection::Routes, Digest::of(to_json(&routed)).to_string(), &routed)?;
        Ok(routed)
    }

    /// Oldest first.
    pub fn routes(&self, task: Option<&str>) -> Result<Vec<Routed>> {
        let mut all: Vec<Routed> = documents(&*self.store, Collection::Routes)?;
        all.retain(|routed| task.is_none() || routed.task.as_deref() == task);
        Ok(all)
    }

    /// From the repository's root, so that where it is checked out, and where in it we are, makes no difference.
    fn changed(&self, request: &Request) -> Result<Vec<String>> {
        if request.changed.iter().any(|file| file == "-") {
            return Err(Error::Invalid(
                "`changed` takes the files' names, and does not read standard input".to_owned(),
            ));
        }
        let folder = request.folder.as_deref();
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
            .flat_map(|line| names_in(line, request.folder.as_deref()))
            .map(|file| inside(&file))
            .collect();
        if let Some((revision, folder)) = request.diff.as_ref().zip(request.folder.as_ref()) {
            changed.extend(self.tree(folder)?.changed(revision).map_err(Error::Invalid)?);
        }
        Ok(changed.into_iter().collect())
    }

    fn against_task(
        &mut self,
        task: &str,
        folder: Option<PathBuf>,
        now: Time,
    ) -> Result<Vec<Reason>> {
        let mut sessions = self.sessions(&Filter {
            labels: [(TASK_LABEL.to_owned(), task.to_owned())].into(),
            ..Filter::default()
        })?;
        for (_, key, _) in self.store.roles(Some(task))? {
            sessions.extend(self.store.summary(&key)?);
        }
        let cohorts: Vec<_> = sessions
            .iter()
            .map(|session| self.config.detection.cohort.cohort_of(session))
            .collect();
        let mut items = self.ledger(&Filter::default(), now)?;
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

        let work = folder.map(|folder| Work {
            project: crate::project_of(self.config.folder.as_ref().unwrap_or(&folder)),
            folder,
            task: Some(task.to_owned()),
        });
        let latest = |shelf| {
            let prefix = work.as_ref().map_or(format!("[{},", to_json(&task)), Work::key);
            self.store
                .shelf_under(shelf, &prefix)?
                .iter()
                .map(|(_, last)| from_json(last))
                .collect::<Result<Vec<Last>>>()
        };
        let (panels, mut preflights) =
            (latest(Collection::Panels)?, latest(Collection::Preflights)?);
        if sessions.is_empty() && items.is_empty() && panels.is_empty() && preflights.is_empty() {
            reasons.push(Reason::new(
                "missing-evidence",
                format!("Nothing is recorded of the task `{task}`."),
            ));
        }
        let last = work.as_ref().map_or(Ok(preflights.pop()), |work| self.last_preflight(work))?;
        let tree =
            || work.as_ref().and_then(|work| self.tree(&work.folder).ok()).map(|tree| tree.id);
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
                .as_ref()
                .map_or(Ok(!self.config.preflight.is_empty()), |work| self.has_preflight(work))?
                .then(|| "Pre-flight has not been run.".to_owned()),
        };
        reasons.extend(fault.map(|message| Reason::new("failed-preflight", message)));
        let unasked = (panels.is_empty() && !self.config.judges.is_empty())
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
}

/// What may be a list, or a name that git has quoted, is checked in each way that it can be read.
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
