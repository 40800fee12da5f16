//! Where a session ran, which tells the project that it belongs to.
//!
//! A [`Checkout`] is stored by position, so add fields only at the end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a session ran, and how its project got its name.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkout {
    /// The session's project before the config's aliases are applied.
    pub project: Option<String>,
    /// What gave the project its name.
    pub named_by: NamedBy,
    /// The first working folder.
    pub folder: Option<String>,
    /// Short digests of some of the files that the session touched, by their paths from the folder.
    pub files: Vec<u32>,
}

/// What gave a session its project.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum NamedBy {
    /// `--project`, or an event.
    #[default]
    User,
    /// A git remote, a repository on disk, or the layout of a worktree.
    Repository,
    /// Only the folder's own name, so other sessions may show that it is part of another project.
    Folder,
}
