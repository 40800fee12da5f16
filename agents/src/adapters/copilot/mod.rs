//! GitHub Copilot CLI, which takes command hooks from each JSON file in a folder.

pub(super) mod reply;

use std::path::{Path, PathBuf};

use driftgate_model::fact::Mode;
use driftgate_model::gate::Decision;
use driftgate_model::{Agent, Guest};
use serde_json::json;

use crate::adapter::Adapter;
use crate::common::env::variable;
use crate::common::file::real_path;
use crate::common::hooks::{NOTICE_IF_MISSING, shell_line};
use crate::common::json::Layers;
use crate::common::process::starting_mode;
use crate::common::{
    Answer, Cause, Export, Hook, HookCommand, HookEvent, Hooks, HooksFile, Invocation, Problem,
    Profile, RunSetup, Scope, env, from_repository_root, json,
};
use crate::error::Result;

const PROFILE: Profile = Profile {
    user_folder: || env::folder("COPILOT_HOME", ".copilot"),
    project_folder: ".github",
    hooks_file: "hooks/driftgate.json",
    hooks: Hooks::Commands(hooks),
    events_before_work: &EVENTS_BEFORE_WORK,
    exceptions: "Copilot CLI runs no hooks in a repository whose settings have disableAllHooks.",
    telemetry: Export::ByEnvironment,
};
// When an event's name starts with a capital, Copilot CLI sends its payload in Claude Code's format.
const EVENTS_BEFORE_WORK: [&str; 2] = ["UserPromptSubmit", "PreToolUse"];
const OTHER_EVENTS: [&str; 5] =
    ["PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"];
/// A repository's settings files. A later one overrides an earlier one.
const REPOSITORY_SETTINGS: [&str; 4] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
];

/// A script that adds `--plugin-dir` to a command line that can start a session. Other command lines are left alone,
/// because AWS also has a program named `copilot`, whose commands all begin with a subcommand.
const WRAPPER: &str = r#"case "$1" in
  -h | --help | -v | --version) ;;
  "" | -* | workflow) exec "$real" --plugin-dir "$plugin" "$@" ;;
esac
exec "$real" "$@""#;

pub(super) struct CopilotCli;

impl Adapter for CopilotCli {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn other_hooks_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        PROFILE.hooks_in_repository(from_repository_root(folder)[0])
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let mut problems = Vec::new();
        let managed = managed_file();
        if json::read(&managed)["allowManagedHooksOnly"] == true {
            problems.push(Problem::of_setting(Cause::Managed, "allowManagedHooksOnly", &managed));
        }
        if is_trusted(invocation) {
            let root = from_repository_root(invocation.folder)[0];
            let settings = Layers::read(&REPOSITORY_SETTINGS.map(|name| root.join(name)));
            // Only the repository's settings count: `disableAllHooks` has no effect in the user's own.
            if let Some(file) = settings.file_with("/disableAllHooks", true) {
                problems.push(Problem::of_setting(Cause::Disabled, "disableAllHooks", file));
            }
        } else if scope == Scope::Project {
            problems.push(Problem::new(
                Cause::Untrusted,
                "Copilot CLI skips the hooks of a repository that you have not trusted, and with -p it does not ask.",
                "Start copilot in this folder and trust it, or pass it --trust-folder.",
            ));
        }
        problems
    }

    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        let mut problems = Vec::from_iter(Problem::unless_plain_json(Agent::CopilotCli, file));
        if json::parse(file.text)["disableAllHooks"] == true {
            problems.push(Problem::of_setting(Cause::Disabled, "disableAllHooks", file.path));
        }
        let root = from_repository_root(file.folder)[0];
        let is_at = |project| PROFILE.hooks_path(project).is_ok_and(|path| path == file.path);
        if !is_at(None) && !is_at(Some(root)) {
            let path = file.path.display();
            let message =
                format!("Copilot CLI ignores {path}, as it is not at the repository's root.");
            let remedy = format!("Run setup in {} instead.", root.display());
            problems.push(Problem::new(Cause::InvalidSettings, message, &remedy));
        }
        problems
    }

    /// Passes the run's hooks to Copilot CLI as a plugin.
    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        let plugin = run.write_plugin("copilot", hooks(run.hook, Scope::Run))?;
        let plugin = shell_line([&*plugin.to_string_lossy()]);
        run.wrap(Agent::CopilotCli, &format!("plugin={plugin}\n{WRAPPER}"));
        Ok(())
    }

    fn project_root(&self) -> Option<String> {
        variable("COPILOT_PROJECT_DIR")
    }

    fn can_warn(&self, event: &HookEvent) -> bool {
        event.name.as_deref() == Some("PreToolUse")
    }

    fn mode(&self, event: &HookEvent) -> Option<Mode> {
        if event.guest == Some(Guest::CopilotVsCode) {
            return Some(Mode::Interactive);
        }
        if event.name.as_deref() == Some("UserPromptSubmit") { starting_mode() } else { None }
    }

    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer {
        reply::own(event, decision, message)
    }
}

/// Lists the hooks. Copilot CLI refuses every call whose hook fails, so each command ends in a `||` fallback that
/// answers when driftgate is missing.
fn hooks(command: &HookCommand, scope: Scope) -> Vec<Hook> {
    let if_missing = if command.stops_if_missing(scope) {
        let reason = "driftgate did not start, and gate.fail is closed. Install it again, or delete driftgate.json from the hooks folder of Copilot CLI.";
        let refusal = json!({"decision": "block", "reason": reason, "permissionDecision": "deny", "permissionDecisionReason": reason});
        format!(" || echo '{refusal}'")
    } else {
        NOTICE_IF_MISSING.to_owned()
    };
    let mut hooks = command.hooks(Agent::CopilotCli, &EVENTS_BEFORE_WORK, &if_missing);
    hooks.extend(command.hooks(Agent::CopilotCli, &OTHER_EVENTS, " || true"));
    hooks
}

/// A folder is trusted if `config.json` lists it, or a folder above it.
fn is_trusted(invocation: &Invocation<'_>) -> bool {
    if invocation.has("--trust-folder") || variable("COPILOT_ALLOW_ALL").as_deref() == Some("true")
    {
        return true;
    }
    let config = PROFILE.user_file("config.json").map(|file| json::read(&file)).unwrap_or_default();
    let folder = real_path(invocation.folder);
    let listed = config["trustedFolders"].as_array().into_iter().flatten();
    listed.filter_map(|it| it.as_str()).any(|it| folder.starts_with(real_path(it.as_ref())))
}

/// The administrator's settings.
fn managed_file() -> PathBuf {
    let folder = if cfg!(target_os = "macos") {
        "/Library/Application Support/GitHubCopilot"
    } else if cfg!(windows) {
        r"C:\Program Files\GitHubCopilot"
    } else {
        "/etc/github-copilot"
    };
    Path::new(folder).join("managed-settings.json")
}
