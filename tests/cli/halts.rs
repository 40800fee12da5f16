//! A stored halt is answered whatever else fails, and only a person lifts it.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::serve::daemon::{Daemon, JSON, answer};
use crate::support::{Home, token};

const STORE: &str = ".local/share/driftgate/store.db";

fn tell(daemon: &Daemon, secret: &str, session: &str, event: Value) -> Value {
    let request = json!({"session_id": session, "agent": "pi", "event": event});
    answer(daemon.post("/api/v1/gate", JSON, request.to_string()).bearer_auth(secret)).1
}

fn call() -> Value {
    json!({"type": "tool_call", "tool": "bash", "arguments": {"command": "make"}})
}

/// What the hook decides on a call of the session `app-000`.
fn hook(home: &Home, options: &str) -> Value {
    let payload =
        json!({"hook_event_name": "tool_call", "session_id": "app-000", "toolName": "bash"});
    let done = home.feed(&mut home.command(&format!("hook pi {options}")), payload.to_string());
    serde_json::from_str::<Value>(&done.out).unwrap_or_default()["decision"].clone()
}

fn halted() -> Home {
    let home = Home::with_history(1, 0);
    home.ok("halt app-000");
    home
}

fn lock(home: &Home) -> Connection {
    let store = Connection::open(home.path(STORE)).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    store
}

#[test]
fn it_holds_behind_a_queue_that_waits_for_a_lock() {
    let home = halted();
    home.configure("gate.timeout_ms = 300");
    let daemon = Daemon::start(&home);
    let _lock = lock(&home);
    std::thread::scope(|scope| {
        for other in 0..8 {
            let daemon = &daemon;
            scope.spawn(move || tell(daemon, "", &other.to_string(), call()));
        }
        assert_eq!(tell(&daemon, "", "app-000", call())["decision"], "halt");
        assert_eq!(daemon.api("gate/app-000")["decision"], "halt");
        assert_eq!(hook(&home, &format!("--server {}", daemon.url())), "halt");
    });
}

#[test]
fn it_holds_for_a_hook_that_runs_out_of_time_or_cannot_migrate_the_store() {
    let home = halted();
    home.configure("gate.timeout_ms = 200");
    let store = Connection::open(home.path(STORE)).unwrap();
    store.execute_batch("PRAGMA user_version = 6; BEGIN IMMEDIATE").unwrap();
    assert_eq!(hook(&home, ""), "halt");
}

#[test]
fn an_ingest_tokens_prompt_lifts_only_the_halt_of_an_attended_run() {
    let (home, [(ingest, first), (admin, second)]) = (Home::new(), ["ingest", "admin"].map(token));
    home.configure(&(first + &second));
    let daemon = Daemon::start(&home);
    for (session, is_attended) in [("alone", false), ("attended", true)] {
        tell(&daemon, &ingest, session, json!({"type": "prompt", "interactive": is_attended}));
        for _ in 0..5 {
            tell(&daemon, &ingest, session, call());
            tell(&daemon, &ingest, session, json!({"type": "tool_result", "error": "boom"}));
        }
        let halt = tell(&daemon, &ingest, session, call());
        assert_eq!(halt["decision"], "halt");
        assert_eq!(halt.to_string().contains("send a new prompt"), is_attended, "{halt}");
    }
    let prompt = |secret, session| {
        tell(&daemon, secret, session, json!({"type": "prompt", "interactive": true}))["decision"]
            .clone()
    };
    assert_eq!([prompt(&ingest, "alone"), prompt(&ingest, "alone")], ["halt", "halt"]);
    assert_eq!([prompt(&ingest, "attended"), prompt(&admin, "alone")], ["continue", "continue"]);
}

#[test]
fn a_cost_budget_says_once_that_it_cannot_count_a_model() {
    let home = Home::new();
    home.configure("gate.budget.cost_usd = 1");
    let daemon = Daemon::start(&home);
    let response =
        |id| json!({"type": "model_call", "call_id": id, "model": "new-9", "input_tokens": 9});
    let replies = ["a", "b"].map(|id| tell(&daemon, "", "s", response(id)));
    assert_eq!([&replies[0]["decision"], &replies[1]["decision"]], ["warn", "continue"]);
    assert!(replies[0].to_string().contains("cannot count what new-9 costs"), "{}", replies[0]);

    home.write("log", json!({"session_id": "t", "event": response("a")}).to_string() + "\n");
    let finding = &home.json("check log")["findings"][0];
    assert_eq!([&finding["detector"], &finding["severity"]], ["unpriced-model", "warn"]);
    // The agent and the person both read this message.
    assert!(finding.to_string().contains("Whoever set the budget can add one"), "{finding}");
}

#[test]
fn the_wait_for_a_wake_up_is_no_part_of_a_time_budget() {
    let code = |block: fn(u8) -> Value| {
        let entry = |hour: u8| {
            let message = json!({"role": "assistant", "content": [block(hour)]});
            let time = format!("2026-03-01T0{hour}:00:00Z");
            format!("{}\n", json!({"type": "message", "timestamp": time, "message": message}))
        };
        let header = json!({"type": "session", "id": "s", "timestamp": "2026-03-01T00:00:00Z", "cwd": "/app"});
        let home = Home::new();
        home.configure("gate.budget.minutes = 30");
        home.write("log", format!("{header}\n{}", (0..4).map(entry).collect::<String>()));
        home.run("check log").code
    };
    assert_eq!(code(|_| json!({"type": "text", "text": "Nothing new."})), 3);
    assert_eq!(code(|id| json!({"type": "toolCall", "id": id.to_string(), "name": "bash"})), 1);
}
