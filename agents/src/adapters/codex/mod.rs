//! Codex, which takes command hooks from `hooks.json` and runs only those that the user trusts.

mod config;
#[cfg(unix)]
pub(super) mod interrupt;

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use driftgate_model::gate::Decision;

use self::config::setting;
use crate::adapter::Adapter;
use crate::common::file::read_or_empty;
use crate::common::hooks::shell_line;
use crate::common::{
    Answer, Cause, Change, Export, Hook, HookCommand, HookEvent, Hooks, HooksFile, Invocation,
    Problem, Profile, RunSetup, Scope, file, from_repository_root, json,
};
use crate::error::{Result, invalid};

const PROFILE: Profile = Profile {
    user_folder: config::user_folder,
    project_folder: ".codex",
    hooks_file: "hooks.json",
    hooks: Hooks::Commands(hooks),
    events_before_work: &["UserPromptSubmit", "PreToolUse"],
    exceptions: "Codex runs a hook only once you trust it under /hooks, and none with --disable hooks.",
    telemetry: Export::ByUserSettings(&config::OtelTable),
};
const SYSTEM_CONFIG: &str = if cfg!(windows) {
    r"C:\ProgramData\OpenAI\Codex\config.toml"
} else {
    "/etc/codex/config.toml"
};
const REQUIREMENTS: &str = if cfg!(windows) {
    r"C:\ProgramData\OpenAI\Codex\requirements.toml"
} else {
    "/etc/codex/requirements.toml"
};
const MANAGED_CONFIG: &str = "/etc/codex/managed_config.toml";
/// The name of the feature that turns hooks on, and its earlier name.
const FEATURE_NAMES: [&str; 2] = ["hooks", "codex_hooks"];
const EVENTS: [&str; 5] = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"];
/// The longest timeout that Codex allows for a `SessionEnd` hook.
const SESSION_END_TIMEOUT_S: u64 = 3;

pub(super) struct Codex;

impl Adapter for Codex {
    fn profile(&self) -> Profile {
        PROFILE
    }

    /// Keeps the user's trust in the hooks that the edit moves or rewrites. Codex records that trust
    /// in the user's config, even for a project's hooks.
    fn amend_plan(&self, changes: &mut Vec<Change>, is_removal: bool) -> Result<()> {
        let path = PROFILE.user_file(config::FILE)?;
        if changes.iter().all(|change| change.path != path) {
            let text = file::read(&path)?;
            changes.push(Change { path, before: text.clone(), after: text, ..Change::default() });
        }
        let [hooks, Change { path, after: Some(text), .. }] = changes.as_mut_slice() else {
            return Ok(());
        };
        let before = json::parse(hooks.before.as_deref().unwrap_or_default());
        let after = json::parse(hooks.after.as_deref().unwrap_or_default());
        if before != after {
            let edit =
                if is_removal { config::with_trust_moved } else { config::with_trust_renewed };
            *text = edit(text, &hooks.path, &before, &after).map_err(invalid(path))?;
        }
        Ok(())
    }

    fn other_hooks_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        PROFILE.hooks_in_repository(folder)
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let mut problems = Vec::new();
        let only = "allow_managed_hooks_only";
        if setting(&read_or_empty(REQUIREMENTS), &[only]).and_then(|it| it.as_bool()) == Some(true)
        {
            problems.push(Problem::of_setting(Cause::Managed, only, REQUIREMENTS.as_ref()));
        }
        let is_trusted = is_trusted(invocation.folder);
        if let Some((false, problem)) = feature_switches(invocation, is_trusted).pop() {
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

    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        if config::trusts(&user_config(), file.path, &json::parse(file.text), file.ours) {
            return Vec::new();
        }
        vec![Problem::new(
            Cause::Untrusted,
            "Codex skips hooks that you have not trusted, and does not say so.",
            "Start codex, type /hooks and trust driftgate's.",
        )]
    }

    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        let options = config::options(&hooks(run.hook, Scope::Run), run.endpoint);
        let options = shell_line(options.iter().flat_map(|option| ["-c", option]));
        run.wrap(Agent::Codex, &format!(r#"exec "$real" {options} "$@""#));
        Ok(())
    }

    fn can_warn(&self, event: &HookEvent) -> bool {
        event.name_or("PreToolUse") == "PreToolUse"
    }

    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer {
        match (decision, event.name_or("PreToolUse")) {
            (Decision::Continue, _) => Answer::notice(message),
            (Decision::Warn, "Stop") => Answer::send_back(message),
            (Decision::Warn, name) => Answer::warning(name, message),
            (Decision::Halt, "UserPromptSubmit") => Answer::stop(message),
            (Decision::Halt, "PreToolUse") => halt(event, message),
            (Decision::Halt, _) => Answer::default(),
        }
    }
}

/// Refuses the call by the exit code, and ends the turn.
#[cfg(unix)]
fn halt(event: &HookEvent, message: &str) -> Answer {
    const REFUSED: u8 = 2;
    let shortfall = interrupt::end_turn(event, message).err();
    Answer { stdout: None, stderr: Some(message.into()), exit_code: REFUSED, shortfall }
}

/// Refuses the call in JSON, because PowerShell turns an exit code of 2 into 1, which refuses nothing.
#[cfg(windows)]
fn halt(_: &HookEvent, message: &str) -> Answer {
    let refusal = serde_json::json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": message,
    }});
    let shortfall = Some("a turn of Codex can be ended only on Unix".to_owned());
    Answer { shortfall, ..Answer::json(refusal) }
}

fn hooks(command: &HookCommand, _: Scope) -> Vec<Hook> {
    let mut hooks = command.hooks(Agent::Codex, &EVENTS, "");
    if let Some(hook) = hooks.iter_mut().find(|hook| hook.event == "SessionEnd") {
        hook.timeout = SESSION_END_TIMEOUT_S;
    }
    hooks
}

fn user_config() -> String {
    PROFILE.user_file(config::FILE).map(read_or_empty).unwrap_or_default()
}

/// One entry for each file or option that sets Codex's hooks feature: whether it turns hooks on, and the problem to
/// report if it does not. The last entry overrides the others.
fn feature_switches(invocation: &Invocation<'_>, is_trusted: bool) -> Vec<(bool, Problem)> {
    let in_file = |cause, file: &Path| {
        let is_on = feature_in(&read_or_empty(file))?;
        Some((is_on, Problem::of_setting(cause, "features.hooks", file)))
    };
    let mut files = vec![PathBuf::from(SYSTEM_CONFIG)];
    files.extend(PROFILE.user_file(config::FILE));
    if is_trusted {
        let folders = from_repository_root(invocation.folder).into_iter();
        files.extend(folders.map(|folder| folder.join(".codex/config.toml")));
    }
    let mut switches = Vec::from_iter(files.iter().filter_map(|it| in_file(Cause::Disabled, it)));
    for option in ["-c", "--config", "--enable", "--disable"] {
        for value in invocation.values(option) {
            let is_on = match option {
                "-c" | "--config" => feature_in(value),
                _ => FEATURE_NAMES.contains(&value).then_some(option == "--enable"),
            };
            switches.extend(is_on.map(|it| (it, Problem::of_flag(&format!("{option} {value}")))));
        }
    }
    if cfg!(unix) {
        switches.extend(in_file(Cause::Managed, MANAGED_CONFIG.as_ref()));
    }
    switches.extend(in_file(Cause::Managed, REQUIREMENTS.as_ref()));
    switches
}

/// Whether this TOML turns the hooks feature on or off.
fn feature_in(config: &str) -> Option<bool> {
    FEATURE_NAMES.iter().find_map(|name| setting(config, &["features", name])?.as_bool())
}

/// Whether Codex trusts `folder`. The nearest enclosing folder in the repository that has a `trust_level` in the user's
/// config decides.
fn is_trusted(folder: &Path) -> bool {
    let config = user_config();
    let level_of = |key: &str| setting(&config, &["projects", key, "trust_level"]);
    let level = |folder: &Path| {
        let key = folder.to_str()?;
        // On Windows, Codex writes these keys in lower case.
        level_of(key).or_else(|| level_of(&key.to_ascii_lowercase()).filter(|_| cfg!(windows)))
    };
    let nearest = from_repository_root(&file::real_path(folder)).into_iter().rev().find_map(level);
    nearest.is_some_and(|level| level.as_str() == Some("trusted"))
}
