//! What events and `ingest` tokens can change of a stored session, and what a wrong clock cannot.

use driftgate_model::batch::{Batch, FileProgress, Part, Source, UserAttributes};
use driftgate_model::{SessionKey, Time};
use prost::Message;
use serde_json::{Value, json};

use crate::serve::daemon::{Daemon, JSON, PROTOBUF, answer, status};
use crate::serve::spans::{model_call, request};
use crate::support::{Home, Script, now, token};

fn event(project: &str, call: &str, time: Time) -> Value {
    let event = json!({"type": "tool_call", "call_id": call, "tool": "read", "time": time});
    json!({"session_id": "1", "agent": "bot", "project": project, "event": event})
}

fn tell(daemon: &Daemon, request: &Value) -> Value {
    answer(daemon.post("/api/v1/gate", JSON, request.to_string())).1["decision"].clone()
}

/// Each session's id, project and number of calls.
fn listed(home: &Home) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {}", it["id"], it["project"], it["metrics"]["tool_calls"]).replace('"', "")
    };
    let mut lines: Vec<_> = home.json("sessions").as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn a_late_event_moves_no_session_out_of_its_finding() {
    let home = Home::with_history(25, 3);
    let daemon = Daemon::start(&home);
    for more in [
        json!({"event": {"type": "prompt"}}),
        json!({"project": "elsewhere"}),
        json!({"event": {"type": "session_end", "time": "2026-01-01T00:00:00Z"}}),
        json!({"event": {"type": "tool_call", "tool": "ls", "time": "1970-01-01T00:00:01Z"}}),
        json!({"labels": {"suite": "other", "task": "other"}}),
        json!({"project": "/repo/elsewhere", "event": {"type": "session_end", "time": "2026-03-07T17:59:59Z"}}),
    ] {
        let mut late =
            json!({"session_id": "app-027", "agent": "pi", "event": {"type": "session_end"}});
        late.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        assert_ne!(tell(&daemon, &late), "halt");
        assert_eq!(home.run("check --project app").code, 1, "{more}");
    }
    home.ok("ingest logs/app/27.jsonl --project elsewhere");
    assert_eq!(home.run("check --project app").code, 0);
}

#[test]
fn an_ingest_token_neither_moves_a_session_nor_deletes_its_facts() {
    let (team, (secret, entry)) = (Home::new(), token("ingest"));
    team.configure(&entry);
    let (daemon, laptop) = (Daemon::start(&team), Home::new());
    laptop.configure(&format!("[server]\nurl = '{}'\ntoken = '{secret}'", daemon.url()));
    laptop.write_history("app", 25, 3);
    laptop.ok("ingest logs");
    let before = listed(&team);

    assert!(laptop.error("ingest logs --reread --project other").contains("scope admin"));
    laptop.ok("ingest logs --project app --label branch=main");
    let store = rusqlite::Connection::open(team.path(".local/share/driftgate/store.db")).unwrap();
    let sql = "SELECT path FROM file WHERE path LIKE '%/27.jsonl'";
    let path = store.query_row(sql, [], |row| row.get(0)).unwrap();
    let to = driftgate_model::batch::FileOffset(Vec::new());
    let session = |id| SessionKey::new("pi", id);
    let moved = UserAttributes { project: Some("other".to_owned()), ..UserAttributes::default() };
    let batch = Batch {
        source: Source::File,
        file: Some(FileProgress { path, from: None, to, was_rewritten: false }),
        parts: vec![
            Part { replaces: true, ..Part::new(session("app-027")) },
            Part {
                part_of: Some(session("app-026")),
                user_attributes: moved,
                ..Part::new(session("new"))
            },
            Part { part_of: Some(SessionKey::new("other", "1")), ..Part::new(session("app-025")) },
        ],
        user_attributes: UserAttributes::default(),
        sighting: None,
    };
    let write = daemon.post(
        "/api/v1/call/write",
        JSON,
        json!({"request": {"batches": [batch]}}).to_string(),
    );
    assert_eq!(status(write.bearer_auth(&secret)), 200);
    assert_eq!((listed(&team), team.run("check").code), (before, 1));
}

#[test]
fn one_id_in_two_projects_is_two_sessions_with_a_halt_each() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    for (project, call) in [("shop", "a"), ("bank", "a"), ("bank", "b")] {
        assert_eq!(tell(&daemon, &event(project, call, now())), "continue");
    }
    assert_eq!(listed(&home), ["1 shop 1", "1@bank bank 2"]);
    home.ok("halt 1@bank");
    let decisions = ["shop", "bank"].map(|project| tell(&daemon, &event(project, "c", now())));
    assert_eq!(decisions, ["continue", "halt"]);
    assert_eq!(daemon.api("gate/1?project=bank")["decision"], "halt");
}

#[test]
fn files_keep_two_projects_apart_and_can_still_be_given_another() {
    let lines = |events: &[(&str, &str)]| -> String {
        let time = |call: &str| Time(1_772_323_200_000 + i64::from(call.as_bytes()[0]));
        events
            .iter()
            .map(|(project, call)| format!("{}\n", event(project, call, time(call))))
            .collect()
    };
    let home = Home::new();
    home.write("a.jsonl", lines(&[("shop", "a"), ("bank", "b"), ("shop", "c")]));
    home.write("b.jsonl", lines(&[("bank", "d")]));
    for command in ["ingest a.jsonl b.jsonl", "ingest a.jsonl b.jsonl --reread"] {
        home.ok("ingest a.jsonl");
        home.ok(command);
        assert_eq!(listed(&home), ["1 shop 2", "1@bank bank 2"]);
    }

    let home = Home::new();
    home.write("a.jsonl", lines(&[("", "a")]));
    home.write("b.jsonl", lines(&[("", "b"), ("", "c")]));
    ["a.jsonl --project one", "b.jsonl --project two", "a.jsonl --reread --project three"]
        .into_iter()
        .for_each(|arguments| drop(home.ok(&format!("ingest {arguments}"))));
    assert_eq!(listed(&home), ["1 three 1", "1@two two 2"]);
}

#[test]
fn files_from_the_future_end_no_incident_and_revive_no_cohort() {
    let future = |home: &Home| {
        for number in 40..44 {
            let start = Some(Time(now().0 + i64::from(number) * 86_400_000));
            let script = Script { project: "app", number, start, ..Script::default() };
            home.write(&format!("future/{number}"), script.text());
        }
        home.ok("ingest future");
        home.run("check --max-age 7d").code
    };
    assert_eq!([3, 0].map(|careless| future(&Home::with_history(25, careless))), [1, 3]);
}

#[test]
fn telemetry_from_the_future_is_kept_without_a_time() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let mut span = model_call(1, 1);
    span.start_time_unix_nano = 4_000_000_000_000_000_000;
    span.end_time_unix_nano = span.start_time_unix_nano;
    assert_eq!(
        status(daemon.post("/v1/traces", PROTOBUF, request(vec![span]).encode_to_vec())),
        200
    );
    let session = &home.json("sessions")[0];
    assert_eq!(
        [&session["ended_at"], &session["metrics"]["model_calls"]],
        [&json!(null), &json!(1)]
    );
}

#[test]
fn a_response_that_is_reported_again_keeps_its_cost() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    for (cost, output) in [(2.5, 10), (0.0, 9000)] {
        let event = json!({"type": "model_call", "call_id": "m", "cost_usd": cost, "input_tokens": 5, "output_tokens": output});
        tell(&daemon, &json!({"session_id": "1", "event": event}));
    }
    let metrics = &home.json("sessions")[0]["metrics"];
    assert_eq!([&metrics["cost_usd"], &metrics["output_tokens"]], [&json!(2.5), &json!(10)]);
}

#[test]
fn a_file_that_is_moved_through_a_daemon_is_not_stored_twice() {
    for (scope, project) in [("admin", "moved"), ("ingest", "shop")] {
        let (team, (secret, entry)) = (Home::new(), token(scope));
        let lines =
            ["a", "b"].map(|call| format!("{}\n", event("shop", call, Time(1_772_323_200_000))));
        team.write("runs.jsonl", lines.concat());
        team.ok("ingest runs.jsonl");
        team.configure(&entry);
        let (daemon, laptop) = (Daemon::start(&team), Home::new());
        laptop.configure(&format!("[server]\nurl = '{}'\ntoken = '{secret}'", daemon.url()));
        laptop.write("runs.jsonl", lines.concat());
        laptop.run("ingest runs.jsonl --project moved");
        assert_eq!(listed(&team), [format!("1 {project} 2")]);
    }
}
