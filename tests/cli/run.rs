//! `run`, around shell scripts that act as an agent would.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use prost::Message;
use serde_json::{Value, json};

use crate::serve::daemon::{PROTOBUF, client, status};
use crate::serve::spans::{attribute, model_call, request, text};
use crate::support::Home;

/// `tell EVENT ID TOOL ARGUMENTS` calls the hook as Pi's extension does. `bash` always fails.
const PRELUDE: &str = r#"
tell() {
  printf '{"hook_event_name":"%s","session_id":"child","tool_use_id":"%s","tool_name":"%s","tool_input":%s,"error":%s}' \
    "$1" "$2" "$3" "${4:-null}" "$([ "$3" = bash ] && echo true || echo false)" | "$DRIFTGATE" hook pi > /dev/null
}
call() { tell tool_call "$@"; tell tool_result "$@"; }
"#;

fn command(home: &Home, options: &str, script: &str) -> Command {
    let mut command = home.command(&format!("run {options} -- sh -c"));
    command
        .arg(format!("{PRELUDE}{script}"))
        .env("PATH", "/usr/bin:/bin")
        .env("DRIFTGATE", env!("CARGO_BIN_EXE_driftgate"));
    command
}

/// Returns once the script has printed its first line.
fn start(home: &Home, script: &str) -> (Child, String) {
    let mut run =
        command(home, "", script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(run.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (run, line)
}

#[test]
fn input_output_and_the_exit_code_pass_through_and_only_its_sessions_are_tied() {
    let home = Home::with_history(2, 0);
    let done = home.feed(
        &mut command(&home, "--project shop --label task=a", "tell input; cat; exit 7"),
        "hello",
    );
    assert_eq!((done.code, done.out.as_str()), (7, "hello"), "{done:?}");
    let listing = done.err.split('`').nth(1).unwrap().trim_start_matches("driftgate ");
    let [session] = serde_json::from_value::<[Value; 1]>(home.json(listing)).unwrap();
    assert_eq!(
        [&session["id"], &session["project"], &session["labels"]["task"]],
        ["child", "shop", "a"]
    );
}

#[test]
fn no_session_and_no_program_are_errors() {
    let home = Home::with_history(2, 0);
    assert!(home.error("run -- /bin/true").contains("saw no session"));
    assert!(home.error("run -- ./missing").contains("cannot start ./missing"));
}

#[test]
fn a_halt_fails_the_run_even_if_the_agent_exits_0() {
    let home = Home::new();
    let done =
        home.finish(&mut command(&home, "", "for n in 1 2 3 4 5 6; do call $n bash {}; done"));
    assert!(done.code == 1 && done.err.contains("driftgate resume child"), "{done:?}");
}

#[test]
fn a_halt_ends_the_whole_group_gently_and_then_by_force() {
    let home = Home::new();
    let script =
        "tell input; (trap '' TERM; sleep 600) & trap 'touch gently; exit' TERM; echo ready; wait";
    let (run, _) = start(&home, script);
    home.ok("halt child");
    // The output ends only when every process that shares it has.
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(1));
    assert!(home.path("gently").exists());
}

#[test]
fn signals_are_passed_on() {
    let home = Home::new();
    let (mut run, _) = start(&home, "tell input; echo ready; exec sleep 600");
    kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(128 + 15));
}

#[test]
fn an_agent_that_only_exports_telemetry_is_halted_too() {
    let home = Home::new();
    let (mut run, endpoint) = start(&home, "echo $OTEL_EXPORTER_OTLP_ENDPOINT; exec sleep 600");
    let failing = |number| {
        let mut span = model_call(1, number);
        span.start_time_unix_nano = jiff::Timestamp::now().as_nanosecond() as u64;
        span.end_time_unix_nano = span.start_time_unix_nano + 1;
        span.parent_span_id = vec![9; 8];
        span.status.get_or_insert_default().code = 2;
        let attributes = [
            ("operation.name", "execute_tool"),
            ("conversation.id", "s"),
            ("tool.name", "fetch"),
            ("tool.call.arguments", "{}"),
        ];
        span.attributes =
            attributes.map(|(key, value)| attribute(&format!("gen_ai.{key}"), text(value))).into();
        span
    };
    let post = client().post(format!("{endpoint}/v1/traces")).header("content-type", PROTOBUF);
    assert_eq!(status(post.body(request((0..8).map(failing).collect()).encode_to_vec())), 200);
    assert_eq!(run.wait().unwrap().code(), Some(1));
    assert_eq!(home.decisions(), ["halt:repeated-failure"]);
}

#[test]
fn a_run_that_completes_a_drift_fails() {
    let home = Home::with_history(30, 2);
    home.configure("gate.on_drift = 'warn'");
    let script = r#"for n in 1 2 3 4 5 6 7 8 9 10; do call $n edit "{\"path\":\"$n\"}"; done"#;
    let done = home.finish(&mut command(&home, "--project app", script));
    assert!(
        done.code == 1 && done.err.contains("read_before_edit fell") && done.out.is_empty(),
        "{done:?}"
    );
}

#[test]
fn each_agent_gets_its_hooks_and_the_users_settings_stay_as_they_are() {
    let home = Home::new();
    let own = home.write(".gemini/settings.json", r#"{"theme": "mine"}"#);
    home.write(".gemini/login", "mine too");
    let script = r#"cat "$CLAUDE_CODE_PLUGIN_DIRS/hooks/hooks.json"; cd "$GEMINI_CLI_HOME/.gemini"; cat settings.json login
        echo kept > session; echo "$OPENCODE_CONFIG_CONTENT" "[$OTEL_EXPORTER_OTLP_HEADERS]"; codex exec; pi -p"#;
    std::fs::create_dir(home.path("bin")).unwrap();
    for program in ["codex", "pi"] {
        std::os::unix::fs::symlink("/bin/echo", home.path("bin").join(program)).unwrap();
    }
    let mut run = command(&home, "", script);
    run.env("PATH", format!("{}:/usr/bin:/bin", home.path("bin").display()))
        .env("OTEL_EXPORTER_OTLP_HEADERS", "key=secret");
    let out = home
        .finish(run.env("OPENCODE_CONFIG_CONTENT", json!({"plugin": ["theirs"]}).to_string()))
        .out;
    for expected in [
        "hook claude-code",
        "hook gemini-cli",
        r#""mine""#,
        "mine too",
        r#"["theirs","file://"#,
        "[]",
        "hook codex",
        "trusted_hash",
        "--extension",
    ] {
        assert!(out.contains(expected), "{expected} is not in {out}");
    }
    assert_eq!(std::fs::read_to_string(own).unwrap(), r#"{"theme": "mine"}"#);
    assert!(home.path(".gemini/session").is_file());
}

#[test]
fn a_loop_of_calls_that_fire_no_hook_is_found_in_the_session_file() {
    let home = Home::new();
    let (mut run, _) = start(&home, "tell input; echo ready; exec sleep 600");
    let time = jiff::Timestamp::now().to_string();
    let entry = |message: Value| json!({"type": "message", "timestamp": time, "message": message});
    let call = |id: usize| {
        [
            entry(
                json!({"role": "assistant", "content": [{"type": "toolCall", "id": id.to_string(), "name": "nope", "arguments": {}}]}),
            ),
            entry(
                json!({"role": "toolResult", "toolCallId": id.to_string(), "isError": true, "content": "no such tool"}),
            ),
        ]
    };
    let lines = [json!({"type": "session", "id": "child", "timestamp": time, "cwd": "/repo/app"})]
        .into_iter()
        .chain((0..8).flat_map(call));
    home.write("log.jsonl", lines.map(|line| format!("{line}\n")).collect::<String>());
    home.ok("ingest log.jsonl");
    assert_eq!(run.wait().unwrap().code(), Some(1));
}

/// Puts a shell script of this name on the `PATH` of the command.
fn with_program(home: &Home, name: &str, script: &str, mut command: Command) -> Command {
    let path = home.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    command.env("PATH", format!("{}:/usr/bin:/bin", home.path("bin").display()));
    command
}

#[test]
fn pis_subcommands_pass_its_stand_in_unchanged() {
    let home = Home::new();
    let run = command(&home, "", "pi auth login; pi mcp list; pi --agent-dir d list; pi go");
    let out = home.finish(&mut with_program(&home, "pi", r#"echo "$1""#, run)).out;
    assert_eq!(out, "auth\nmcp\n--agent-dir\n--extension\n");
}

#[test]
fn copilot_gets_a_plugin_and_the_program_of_aws_is_left_alone() {
    let home = Home::new();
    let run = command(&home, "", "copilot svc deploy; copilot --version; copilot -p go; copilot");
    let script = r#"[ "$1" = --plugin-dir ] && grep -c 'hook copilot-cli' "$2/hooks/hooks.json" || echo "$1""#;
    let out = home.finish(&mut with_program(&home, "copilot", script, run)).out;
    assert_eq!(out, "svc\n--version\n7\n7\n");
}

#[test]
fn qwen_gets_the_machines_defaults_with_the_hooks_added() {
    let home = Home::new();
    let own = home.write("defaults.json", r#"{"theme": "ours"}"#);
    let mut run = command(&home, "", r#"cat "$QWEN_CODE_SYSTEM_DEFAULTS_PATH""#);
    let out = home.finish(run.env("QWEN_CODE_SYSTEM_DEFAULTS_PATH", &own)).out;
    assert!(out.contains(r#""ours""#) && out.contains("hook qwen-code"), "{out}");
    assert_eq!(std::fs::read_to_string(own).unwrap(), r#"{"theme": "ours"}"#);
}

#[test]
fn opencode_2_gets_a_server_of_its_own() {
    for (version, expected) in [("opencode v2.2.5", "--standalone"), ("1.19.5", "run")] {
        let home = Home::new();
        let run = command(
            &home,
            "",
            "opencode run go; opencode service status; opencode run --standalone",
        );
        let script = format!(r#"[ "$1" = --version ] && echo {version} || echo "$1""#);
        let out = home.finish(&mut with_program(&home, "opencode", &script, run)).out;
        assert_eq!(out, format!("{expected}\nservice\nrun\n"));
    }
}

#[test]
fn flags_that_turn_the_hooks_off_are_named_and_refused_if_the_gate_fails_closed() {
    for (line, cause) in [
        ("claude -p go --bare", Some("`--bare`")),
        ("claude --safe-mode", Some("`--safe-mode`")),
        (r#"claude --settings={"disableAllHooks":true}"#, Some("`disableAllHooks`")),
        ("claude -p -- --bare", None),
        ("codex --disable hooks exec", Some("`--disable hooks`")),
        ("codex -c features.hooks=false", Some("features.hooks")),
        ("gemini", Some("not trusted")),
        ("gemini --skip-trust", None),
        ("opencode run --pure", Some("`--pure`")),
        ("pi --no-extensions", None),
        ("qwen --safe-mode", Some("`--safe-mode`")),
        ("copilot -p go", None),
    ] {
        for fail in ["open", "closed"] {
            let home = Home::new();
            home.configure(&format!("gate.fail = '{fail}'"));
            let (name, run) =
                (line.split(' ').next().unwrap(), home.command(&format!("run -- {line}")));
            let done = home.finish(&mut with_program(&home, name, "echo started", run));
            assert_eq!(done.err.contains("without hooks"), cause.is_some(), "{line}: {done:?}");
            assert!(done.err.contains(cause.unwrap_or_default()), "{line}: {done:?}");
            assert_eq!(
                done.out.is_empty(),
                cause.is_some() && fail == "closed",
                "{line}: {done:?}"
            );
        }
    }
}
