//! The gate API: halts that last, drift, shadow mode and failure; `halt`, `resume` and `check`.

use serde_json::{Value, json};

use crate::serve::daemon::{Daemon, JSON, answer, status};
use crate::support::{Home, Script};

fn tell(daemon: &Daemon, session: &str, event: Value) -> Value {
    let request =
        json!({"session_id": session, "agent": "pi", "project": "/repo/app", "event": event});
    let (status, reply) = answer(daemon.post("/api/v1/gate", JSON, request.to_string()));
    assert_eq!(status, 200, "{reply}");
    reply
}

/// The decisions other than `continue`, up to the first halt.
fn play(daemon: &Daemon, session: &str, calls: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut decisions = Vec::new();
    for mut call in calls {
        let has_failed = call["tool"] == "bash";
        call["type"] = json!("tool_call");
        decisions.push(tell(daemon, session, call)["decision"].as_str().unwrap().to_owned());
        if decisions.last().unwrap() == "halt" {
            break;
        }
        tell(
            daemon,
            session,
            json!({"type": "tool_result", "output": "the secret output", "error": has_failed}),
        );
    }
    decisions.retain(|decision| decision != "continue");
    decisions
}

fn looping() -> Vec<Value> {
    vec![json!({"tool": "bash", "arguments": {"command": "make"}}); 30]
}

fn touching(tool: &str, files: std::ops::Range<usize>) -> Vec<Value> {
    files
        .map(|file| json!({"tool": tool, "arguments": {"path": format!("src/{file}.rs")}}))
        .collect()
}

fn blind() -> Vec<Value> {
    touching("edit", 0..40)
}

fn careful() -> Vec<Value> {
    [touching("read", 0..30), touching("edit", 0..10)].concat()
}

#[test]
fn a_halt_outlives_the_daemon_and_holds_until_resume() {
    let home = Home::new();
    assert_eq!(play(&Daemon::start(&home), "run-1", looping()), ["warn", "halt"]);
    let daemon = Daemon::start(&home);
    let reply = daemon.api("gate/run-1");
    assert!(
        reply["reasons"][0]["message"].as_str().unwrap().ends_with("run `driftgate resume run-1`."),
        "{reply}"
    );
    assert_eq!(play(&daemon, "run-1", careful()), ["halt"]);
    assert_eq!(daemon.api("gate/run")["decision"], "continue");

    assert!(home.ok("resume run").contains("may go on"));
    assert!(home.ok("resume run").contains("is not halted"));
    assert_eq!(play(&daemon, "run-1", looping()), ["warn", "halt"]);
    let [warn, halt, refuse] =
        ["warn", "halt", "refuse"].map(|action| format!("{action}:repeated-failure"));
    assert_eq!(home.decisions(), [&warn, &halt, &refuse, "resume:", &warn, &halt]);
    assert!(!home.ok("show run-1 --format json").contains("secret"));
}

#[test]
fn a_halt_by_hand_gives_its_reason_and_no_prompt_lifts_it() {
    let home = Home::new();
    home.configure("gate.mode = 'shadow'");
    let daemon = Daemon::start(&home);
    tell(&daemon, "s", json!({"type": "prompt"}));
    home.ok("halt s --reason wrong-branch");
    let reply = tell(&daemon, "s", json!({"type": "prompt"}));
    assert!(reply["decision"] == "halt" && reply.to_string().contains("wrong-branch"), "{reply}");
    assert!(home.error("halt nobody").contains("`nobody`"));
}

#[test]
fn shadow_mode_records_and_lets_the_run_go_on() {
    let home = Home::new();
    home.configure("gate.mode = 'shadow'");
    assert_eq!(play(&Daemon::start(&home), "s", looping()), [""; 0]);
    assert_eq!(home.decisions(), ["would warn:repeated-failure", "would halt:repeated-failure"]);
}

#[test]
fn drift_halts_only_the_unattended_run_that_shares_the_breach() {
    let attended = || {
        blind()
            .into_iter()
            .map(|mut call| (call["interactive"] = json!(true), call).1)
            .collect::<Vec<_>>()
    };
    let (none, warned, halted): (&[&str], &[&str], &[&str]) = (&[], &["warn"], &["warn", "halt"]);
    for (healthy, careless, on_drift, expected) in [
        (30, 1, "halt", [none, none, none]),
        (7, 2, "halt", [none, none, none]),
        (20, 2, "halt", [halted, none, warned]),
        (30, 3, "halt", [halted, warned, warned]),
        (30, 3, "warn", [warned, warned, warned]),
        (30, 2, "halt-all", [halted, none, halted]),
        (30, 3, "halt-all", [&["halt"], &["halt"], &["halt"]]),
    ] {
        let home = Home::with_history(healthy, careless);
        home.configure(&format!("gate.on_drift = '{on_drift}'"));
        let daemon = Daemon::start(&home);
        let actual = [("blind", blind()), ("careful", careful()), ("attended", attended())]
            .map(|(name, calls)| play(&daemon, name, calls));
        assert_eq!(actual, expected, "{healthy} {careless} {on_drift}");
        if expected[0].contains(&"halt") {
            home.ok("resume blind");
            assert!(!play(&daemon, "blind", careful()).contains(&"halt".to_owned()));
        }
    }
}

#[test]
fn drift_in_a_total_never_halts() {
    let home = Home::new();
    home.configure("sigma.metrics = ['cost_usd']");
    for number in 0..33 {
        let text = Script { project: "app", number, ..Script::default() }.text();
        home.write(
            &format!("logs/{number}.jsonl"),
            text.replace("0.02", if number < 30 { "0.02" } else { "2.0" }),
        );
    }
    assert_eq!(home.run("check logs").code, 1);
    let daemon = Daemon::start(&home);
    tell(&daemon, "dear", json!({"type": "model_call", "cost_usd": 500}));
    assert_eq!(play(&daemon, "dear", careful()), ["warn"]);
}

#[test]
fn a_bad_request_is_an_error_that_names_the_fault() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let with = |event: Value| json!({"session_id": "s", "event": event}).to_string();
    for (body, cause) in [
        ("{".to_owned(), "cut short"),
        (json!({"event": {"type": "prompt"}}).to_string(), "session_id"),
        (with(json!({"type": "tool"})), "`type`"),
        (with(json!({"type": "tool_call"})), "`tool`"),
        (with(json!({"type": "prompt", "time": "noon"})), "`time`"),
        (with(json!({"type": "model_call", "cost_usd": -1})), "`cost_usd`"),
    ] {
        let (status, reply) = answer(daemon.post("/api/v1/gate", JSON, body));
        assert!(status == 400 && reply["message"].to_string().contains(cause), "{reply}");
    }
    assert_eq!(
        status(daemon.post("/api/v1/gate", "text/plain", with(json!({"type": "prompt"})))),
        415
    );
    assert_eq!(home.json("sessions"), json!([]));
}

#[test]
fn a_locked_store_follows_gate_fail_but_a_halt_still_holds() {
    for (fail, expected) in [("open", "continue"), ("closed", "halt")] {
        let home = Home::new();
        home.configure(&format!("[gate]\nfail = '{fail}'\ntimeout_ms = 60000"));
        let daemon = Daemon::start(&home);
        play(&daemon, "halted", looping());
        let lock =
            rusqlite::Connection::open(home.path(".local/share/driftgate/store.db")).unwrap();
        lock.execute_batch("BEGIN IMMEDIATE").unwrap();
        let verdict = |session| {
            let reply = tell(&daemon, session, json!({"type": "tool_call", "tool": "read"}));
            json!([reply["decision"], reply["reasons"][0]["rule"]])
        };
        assert_eq!(verdict("new"), json!([expected, "gate-failure"]));
        assert_eq!(verdict("halted"), json!(["halt", "repeated-failure"]));
    }
}

#[test]
fn check_fails_a_run_that_looped_with_no_history_at_all() {
    let home = Home::new();
    let text = Script { project: "app", careless: true, ..Script::default() }.text();
    home.write("three.jsonl", &text);
    assert_eq!(home.run("check three.jsonl --db three.db").code, 3);

    let text = ["make step0", "make step1", "make step2"]
        .iter()
        .fold(text, |text, step| text.replace(step, "make test"));
    let fail = |line: &str| {
        let is_late = ["app-000-8", "app-000-9"].iter().any(|id| line.contains(id));
        if is_late {
            line.replace(r#""content":"""#, r#""content":"Command exited with code 2""#)
                .replace("false", "true")
        } else {
            line.to_owned()
        }
    };
    home.write("six.jsonl", text.lines().map(fail).collect::<Vec<_>>().join("\n"));
    let done = home.run("check six.jsonl --allow-insufficient");
    assert!(
        done.code == 1 && done.out.contains("At tool call 11: The same call, bash (make test)"),
        "{done:?}"
    );
    assert_eq!(home.json("check six.jsonl")["findings"][0]["detector"], "repeated-failure");
    home.configure("gate.mode = 'shadow'");
    assert_eq!(home.run("check six.jsonl").code, 3);
}

#[test]
fn an_assertion_halts_a_run_only_if_it_is_set_to() {
    for (halts, expected) in [(true, &["halt"][..]), (false, &[])] {
        let home = Home::new();
        home.configure(&format!(
            "[[assertions]]\ntype = 'tool-not-used'\ntool = 'edit'\nhalt = {halts}"
        ));
        let daemon = Daemon::start(&home);
        assert_eq!(play(&daemon, "reader", touching("read", 0..3)), [""; 0]);
        assert_eq!(play(&daemon, "editor", careful()), expected);
        home.run("resume editor");
        assert_eq!(play(&daemon, "editor", touching("read", 30..70)), [""; 0]);
    }
}

#[test]
fn a_halt_in_shadow_mode_enters_the_ledger() {
    let home = Home::new();
    home.configure("gate.mode = 'shadow'");
    play(&Daemon::start(&home), "run-1", looping());
    let [finding] = serde_json::from_value::<[Value; 1]>(home.json("findings --agent pi")).unwrap();
    assert_eq!(
        [&finding["rule"], &finding["subject"], &finding["severity"]],
        ["repeated-failure", "run-1", "warn"]
    );
}

#[test]
fn drift_that_is_ruled_wrong_halts_nothing() {
    let home = Home::with_history(30, 4);
    home.json("findings")
        .as_array()
        .unwrap()
        .iter()
        .for_each(|finding| crate::ledger::dismiss(&home, &finding["id"]));
    assert_eq!(play(&Daemon::start(&home), "run-1", blind()), [""; 0]);
}
