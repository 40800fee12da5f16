//! Review hygiene, and the halt past the ceiling of rework.

use serde_json::{Value, json};

use crate::ledger::dismiss;
use crate::serve::daemon::{Daemon, JSON, answer};
use crate::support::{Home, Script};

fn script(number: u32) -> String {
    Script { project: "app", number, ..Script::default() }.text()
}

fn ingest(home: &Home, role: &str, text: String) {
    let name = format!("{}.jsonl", driftgate_model::Digest::of(&text));
    home.write(&name, text);
    home.ok(&format!("ingest {name} --label task=t --label role={role}"));
}

fn faults(home: &Home) -> Vec<String> {
    home.json("hygiene")[0]["faults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fault| fault["rule"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_builder_or_its_fork_cannot_review() {
    let more = json!({"type": "message", "timestamp": "2026-03-02T00:00:00Z", "message": {"role": "user", "content": "review it"}});
    let fork = format!(
        "{}{more}\n",
        script(0).replacen(r#""id":"app-000""#, r#""id":"fork","parentSession":"0.jsonl""#, 1)
    );
    for (reviewer, expected) in
        [(script(1), &[][..]), (script(0), &["self-review"]), (fork, &["self-review"])]
    {
        let home = Home::new();
        ingest(&home, "builder", script(0));
        ingest(&home, "reviewer", reviewer);
        assert_eq!(faults(&home), expected);
        assert_eq!(home.run("route --task t").out.contains("self-review"), !expected.is_empty());
        home.json("findings")
            .as_array()
            .unwrap()
            .iter()
            .for_each(|finding| dismiss(&home, &finding["id"]));
        home.ok("hygiene");
    }
}

#[test]
fn a_fault_outlasts_a_prune() {
    let home = Home::new();
    ingest(&home, "builder", script(0));
    ingest(&home, "reviewer", script(0));
    let before = home.json("findings --open");
    home.ok("prune --older-than 1d");
    assert_eq!(home.json("findings --open"), before);
    assert!(home.run("route --task t").out.contains("self-review"));
}

#[test]
fn a_pass_needs_a_command() {
    for (command, words, outcome, is_fault) in [
        ("cat a.rs", "LGTM", None, true),
        ("git diff", "Approved.", None, true),
        ("cat a.rs", "Done.", Some("--passed"), true),
        ("make test", "LGTM", Some("--passed"), false),
        ("cat a.rs", "This is not approved.", None, false),
        ("cat a.rs", "The approved list is empty.", None, false),
        ("cat a.rs", "LGTM", Some("--failed"), false),
    ] {
        let home = Home::new();
        let last = json!({"type": "message", "timestamp": "2026-03-01T01:00:00Z", "message": {"role": "assistant", "content": [{"type": "text", "text": words}]}});
        ingest(
            &home,
            "reviewer",
            format!("{}{last}\n", script(0).replace("make step", &format!("{command} "))),
        );
        outcome.map(|outcome| home.ok(&format!("outcomes record --session app {outcome}")));
        assert_eq!(
            faults(&home),
            ["verification-avoidance"][..usize::from(is_fault)],
            "{command} {words}"
        );
    }
}

/// The gate's decision on a session's first call after a prompt.
fn turn(daemon: &Daemon, session: &str, role: &str, minute: u32) -> Value {
    let events = [
        json!({"type": "prompt"}),
        json!({"type": "tool_call", "call_id": minute, "tool": "bash", "arguments": {"command": format!("make {minute}")}}),
    ];
    let tell = |mut event: Value| {
        event["time"] = json!(format!("2026-03-01T00:{minute:02}:00Z"));
        let request =
            json!({"session_id": session, "labels": {"task": "t", "role": role}, "event": event});
        answer(daemon.post("/api/v1/gate", JSON, request.to_string())).1
    };
    events.map(tell)[1]["decision"].clone()
}

#[test]
fn the_gate_halts_the_fourth_round_of_rework_in_a_new_session_or_the_same() {
    for is_resumed in [false, true] {
        let home = Home::new();
        let daemon = Daemon::start(&home);
        let builder = |round: u32| format!("b{}", if is_resumed { 0 } else { round });
        for round in 0..4 {
            assert_eq!(turn(&daemon, &builder(round), "builder", 3 * round), "continue");
            assert_eq!(
                turn(&daemon, &format!("helper{round}"), "builder", 3 * round + 1),
                "continue"
            );
            assert_eq!(turn(&daemon, &format!("r{round}"), "reviewer", 3 * round + 2), "continue");
        }
        assert!(faults(&home).is_empty());
        assert_eq!(turn(&daemon, &builder(4), "builder", 20), "halt");
        assert_eq!(
            (faults(&home), &home.json("hygiene")[0]["rework_rounds"]),
            (vec!["too-many-iterations".to_owned()], &json!(4))
        );
        home.ok(&format!("resume {}", builder(4)));
        assert_eq!(turn(&daemon, &builder(4), "builder", 21), "continue");
    }
}

#[test]
fn the_ceiling_can_be_set_and_a_passed_review_starts_the_count_again() {
    let home = Home::new();
    (0..5).for_each(|number| {
        ingest(&home, ["builder", "reviewer"][number as usize % 2], script(number))
    });
    insta::assert_snapshot!(home.ok("hygiene"));
    home.write("driftgate.toml", "gate.max_rework_rounds = 1");
    assert_eq!(faults(&home), ["too-many-iterations"]);
    home.ok("outcomes record --session app-003 --passed");
    home.ok("hygiene");
}
