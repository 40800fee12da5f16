//! The daily budgets of a person and of a project.

use driftgate_model::Time;
use serde_json::{Value, json};

use crate::serve::daemon::{Daemon, JSON, SERVE, answer};
use crate::support::{Home, Script, now};

/// The decision of a hook for a session's next call.
fn call(home: &Home, session: &str, project: &str) -> Value {
    let payload = json!({"hook_event_name": "tool_call", "session_id": session, "tool_use_id": format!("{session}{}", now().0),
                         "tool_name": "read", "cwd": format!("/repo/{project}")});
    let done = home.feed(&mut home.command("hook pi"), payload.to_string());
    serde_json::from_str(&done.out).unwrap_or(json!({"decision": "continue"}))
}

/// Stores a session of 18 responses at $0.02, which come two seconds apart.
fn spend(home: &Home, project: &str, number: u32, start: Time) {
    let script = Script { project, number: 3 * number, start: Some(start), ..Script::default() };
    home.write("logs/log.jsonl", script.text());
    home.ok("ingest logs");
}

fn midnight() -> Time {
    Time(now().0 - now().0 % 86_400_000)
}

#[test]
fn a_new_run_is_halted_once_the_day_s_money_is_gone() {
    let home = Home::new();
    home.configure("gate.budget.daily_cost_usd = 0.5");
    spend(&home, "app", 0, Time(midnight().0 - 3_600_000));
    spend(&home, "app", 1, midnight());
    assert_eq!(call(&home, "a", "web")["decision"], "continue");

    // Eight of this session's responses come after midnight.
    spend(&home, "other", 2, Time(midnight().0 - 21_000));
    let reply = call(&home, "b", "web");
    assert_eq!(reply["decision"], "halt");
    assert!(
        reply.to_string().contains("have cost $0.52 today, and the daily budget is $0.50"),
        "{reply}"
    );
    home.ok("resume b");
    assert_eq!(call(&home, "b", "web")["decision"], "continue");
    assert_eq!(call(&home, "c", "web")["decision"], "halt");
}

#[test]
fn a_project_s_budget_counts_each_run_once_and_leaves_other_projects_alone() {
    let home = Home::new();
    home.configure("gate.budget.project_daily_cost_usd = 10");
    let daemon = Daemon::start(&home);
    let respond = |session: &str, project: &str, id: u32, cost_usd: f64| {
        let event = json!({"type": "model_call", "call_id": format!("{session}{id}"), "cost_usd": cost_usd});
        let request = json!({"session_id": session, "project": project, "event": event});
        let (_, reply) = answer(daemon.post("/api/v1/gate", JSON, request.to_string()));
        // A query saves the summaries, so that the run's own is among those of the day.
        daemon.api("sessions");
        reply["decision"].as_str().unwrap().to_owned()
    };
    assert_eq!(respond("a", "shop", 1, 5.0), "continue");
    assert_eq!(respond("z", "blog", 1, 7.0), "continue");
    let decisions =
        [(1, 2.0), (2, 1.0), (3, 2.0), (4, 0.5)].map(|(id, usd)| respond("b", "shop", id, usd));
    assert_eq!(decisions, ["continue", "warn", "continue", "halt"]);
    assert_eq!(respond("z", "blog", 2, 0.5), "continue");
}

#[test]
fn people_who_share_a_daemon_s_one_token_have_a_budget_each() {
    let home = Home::new();
    home.configure("gate.budget.daily_cost_usd = 10");
    let daemon = Daemon::spawn(home.command(SERVE).env("DRIFTGATE_TOKEN", "secret"));
    let respond = |session: &str, user: &str| {
        let event = json!({"type": "model_call", "call_id": session, "cost_usd": 6});
        let request = json!({"session_id": session, "labels": {"user": user}, "event": event});
        let request = daemon.post("/api/v1/gate", JSON, request.to_string());
        answer(request.bearer_auth("secret")).1["decision"].as_str().unwrap().to_owned()
    };
    let decisions = [("a", "one"), ("b", "two"), ("c", "one")].map(|(id, user)| respond(id, user));
    assert_eq!(decisions, ["continue", "continue", "halt"]);
}
