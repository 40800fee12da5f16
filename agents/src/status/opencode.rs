//! When OpenCode loads a plugin.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use super::{Cause, Installed, Problem, Rules, Scope, Start};
use crate::places;

pub(super) struct OpenCode;

impl Rules for OpenCode {
    fn other_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        let folders = places::from_repository_root(folder).into_iter();
        let files = folders.flat_map(|folder| places::hooks_file(Agent::OpenCode, Some(folder)));
        files.map(|file| (Scope::Project, file)).collect()
    }

    fn obstacles(&self, scope: Scope, start: &Start<'_>) -> Vec<Problem> {
        let mut problems = Vec::from_iter(Problem::of_variable("OPENCODE_PURE"));
        problems.extend(start.has("--pure").then(|| Problem::of_flag("--pure")));
        if scope == Scope::Project {
            let names = ["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_CONFIG_PROJECT_DISABLE"];
            problems.extend(names.into_iter().filter_map(Problem::of_variable));
        }
        // The session then runs in a server that was started without this run's plugin.
        let remote = ["--server", "--attach"].into_iter().filter(|it| !start.values(it).is_empty());
        problems.extend(remote.map(Problem::of_flag));
        problems
    }

    fn faults(&self, &Installed { file, text, .. }: &Installed<'_>) -> Vec<Problem> {
        if text.contains("export default") {
            return Vec::new();
        }
        let message =
            format!("{} is from an earlier driftgate, and OpenCode 2 refuses it.", file.display());
        vec![Problem::new(
            Cause::Incomplete,
            message,
            "Run `driftgate setup opencode --write` again.",
        )]
    }

    fn exceptions(&self) -> &'static str {
        "With --pure, OpenCode 1 does not load it."
    }
}
