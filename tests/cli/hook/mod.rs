//! `hook`, with no daemon, on payloads that were recorded from the real agents and a scripted model.

mod claims;
#[cfg(unix)]
mod codex;
mod copilot;
mod guests;
mod prompts;
mod qwen;

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Done, Home};

const AGENTS: [&str; 5] = ["claude", "codex", "gemini", "pi", "opencode"];

fn recorded(agent: &str, scenario: &str) -> Vec<Value> {
    let path =
        format!("{}/tests/cli/hook/recorded/{agent}-{scenario}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn hook(home: &Home, agent: &str, payload: &Value) -> Done {
    home.feed(&mut home.command(&format!("hook {agent}")), payload.to_string())
}

/// Each answer that is not silence. Codex's exit codes are only in its session file, which is written here.
pub fn play(home: &Home, agent: &str, scenario: &str) -> Vec<Done> {
    let (mut answers, mut transcript) = (Vec::new(), String::new());
    for mut payload in recorded(agent, scenario) {
        if agent == "codex" && transcript.is_empty() {
            transcript = format!(
                "{}\n",
                json!({"type": "session_meta", "payload": {"id": payload["session_id"], "cwd": payload["cwd"]}})
            );
        }
        if agent == "codex"
            && payload["hook_event_name"] == "PostToolUse"
            && payload["tool_name"] == "Bash"
        {
            let (command, output) = (&payload["tool_input"]["command"], &payload["tool_response"]);
            let exit_code = u8::from(output.to_string().contains("failed"));
            let item = json!({"type": "CommandExecution", "id": payload["tool_use_id"], "command": command, "exit_code": exit_code, "aggregated_output": output});
            transcript += &format!(
                "{}\n",
                json!({"timestamp": jiff::Timestamp::now().to_string(), "type": "event_msg", "payload": {"type": "item_completed", "item": item}})
            );
        }
        payload["transcript_path"] = json!(home.write("transcript.jsonl", &transcript));
        answers.push(hook(home, agent, &payload));
    }
    answers.retain(|done| done.code != 0 || !done.out.is_empty() || !done.err.is_empty());
    answers
}

fn reply(done: &Done) -> Value {
    assert_eq!(done.code, 0, "{done:?}");
    serde_json::from_str(&done.out).unwrap()
}

fn the_session(home: &Home) -> Value {
    let [session] = serde_json::from_value::<[Value; 1]>(home.json("sessions")).unwrap();
    session
}

fn figures(session: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| session["metrics"][name].clone()).collect()
}

fn call(number: usize) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Read", "tool_use_id": number.to_string(), "tool_input": {"file_path": number.to_string()}})
}

#[test]
fn an_ordinary_run_is_untouched_and_counted() {
    for agent in AGENTS {
        let home = Home::new();
        assert_eq!(format!("{:?}", play(&home, agent, "basic")), "[]");
        let [session] = serde_json::from_value::<[Value; 1]>(home.json("sessions")).unwrap();
        let figures =
            ["tool_calls", "reads", "edits", "tool_errors", "retries", "read_before_edit"]
                .map(|name| &session["metrics"][name]);
        assert_eq!(
            json!([session["project"], figures]),
            json!(["demo", [6, 1, 2, 2, 1, 0.5]]),
            "{agent}"
        );
    }
}

#[test]
fn a_loop_is_warned_and_halted_in_each_agents_own_words() {
    for agent in AGENTS {
        let home = Home::new();
        let answers = play(&home, agent, "loop");
        let (warning, halt) = (reply(&answers[0]), &answers[1]);
        let context = match agent {
            "pi" | "opencode" => &warning["message"],
            _ => &warning["hookSpecificOutput"]["additionalContext"],
        };
        assert!(context.to_string().contains("3 times"), "{warning}");
        match agent {
            "codex" => assert_eq!((halt.code, halt.out.as_str()), (2, "")),
            "pi" | "opencode" => assert_eq!(reply(halt)["decision"], "halt"),
            _ => assert_eq!(reply(halt)["continue"], false),
        }
        assert_eq!(agent == "claude", halt.out.contains(r#""permissionDecision":"deny""#));
        let said = format!("{answers:?}");
        assert!(
            said.contains("driftgate resume ")
                && !said.contains("check failed")
                && !said.contains("allow"),
            "{said}"
        );
        assert_eq!(home.json("sessions")[0]["metrics"]["tool_errors"], 5, "{agent}");
    }
}

#[test]
fn gemini_is_warned_even_when_its_tool_has_an_error_of_its_own() {
    let home = Home::new();
    let event = |name| json!({"hook_event_name": name, "session_id": "s", "tool_name": "replace", "tool_input": {}, "tool_response": {"error": {}}});
    let answers: Vec<Done> = ["BeforeTool", "AfterTool"]
        .repeat(4)
        .into_iter()
        .map(|name| hook(&home, "gemini", &event(name)))
        .collect();
    assert!(reply(&answers[7])["reason"].as_str().unwrap().starts_with("The call failed. Warning"));
}

#[test]
fn cost_is_taken_from_the_session_file() {
    let home = Home::new();
    home.configure("gate.budget.cost_usd = 0.1");
    let transcript = home
        .write("log.jsonl", crate::support::Script { project: "app", ..Default::default() }.text());
    let decide = |id| {
        reply(&hook(
            &home,
            "pi",
            &json!({"hook_event_name": "tool_call", "session_id": "app-000", "tool_use_id": id, "transcript_path": transcript}),
        ))
    };
    assert_eq!([&decide("a")["decision"], &decide("b")["decision"]], ["warn", "halt"]);
    assert_eq!(home.decisions(), ["warn:cost-budget", "halt:cost-budget"]);
}

#[test]
fn hooks_that_run_at_once_lose_nothing() {
    let home = Home::new();
    home.configure("[gate]\ntimeout_ms = 60000\nbudget.tool_calls = 15");
    let answers: Vec<Done> = std::thread::scope(|scope| {
        let home = &home;
        let hooks: Vec<_> = (0..16)
            .map(|number| scope.spawn(move || hook(home, "claude", &call(number))))
            .collect();
        hooks.into_iter().map(|hook| hook.join().unwrap()).collect()
    });
    assert_eq!(home.decisions(), ["warn:call-budget", "halt:call-budget"], "{answers:?}");
}

#[test]
fn no_mistake_blocks_the_agent() {
    let home = Home::new();
    for arguments in ["hook", "hook cursor", "hook claude --bogus", "--bogus hook codex"] {
        let done = home.run(arguments);
        assert!(done.code == 0 && done.out.is_empty() && done.err.contains("error"), "{done:?}");
    }
    assert_eq!(home.run("show hook --bogus").code, 2);
    assert_eq!(home.json("doctor")["gate_failures"]["count"], 4);
}

#[test]
fn a_call_that_cannot_be_decided_follows_gate_fail_and_is_logged() {
    let valid = call(1).to_string();
    for (arguments, config, payload, cause) in [
        ("", "", "{", "cut short"),
        ("", "", r#"{"hook_event_name": "PreToolUse"}"#, "session_id"),
        ("", "tiemout_ms = 1", valid.as_str(), "tiemout_ms"),
        ("--db foreign.db", "", valid.as_str(), "not a driftgate store"),
    ] {
        for fail in ["open", "closed"] {
            let home = Home::new();
            home.configure(&format!("[gate]\nfail = '{fail}'\n{config}"));
            home.write("foreign.db", "some notes, long enough to be taken for a database's header");
            let reply =
                reply(&home.feed(&mut home.command(&format!("hook claude {arguments}")), payload));
            assert_eq!(reply["continue"] == false, fail == "closed", "{reply}");
            let log = if arguments.is_empty() {
                ".local/share/driftgate/store.gate.log"
            } else {
                "foreign.gate.log"
            };
            assert!(std::fs::read_to_string(home.path(log)).unwrap().contains(cause), "{reply}");
        }
    }
}

#[test]
fn a_payload_that_never_ends_times_out() {
    let home = Home::new();
    home.configure("gate.timeout_ms = 50");
    let mut process =
        home.command("hook gemini").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = process.stdin.take().unwrap();
    let _ = input.write_all(b"{");
    let output = process.wait_with_output().unwrap();
    assert!(
        output.status.success()
            && String::from_utf8(output.stdout).unwrap().contains("gate.timeout_ms")
    );
}

#[test]
fn a_repositorys_file_can_only_tighten_the_gate() {
    for (own, repository, halted_at) in [
        ("", "gate.budget.tool_calls = 3", Some(4)),
        ("gate.budget.tool_calls = 5", "[gate]\nmode = 'shadow'\nbudget.tool_calls = 99", Some(6)),
        ("gate.budget.tool_calls = 5", "broken on purpose", Some(6)),
        ("gate.mode = 'shadow'", "gate.budget.tool_calls = 3", None),
    ] {
        let home = Home::new();
        home.configure(own);
        home.write("driftgate.toml", repository);
        assert_eq!(
            (1..8).find(|number| hook(&home, "claude", &call(*number)).out.contains("deny")),
            halted_at,
            "{repository}"
        );
    }
    let home = Home::with_history(30, 3);
    home.write("driftgate.toml", "sigma.threshold = 1000\njoint.enabled = false");
    let payload =
        json!({"hook_event_name": "tool_call", "session_id": "new", "cwd": home.path("app")});
    assert_eq!(
        (home.run("check --all").code, &reply(&hook(&home, "pi", &payload))["decision"]),
        (1, &json!("warn"))
    );
}

#[test]
fn a_broken_config_releases_no_halt() {
    let home = Home::new();
    hook(&home, "claude", &call(1));
    home.ok("halt s");
    home.configure("gate.tiemout_ms = 1");
    assert!(hook(&home, "claude", &call(2)).out.contains("deny"));
}

#[test]
fn geminis_usage_is_taken_from_its_session_file() {
    let home = Home::new();
    let event = |name, file: &str| json!({"hook_event_name": name, "session_id": "s", "transcript_path": home.write("chat.jsonl", file)});
    hook(&home, "gemini", &event("BeforeAgent", ""));
    assert!(home.json("sessions")[0]["metrics"]["cost_usd"].is_null());
    let line = |id| {
        format!(
            "{}\n",
            json!({"id": id, "type": "gemini", "model": "gemini-2.5-pro", "tokens": {"input": 1100, "cached": 1000, "output": 30, "thoughts": 20}})
        )
    };
    hook(&home, "gemini", &event("BeforeTool", &line("a")));
    hook(&home, "gemini", &event("AfterAgent", &["a", "a", "b"].map(line).concat()));
    let metrics = &home.json("sessions")[0]["metrics"];
    assert_eq!(
        ["model_calls", "input_tokens", "output_tokens"].map(|name| &metrics[name]),
        [2, 200, 100]
    );
}

#[test]
fn a_call_id_that_comes_again_in_another_response_is_another_call() {
    let home = Home::new();
    let event = |name, response: usize| json!({"hook_event_name": name, "session_id": "s", "tool_use_id": "call_0", "response_id": response.to_string(), "tool_input": {}, "error": true});
    let halts = |response| {
        let before = hook(&home, "pi", &event("tool_call", response));
        hook(&home, "pi", &event("tool_result", response));
        before.out.contains("Halted")
    };
    assert_eq!((1..12).find(|response| halts(*response)), Some(6));
}
