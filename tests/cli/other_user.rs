//! What another user of the machine can and cannot do. Only root can act as one.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::serve::daemon::Daemon;
use crate::support::Home;

const NOBODY: u32 = 65534;

/// The status of a request that `curl` makes as the other user.
fn status(daemon: &Daemon, path: &str, body: Option<&str>) -> String {
    let mut curl = Command::new("curl");
    curl.uid(NOBODY).env_clear().args(["-so/dev/null", "-w%{http_code}"]);
    if let Some(body) = body {
        curl.args(["-Hcontent-type: application/json", "-d", body]);
        curl.arg(format!("-Horigin: {}", daemon.url()));
    }
    String::from_utf8(curl.arg(daemon.url() + path).output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs root"]
fn they_can_send_ask_and_scrape_but_not_read_or_change() {
    let home = Home::with_history(1, 0);
    let daemon = Daemon::start(&home);
    let event = json!({"session_id": "s", "event": {"type": "prompt"}}).to_string();
    for (path, body, expected) in [
        ("/healthz", None, "200"),
        ("/metrics", None, "200"),
        ("/v1/traces", Some("{}"), "200"),
        ("/api/v1/gate", Some(&*event), "200"),
        ("/", None, "403"),
        ("/session?agent=pi&id=app-000", None, "403"),
        ("/api/v1/sessions", None, "403"),
        ("/api/v1/route", Some("{}"), "403"),
        ("/actions/resume", Some("id=app-000"), "403"),
    ] {
        assert_eq!(status(&daemon, path, body), expected, "{path}");
    }
}

#[test]
#[ignore = "needs root"]
fn their_config_runs_no_command_and_passes_no_build() {
    let home = Home::with_history(25, 0);
    let file = home.write("driftgate.toml", "[[preflight]]\nname = 'a'\ncommand = ': > ran'");
    chown(file, Some(NOBODY), None).unwrap();
    assert!(home.run("preflight check").err.contains("another user owns it"));
    assert!(!home.path("ran").exists());
    home.ok("check --all");
    home.write(".git/config", "");
    assert!(home.error("check --all").contains("its checks were not made"));
    home.ok("check --all --config driftgate.toml");
}

#[test]
#[ignore = "needs root"]
fn a_halt_holds_on_a_store_that_they_can_only_read() {
    let home = Home::with_history(1, 0);
    home.ok("halt app-000");
    home.ok("backup shown/store.db");
    home.ok("sessions --db shown/store.db");
    std::fs::copy(env!("CARGO_BIN_EXE_driftgate"), home.path("shown/driftgate")).unwrap();
    for path in ["", "shown", "shown/store.db"] {
        std::fs::set_permissions(home.path(path), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut hook = Command::new(home.path("shown/driftgate"));
    hook.uid(NOBODY).env_clear().env("HOME", home.path("shown")).current_dir(home.path("shown"));
    let payload =
        json!({"hook_event_name": "tool_call", "session_id": "app-000", "toolName": "ls"});
    let done = home.feed(hook.args(["hook", "pi", "--db", "store.db"]), payload.to_string());
    assert!(done.out.contains("A person stopped this run"), "{done:?}");
}
