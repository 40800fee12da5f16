//! Alerts are sent once, again after a failure or a restart, and never for old history.

use std::net::TcpListener;

use driftgate_model::Time;
use serde_json::{Value, json};

use super::daemon::{Daemon, eventually, take};
use crate::support::{Home, Script};

const COMMAND: &str = "joint.enabled = false\nshift.enabled = false\n[[alerts]]\ncommand = ['/bin/sh', '-c', '/bin/cat >> alerts.jsonl']";

fn events(home: &Home) -> Vec<String> {
    let text = std::fs::read_to_string(home.path("alerts.jsonl")).unwrap_or_default();
    let alerts = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    alerts.map(|alert| alert["event"].as_str().unwrap().to_owned()).collect()
}

fn run_now(home: &Home, numbers: std::ops::Range<u32>, careless: bool) {
    for number in numbers {
        let start = Some(Time(Time::from(jiff::Timestamp::now()).0 + i64::from(number)));
        home.write(
            &format!("new/{number}.jsonl"),
            Script { project: "app", number, careless, start }.text(),
        );
    }
    home.run("check new");
}

#[test]
fn an_incident_is_told_once_as_it_opens_and_once_as_it_ends_and_old_ones_never() {
    let home = Home::with_history(30, 0);
    home.configure(COMMAND);
    let daemon = Daemon::start(&home);
    home.write_history("old", 30, 4);
    home.ok("ingest logs");
    run_now(&home, 30..33, true);
    eventually(vec!["finding_opened".to_owned()], || events(&home));
    daemon.terminate();
    daemon.exit_code();

    run_now(&home, 33..34, true);
    let _daemon = Daemon::start(&home);
    run_now(&home, 34..38, false);
    eventually(2, || events(&home).len());
    home.ok("halt app-037");
    eventually(3, || events(&home).len());
    assert_eq!(events(&home), ["finding_opened", "finding_closed", "run_halted"]);
}

#[test]
fn a_webhook_is_tried_again_across_a_restart_and_slack_gets_text_only() {
    let (home, endpoint) = (Home::with_history(1, 0), TcpListener::bind("127.0.0.1:0").unwrap());
    home.configure(&format!(
        "[[alerts]]\nwebhook = 'http://{}/secret'\nformat = 'slack'",
        endpoint.local_addr().unwrap()
    ));
    let daemon = Daemon::start(&home);
    home.ok("halt app-000 --reason <!channel>");
    let (first, second) = (take(&endpoint, 500), take(&endpoint, 429));
    drop(daemon);
    let _daemon = Daemon::start(&home);
    let (head, body) = take(&endpoint, 200);
    assert!(head.starts_with("POST /secret ") && first.1 == body && second.1 == body);
    let body: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(body, json!({"text": body["text"]}));
    assert!(body["text"].as_str().unwrap().contains("&lt;!channel&gt;"), "{body}");
}

#[test]
fn an_alert_with_no_destination_is_an_error_that_names_its_line() {
    let home = Home::new();
    home.configure("\n[[alerts]]\nformat = 'slack'");
    assert!(home.error("sessions").contains("either `webhook` or `command`"));
}

#[test]
fn a_second_incident_is_told_though_the_daemon_was_down_between_and_so_is_one_that_a_pin_ends() {
    let home = Home::with_history(30, 0);
    home.configure(COMMAND);
    let daemon = Daemon::start(&home);
    run_now(&home, 30..33, true);
    eventually(1, || events(&home).len());
    daemon.terminate();
    daemon.exit_code();
    run_now(&home, 33..40, false);
    run_now(&home, 40..43, true);
    let _daemon = Daemon::start(&home);
    eventually(3, || events(&home).len());
    home.ok("baseline pin --since 2026-01-01");
    eventually(4, || events(&home).len());
    assert_eq!(events(&home), ["finding_opened", "finding_closed"].repeat(2));
}
