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

/// Where the work is, and what it is for.
#[derive(Debug, Clone)]
pub struct Work {
    /// The folder that the command runs in.
    pub folder: PathBuf,
    /// The project that the folder belongs to.
    pub project: Option<String>,
    /// The task's name.
    pub task: Option<String>,
    /// The store's files, which are no part of the work even if they lie in it.
    pub store_files: Vec<PathBuf>,
}

/// The latest verdict on some work.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Latest {
    pub time: Time,
    pub verdict: Verdict,
    pub message: String,
    /// The files that it was for, in a git repository.
    pub tree: Option<String>,
}

impl Work {
    /// The key of the task's records, if there is a task, and then that of the records made for no task.
    /// Each holds the project, as a task's name may be reused in another.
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
