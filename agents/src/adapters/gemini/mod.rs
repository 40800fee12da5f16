//! Gemini CLI, which takes command hooks from its JSON settings.

#[cfg(unix)]
mod home;

use std::path::{Path, PathBuf};

use driftgate_model::Agent;
use driftgate_model::fact::Mode;
use driftgate_model::gate::Decision;
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::common::env::variable;
use crate::common::file::real_path;
use crate::common::json::Layers;
use crate::common::process::started_interactively;
use crate::common::{
    Answer, Cause, Export, Hook, HookCommand, HookEvent, Hooks, HooksFile, Invocation,
    JsonExporter, Problem, Profile, RunSetup, Scope, env, json,
};
use crate::error::Result;

const PROFILE: Profile = Profile {
    user_folder: || Ok(env::folder("GEMINI_CLI_HOME", "")?.join(".gemini")),
    project_folder: ".gemini",
    hooks_file: "settings.json",
    hooks: Hooks::Commands(hooks),
    events_before_work: &["BeforeAgent", "BeforeTool"],
    exceptions: "Gemini CLI runs hooks only in the folders that you trust.",
    telemetry: Export::ByAnySettings(&JsonExporter {
        section: "telemetry",
        entries: |endpoint| {
            vec![
                ("enabled", true.into()),
                ("target", "local".into()),
                ("otlpEndpoint", endpoint.into()),
                ("otlpProtocol", "http".into()),
            ]
        },
        is_telemetry_key: |_| true,
        overrides: None,
    }),
};
const EVENTS: [&str; 5] = ["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"];

pub(super) struct GeminiCli;

impl Adapter for GeminiCli {
    fn profile(&self) -> Profile {
        PROFILE
    }

    fn other_hooks_files(&self, _: &Path) -> Vec<(Scope, PathBuf)> {
        vec![(Scope::Managed, system_file())]
    }

    fn obstacles(&self, _: Scope, invocation: &Invocation<'_>) -> Vec<Problem> {
        let is_trusted = is_trusted(invocation);
        let settings = settings(is_trusted.then_some(invocation.folder));
        let mut problems = Vec::new();
        if let Some(file) = settings.file_with("/hooksConfig/enabled", false) {
            problems.push(Problem::of_setting(Cause::Disabled, "hooksConfig.enabled", file));
        }
        if !is_trusted {
            problems.push(Problem::new(
                Cause::Untrusted,
                "Gemini CLI runs no hooks in this folder, which you have not trusted.",
                "Start gemini here and trust the folder, or set GEMINI_CLI_TRUST_WORKSPACE=true.",
            ));
        }
        problems
    }

    /// Any settings file can turn a hook off by listing the hook's name, or its command if it has no name.
    fn file_problems(&self, file: &HooksFile<'_>) -> Vec<Problem> {
        let own = json::parse(file.text);
        let names: Vec<&Value> = json::our_handlers(&own, file.ours)
            .iter()
            .filter(|handler| EVENTS.contains(&handler.event))
            .map(|handler| handler.value.get("name").unwrap_or(&handler.value["command"]))
            .collect();
        let mut problems = Vec::new();
        for (path, settings) in settings(Some(file.folder)).0 {
            let disabled = settings["hooksConfig"]["disabled"].as_array();
            if disabled.into_iter().flatten().any(|name| names.contains(&name)) {
                problems.push(Problem::of_setting(Cause::Disabled, "hooksConfig.disabled", &path));
            }
        }
        problems
    }

    fn prepare_run(&self, run: &mut RunSetup<'_>) -> Result<()> {
        run.set("GEMINI_TELEMETRY_ENABLED", "true");
        run.set("GEMINI_TELEMETRY_TARGET", "local");
        run.set("GEMINI_TELEMETRY_OTLP_PROTOCOL", "http");
        run.set("GEMINI_TELEMETRY_OTLP_ENDPOINT", run.endpoint);
        #[cfg(unix)]
        {
            let path = run.folder.join("gemini");
            match home::create(&path, hooks(run.hook, Scope::Run), run.hook) {
                Ok(()) => run.set("GEMINI_CLI_HOME", path),
                Err(error) => run.problems.push((Agent::GeminiCli, error)),
            }
        }
        Ok(())
    }

    #[cfg(unix)]
    fn finish_run(&self, folder: &Path) {
        home::save_new_files(&folder.join("gemini"));
    }

    fn can_warn(&self, event: &HookEvent) -> bool {
        event.name_or("BeforeTool") == "AfterTool"
    }

    fn mode(&self, event: &HookEvent) -> Option<Mode> {
        let is_prompt = event.name_or("BeforeTool") == "BeforeAgent";
        (is_prompt && started_interactively()).then_some(Mode::Interactive)
    }

    fn answer(&self, event: &HookEvent, decision: Decision, message: &str) -> Answer {
        match (decision, event.name_or("BeforeTool")) {
            (Decision::Continue, _) => Answer::notice(message),
            (Decision::Warn, "AfterAgent") => Answer::send_back(message),
            // After a failed call the model is shown only the error, so the warning replaces it.
            (Decision::Warn, _) if has_failed(event) => Answer::json(json!({
                "systemMessage": message,
                "decision": "deny",
                "reason": format!("The call failed. {message}"),
            })),
            (Decision::Warn, name) => Answer::warning(name, message),
            (Decision::Halt, "BeforeAgent" | "BeforeTool" | "AfterTool") => Answer::stop(message),
            (Decision::Halt, _) => Answer::default(),
        }
    }
}

fn hooks(command: &HookCommand, _: Scope) -> Vec<Hook> {
    // Without `|| true`, Gemini CLI would take a missing driftgate as a refusal of the prompt. Windows
    // PowerShell has no `||`, and there a missing program refuses nothing.
    let suffix = if cfg!(windows) { "" } else { " || true" };
    let hooks = command.hooks(Agent::GeminiCli, &EVENTS, suffix);
    // Gemini CLI's timeouts are in milliseconds.
    hooks.into_iter().map(|hook| Hook { timeout: 1000 * hook.timeout, ..hook }).collect()
}

fn has_failed(event: &HookEvent) -> bool {
    let Some(response) = &event.tool_response else { return false };
    serde_json::from_str::<Value>(response.get()).is_ok_and(|it| !it["error"].is_null())
}

/// The administrator's settings, which override all others.
fn system_file() -> PathBuf {
    let default = if cfg!(target_os = "macos") {
        "/Library/Application Support/GeminiCli/settings.json"
    } else if cfg!(windows) {
        r"C:\ProgramData\gemini-cli\settings.json"
    } else {
        "/etc/gemini-cli/settings.json"
    };
    variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").map_or(default.into(), PathBuf::from)
}

fn settings(project: Option<&Path>) -> Layers {
    let defaults = variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        .map_or_else(|| system_file().with_file_name("system-defaults.json"), PathBuf::from);
    let mut files = vec![defaults];
    files.extend(PROFILE.hooks_path(None));
    files.extend(project.and_then(|project| PROFILE.hooks_path(Some(project)).ok()));
    files.push(system_file());
    Layers::read(&files)
}

fn is_trusted(invocation: &Invocation<'_>) -> bool {
    if variable("GEMINI_RESTRICTED_MODE").as_deref() == Some("true") {
        return false;
    }
    if invocation.has("--skip-trust") {
        return true;
    }
    if let Some(Ok(is_trusted)) = variable("GEMINI_CLI_TRUST_WORKSPACE").map(|it| it.parse()) {
        return is_trusted;
    }
    settings(None).file_with("/security/folderTrust/enabled", false).is_some()
        || is_listed_as_trusted(&real_path(invocation.folder))
}

/// Of the rules in `trustedFolders.json` that cover the folder, the one with the longest path decides.
fn is_listed_as_trusted(folder: &Path) -> bool {
    let named = variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    let file = named.or_else(|| PROFILE.user_file("trustedFolders.json").ok());
    let rules = file.map(|file| json::read(&file)).unwrap_or_default();
    let covers = |(path, level): &(&String, &Value)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        folder.starts_with(real_path(covered))
    };
    let rule = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|it| it.0.len());
    rule.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}
