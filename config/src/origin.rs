//! Says which files the settings came from.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the settings in use came from.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The user's own file, or the one that `--config` named.
    pub file: Option<PathBuf>,
    /// The repository's file, which can only tighten.
    pub repository_file: Option<PathBuf>,
    /// The keys of the repository's file that were not taken.
    pub ignored: Vec<String>,
    /// The repository's file, if it was not read because another user owns it.
    #[serde(skip)]
    pub foreign_file: Option<PathBuf>,
}

impl Origin {
    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.file.iter().chain(&self.repository_file)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{}", file.display())?,
            None => f.write_str("the defaults")?,
        }
        if let Some(file) = &self.repository_file {
            write!(f, ", tightened by {}", file.display())?;
        }
        if !self.ignored.is_empty() {
            write!(f, " (ignored there: {})", self.ignored.join(", "))?;
        }
        Ok(())
    }
}
