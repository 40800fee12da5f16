//! What an ingest is asked to read.

use std::path::PathBuf;

use driftgate_collector::discover;
use driftgate_model::batch::UserAttributes;

/// What to read, and which project and labels to give its sessions.
#[derive(Debug, Clone)]
pub struct IngestRequest {
    /// The files and folders.
    pub inputs: Inputs,
    /// The project and labels that the user names.
    pub user_attributes: UserAttributes,
    /// Read everything again, and replace what the files gave before.
    pub reread: bool,
}

/// Files and folders, by how they came to be read.
#[derive(Debug, Clone)]
pub enum Inputs {
    /// Files, folders and `-` that the user named. The project and labels apply to every session in them.
    Named(Vec<PathBuf>),
    /// The agents' own folders, or files in them. The project and labels apply only to sessions that changed.
    AgentFolders(Vec<PathBuf>),
    /// Files that an earlier release read, to be read again at their stored paths.
    ReadBefore(Vec<PathBuf>),
}

impl Inputs {
    /// The folders that the agents use in this process's environment.
    pub fn agent_folders() -> Self {
        Self::AgentFolders(discover::agent_folders(etcetera::home_dir().ok().as_deref(), |name| {
            std::env::var_os(name)
        }))
    }

    /// The files and folders.
    pub fn paths(&self) -> &[PathBuf] {
        let (Self::Named(paths) | Self::AgentFolders(paths) | Self::ReadBefore(paths)) = self;
        paths
    }
}
