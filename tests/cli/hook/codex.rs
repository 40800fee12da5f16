//! How a halt reaches Codex. A shell under its name stands in for it.

use std::os::unix::net::UnixListener;
use std::process::Command;

use serde_json::{Value, json};

use super::hook;
use crate::support::{Done, Home};

/// Runs the hook of a halted session below a process with this command line, which says if it is signalled.
fn halt_below(home: &Home, program: &str, subcommand: &str) -> Done {
    let payload = |event| json!({"hook_event_name": event, "session_id": "s", "turn_id": "t", "tool_name": "Bash"});
    hook(home, "codex", &payload("UserPromptSubmit"));
    home.ok("halt s");
    home.write("payload", payload("PreToolUse").to_string());
    let hook =
        format!("'{}' hook codex < payload 2> /dev/null; exit $?", env!("CARGO_BIN_EXE_driftgate"));
    home.write(
        subcommand,
        format!(
            "trap 'echo signalled' INT TERM; /bin/sh -c \"{}\"; echo $?",
            hook.replace('$', "\\$")
        ),
    );
    std::os::unix::fs::symlink("/bin/sh", home.path(program)).unwrap();
    let mut command = Command::new(home.path(program));
    home.finish(
        command.arg(subcommand).current_dir(home.path("")).env_clear().env("HOME", home.path("")),
    )
}

#[test]
fn headless_codex_is_told_why_and_interrupted() {
    let done = halt_below(&Home::new(), "codex", "exec");
    assert_eq!(done.out, "signalled\n2\n");
    assert_eq!(done.err.contains("driftgate resume s"), cfg!(target_os = "linux"));
}

#[test]
fn no_other_process_is_signalled() {
    for (program, subcommand) in [("codex", "app-server"), ("editor", "exec")] {
        let home = Home::new();
        assert_eq!(halt_below(&home, program, subcommand).out, "2\n");
        assert!(home.ok("doctor").contains("cannot be asked to end the turn"));
    }
}

#[test]
fn interactive_codex_has_its_turn_ended_by_its_server() {
    let home = Home::new();
    let folder = home.path(".codex/app-server-control");
    std::fs::create_dir_all(&folder).unwrap();
    let listener = UnixListener::bind(folder.join("app-server-control.sock")).unwrap();
    assert_eq!(halt_below(&home, "codex", "app-server").out, "2\n");

    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut socket = tungstenite::accept(listener.accept().unwrap().0).unwrap();
        while let Ok(message) = socket.read() {
            let request: Value = serde_json::from_slice(&message.into_data()).unwrap();
            let _ = socket.send(json!({"id": request["id"], "result": {}}).to_string().into());
            let _ = sender.send(request);
        }
    });
    let [first, second, third] =
        [(); 3].map(|()| requests.recv_timeout(std::time::Duration::from_secs(60)).unwrap());
    assert_eq!(
        [&first["method"], &second["method"], &third["method"]],
        ["initialize", "initialized", "turn/interrupt"]
    );
    assert_eq!(third["params"], json!({"threadId": "s", "turnId": "t"}));
}
