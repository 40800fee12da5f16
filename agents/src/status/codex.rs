//! When Codex runs hooks.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;

use super::{Cause, Installed, Problem, Rules, Scope, Start, parse, read, real};
use crate::codex::config::{setting, trusts};
use crate::places;

const SYSTEM_CONFIG: &str = "/etc/codex/config.toml";
const MANAGED_CONFIG: &str = "/etc/codex/managed_config.toml";
const REQUIREMENTS: &str = "/etc/codex/requirements.toml";

pub(super) struct Codex;

impl Rules for Codex {
    fn other_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        let folders = places::from_repository_root(folder).into_iter();
        let files = folders.flat_map(|folder| places::hooks_file(Agent::Codex, Some(folder)));
        files.map(|file| (Scope::Project, file)).collect()
    }

    fn obstacles(&self, scope: Scope, start: &Start<'_>) -> Vec<Problem> {
        let (mut problems, is_trusted) = (Vec::new(), is_trusted(start.folder));
        let only = "allow_managed_hooks_only";
        if setting(&read(REQUIREMENTS.as_ref()), &[only]).and_then(|it| it.as_bool()) == Some(true)
        {
            problems.push(Problem::of_setting(Cause::Managed, only, REQUIREMENTS.as_ref()));
        }

        // From the weakest to the strongest.
        let mut files = vec![PathBuf::from(SYSTEM_CONFIG)];
        files.extend(places::codex_config());
        if is_trusted {
            let folders = places::from_repository_root(start.folder).into_iter();
            files.extend(folders.map(|folder| folder.join(".codex/config.toml")));
        }
        let in_file = |cause, file: &Path| {
            Some((has_hooks(&read(file))?, Problem::of_setting(cause, "features.hooks", file)))
        };
        let mut switches: Vec<(bool, Problem)> =
            files.iter().filter_map(|file| in_file(Cause::Disabled, file)).collect();
        for option in ["-c", "--config", "--enable", "--disable"] {
            for value in start.values(option) {
                let is_on = match option {
                    "-c" | "--config" => has_hooks(value),
                    _ => matches!(value, "hooks" | "codex_hooks").then_some(option == "--enable"),
                };
                switches
                    .extend(is_on.map(|it| (it, Problem::of_flag(&format!("{option} {value}")))));
            }
        }
        let managed = [MANAGED_CONFIG, REQUIREMENTS].into_iter();
        switches.extend(managed.filter_map(|file| in_file(Cause::Managed, file.as_ref())));
        if let Some((false, problem)) = switches.pop() {
            problems.push(problem);
        }

        if scope == Scope::Project && !is_trusted {
            problems.push(Problem::new(
                Cause::Untrusted,
                "Codex skips the hooks of a project that you have not trusted.",
                "Start codex in this folder, and trust it.",
            ));
        }
        problems
    }

    fn faults(&self, &Installed { file, text, ours, .. }: &Installed<'_>) -> Vec<Problem> {
        if trusts(&user_config(), &file.to_string_lossy(), &parse(text), ours) {
            return Vec::new();
        }
        vec![Problem::new(
            Cause::Untrusted,
            "Codex skips hooks that you have not trusted, and does not say so.",
            "Start codex, type /hooks and trust driftgate's.",
        )]
    }

    fn exceptions(&self) -> &'static str {
        "Codex runs a hook only once you trust it under /hooks, and none with --disable hooks."
    }
}

fn user_config() -> String {
    places::codex_config().map(|file| read(&file)).unwrap_or_default()
}

/// Whether this TOML turns the feature on or off, under its name or its earlier one.
fn has_hooks(config: &str) -> Option<bool> {
    ["hooks", "codex_hooks"].iter().find_map(|name| setting(config, &["features", name])?.as_bool())
}

/// The nearest folder in the repository that the user has ruled on decides.
fn is_trusted(folder: &Path) -> bool {
    let (config, folder) = (user_config(), real(folder));
    let level = |folder: &Path| setting(&config, &["projects", folder.to_str()?, "trust_level"]);
    let nearest = places::from_repository_root(&folder).into_iter().rev().find_map(level);
    nearest.is_some_and(|level| level.as_str() == Some("trusted"))
}
