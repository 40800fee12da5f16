//! Pi, which loads our extension `extensions/pi.js`.

use std::path::Path;

use driftgate_model::Agent;
use driftgate_model::gate::Decision;

use crate::adapter::Adapter;
use crate::common::hooks::shell_line;
use crate::common::{
    Answer, Cause, Export, HookEvent, Hooks, HooksFile, Invocation, Problem, Profile, RunSetup,
    Scope, env, file, json,
};
use crate::error::Result;

const PROFILE: Profile = Profile {
    user_folder: || env::folder("PI_CODING_AGENT_DIR", ".pi/agent"),
    project_folder: ".pi",
    hooks_file: "extensions/driftgate.js",
    hooks: Hooks::Extension(EXTENSION),
    events_before_work: &["input", "tool_call"],
    exceptions: "With --no-extensions, Pi does not load it.",
    telemetry: Export::Never,
};
const EXTENSION: &str = include_str!("../../extensions/pi.js");

/// Passes `--extension`, except to a subcommand, which Pi accepts only as its first argument or
/// after `--agent-dir`.
const WRAPPER: &str = r#"first=$1
[ "$1" = --agent-dir ] && first=$3
case "$first" in install | remove | uninstall | update | list | config | auth | mcp) exec "$real" "$@" ;; esac
exec "$real" --extension "$extension" "$@""#;

pub(super) struct Pi;

impl Adapter for Pi {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        if scope != Scope::Project || is_trusted(&file::real_path(invocation.folder)) {
            return Vec::new();
        }
        vec![Problem::new(
            Cause::Untrusted,
            "Pi skips the extensions of a project that you have not trusted, and headless it does not ask.",
            "Start pi in this folder and trust it, or pass it --approve.",
        )]
    }

    /// `pi config` turns an extension off by an entry such as `-extensions/driftgate.js`.
    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        let Some(folder) = file.path.ancestors().nth(2) else { return Vec::new() };
        let path = folder.join("settings.json");
        for entry in json::read(&path)["extensions"].as_array().into_iter().flatten() {
            let entry = entry.as_str().unwrap_or_default();
            if entry.starts_with(['-', '!']) && entry.ends_with("driftgate.js") {
                return vec![Problem::of_setting(Cause::Disabled, "extensions", &path)];
            }
        }
        Vec::new()
    }

    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        let path = run.write("pi/driftgate.js", &run.hook.extension(Agent::Pi, EXTENSION))?;
        let path = shell_line([&*path.to_string_lossy()]);
        run.wrap(Agent::Pi, &format!("extension={path}\n{WRAPPER}"));
        Ok(())
    }

    fn can_warn(&self, _: &HookEvent) -> bool {
        true
    }

    fn answer(&self, _: &HookEvent, decision: Decision, message: &str) -> Answer {
        Answer::for_extension(decision, message)
    }
}

/// Whether Pi trusts `folder`. The nearest enclosing folder in `trust.json` decides, or else the user's default.
fn is_trusted(folder: &Path) -> bool {
    let Ok(own) = (PROFILE.user_folder)() else { return false };
    let listed = json::read(&own.join("trust.json"));
    let nearest = folder.ancestors().find_map(|folder| listed[folder.to_str()?].as_bool());
    nearest.unwrap_or(json::read(&own.join("settings.json"))["defaultProjectTrust"] == "always")
}
