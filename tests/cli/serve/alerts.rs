//! Alerts are sent once, again after a failure or a restart, and never for old history.

use std::net::TcpListener;

use driftgate_model::Time;
use serde_json::{Value, json};

use super::daemon::{Daemon, eventually, take, take_with};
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
fn a_webhook_gets_the_pause_that_it_asks_for_and_a_refused_alert_holds_up_no_other() {
    let (home, endpoint) = (Home::with_history(3, 0), TcpListener::bind("127.0.0.1:0").unwrap());
    home.configure(&format!("[[alerts]]\nwebhook = 'http://{}/'", endpoint.local_addr().unwrap()));
    let daemon = Daemon::start(&home);
    let session = |(_, body): (String, Vec<u8>)| {
        serde_json::from_slice::<Value>(&body).unwrap()["decision"]["session_id"].clone()
    };
    for number in 0..3 {
        home.ok(&format!("halt app-00{number}"));
    }
    assert_eq!(session(take_with(&endpoint, 429, "retry-after: 6\r\n", &[])), "app-000");
    let start = std::time::Instant::now();
    assert_eq!(session(take(&endpoint, 400)), "app-000");
    assert!(start.elapsed().as_secs() >= 5);
    // To follow this redirect would drop the body.
    assert_eq!(session(take_with(&endpoint, 302, "location: /login\r\n", &[])), "app-001");
    assert_eq!(session(take(&endpoint, 200)), "app-002");
    eventually(true, || daemon.has_logged("later ones go ahead of it: the webhook answered 302"));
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
