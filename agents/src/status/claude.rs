//! When Claude Code runs hooks.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use serde::de::IgnoredAny;

use super::{Cause, Installed, Layers, Problem, Rules, Scope, Start, is_yes, parse, read};
use crate::{places, variable};

/// Each flag that turns hooks off, and the variable that does the same.
const MODES: [(&str, &str); 2] =
    [("--bare", "CLAUDE_CODE_SIMPLE"), ("--safe-mode", "CLAUDE_CODE_SAFE_MODE")];

/// With one of these, Claude Code does not talk to Anthropic, and takes no settings from an organisation there.
const OTHER_PROVIDERS: [&str; 4] = [
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
];

pub(super) struct ClaudeCode;

impl Rules for ClaudeCode {
    fn other_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        let local = local_files(folder).into_iter().map(|file| (Scope::Project, file));
        local.chain(managed_files().into_iter().map(|file| (Scope::Managed, file))).collect()
    }

    fn obstacles(&self, scope: Scope, start: &Start<'_>) -> Vec<Problem> {
        let (managed, mut problems) = (Layers::read(managed_files()), Vec::new());
        let mut add = |cause, setting, file: Option<&Path>| {
            problems.extend(file.map(|file| Problem::of_setting(cause, setting, file)));
        };
        add(Cause::Managed, "disableAllHooks", managed.file_with("/disableAllHooks", true));
        if scope == Scope::Managed {
            return problems;
        }
        let only = managed.file_with("/allowManagedHooksOnly", true);
        add(Cause::Managed, "allowManagedHooksOnly", only);
        // The hooks of `run` are in a plugin.
        let strict = managed.get("/strictPluginOnlyCustomization").filter(|(_, value)| {
            let names_hooks = value.as_array().is_some_and(|all| all.contains(&"hooks".into()));
            scope != Scope::Run && (**value == true || names_hooks)
        });
        add(Cause::Managed, "strictPluginOnlyCustomization", strict.map(|(file, _)| file));
        let own = own_settings(start);
        if managed.get("/disableAllHooks").is_none() {
            add(Cause::Disabled, "disableAllHooks", own.file_with("/disableAllHooks", true));
        }
        for (flag, name) in MODES {
            let pointer = format!("/env/{name}");
            let set = managed.get(&pointer).or(own.get(&pointer));
            let set = set.filter(|(_, value)| value.as_str().is_some_and(is_yes));
            problems.extend(set.map(|(file, _)| Problem::of_setting(Cause::Disabled, name, file)));
            problems.extend(Problem::of_variable(name));
            problems.extend(start.has(flag).then(|| Problem::of_flag(flag)));
        }
        problems
    }

    fn faults(&self, &Installed { file, text, .. }: &Installed<'_>) -> Vec<Problem> {
        let problem = |error| {
            let message = format!(
                "Claude Code ignores {}, as it is not plain JSON: {error}.",
                file.display()
            );
            Problem::new(Cause::InvalidSettings, message, "Take out comments and trailing commas.")
        };
        let parsed = serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}'));
        parsed.err().map(problem).into_iter().collect()
    }

    fn exceptions(&self) -> &'static str {
        "With --bare or --safe-mode, Claude Code runs no hooks."
    }
}

/// The settings that the user, the project and the command line give.
fn own_settings(start: &Start<'_>) -> Layers {
    let sources = start.values("--setting-sources").pop();
    let is_read = |source| sources.is_none_or(|all| all.split(',').any(|it| it.trim() == source));
    let mut files = Vec::new();
    for (source, project) in [("user", None), ("project", Some(start.folder))] {
        files.extend(
            places::hooks_file(Agent::ClaudeCode, project).ok().filter(|_| is_read(source)),
        );
    }
    files.extend(local_files(start.folder).into_iter().filter(|_| is_read("local")));
    let mut layers = Layers::read(files);
    for given in start.values("--settings") {
        let is_inline = given.trim_start().starts_with('{');
        let text = if is_inline { given.to_owned() } else { read(&start.folder.join(given)) };
        layers.0.push(("--settings".into(), parse(&text)));
    }
    layers
}

fn local_files(folder: &Path) -> [PathBuf; 2] {
    let root = places::from_repository_root(folder)[0];
    [folder, root].map(|folder| folder.join(".claude/settings.local.json"))
}

/// The administrator's files, and last Claude Code's copy of the settings from its organisation.
fn managed_files() -> Vec<PathBuf> {
    let folder = Path::new(if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode"
    } else if cfg!(windows) {
        r"C:\Program Files\ClaudeCode"
    } else {
        "/etc/claude-code"
    });
    let entries = folder.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    files.insert(0, folder.join("managed-settings.json"));
    if !OTHER_PROVIDERS.iter().any(|name| variable(name).is_some()) {
        let own = places::user_folder(Agent::ClaudeCode);
        files.extend(own.map(|folder| folder.join("remote-settings.json")));
    }
    files
}
