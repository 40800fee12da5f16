//! When Gemini CLI runs hooks.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use serde_json::Value;

use super::{Cause, Installed, Layers, Problem, Rules, Scope, Start, installed, parse, read, real};
use crate::{places, variable};

pub(super) struct GeminiCli;

impl Rules for GeminiCli {
    fn other_files(&self, _: &Path) -> Vec<(Scope, PathBuf)> {
        vec![(Scope::Managed, system_file())]
    }

    fn obstacles(&self, _: Scope, start: &Start<'_>) -> Vec<Problem> {
        let is_trusted = is_trusted(start);
        let settings = settings(Some(start.folder).filter(|_| is_trusted));
        let off = settings.file_with("/hooksConfig/enabled", false);
        let off = off.map(|file| Problem::of_setting(Cause::Disabled, "hooksConfig.enabled", file));
        let untrusted = (!is_trusted).then(|| {
            Problem::new(
                Cause::Untrusted,
                "Gemini CLI runs no hooks in this folder, which you have not trusted.",
                "Start gemini here and trust the folder, or set GEMINI_CLI_TRUST_WORKSPACE=true.",
            )
        });
        off.into_iter().chain(untrusted).collect()
    }

    fn faults(&self, &Installed { text, ours, folder, .. }: &Installed<'_>) -> Vec<Problem> {
        let own = parse(text);
        let hooks = ours.hooks(Agent::GeminiCli);
        let handlers = hooks.iter().flat_map(|hook| installed::handlers(&own, hook.event, ours));
        let names: Vec<&Value> =
            handlers.map(|(_, it)| it.get("name").unwrap_or(&it["command"])).collect();
        // The lists of all the files add up.
        let mut layers = settings(Some(folder)).0;
        layers.retain(|(_, settings)| {
            let disabled = settings["hooksConfig"]["disabled"].as_array();
            disabled.is_some_and(|disabled| disabled.iter().any(|name| names.contains(&name)))
        });
        let problem =
            |file: &Path| Problem::of_setting(Cause::Disabled, "hooksConfig.disabled", file);
        layers.iter().map(|(file, _)| problem(file)).collect()
    }

    fn exceptions(&self) -> &'static str {
        "Gemini CLI runs hooks only in the folders that you trust."
    }
}

fn system_file() -> PathBuf {
    let usual = if cfg!(target_os = "macos") {
        "/Library/Application Support/GeminiCli/settings.json"
    } else if cfg!(windows) {
        r"C:\ProgramData\gemini-cli\settings.json"
    } else {
        "/etc/gemini-cli/settings.json"
    };
    variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").map_or(usual.into(), PathBuf::from)
}

fn settings(project: Option<&Path>) -> Layers {
    let defaults = variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .map_or_else(|| system_file().with_file_name("system-defaults.json"), PathBuf::from);
    let mut files = vec![defaults];
    files.extend(places::hooks_file(Agent::GeminiCli, None));
    files.extend(project.and_then(|it| places::hooks_file(Agent::GeminiCli, Some(it)).ok()));
    files.push(system_file());
    Layers::read(files)
}

fn is_trusted(start: &Start<'_>) -> bool {
    match variable("GEMINI_CLI_TRUST_WORKSPACE").as_deref() {
        _ if variable("GEMINI_RESTRICTED_MODE").as_deref() == Some("true") => false,
        _ if start.has("--skip-trust") => true,
        Some(told @ ("true" | "false")) => told == "true",
        _ if settings(None).file_with("/security/folderTrust/enabled", false).is_some() => true,
        _ => is_listed_as_trusted(&real(start.folder)),
    }
}

/// Of the rules that cover the folder, the one with the longest path decides.
fn is_listed_as_trusted(folder: &Path) -> bool {
    let usual = || Some(places::user_folder(Agent::GeminiCli).ok()?.join("trustedFolders.json"));
    let file = variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from).or_else(usual);
    let rules = parse(&file.map(|file| read(&file)).unwrap_or_default());
    let covers = |(path, level): &(&String, &Value)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        folder.starts_with(real(covered))
    };
    let rule = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|it| it.0.len());
    rule.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
