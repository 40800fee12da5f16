//! A home for one run of Gemini CLI, which takes hooks only from its settings file.
//!
//! It is the user's own home seen through links, but for a copy of that file with our hooks in it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use driftgate_model::Agent;

use crate::setup::file::{read, write};
use crate::{HookCommand, Result, failed_to};

const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";

pub(super) struct Home {
    path: PathBuf,
    real: PathBuf,
}

impl Home {
    pub fn new(path: PathBuf, hook: &HookCommand) -> Result<Self> {
        let real = crate::folder("GEMINI_CLI_HOME", "")?;
        let real = std::path::absolute(&real).unwrap_or(real);
        let (own, copy) = (real.join(FOLDER).join(SETTINGS), path.join(FOLDER).join(SETTINGS));
        let settings =
            super::with_hooks(&read(&own)?.unwrap_or_default(), Agent::GeminiCli, hook, &own)?;
        write(&copy, &settings, &copy)?;
        for below in ["", FOLDER] {
            for entry in fs::read_dir(real.join(below)).into_iter().flatten().flatten() {
                let link = path.join(below).join(entry.file_name());
                if !link.exists() {
                    symlink(entry.path(), &link).map_err(failed_to("create", &link))?;
                }
            }
        }
        Ok(Self { path, real })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Home {
    /// What Gemini made anew, such as its first session file, belongs in the real home.
    fn drop(&mut self) {
        for entry in fs::read_dir(self.path.join(FOLDER)).into_iter().flatten().flatten() {
            if entry.file_name() != SETTINGS {
                let _ = copy_unless_link(
                    &entry.path(),
                    &self.real.join(FOLDER).join(entry.file_name()),
                );
            }
        }
    }
}

fn copy_unless_link(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() {
        return Ok(());
    }
    if from.is_dir() {
        return fs::read_dir(from)?
            .flatten()
            .try_for_each(|entry| copy_unless_link(&entry.path(), &to.join(entry.file_name())));
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, to).map(drop)
}
