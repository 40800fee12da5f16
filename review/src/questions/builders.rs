//! Finds the sessions that made a change, and what they did with each of the repository's files.

use std::collections::BTreeSet;

use driftgate_analysis::trajectory::{Outcome, TestRun};
use driftgate_api::timeline::{StepMark, Timeline, What};
use driftgate_api::{Api, Filter, Result};
use driftgate_detectors::hygiene::REVIEWER;
use driftgate_model::fact::{Access, ToolClass};
use driftgate_model::outcome::ROLE_LABEL;
use driftgate_model::{Session, Time, path};

use super::question::Call;
use crate::change::{Change, Repository};
use crate::work::Work;

/// Of the sessions that are found by their project, only the newest are looked at.
const MAX_FOUND: usize = 50;
/// How long before the change's base commit a session that made the change may have started.
const LONGEST_SESSION_MS: i64 = 7 * 86_400_000;

/// The tool calls of the sessions that made a change.
#[derive(Default)]
pub(super) struct Builders {
    pub sessions: Vec<String>,
    /// In the order in which they were made.
    pub calls: Vec<ToolCall>,
    /// The files that were read, attached or edited.
    pub opened: BTreeSet<String>,
    /// Whether a log hides a command or a call's file, so that what was not seen may still have happened.
    pub has_blind_spot: bool,
}

pub(super) struct ToolCall {
    pub call: Call,
    time: Option<Time>,
    /// The files that it changed, and whether the agent had never seen each.
    pub edits: Vec<(String, bool)>,
    pub tests: Option<TestRun>,
    pub weakens_test: bool,
}

impl Builders {
    /// The sessions that are `named`, or else the builders of the work's task, or else the project's sessions that
    /// have edited a changed file since the base commit.
    pub fn find(
        api: &mut dyn Api,
        named: &[String],
        work: &Work,
        change: &Change,
        repository: Option<&Repository>,
    ) -> Result<Self> {
        let mut sessions =
            named.iter().map(|id| api.session(id.clone(), None)).collect::<Result<Vec<_>>>()?;
        if let Some(task) = work.task.as_ref().filter(|_| named.is_empty()) {
            sessions = api.sessions_of_task(task.clone())?;
            sessions.retain(|session| session.project.is_none() || session.project == work.project);
        }
        let mut since = None;
        if sessions.is_empty()
            && let (Some(project), Some(base_time)) =
                (&work.project, repository.and_then(|it| it.base_time))
        {
            since = Some(Time(base_time * 1000));
            let earliest = Some(Time(base_time * 1000 - LONGEST_SESSION_MS));
            sessions = api.sessions(Filter {
                project: Some(project.clone()),
                since: earliest,
                ..Filter::default()
            })?;
            sessions.retain(|session| Some(session.ended_at) >= since);
            sessions.drain(..sessions.len().saturating_sub(MAX_FOUND));
        }
        let is_reviewer =
            |it: &Session| it.labels.get(ROLE_LABEL).is_some_and(|role| role == REVIEWER);
        sessions.retain(|session| !named.is_empty() || !is_reviewer(session));
        sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));
        sessions.dedup_by(|a, b| a.key == b.key);

        let mut all = Self::default();
        for session in &sessions {
            let timeline = api.timeline(session.key.clone())?;
            // A session that nobody has named must have worked in this very folder.
            let root = match repository.filter(|_| since.is_some()) {
                Some(repository) => path::resolve(&repository.tree.root.to_string_lossy(), None),
                None => root_of(&timeline, change),
            };
            let mut own = Self::of(&session.key.id, &timeline, &root);
            own.calls.retain(|call| call.time.is_none() || call.time >= since);
            let mut edits = own.calls.iter().flat_map(|call| &call.edits);
            if since.is_none() || edits.any(|(file, _)| change.file(file).is_some()) {
                all.sessions.extend(own.sessions);
                all.calls.extend(own.calls);
                all.opened.extend(own.opened);
                all.has_blind_spot |= own.has_blind_spot;
            }
        }
        if all.calls.iter().all(|call| call.time.is_some()) && all.sessions.len() > 1 {
            all.calls.sort_by_key(|call| call.time);
        }
        Ok(all)
    }

    /// Names a call in a sentence. Its session needs naming only if there are several.
    pub fn name(&self, call: &ToolCall) -> String {
        let Call { session, call } = &call.call;
        if self.sessions.len() == 1 {
            format!("call {call}")
        } else {
            format!("call {call} of session {session}")
        }
    }

    fn of(session: &str, timeline: &Timeline, root: &str) -> Self {
        let inside = |file: &str| {
            let file = path::resolve(file, timeline.folder.as_deref());
            let relative = file
                .get(root.len()..)
                .filter(|_| path::comparable(&file).starts_with(&*path::comparable(root)))?;
            Some(if root.is_empty() { relative } else { relative.strip_prefix('/')? }.to_owned())
        };
        let mut own = Self {
            sessions: vec![session.to_owned()],
            has_blind_spot: timeline.is_pruned,
            ..Self::default()
        };
        for step in &timeline.steps {
            match &step.what {
                What::Attachment { path } => own.opened.extend(inside(path)),
                What::ToolCall { class, detail, files, outcome, tests, .. } => {
                    own.has_blind_spot |= match class {
                        ToolClass::Shell => detail.is_none(),
                        ToolClass::Read | ToolClass::Edit => {
                            files.is_empty() && *outcome == Outcome::Ok
                        }
                        _ => false,
                    };
                    let has_failed = !matches!(outcome, Outcome::Ok | Outcome::NoResult);
                    let files = files.iter().filter(|_| !has_failed || *class == ToolClass::Shell);
                    own.opened.extend(files.clone().filter_map(|file| inside(&file.path)));
                    let edits = files
                        .filter(|file| !matches!(file.access, Access::Read | Access::CopyFrom));
                    own.calls.push(ToolCall {
                        call: Call { session: session.to_owned(), call: own.calls.len() + 1 },
                        time: step.time,
                        edits: edits
                            .filter_map(|file| Some((inside(&file.path)?, file.unread)))
                            .collect(),
                        tests: *tests,
                        weakens_test: step.marks.contains(&StepMark::WeakenedTest),
                    });
                }
                _ => {}
            }
        }
        own
    }
}

/// Where the repository was on the session's machine: the folder under which most of the files that it touched are
/// changed files. Without any, it is the session's working folder.
fn root_of(timeline: &Timeline, change: &Change) -> String {
    let folder = timeline.folder.as_deref();
    let touched = timeline.steps.iter().flat_map(|step| match &step.what {
        What::ToolCall { files, .. } => &files[..],
        _ => &[],
    });
    let touched = BTreeSet::from_iter(touched.map(|file| path::resolve(&file.path, folder)));
    let mut roots = Vec::new();
    for file in &touched {
        let splits = file.match_indices('/').map(|(at, _)| (&file[..at], &file[at + 1..]));
        roots.extend(splits.filter(|(_, rest)| change.file(rest).is_some()).map(|(root, _)| root));
    }
    roots.sort_unstable();
    let own = folder.map(|folder| path::resolve(folder, None)).unwrap_or_default();
    let best = roots.chunk_by(PartialEq::eq).max_by_key(|same| (same.len(), same[0] == own));
    best.map_or(own.clone(), |same| same[0].to_owned())
}
