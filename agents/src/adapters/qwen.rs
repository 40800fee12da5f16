//! Qwen Code, which takes command hooks from its JSON settings.
//!
//! Qwen Code ignores `continue: false` from a tool's hooks, but runs `UserPromptSubmit` again before it sends tool
//! results to the model. So a halt refuses the call, and then ends the turn at that `UserPromptSubmit`.

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use driftgate_model::fact::Mode;
use driftgate_model::gate::Decision;
use serde_json::Value;

use crate::adapter::Adapter;
use crate::common::env::variable;
use crate::common::json::Layers;
use crate::common::process::{Process, starting_mode};
use crate::common::{
    Answer, Cause, Export, Hook, HookCommand, HookEvent, Hooks, HooksFile, Invocation, Problem,
    Profile, RunSetup, Scope, env, file, json,
};
use crate::error::{Result, invalid};

const PROFILE: Profile = Profile {
    user_folder: || env::folder("QWEN_HOME", ".qwen"),
    project_folder: ".qwen",
    hooks_file: "settings.json",
    hooks: Hooks::Commands(hooks),
    events_before_work: &EVENTS_BEFORE_WORK,
    exceptions: "With --bare or --safe-mode, Qwen Code runs no hooks.",
    telemetry: Export::ByHand,
};
const EVENTS_BEFORE_WORK: [&str; 2] = ["UserPromptSubmit", "PreToolUse"];
const OTHER_EVENTS: [&str; 5] =
    ["PostToolUse", "PostToolUseFailure", "PostToolBatch", "Stop", "SessionEnd"];
/// Each flag that turns hooks off, and the variable that does the same.
const MODES_WITHOUT_HOOKS: [(&str, &str); 2] =
    [("--bare", "QWEN_CODE_SIMPLE"), ("--safe-mode", "QWEN_CODE_SAFE_MODE")];
/// The variable that names the file of machine-wide defaults, whose hooks run in addition to all others.
const DEFAULTS_VARIABLE: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";

pub(super) struct QwenCode;

impl Adapter for QwenCode {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn other_hooks_files(&self, _: &Path) -> Vec<(Scope, PathBuf)> {
        vec![(Scope::Managed, defaults_file()), (Scope::Managed, system_file())]
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let is_trusted = is_trusted(invocation.folder);
        let settings = settings(is_trusted.then_some(invocation.folder));
        let mut problems = Vec::new();
        if let Some(file) = settings.file_with("/disableAllHooks", true) {
            // Never `Cause::Managed`: in the system file this setting turns off an administrator's hooks too, so adding
            // ours there is no remedy.
            problems.push(Problem::of_setting(Cause::Disabled, "disableAllHooks", file));
        }
        for (flag, name) in MODES_WITHOUT_HOOKS {
            problems.extend(Problem::of_variable(name));
            problems.extend(invocation.has(flag).then(|| Problem::of_flag(flag)));
        }
        if scope == Scope::Project && !is_trusted {
            problems.push(Problem::new(
                Cause::Untrusted,
                "Qwen Code skips the hooks of this folder, which you have not trusted.",
                "Start qwen here and trust the folder, or use --scope user.",
            ));
        }
        problems
    }

    fn file_problems(&self, _: &HooksFile<'_>) -> Vec<Problem> {
        Vec::new()
    }

    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        match defaults_with_hooks(run) {
            Ok(path) => run.set(DEFAULTS_VARIABLE, path),
            Err(error) => run.problems.push((Agent::QwenCode, error)),
        }
        Ok(())
    }

    fn project_root(&self) -> Option<String> {
        variable("QWEN_PROJECT_DIR")
    }

    /// Qwen Code never shows the model the context that a `PreToolUse` hook adds.
    fn can_warn(&self, event: &HookEvent) -> bool {
        matches!(
            event.name_or("PreToolUse"),
            "PostToolUse" | "PostToolUseFailure" | "PostToolBatch"
        )
    }

    fn mode(&self, event: &HookEvent) -> Option<Mode> {
        if event.name.as_deref() == Some("UserPromptSubmit") { starting_mode() } else { None }
    }

    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer {
        match (decision, event.name_or("PreToolUse")) {
            (Decision::Continue, _) => Answer::notice(message),
            (Decision::Warn, "Stop") => Answer::send_back(message),
            (Decision::Warn, name) => Answer::warning(name, message),
            (Decision::Halt, "UserPromptSubmit") => Answer::stop(message),
            (Decision::Halt, "PreToolUse") => {
                Answer { shortfall: end_subagent(event, message), ..Answer::refusal(message) }
            }
            (Decision::Halt, "PostToolBatch") => {
                Answer { shortfall: end_subagent(event, message), ..Answer::default() }
            }
            (Decision::Halt, _) => Answer::default(),
        }
    }
}

fn hooks(command: &HookCommand, scope: Scope) -> Vec<Hook> {
    // Qwen Code carries on after a failed hook, unless the hook's exit code is 2.
    let if_missing = if command.stops_if_missing(scope) { " || exit 2" } else { "" };
    let mut hooks = command.hooks(Agent::QwenCode, &EVENTS_BEFORE_WORK, if_missing);
    hooks.extend(command.hooks(Agent::QwenCode, &OTHER_EVENTS, ""));
    hooks
}

/// Interrupts a headless Qwen Code if a subagent sent the event, and returns why that failed if it did.
/// A subagent runs no `UserPromptSubmit`, so no reply ends its turn.
fn end_subagent(event: &HookEvent, message: &str) -> Option<String> {
    event.agent_id.as_ref()?;
    let cause = Process::agent().filter(is_headless_qwen)?.interrupt(message).err()?;
    Some(format!("cannot interrupt Qwen Code: {cause}"))
}

/// Whether this is a headless Qwen Code. It is a Node script, so its name is in Node's first non-option argument.
fn is_headless_qwen(process: &Process) -> bool {
    let script = process.arguments.iter().skip(1).find(|word| !word.starts_with('-'));
    script.is_some_and(|path| path.contains("qwen")) && process.has_prompt_option()
}

/// Writes a copy of the machine's defaults with the run's hooks added, and returns its path.
fn defaults_with_hooks(run: &RunSetup<'_>) -> Result<PathBuf> {
    let real = defaults_file();
    let text = file::read(&real)?.unwrap_or_default();
    let text = json::with_hooks(&text, hooks(run.hook, Scope::Run), run.hook);
    run.write("qwen/system-defaults.json", &text.map_err(invalid(&real))?)
}

/// The administrator's settings, which override all others.
fn system_file() -> PathBuf {
    let default = if cfg!(target_os = "macos") {
        "/Library/Application Support/QwenCode/settings.json"
    } else if cfg!(windows) {
        r"C:\ProgramData\qwen-code\settings.json"
    } else {
        "/etc/qwen-code/settings.json"
    };
    variable("QWEN_CODE_SYSTEM_SETTINGS_PATH").map_or(default.into(), PathBuf::from)
}

fn defaults_file() -> PathBuf {
    let beside_system_file = || system_file().with_file_name("system-defaults.json");
    variable(DEFAULTS_VARIABLE).map_or_else(beside_system_file, PathBuf::from)
}

fn settings(project: Option<&Path>) -> Layers {
    let mut files = vec![defaults_file()];
    files.extend(PROFILE.hooks_path(None));
    files.extend(project.and_then(|project| PROFILE.hooks_path(Some(project)).ok()));
    files.push(system_file());
    Layers::read(&files)
}

/// Every folder is trusted unless the user has turned folder trust on. Then the deepest rule in
/// `trustedFolders.json` that covers the folder decides, and a folder that none covers is not.
fn is_trusted(folder: &Path) -> bool {
    if settings(None).file_with("/security/folderTrust/enabled", true).is_none() {
        return true;
    }
    let named = variable("QWEN_CODE_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    let rules_file = named.or_else(|| PROFILE.user_file("trustedFolders.json").ok());
    let rules = rules_file.map(|path| json::read(&path)).unwrap_or_default();
    let folder = file::real_path(folder);
    let if_covering = |(path, level): (&String, &Value)| {
        let path = Path::new(path);
        let covered = file::real_path(if *level == "TRUST_PARENT" { path.parent()? } else { path });
        folder
            .starts_with(&covered)
            .then(|| (covered.components().count(), *level == "DO_NOT_TRUST"))
    };
    // Of two rules at the same depth, `max` picks the one that denies, since `true > false`.
    let deepest = rules.as_object().into_iter().flatten().filter_map(if_covering).max();
    deepest.is_some_and(|(_, denies)| !denies)
}
