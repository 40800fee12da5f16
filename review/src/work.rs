//! The working copy and task under review, and the latest verdicts on them.

use std::path::PathBuf;

use driftgate_api::documents::Documents;
use driftgate_api::writes::DocumentKind;
use driftgate_api::{Error, Result};
use driftgate_model::Time;
use driftgate_model::finding::Verdict;
use driftgate_system::git::Tree;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The latest verdicts of pre-flight, by [`Work::key`].
pub(crate) const PREFLIGHTS: Documents<Latest> = Documents::of(DocumentKind::Preflights);
/// The latest verdicts of the judges, under keys that begin with [`Work::key`].
pub(crate) const JUDGEMENTS: Documents<Latest> = Documents::of(DocumentKind::Panels);

/// The working copy and the task under review.
#[derive(Debug, Clone)]
pub struct Work {
    /// The folder that the command runs in.
    pub folder: PathBuf,
    /// The project that the folder belongs to.
    pub project: Option<String>,
    /// The task's name.
    pub task: Option<String>,
    /// The store's files, which are not part of the work even if they are inside the working copy.
    pub store_files: Vec<PathBuf>,
}

/// The latest verdict on some work.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Latest {
    pub time: Time,
    pub verdict: Verdict,
    pub message: String,
    /// The id of the git tree that the verdict was for. It is `None` outside a git repository.
    pub tree: Option<String>,
}

impl Work {
    /// The keys to look records up under: the task's, if there is a task, and then the one for
    /// records with no task. Each includes the project, as two projects may use the same task name.
    pub(crate) fn keys(&self) -> Vec<String> {
        let tasks = self.task.iter().map(Some).chain([None]);
        tasks.map(|task| json!([task, self.project]).to_string()).collect()
    }

    pub(crate) fn key(&self) -> String {
        json!([self.task, self.project]).to_string()
    }

    /// The working copy as it is now.
    pub(crate) fn tree(&self) -> Result<Tree> {
        Tree::of(&self.folder, &self.store_files).map_err(Error::Invalid)
    }
}
