//! `setup` turns on telemetry only when asked, and takes out what the first release turned on.

use std::fs::read_to_string;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{CLAUDE, files, settings};
use crate::support::Home;

const SETTINGS: [(&str, &str); 3] =
    [("claude", CLAUDE), ("codex", ".codex/config.toml"), ("gemini", ".gemini/settings.json")];

fn exports(home: &Home) -> bool {
    let is_live = |name: &String| !name.ends_with("backup");
    files(home).iter().any(|(name, text)| is_live(name) && text.to_lowercase().contains("otlp"))
}

/// The first release wrote what `--otlp` writes, under another record.
fn set_up_as_the_first_release(home: &Home, agent: &str) {
    home.ok(&format!("setup {agent} --write --otlp"));
    for (name, text) in files(home) {
        home.write(&name, text.replace("--asked-otlp", "--added-otlp"));
    }
}

#[test]
fn it_is_off_until_asked_for_and_then_stays_until_turned_off() {
    for (agent, _) in SETTINGS {
        let home = Home::new();
        for (options, expected) in [("", false), ("--otlp", true), ("", true), ("--no-otlp", false)]
        {
            home.ok(&format!("setup {agent} --write {options}"));
            assert_eq!(exports(&home), expected, "{agent} {options}");
        }
    }
}

#[test]
fn writing_again_takes_out_what_the_first_release_turned_on() {
    let own =
        [r#"{"env": {"MINE": "1"}}"#, "[otel]\nenvironment = 'MINE'\n", r#"{"theme": "MINE"}"#];
    for ((agent, name), own) in SETTINGS.into_iter().zip(own) {
        let home = Home::new();
        home.write(name, own);
        set_up_as_the_first_release(&home, agent);
        assert!(home.ok(&format!("setup {agent} --write")).contains("Took the telemetry"));
        assert!(!exports(&home), "{:?}", files(&home));
        assert!(read_to_string(home.path(name)).unwrap().contains("MINE"));
        home.ok(&format!("setup {agent} --remove"));
        assert_eq!(files(&home), [(name.to_owned(), own.to_owned())]);
    }
}

#[test]
fn doctor_names_what_the_first_release_turned_on_until_it_is_chosen_or_gone() {
    for ((agent, name), choice) in SETTINGS.into_iter().zip(["", "--otlp", ""]) {
        let home = Home::new();
        set_up_as_the_first_release(&home, agent);
        let said = home.ok("doctor");
        let lines: Vec<&str> = said.lines().filter(|line| line.contains("is still on")).collect();
        assert!(matches!(lines[..], [line] if line.contains(name)), "{said}");
        home.ok(&format!("setup {agent} --write {choice}"));
        assert!(!home.ok("doctor").contains("is still on"), "{agent}");
    }
}

#[test]
fn setting_up_the_user_names_what_is_left_in_the_project() {
    let home = Home::new();
    set_up_as_the_first_release(&home, "gemini");
    let old = read_to_string(home.path(".gemini/settings.json")).unwrap();
    home.write("app/.gemini/settings.json", old);
    let in_project = |line: &str| {
        let output = home.command(line).current_dir(home.path("app")).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let said = in_project("setup gemini --write");
    assert!(said.contains("app/.gemini/settings.json, from an earlier setup"), "{said}");
    assert!(said.contains("--write --scope project`"), "{said}");
    assert!(!in_project("setup gemini --write --scope project").contains("is still on"));
    assert!(!exports(&home));
}

#[test]
fn what_the_user_made_their_own_stays() {
    let home = Home::new();
    set_up_as_the_first_release(&home, "claude");
    let mut edited = settings(&home, CLAUDE);
    edited["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"] = json!("https://otlp.example.com");
    home.write(CLAUDE, edited.to_string());
    assert!(home.ok("setup claude --write").contains("settings of its own"));
    assert_eq!(settings(&home, CLAUDE)["env"], edited["env"]);
}

#[test]
fn a_projects_settings_get_none_that_claude_code_would_ignore() {
    let home = Home::new();
    assert!(home.ok("setup claude --write --otlp --scope project").contains("ignores a project's"));
    assert!(!exports(&home));
}

#[test]
fn codex_goes_on_trusting_hooks_that_only_lose_the_record() {
    let home = Home::new();
    set_up_as_the_first_release(&home, "codex");
    let (file, hooks) = (home.path(".codex/hooks.json"), settings(&home, ".codex/hooks.json"));
    let mut config = read_to_string(home.path(".codex/config.toml")).unwrap();
    for (event, name) in [
        ("UserPromptSubmit", "user_prompt_submit"),
        ("PreToolUse", "pre_tool_use"),
        ("PostToolUse", "post_tool_use"),
        ("Stop", "stop"),
        ("SessionEnd", "session_end"),
    ] {
        let hook = &hooks["hooks"][event][0]["hooks"][0];
        let hook = json!({"async": false, "command": hook["command"], "timeout": hook["timeout"], "type": "command"});
        let hash = Sha256::digest(json!({"event_name": name, "hooks": [hook]}).to_string());
        let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
        config += &format!(
            "[hooks.state.\"{}:{name}:0:0\"]\ntrusted_hash = 'sha256:{hash}'\n",
            file.display()
        );
    }
    home.write(".codex/config.toml", config);
    assert_eq!(home.json("setup codex --write")["hooks"]["will_run"], true);
    assert!(!exports(&home));
    // A hook that does something else needs the user's trust anew.
    assert_eq!(home.json("setup codex --write --db other.db")["hooks"]["will_run"], false);
}
