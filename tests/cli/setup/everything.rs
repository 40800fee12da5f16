//! `setup` with no agent, the status line, and the plugin for Claude Code.

use std::fs::{Permissions, read_to_string, set_permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{CLAUDE, THEIRS, files, settings};
use crate::support::{Done, Home};

const UNIT: &str = ".config/systemd/user/driftgate.service";

/// A home with Codex on the path, Claude Code's settings, and a service manager that runs `script`.
fn machine(manager: &str, script: &str) -> Home {
    let home = Home::new();
    home.write(CLAUDE, THEIRS);
    for (name, script) in [(manager, script), ("codex", "")] {
        let program = home.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    }
    home
}

fn setup(home: &Home, options: &str) -> Done {
    let mut command = home.command(&format!("setup {options}"));
    home.finish(command.env("PATH", home.path("bin")).env("COPILOT_HOME", "/a b/100%&"))
}

#[test]
fn it_finds_the_agents_sets_them_up_with_the_daemon_and_undoes_it_all() {
    let home = machine("systemctl", r#"echo "$*" >> "$HOME/asked""#);
    let before = files(&home);
    insta::assert_snapshot!(setup(&home, "").out);
    assert_eq!(files(&home), before);

    let written = setup(&home, "--write --db my.db");
    assert!(written.out.contains("The daemon runs now"), "{written:?}");
    assert!(read_to_string(home.path(CLAUDE)).unwrap().contains("hook claude-code"));
    assert!(home.path(".codex/hooks.json").exists() && !home.path(".gemini").exists());
    let unit = read_to_string(home.path(UNIT)).unwrap();
    assert!(unit.contains(r#"driftgate" "serve" "--db" "/"#), "{unit}");
    assert!(unit.contains(r#"Environment="COPILOT_HOME=/a b/100%%&""#), "{unit}");
    assert!(setup(&home, "--db my.db").out.contains("There is nothing to change."));

    assert!(setup(&home, "--server http://127.0.0.1:9").out.contains("still starts a daemon here"));

    let broken = home.write("broken.toml", "gate = [");
    assert_eq!(setup(&home, "--remove --config broken.toml").code, 0);
    std::fs::remove_file(broken).unwrap();
    assert_eq!(
        read_to_string(home.path("asked")).unwrap().replace(" driftgate.service", ""),
        "--user daemon-reload\n--user enable\n--user restart\n--user disable --now\n"
    );
    std::fs::remove_file(home.path("asked")).unwrap();
    assert_eq!(files(&home), before);
}

#[test]
fn launchd_gets_a_property_list_and_its_refusal_is_reported() {
    let home = machine("launchctl", "echo 'no session' >&2; exit 1");
    let report: Value = serde_json::from_str(&setup(&home, "--write --format json").out).unwrap();
    assert_eq!(
        (&report["service"]["started"], &report["agents"][0]["hooks"]["installed"]),
        (&json!(false), &json!(true))
    );
    assert!(report["service"]["note"].as_str().unwrap().ends_with("failed: no session"));
    let list = read_to_string(home.path("Library/LaunchAgents/driftgate.plist")).unwrap();
    let list = roxmltree::Document::parse(&list).unwrap();
    let texts: Vec<_> =
        list.descendants().filter(|it| it.is_text()).filter_map(|it| it.text()).collect();
    assert!(texts.contains(&"serve") && texts.contains(&"/a b/100%&"), "{texts:?}");
}

#[test]
fn a_service_of_the_user_s_stays_and_one_bad_file_stops_every_change() {
    let home = machine("systemctl", r#"echo > "$HOME/asked""#);
    home.write(UNIT, "[Service]");
    let broken = home.write(".gemini/settings.json", "{");
    let before = files(&home);
    assert_eq!(setup(&home, "--write").code, 2);
    assert_eq!(files(&home), before);
    std::fs::remove_file(broken).unwrap();
    for option in ["--write", "--remove"] {
        assert!(setup(&home, option).out.contains("is your own"));
    }
    assert_eq!(read_to_string(home.path(UNIT)).unwrap(), "[Service]");
    assert!(!home.path("asked").exists());
}

#[test]
fn the_status_line_is_added_on_request_and_never_replaces_the_user_s() {
    let home = Home::new();
    home.ok("setup claude --write");
    assert_eq!(settings(&home, CLAUDE)["statusLine"], Value::Null);
    home.ok("setup claude --write --status-line");
    home.ok("setup claude --write --db a&b.db");
    let line = settings(&home, CLAUDE)["statusLine"]["command"].as_str().unwrap().to_owned();
    assert!(line.contains("driftgate status --db '/"), "{line}");
    home.ok("setup claude --remove");
    assert_eq!(files(&home), []);

    let own = r#"{"statusLine": {"type": "command", "command": "driftgate status --all"}}"#;
    home.write(CLAUDE, own);
    assert!(home.ok("setup claude --write --status-line").contains("of your own, which stays"));
    home.ok("setup claude --remove");
    assert_eq!(read_to_string(home.path(CLAUDE)).unwrap(), own);
}

#[test]
fn the_plugin_has_the_hooks_that_setup_writes_and_counts_as_installed() {
    let plugin = concat!(env!("CARGO_MANIFEST_DIR"), "/agents/plugin");
    let read = |name: &str| -> Value {
        serde_json::from_str(&read_to_string(format!("{plugin}/{name}")).unwrap()).unwrap()
    };
    assert_eq!(read(".claude-plugin/plugin.json")["version"], env!("CARGO_PKG_VERSION"));
    let home = Home::new();
    std::fs::create_dir(home.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_driftgate"), home.path("bin/driftgate"))
        .unwrap();
    let report = || -> Value {
        serde_json::from_str(&setup(&home, "claude --scope project --format json").out).unwrap()
    };
    let wanted: Value =
        serde_json::from_str(report()["settings"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(read("hooks/hooks.json"), wanted);

    let installed = json!({"plugins": {"driftgate@driftgate": [{"installPath": plugin}]}});
    home.write(".claude/plugins/installed_plugins.json", installed.to_string());
    for is_enabled in [false, true] {
        home.write(
            CLAUDE,
            json!({"enabledPlugins": {"driftgate@driftgate": is_enabled}}).to_string(),
        );
        assert_eq!(report()["hooks"]["will_run"], is_enabled);
    }
}
