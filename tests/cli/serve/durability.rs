//! What has been acknowledged is stored, once, whatever happens next.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use prost::Message;
use tonic::Code;

use super::daemon::{Daemon, PROTOBUF, SERVE, client, eventually, rest, status};
use super::spans::{model_calls, over_grpc};
use crate::support::Home;

const SPANS: u64 = 50;

fn send(daemon: &Daemon, session: u64) -> reqwest::blocking::Response {
    daemon.post("/v1/traces", PROTOBUF, model_calls(session, SPANS).encode_to_vec()).send().unwrap()
}

/// The output tokens of each session. Each span has one.
fn stored(home: &Home) -> BTreeMap<u64, u64> {
    let entry = |session: &serde_json::Value| {
        let number = session["id"].as_str().unwrap()[1..].parse().unwrap();
        (number, session["metrics"]["output_tokens"].as_u64().unwrap())
    };
    home.json("sessions").as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn sigkill_under_load_loses_and_repeats_no_acknowledged_span() {
    let (home, next) = (Home::new(), AtomicU64::new(0));
    let (mut acknowledged, mut unanswered) = (Vec::new(), Vec::new());
    for round in 0..30 {
        let daemon = Daemon::start(&home);
        let (url, (report, outcomes)) =
            (format!("http://{}/v1/traces", daemon.http), mpsc::channel());
        let send_until_killed = || {
            let client = client();
            loop {
                let session = next.fetch_add(1, Ordering::Relaxed);
                let request = client.post(&url).header("content-type", PROTOBUF);
                let reply = request.body(model_calls(session, SPANS).encode_to_vec()).send();
                let is_acknowledged = reply.as_ref().is_ok_and(|reply| reply.status() == 200);
                report.send((session, is_acknowledged)).unwrap();
                if reply.is_err() {
                    break;
                }
            }
        };
        let mut seen = Vec::new();
        std::thread::scope(|scope| {
            (0..4).for_each(|_| drop(scope.spawn(send_until_killed)));
            seen.extend(outcomes.iter().take(4 + round % 7));
            std::thread::sleep(Duration::from_micros(round as u64 * 100));
            drop(daemon);
        });
        for (session, is_acknowledged) in seen.into_iter().chain(outcomes.try_iter()) {
            if is_acknowledged { &mut acknowledged } else { &mut unanswered }.push(session);
        }
    }
    assert!(acknowledged.len() >= 120 && unanswered.len() >= 120);

    let survivors = stored(&home);
    assert!(survivors.values().all(|spans| *spans == SPANS), "a request was stored in part");
    let lost: Vec<_> = acknowledged.iter().filter(|id| !survivors.contains_key(id)).collect();
    assert!(lost.is_empty(), "{lost:?}");

    // An exporter sends again whatever it has had no answer to, and some of that was stored.
    let daemon = Daemon::start(&home);
    for session in unanswered.iter().chain(&acknowledged[..10]) {
        assert_eq!(send(&daemon, *session).status(), 200);
    }
    assert_eq!(stored(&home), (0..next.into_inner()).map(|session| (session, SPANS)).collect());
}

#[test]
fn sigterm_answers_a_request_in_progress_and_takes_no_more() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let body = model_calls(7, SPANS).encode_to_vec();
    let mut stream = daemon.begin_request(body.len());
    daemon.terminate();
    eventually(true, || TcpStream::connect(&daemon.http).is_err());
    stream.write_all(&body).unwrap();
    assert!(rest(stream).starts_with("HTTP/1.1 200"));
    assert_eq!(daemon.exit_code(), Some(0));
    assert_eq!(stored(&home), [(7, SPANS)].into());
}

#[test]
fn a_locked_store_means_try_again() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let lock = rusqlite::Connection::open(home.path(".local/share/driftgate/store.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    std::thread::scope(|scope| {
        let grpc = scope.spawn(|| over_grpc(&daemon, model_calls(2, SPANS), false).unwrap_err());
        let http = send(&daemon, 1);
        assert_eq!(http.status(), 503);
        assert_eq!(http.headers()["retry-after"], "1");
        let grpc = grpc.join().unwrap();
        assert_eq!(grpc.code(), Code::Unavailable);
        assert!(String::from_utf8_lossy(grpc.details()).contains("google.rpc.RetryInfo"));
    });
    drop(lock);
    assert_eq!([1, 2].map(|session| send(&daemon, session).status()), [200; 2]);
    assert_eq!(stored(&home), [(1, SPANS), (2, SPANS)].into());
}

#[test]
fn a_full_disk_means_try_again_and_loses_nothing() {
    let home = Home::new();
    // A limit on the size of files makes writes fail as a full disk does.
    let script = format!(r#"trap "" XFSZ; ulimit -f 1000; exec "$0" {SERVE}"#);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_driftgate")]).current_dir(home.path(""));
    let daemon = Daemon::spawn(command.env_clear().env("HOME", home.path("")));

    let mut replies = (0..1000).map(|session| (session, send(&daemon, session).status()));
    let (taken, refusal) = replies.find(|(_, status)| *status != 200).unwrap();
    assert!(taken > 0 && refusal == 503, "{refusal} after {taken}");
    assert_eq!(status(daemon.get("/healthz")), 503);
    drop(daemon);
    assert_eq!(stored(&home), (0..taken).map(|session| (session, SPANS)).collect());
}

#[test]
fn nothing_is_acknowledged_into_a_deleted_store() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    assert_eq!(send(&daemon, 1).status(), 200);
    std::fs::remove_dir_all(home.path(".local/share/driftgate")).unwrap();
    assert_eq!(send(&daemon, 2).status(), 503);
    assert_eq!(status(daemon.get("/healthz")), 503);
}
