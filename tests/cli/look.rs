//! `sessions`, `show` and `metrics`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Home, Script};

#[test]
fn sessions_as_a_table_and_as_json() {
    let home = Home::with_history(22, 1);
    assert_snapshot!("sessions_table", home.ok("sessions -n 2"));
    assert_snapshot!("sessions_json", home.ok("sessions -n 1 --format json"));
    assert_eq!(
        (
            home.ok("sessions").matches("app-").count(),
            home.json("sessions").as_array().unwrap().len()
        ),
        (20, 23)
    );
    assert_eq!(home.ok("sessions --format csv").lines().count(), 24);
}

#[test]
fn filters_narrow_the_sessions() {
    let home = Home::with_history(8, 2);
    home.ok("ingest logs/app/0.jsonl --label task=t");
    let count = |filter: &str| home.json(&format!("sessions {filter}")).as_array().unwrap().len();
    let filters = [
        "--agent codex",
        "--model *-b",
        "--label task=t",
        "--since 2026-03-02",
        "--until 2026-03-01",
        "--until 2026-03-01T06:00",
        "--since 1d",
    ];
    assert_eq!(filters.map(count), [0, 2, 1, 6, 4, 1, 0]);
    assert!(home.error("sessions --since yesterday").contains("such as 7d"));
}

#[test]
fn show_marks_unread_edits_retries_and_cascades() {
    let home = Home::with_history(1, 1);
    assert_snapshot!(home.ok("show app-001"));
    let marked = home.json("show app-001 --marked");
    let marks: Vec<_> =
        marked["timeline"].as_array().unwrap().iter().map(|step| step["marks"].clone()).collect();
    assert_eq!(
        json!(marks[3..6]),
        json!([["unread_edit"], ["cascade"], ["retry", "cascade", "redundant"]])
    );
    assert!(
        home.ok("show app-001 --format csv")
            .contains(",tool_call,bash,shell,make test,,failed,2,cascade,")
    );
}

#[test]
fn show_needs_an_unambiguous_prefix() {
    let home = Home::with_history(11, 0);
    assert_eq!(home.json("show app-01")["id"], "app-010");
    assert!(home.error("show app-00").contains("fits 10 sessions"));
    assert!(home.error("show x").contains("no session has an id that starts with `x`"));
}

#[test]
fn metrics_over_time_and_by_model() {
    let home = Home::with_history(12, 4);
    assert_snapshot!("metrics_by_day", home.ok("metrics"));
    assert_snapshot!("metrics_by_model", home.ok("metrics read_edit_ratio cost_usd --by model"));
    // 1 March 2026 is a Sunday.
    assert_eq!(
        home.ok("metrics edits --by week --format csv"),
        "group,sessions,edits\n2026-W09,4,16\n2026-W10,12,48\n"
    );
    assert!(home.error("metrics --by colour").contains("label:KEY"));
}

#[test]
fn days_are_those_of_the_users_time_zone() {
    let home = Home::with_history(1, 0);
    assert!(home.finish(home.command("metrics").env("TZ", "EST5")).out.contains("2026-02-28"));
}

#[test]
fn cost_per_task_counts_rework_against_the_task() {
    let home = Home::with_history(4, 0);
    home.ok("ingest logs/app/0.jsonl logs/app/1.jsonl --label task=a");
    home.ok("ingest logs/app/2.jsonl --label task=b");
    let by_task = home.ok("metrics cost_per_task --by label:task --format csv");
    assert_eq!(by_task, "group,sessions,cost_per_task\na,2,0.74\nb,1,0.4\n,1,\n");
    assert_eq!(
        home.json("metrics cost_per_task --by project")[0]["metrics"]["cost_per_task"],
        0.57
    );
}

#[test]
fn text_from_a_log_cannot_drive_the_terminal() {
    let home = Home::new();
    home.write(
        "log",
        Script { project: "app", ..Script::default() }
            .text()
            .replace("src/", r"\u001b[2J")
            .replace("model-a", r"\u001b[2J"),
    );
    home.ok("ingest log");
    for arguments in ["show app", "sessions", "metrics --by model"] {
        let shown = home.finish(home.command(arguments).env("CLICOLOR_FORCE", "1")).out;
        assert!(shown.contains(" [2J") && !shown.contains("\x1b[2J"), "{shown}");
    }
}
