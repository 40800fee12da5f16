//! Claude Code, which takes command hooks from its JSON settings.

mod cursor;

use std::path::{Path, PathBuf};

use driftgate_model::fact::Mode;
use driftgate_model::gate::Decision;
use driftgate_model::{Agent, Guest, claude_code_mode};

use super::copilot;
use crate::adapter::Adapter;
use crate::common::env::{is_yes, variable};
use crate::common::hooks::NOTICE_IF_MISSING;
use crate::common::json::Layers;
use crate::common::process::started_interactively;
use crate::common::{
    Answer, Cause, ENDPOINT_VARIABLE, Export, Hook, HookCommand, HookEvent, Hooks, HooksFile,
    Invocation, JsonExporter, Problem, Profile, RunSetup, Scope, env, from_repository_root, json,
};
use crate::error::Result;

const PROFILE: Profile = Profile {
    user_folder: || env::folder("CLAUDE_CONFIG_DIR", ".claude"),
    project_folder: ".claude",
    hooks_file: "settings.json",
    hooks: Hooks::Commands(hooks),
    events_before_work: &["PreToolUse", "UserPromptSubmit", "preToolUse", "beforeSubmitPrompt"],
    exceptions: "With --bare or --safe-mode, Claude Code runs no hooks.",
    telemetry: Export::ByUserSettings(&JsonExporter {
        section: "env",
        entries: |endpoint| telemetry(endpoint).map(|(name, value)| (name, value.into())).into(),
        is_telemetry_key: |key| key.starts_with("OTEL_") || key == "CLAUDE_CODE_ENABLE_TELEMETRY",
        overrides: Some(ENDPOINT_VARIABLE),
    }),
};
const EVENTS: [&str; 7] = [
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "Stop",
    "SessionEnd",
];

/// Each flag that turns hooks off, and the variable that does the same.
const MODES_WITHOUT_HOOKS: [(&str, &str); 2] =
    [("--bare", "CLAUDE_CODE_SIMPLE"), ("--safe-mode", "CLAUDE_CODE_SAFE_MODE")];

/// With any of these set, Claude Code does not talk to Anthropic, and so gets no remote settings.
const OTHER_PROVIDERS: [&str; 4] = [
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
];

pub(super) struct ClaudeCode;

impl Adapter for ClaudeCode {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn has_status_line(&self) -> bool {
        true
    }

    fn other_hooks_files(&self, folder: &Path) -> Vec<(Scope, PathBuf)> {
        let local = local_files(folder).into_iter().map(|file| (Scope::Project, file));
        let plugin = plugin_hooks(folder).into_iter().map(|file| (Scope::User, file));
        local
            .chain(plugin)
            .chain(managed_files().into_iter().map(|file| (Scope::Managed, file)))
            .collect()
    }

    fn obstacles(&self, scope: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let managed = Layers::read(&managed_files());
        let mut problems = Vec::from_iter(if_true(&managed, "disableAllHooks", Cause::Managed));
        if scope == Scope::Managed {
            return problems;
        }
        problems.extend(if_true(&managed, "allowManagedHooksOnly", Cause::Managed));
        // This setting allows only hooks from plugins. `driftgate run` passes its hooks as a plugin, so it is exempt.
        if scope != Scope::Run
            && let Some((file, value)) = managed.get("/strictPluginOnlyCustomization")
            && (*value == true || value.as_array().is_some_and(|it| it.contains(&"hooks".into())))
        {
            problems.push(Problem::of_setting(
                Cause::Managed,
                "strictPluginOnlyCustomization",
                file,
            ));
        }
        let own = own_settings(invocation);
        if managed.get("/disableAllHooks").is_none() {
            problems.extend(if_true(&own, "disableAllHooks", Cause::Disabled));
        }
        for (flag, name) in MODES_WITHOUT_HOOKS {
            let pointer = format!("/env/{name}");
            if let Some((file, value)) = managed.get(&pointer).or(own.get(&pointer))
                && value.as_str().is_some_and(is_yes)
            {
                problems.push(Problem::of_setting(Cause::Disabled, name, file));
            }
            problems.extend(Problem::of_variable(name));
            problems.extend(invocation.has(flag).then(|| Problem::of_flag(flag)));
        }
        problems
    }

    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        Vec::from_iter(Problem::unless_plain_json(Agent::ClaudeCode, file))
    }

    /// Passes the run's hooks to Claude Code as a plugin.
    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        let plugin = run.write_plugin("claude", hooks(run.hook, Scope::Run))?;
        run.prepend("CLAUDE_CODE_PLUGIN_DIRS", &plugin);
        for (name, value) in telemetry(run.endpoint) {
            run.set(name, value);
        }
        Ok(())
    }

    /// The payload's `cwd` moves whenever the agent runs `cd`, and this variable does not.
    fn project_root(&self) -> Option<String> {
        variable("CLAUDE_PROJECT_DIR")
    }

    fn can_warn(&self, event: &HookEvent) -> bool {
        match event.guest {
            Some(Guest::Cursor) => name_of(event) == "PostToolUse",
            _ => matches!(name_of(event), "PreToolUse" | "PostToolBatch"),
        }
    }

    fn mode(&self, event: &HookEvent) -> Option<Mode> {
        let is_attended = match event.guest {
            None => {
                let entrypoint = variable("CLAUDE_CODE_ENTRYPOINT").unwrap_or_default();
                claude_code_mode(&entrypoint) == Some(Mode::Interactive)
            }
            Some(Guest::CopilotVsCode) => true,
            Some(Guest::CopilotCli) => {
                name_of(event) == "UserPromptSubmit" && started_interactively()
            }
            // Cursor's editor has a version like `3.9.16`, and its CLI one like `2026.07.23-e383d2b`.
            Some(Guest::Cursor) => {
                event.cursor_version.as_ref().is_some_and(|it| !it.contains('-'))
            }
        };
        is_attended.then_some(Mode::Interactive)
    }

    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer {
        let name = name_of(event);
        match (event.guest, decision, name) {
            (Some(Guest::Cursor), ..) => cursor::answer(name, decision, message),
            (Some(guest), ..) => copilot::reply::as_guest(guest, name, decision, message),
            (None, Decision::Continue, _) => Answer::notice(message),
            (None, Decision::Warn, "Stop") => Answer::send_back(message),
            (None, Decision::Warn, _) => Answer::warning(name, message),
            // The call is denied as well, because `continue: false` alone stops the run only after the call.
            (None, Decision::Halt, "PreToolUse") => Answer::refusal(message),
            (None, Decision::Halt, "UserPromptSubmit" | "PostToolUse" | "PostToolBatch") => {
                Answer::stop(message)
            }
            (None, Decision::Halt, _) => Answer::default(),
        }
    }
}

fn hooks(command: &HookCommand, scope: Scope) -> Vec<Hook> {
    // A project's hooks also reach colleagues who have no driftgate. Copilot CLI runs these hooks
    // too, and would refuse every call whose hook fails.
    let suffix = if scope == Scope::Project { NOTICE_IF_MISSING } else { "" };
    command.hooks(Agent::ClaudeCode, &EVENTS, suffix)
}

/// The event's name, with Cursor's names changed to Claude Code's.
fn name_of(event: &HookEvent) -> &str {
    match event.name_or("PreToolUse") {
        "preToolUse" => "PreToolUse",
        "postToolUse" => "PostToolUse",
        "beforeSubmitPrompt" => "UserPromptSubmit",
        name => name,
    }
}

/// The variables that make Claude Code send its telemetry to `endpoint`.
fn telemetry(endpoint: &str) -> [(&'static str, &str); 5] {
    [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        (ENDPOINT_VARIABLE, endpoint),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
        ("OTEL_LOG_TOOL_DETAILS", "1"),
    ]
}

/// The problem that a top-level setting causes, if it is `true`.
fn if_true(settings: &Layers, setting: &str, cause: Cause) -> Option<Problem> {
    Some(Problem::of_setting(cause, setting, settings.file_with(&format!("/{setting}"), true)?))
}

/// The settings that the user, the project and the command line give.
fn own_settings(invocation: &Invocation<'_>) -> Layers {
    let sources = invocation.values("--setting-sources").pop();
    let is_read = |source| sources.is_none_or(|all| all.split(',').any(|it| it.trim() == source));
    let mut files = Vec::new();
    for (source, project) in [("user", None), ("project", Some(invocation.folder))] {
        if is_read(source) {
            files.extend(PROFILE.hooks_path(project));
        }
    }
    if is_read("local") {
        files.extend(local_files(invocation.folder));
    }
    let mut layers = Layers::read(&files);
    for given in invocation.values("--settings") {
        let is_inline = given.trim_start().starts_with('{');
        let file = invocation.folder.join(given);
        let settings = if is_inline { json::parse(given) } else { json::read(&file) };
        layers.0.push(("--settings".into(), settings));
    }
    layers
}

/// The hooks file of driftgate's plugin, if that is installed and turned on.
fn plugin_hooks(folder: &Path) -> Option<PathBuf> {
    const PLUGIN: &str = "driftgate@driftgate";
    let settings = own_settings(&Invocation { folder, arguments: &[] });
    settings.file_with(&format!("/enabledPlugins/{PLUGIN}"), true)?;
    let installed = json::read(&PROFILE.user_file("plugins/installed_plugins.json").ok()?);
    let plugin = installed["plugins"][PLUGIN][0]["installPath"].as_str()?;
    Some(Path::new(plugin).join("hooks/hooks.json"))
}

/// The user's uncommitted settings for a project: in `folder`, and at the repository's root.
fn local_files(folder: &Path) -> [PathBuf; 2] {
    let root = from_repository_root(folder)[0];
    [folder, root].map(|folder| folder.join(".claude/settings.local.json"))
}

/// The administrator's files, and then Claude Code's copy of its organisation's remote settings.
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
        files.extend(PROFILE.user_file("remote-settings.json"));
    }
    files
}
