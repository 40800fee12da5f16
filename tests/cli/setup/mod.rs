//! `setup` writes and removes an agent's settings, and keeps the user's own.

#[cfg(unix)]
mod everything;
mod status;
mod telemetry;

use std::fs::read_to_string;

use serde_json::{Value, json};

use crate::support::Home;

const CLAUDE: &str = ".claude/settings.json";
const THEIRS: &str = "\u{feff}{\r\n\t// mine\r\n\t\"zeta\": 1.50, \"env\": {},\r\n\t\"hooks\": {\"PreToolUse\": [{\"matcher\": \"Bash\", \"hooks\": [{\"type\": \"command\", \"command\": \"lint hook\"}]}]}\r\n}";

/// Every file below the home folder, with its text.
fn files(home: &Home) -> Vec<(String, String)> {
    let (mut found, mut paths) = (Vec::new(), vec![home.path("")]);
    while let Some(path) = paths.pop() {
        match path.read_dir() {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.push((
                path.strip_prefix(home.path("")).unwrap().display().to_string(),
                read_to_string(&path).unwrap(),
            )),
        }
    }
    found.sort();
    found
}

fn settings(home: &Home, name: &str) -> Value {
    serde_json::from_str(&read_to_string(home.path(name)).unwrap()).unwrap()
}

#[test]
fn what_is_printed_is_what_is_written_and_removing_it_leaves_nothing() {
    for (agent, scope, names) in [
        ("claude", "user", CLAUDE),
        ("codex", "user", ".codex/hooks.json"),
        ("codex --otlp", "user", ".codex/config.toml .codex/hooks.json"),
        ("codex", "project", ".codex/hooks.json"),
        ("gemini", "user", ".gemini/settings.json"),
        ("pi", "user", ".pi/agent/extensions/driftgate.js"),
        ("pi", "project", ".pi/extensions/driftgate.js"),
        ("opencode", "user", ".config/opencode/plugins/driftgate.js"),
        ("opencode", "project", ".opencode/plugins/driftgate.js"),
        ("copilot", "user", ".copilot/hooks/driftgate.json"),
        ("copilot", "project", ".github/hooks/driftgate.json"),
        ("qwen", "user", ".qwen/settings.json"),
        ("qwen", "project", ".qwen/settings.json"),
    ] {
        let (home, setup) = (Home::new(), format!("setup {agent} --scope {scope}"));
        let printed = home.ok(&setup);
        assert_eq!(files(&home), []);
        home.ok(&format!("{setup} --write"));
        let written = files(&home);
        assert_eq!(
            written.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" "),
            names
        );
        let program = std::fs::canonicalize(env!("CARGO_BIN_EXE_driftgate")).unwrap();
        assert!(written.iter().all(|(_, text)| printed.contains(text.trim())));
        assert!(printed.contains(program.to_str().unwrap()));
        assert!(home.ok(&format!("{setup} --write")).contains("already"));
        assert_eq!(files(&home), written);
        home.ok(&format!("{setup} --remove"));
        assert_eq!(files(&home), []);
    }
}

#[test]
fn the_users_settings_are_kept_backed_up_and_restored_to_the_byte() {
    for (agent, name, text) in [
        ("claude", CLAUDE, THEIRS),
        ("gemini", ".gemini/settings.json", "{}"),
        ("codex", ".codex/config.toml", "model = 'a' # mine\n\n[otel]\nenvironment = 'dev'"),
    ] {
        let home = Home::new();
        home.write(name, text);
        let before = files(&home);
        home.ok(&format!("setup {agent} --write"));
        home.ok(&format!("setup {agent} --write --db other.db --endpoint http://127.0.0.1:9"));
        let written = read_to_string(home.path(name)).unwrap();
        assert!(written.contains("127.0.0.1:9") && !written.contains("4318"), "{written}");
        assert!(
            ["mine", "1.50", "lint hook"]
                .iter()
                .all(|own| written.contains(own) == text.contains(own)),
            "{written}"
        );
        assert_eq!(read_to_string(home.path(&format!("{name}.driftgate-backup"))).unwrap(), text);
        home.ok(&format!("setup {agent} --remove"));
        assert_eq!(files(&home), before);
    }
}

#[test]
fn what_the_user_changed_since_survives_a_removal() {
    let home = Home::new();
    home.ok("setup claude --write --otlp");
    let mut changed = settings(&home, CLAUDE);
    changed["env"]["MINE"] = json!("1");
    changed["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "bell"}));
    home.write(CLAUDE, changed.to_string());
    home.ok("setup claude --remove");
    assert_eq!(
        settings(&home, CLAUDE),
        json!({"env": {"MINE": "1"}, "hooks": {"Stop": [{"hooks": [{"command": "bell"}]}]}})
    );
}

#[test]
fn telemetry_that_goes_elsewhere_is_left_alone() {
    let home = Home::new();
    let theirs = json!({"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": "https://otlp.example.com"}});
    home.write(CLAUDE, theirs.to_string());
    assert!(home.ok("setup claude --write --otlp").contains("settings of its own"));
    assert_eq!(settings(&home, CLAUDE)["env"], theirs["env"]);

    let home = Home::new();
    home.finish(
        home.command("setup claude --write --otlp")
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", "https://otlp.example.com"),
    );
    assert!(
        settings(&home, CLAUDE)["env"].is_null() && settings(&home, CLAUDE)["hooks"].is_object()
    );
}

#[test]
fn a_file_that_cannot_be_merged_is_named_and_nothing_changes() {
    for (agent, name, text, cause) in [
        ("claude", CLAUDE, "{\n\"a\": }", "line 2"),
        ("claude", CLAUDE, r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("codex --otlp", ".codex/config.toml", "a = 1\nb", "line 2"),
        ("pi", ".pi/agent/extensions/driftgate.js", "// mine", "not driftgate's"),
    ] {
        let home = Home::new();
        home.write(name, text);
        let (before, error) = (files(&home), home.error(&format!("setup {agent} --write")));
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert_eq!(files(&home), before);
    }
}

#[test]
fn codex_is_said_to_need_trust() {
    let home = Home::new();
    assert!(
        home.ok("setup codex --write").contains("/hooks")
            && home.ok("setup codex --write").contains("/hooks")
    );
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_and_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    let real = home.write("dotfiles/claude.json", "{}");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::create_dir(home.path(".claude")).unwrap();
    std::os::unix::fs::symlink(&real, home.path(CLAUDE)).unwrap();
    home.ok("setup claude --write");
    assert!(
        home.path(CLAUDE).is_symlink()
            && settings(&home, "dotfiles/claude.json")["hooks"].is_object()
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn only_the_telemetry_that_setup_added_is_ever_changed() {
    let own = "[otel]\nexporter = { otlp-http = { endpoint = 'http://localhost:4318/v1/logs' } }\n";
    for first in ["setup codex --write --otlp", "setup codex --write --no-otlp"] {
        let home = Home::new();
        home.write(".codex/config.toml", own);
        for command in [first, "setup codex --write", "setup codex --remove"] {
            home.ok(command);
            assert_eq!(read_to_string(home.path(".codex/config.toml")).unwrap(), own);
        }
    }
    let home = Home::new();
    home.ok("setup gemini --write --endpoint https://a.example");
    home.ok("setup gemini --write --endpoint https://b.example");
    assert_eq!(
        settings(&home, ".gemini/settings.json")["telemetry"]["otlpEndpoint"],
        "https://b.example"
    );
    home.ok("setup gemini --remove");
    assert_eq!(files(&home), []);
}

#[test]
fn writing_again_keeps_the_users_edits_and_the_endpoint() {
    let home = Home::new();
    home.ok("setup claude --write --endpoint http://127.0.0.1:5555");
    let mut edited = settings(&home, CLAUDE);
    edited["env"]["OTEL_METRICS_EXPORTER"] = json!("otlp");
    edited["hooks"]["Stop"][0]["hooks"][0]["timeout"] = json!(30);
    edited["disableAllHooks"] = json!(true);
    home.write(CLAUDE, edited.to_string());
    assert!(home.ok("setup claude --write").contains("`disableAllHooks`"));
    assert_eq!(settings(&home, CLAUDE), edited);
}

#[test]
fn codex_goes_on_trusting_a_hook_that_moves_up() {
    let home = Home::new();
    home.ok("setup codex --write --no-otlp");
    let mut hooks = settings(&home, ".codex/hooks.json");
    hooks["hooks"]["PreToolUse"]
        .as_array_mut()
        .unwrap()
        .push(json!({"hooks": [{"command": "guard"}]}));
    let file = home.write(".codex/hooks.json", hooks.to_string());
    let state = |group, hash| {
        format!(
            "[hooks.state.\"{}:pre_tool_use:{group}:0\"]\ntrusted_hash = '{hash}'\n",
            file.display()
        )
    };
    home.write(".codex/config.toml", state(0, "ours") + &state(1, "theirs"));
    home.ok("setup codex --remove");
    assert_eq!(
        read_to_string(home.path(".codex/config.toml")).unwrap().trim(),
        state(0, "theirs").trim()
    );
}
