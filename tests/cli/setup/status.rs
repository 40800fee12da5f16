//! What `setup` and `doctor` say of whether the hooks will run.

use std::fs::read_to_string;

use serde_json::{Value, json};

use super::CLAUDE;
use crate::support::Home;

const COPILOT: &str = ".copilot/hooks/driftgate.json";
const QWEN: &str = ".qwen/settings.json";

/// What `doctor` says in the folder `app`: `runs`, `absent`, or the causes.
fn status_of(home: &Home, agent: &str, variables: &[(&str, &str)]) -> String {
    let mut doctor = home.command("doctor --format json");
    let done = home.finish(doctor.current_dir(home.path("app")).envs(variables.iter().copied()));
    let report: Value = serde_json::from_str(&done.out).unwrap();
    let all = report["hooks"].as_array().unwrap();
    let status = all.iter().find(|status| status["agent"] == agent).unwrap();
    let problems = status["problems"].as_array().unwrap();
    let causes: Vec<&str> = problems.iter().map(|it| it["cause"].as_str().unwrap()).collect();
    match (status["installed"] == true, status["will_run"] == true) {
        (false, _) => "absent".to_owned(),
        (true, true) => "runs".to_owned(),
        (true, false) => causes.join(" "),
    }
}

/// A home with the folder `app`, and what `setup` said there.
fn set_up(options: &str) -> (Home, String) {
    let home = Home::new();
    home.write("app/.git/HEAD", "");
    let mut setup = home.command(&format!("setup {options} --write"));
    let said = home.finish(setup.current_dir(home.path("app"))).out;
    (home, said)
}

fn app(home: &Home) -> String {
    home.path("app").canonicalize().unwrap().display().to_string()
}

#[test]
fn claude_code_is_stopped_by_the_strongest_of_its_settings() {
    const MANAGED: &str = ".claude/remote-settings.json";
    const PROJECT: &str = "app/.claude/settings.json";
    const LOCAL: &str = "app/.claude/settings.local.json";
    for (files, expected) in [
        (json!({}), "runs"),
        (json!({PROJECT: {"disableAllHooks": true}}), "disabled"),
        (json!({PROJECT: {"disableAllHooks": true}, LOCAL: {"disableAllHooks": false}}), "runs"),
        (json!({LOCAL: {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}}), "disabled"),
        (json!({MANAGED: {"allowManagedHooksOnly": true}}), "managed"),
        (json!({MANAGED: {"strictPluginOnlyCustomization": ["hooks"]}}), "managed"),
        (json!({PROJECT: {"allowManagedHooksOnly": true}}), "runs"),
    ] {
        let (home, _) = set_up("claude");
        for (name, settings) in files.as_object().unwrap() {
            home.write(name, settings.to_string());
        }
        assert_eq!(status_of(&home, "claude-code", &[]), expected, "{files}");
    }
    let (home, said) = set_up("claude");
    assert!(said.contains("goes through the gate") && said.contains("--bare"), "{said}");
    assert_eq!(status_of(&home, "claude-code", &[("CLAUDE_CODE_SIMPLE", "1")]), "disabled");
    assert_eq!(status_of(&home, "codex", &[]), "absent");
    home.write(MANAGED, r#"{"allowManagedHooksOnly": true}"#);
    assert_eq!(status_of(&home, "claude-code", &[("CLAUDE_CODE_USE_BEDROCK", "1")]), "runs");
}

#[test]
fn hooks_that_are_broken_are_not_said_to_run() {
    let program = std::fs::canonicalize(env!("CARGO_BIN_EXE_driftgate")).unwrap();
    let program = program.to_str().unwrap();
    let plugin = ".config/opencode/plugins/driftgate.js";
    for (agent, name, from, to, expected) in [
        ("claude-code", CLAUDE, program, "/gone/driftgate", "missing-file"),
        ("pi", ".pi/agent/extensions/driftgate.js", program, "/gone/driftgate", "missing-file"),
        (
            "claude-code",
            CLAUDE,
            "hook claude-code",
            "hook claude-code --config /gone",
            "missing-file",
        ),
        ("claude-code", CLAUDE, "\"PreToolUse\"", "\"Notification\"", "incomplete"),
        ("claude-code", CLAUDE, "\"type\"", "\"async\": true, \"type\"", "incomplete"),
        ("claude-code", CLAUDE, "\"Stop\"", "/* mine */ \"Stop\"", "invalid-settings"),
        ("claude-code", CLAUDE, "\"Stop\"", "", "invalid-settings"),
        ("copilot-cli", COPILOT, "\"Stop\"", "/* mine */ \"Stop\"", "invalid-settings"),
        ("copilot-cli", COPILOT, "\"PermissionRequest\"", "\"Notification\"", "incomplete"),
        ("qwen-code", QWEN, program, "/gone/driftgate", "missing-file"),
        ("opencode", plugin, "export default", "export const Driftgate =", "incomplete"),
    ] {
        let (home, _) = set_up(agent);
        assert_eq!(status_of(&home, agent, &[]), "runs");
        home.write(name, read_to_string(home.path(name)).unwrap().replace(from, to));
        assert_eq!(status_of(&home, agent, &[]), expected, "{from}");
        assert!(home.ok("doctor").contains("installed, but will not run"));
    }
}

#[test]
fn gemini_needs_a_trusted_folder_even_for_the_users_hooks() {
    let (home, said) = set_up("gemini");
    assert!(said.contains("not trusted") && !said.contains("goes through the gate"), "{said}");
    assert_eq!(status_of(&home, "gemini-cli", &[("GEMINI_CLI_TRUST_WORKSPACE", "true")]), "runs");
    let (app, beside) = (app(&home), format!("{}2", app(&home)));
    for (rules, expected) in [
        (json!({&app: "TRUST_FOLDER"}), "runs"),
        (json!({&beside: "TRUST_FOLDER"}), "untrusted"),
        (json!({"/": "TRUST_FOLDER", &app: "DO_NOT_TRUST"}), "untrusted"),
        (json!({&beside: "TRUST_PARENT"}), "runs"),
    ] {
        home.write(".gemini/trustedFolders.json", rules.to_string());
        assert_eq!(status_of(&home, "gemini-cli", &[]), expected, "{rules}");
    }
    let own = super::settings(&home, ".gemini/settings.json");
    let command = &own["hooks"]["BeforeTool"][0]["hooks"][0]["command"];
    for config in [json!({"enabled": false}), json!({"disabled": [command]})] {
        home.write("app/.gemini/settings.json", json!({"hooksConfig": config}).to_string());
        assert_eq!(status_of(&home, "gemini-cli", &[]), "disabled");
    }
}

#[test]
fn a_projects_hooks_need_the_project_to_be_trusted() {
    let (home, said) = set_up("pi --scope project");
    assert!(said.contains("not trusted") && !said.contains("goes through the gate"), "{said}");
    home.write(".pi/agent/settings.json", r#"{"defaultProjectTrust": "always"}"#);
    assert_eq!(status_of(&home, "pi", &[]), "runs");
    home.write(".pi/agent/trust.json", json!({"/": true, app(&home): false}).to_string());
    assert_eq!(status_of(&home, "pi", &[]), "untrusted");
    home.ok("setup pi --write");
    assert_eq!(status_of(&home, "pi", &[]), "runs");

    let (home, _) = set_up("codex --scope project");
    assert_eq!(status_of(&home, "codex", &[]), "untrusted untrusted");
    let trust = format!("[projects.\"{}\"]\ntrust_level = 'trusted'", app(&home));
    home.write(".codex/config.toml", trust);
    home.write("app/.codex/config.toml", "features.hooks = false");
    assert_eq!(status_of(&home, "codex", &[]), "disabled untrusted");
}

/// Copilot CLI refuses every call whose hook fails.
#[cfg(unix)]
#[test]
fn a_projects_hook_does_not_fail_for_a_colleague_without_driftgate() {
    let (home, _) = set_up("claude --scope project");
    let hooks = super::settings(&home, "app/.claude/settings.json");
    let line = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let done = home.finish(
        std::process::Command::new("/bin/sh").env_clear().arg("-c").arg(format!("/gone{line}")),
    );
    assert!(done.code == 0 && done.out.contains("not gated"), "{done:?}");
}

#[test]
fn copilot_heeds_a_repository_only_if_it_is_trusted() {
    let trust = |home: &Home| {
        home.write(".copilot/config.json", json!({"trustedFolders": [app(home)]}).to_string())
    };
    let (home, said) = set_up("copilot --scope project");
    assert!(said.contains("not trusted"), "{said}");
    assert_eq!(status_of(&home, "copilot-cli", &[("COPILOT_ALLOW_ALL", "true")]), "runs");
    trust(&home);
    assert_eq!(status_of(&home, "copilot-cli", &[]), "runs");

    let (home, _) = set_up("copilot");
    home.write("app/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(status_of(&home, "copilot-cli", &[]), "runs");
    trust(&home);
    assert_eq!(status_of(&home, "copilot-cli", &[]), "disabled");

    home.write("app/below/file", "");
    let mut setup = home.command("setup copilot --scope project --write");
    let said = home.finish(setup.current_dir(home.path("app/below"))).out;
    assert!(said.contains("not at the repository's root"), "{said}");
}

#[test]
fn qwen_skips_a_projects_hooks_in_an_untrusted_folder_once_folder_trust_is_on() {
    let (home, _) = set_up("qwen --scope project");
    let rules = json!({"/": "TRUST_FOLDER", app(&home): "DO_NOT_TRUST"});
    home.write(".qwen/trustedFolders.json", rules.to_string());
    assert_eq!(status_of(&home, "qwen-code", &[]), "runs");
    home.write(QWEN, r#"{"security": {"folderTrust": {"enabled": true}}}"#);
    assert_eq!(status_of(&home, "qwen-code", &[]), "untrusted");
    home.write(".qwen/trustedFolders.json", "{}");
    assert_eq!(status_of(&home, "qwen-code", &[]), "untrusted");
    home.write(".qwen/trustedFolders.json", json!({app(&home): "TRUST_PARENT"}).to_string());
    assert_eq!(status_of(&home, "qwen-code", &[]), "runs");
    assert_eq!(status_of(&home, "qwen-code", &[("QWEN_CODE_SAFE_MODE", "1")]), "disabled");
}

#[cfg(unix)]
#[test]
fn without_driftgate_copilot_and_qwen_stop_only_if_the_users_own_hooks_fail_closed() {
    for (fail, scope, stops) in
        [("open", "user", false), ("closed", "user", true), ("closed", "project", false)]
    {
        let home = Home::new();
        home.configure(&format!("gate.fail = '{fail}'"));
        let without_driftgate = |agent: &str| {
            let report = home.json(&format!("setup {agent} --scope {scope}"));
            let settings: Value =
                serde_json::from_str(report["settings"][0]["text"].as_str().unwrap()).unwrap();
            let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
            let mut shell = std::process::Command::new("/bin/sh");
            home.finish(shell.env_clear().arg("-c").arg(format!("/gone{line}")))
        };
        let copilot = without_driftgate("copilot");
        let answer: Value = serde_json::from_str(&copilot.out).unwrap();
        assert_eq!((copilot.code, answer["permissionDecision"] == "deny"), (0, stops));
        assert_eq!(without_driftgate("qwen").code == 2, stops);
    }
}
