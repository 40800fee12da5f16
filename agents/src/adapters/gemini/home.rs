//! Builds a temporary home for one run of Gemini CLI, which takes hooks only from its settings file.
//!
//! The temporary home holds a copy of that file with our hooks added, and links to everything else in the real home.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::common::{Hook, HookCommand, env, file, json};
use crate::error::{Result, failed_to, invalid};

const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";

fn real_home() -> Result<PathBuf> {
    let real = env::folder("GEMINI_CLI_HOME", "")?;
    Ok(std::path::absolute(&real).unwrap_or(real))
}

pub(super) fn create(home: &Path, hooks: Vec<Hook>, ours: &HookCommand) -> Result<()> {
    let real = real_home()?;
    let [own, copy] = [&real, home].map(|home| home.join(FOLDER).join(SETTINGS));
    let settings = json::with_hooks(&file::read(&own)?.unwrap_or_default(), hooks, ours);
    file::write(&copy, &settings.map_err(invalid(&own))?, &copy)?;
    for below in ["", FOLDER] {
        for entry in fs::read_dir(real.join(below)).into_iter().flatten().flatten() {
            let link = home.join(below).join(entry.file_name());
            if !link.exists() {
                symlink(entry.path(), &link).map_err(failed_to("create", &link))?;
            }
        }
    }
    Ok(())
}

/// Copies what Gemini CLI created in `home`, such as its first session file, to the real home.
pub(super) fn save_new_files(home: &Path) {
    let Ok(real) = real_home() else { return };
    for entry in fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten() {
        if entry.file_name() != SETTINGS {
            let _ = copy_unless_link(&entry.path(), &real.join(FOLDER).join(entry.file_name()));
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
