//! Two daemons on two shards.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use prost::Message;
use serde_json::{Value, json};

use super::shards::{Shard, pair};
use crate::serve::daemon::{Daemon, JSON, PROTOBUF, SERVE, answer, client, eventually, status};
use crate::serve::spans::{model_call, request};
use crate::support::Home;

const SESSIONS: u64 = 12;

/// One span for each session, so that every batch goes to both shards.
fn batch(number: u64) -> Vec<u8> {
    request(
        (0..SESSIONS).map(|session| model_call(number / 8 * SESSIONS + session, number)).collect(),
    )
    .encode_to_vec()
}

fn tell(daemon: &Daemon, event: Value) -> Value {
    let body = json!({"session_id": "live", "agent": "bot", "project": "app", "event": event});
    answer(daemon.post("/api/v1/gate", JSON, body.to_string())).1["decision"].clone()
}

#[test]
#[ignore = "needs ClickHouse"]
fn to_kill_a_daemon_and_then_a_shard_under_load_loses_and_doubles_nothing() {
    let (mut shards, address) = pair();
    let home = Home::on(&address);
    home.configure("gate.fail = 'closed'");
    let (first, second) = (Daemon::start(&home), Daemon::start(&home));
    let urls = [&first, &second].map(|daemon| format!("{}/v1/traces", daemon.url()));
    let (next, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    // The status of each batch, or 0 for no answer.
    let replies = Mutex::new(BTreeMap::new());
    let count =
        |wanted: u16| replies.lock().unwrap().values().filter(|status| **status == wanted).count();
    let wait_for = |wanted: u16, more: usize| {
        let enough = count(wanted) + more;
        eventually(true, || count(wanted) >= enough);
    };
    let send = || {
        let client = client();
        while !is_over.load(Relaxed) {
            let number = next.fetch_add(1, Relaxed);
            let request = client.post(&urls[number as usize % 2]).header("content-type", PROTOBUF);
            let status =
                request.body(batch(number)).send().map_or(0, |reply| reply.status().as_u16());
            replies.lock().unwrap().insert(number, status);
            std::thread::sleep(std::time::Duration::from_millis(if status == 200 {
                0
            } else {
                100
            }));
        }
    };
    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(send)));
        let killing = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait_for(200, 60);
            drop(first);
            for shard in shards.iter_mut().rev() {
                wait_for(200, 30);
                shard.kill();
                wait_for(503, 5);
                assert_eq!(tell(&second, json!({"type": "prompt"})), "halt");
                shard.restart();
            }
            wait_for(200, 30);
        }));
        is_over.store(true, Relaxed);
        killing.unwrap();
    });
    let replies = replies.into_inner().unwrap();
    assert!(replies.values().all(|status| [0, 200, 503].contains(status)), "{replies:?}");

    // Only what was not acknowledged is sent again, so whatever else is missing was lost.
    for (number, _) in replies.iter().filter(|(_, status)| **status != 200) {
        assert_eq!(status(second.post("/v1/traces", PROTOBUF, batch(*number))), 200);
    }
    let mut expected = BTreeMap::<String, u64>::new();
    for (number, session) in
        replies.keys().flat_map(|number| (0..SESSIONS).map(move |it| (number, it)))
    {
        *expected.entry(format!("s{}", number / 8 * SESSIONS + session)).or_default() += 1;
    }
    let sessions = second.api("sessions");
    let entry = |it: &Value| {
        (it["id"].as_str().unwrap().to_owned(), it["metrics"]["output_tokens"].as_u64().unwrap())
    };
    let mut stored: Vec<_> =
        sessions.as_array().unwrap().iter().filter(|it| it["id"] != "live").map(entry).collect();
    stored.sort();
    assert_eq!(stored, Vec::from_iter(expected));
}

#[test]
#[ignore = "needs ClickHouse"]
fn they_share_a_run_its_halt_and_the_findings_and_only_the_primary_alerts() {
    let (_shards, address) = pair();
    let homes = [Home::on(&address), Home::on(&address)];
    homes[0].write_history("app", 30, 4);
    homes[0].ok("ingest logs");
    let daemons = [(&homes[0], ""), (&homes[1], "--primary")].map(|(home, flag)| {
        home.configure("gate.timeout_ms = 60000\n[[alerts]]\ncommand = ['/bin/sh', '-c', '/bin/cat >> alerts']");
        Daemon::spawn(&mut home.command(&format!("{SERVE} {flag}")))
    });
    assert!(daemons[0].api("findings")[0]["id"].is_string());
    assert_eq!(daemons[0].api("findings"), daemons[1].api("findings"));

    let fail = |call: usize| {
        let (id, [one, other]) = (call.to_string(), [&daemons[call % 2], &daemons[1 - call % 2]]);
        let decision = tell(
            one,
            json!({"type": "tool_call", "call_id": id, "tool": "bash", "arguments": {"command": "make"}}),
        );
        tell(other, json!({"type": "tool_result", "call_id": id, "output": "no", "error": true}));
        decision
    };
    assert!((0..7).map(fail).any(|decision| decision == "halt"));
    assert_eq!(daemons.each_ref().map(|it| it.api("gate/live")["decision"].clone()), ["halt"; 2]);

    let alerts = |home: &Home| {
        std::fs::read_to_string(home.path("alerts")).unwrap_or_default().lines().count()
    };
    eventually(1, || alerts(&homes[1]));
    homes[0].ok("resume live");
    assert_eq!(tell(&daemons[1], json!({"type": "prompt"})), "continue");

    // Calls that race with a halt on another daemon do not undo it.
    std::thread::scope(|scope| {
        for (at, daemon) in daemons.iter().enumerate() {
            scope.spawn(move || {
                (0..15).for_each(|call| {
                    drop(tell(
                        daemon,
                        json!({"type": "model_call", "call_id": format!("{at}-{call}")}),
                    ))
                })
            });
        }
        homes[0].ok("halt live");
    });
    assert_eq!(daemons.each_ref().map(|it| tell(it, json!({"type": "prompt"}))), ["halt"; 2]);
    assert_eq!(daemons[0].api("sessions/live")["metrics"]["model_calls"], 30);
    eventually([0, 2], || homes.each_ref().map(alerts));
}

#[test]
#[ignore = "needs ClickHouse"]
fn one_that_only_gates_is_unwell_while_it_lacks_a_shard() {
    let (mut shards, address) = pair();
    let home = Home::on(&address);
    home.configure("gate.timeout_ms = 60000");
    let daemon = Daemon::start(&home);
    let health = || {
        tell(&daemon, json!({"type": "prompt"}));
        status(daemon.get("/healthz"))
    };
    assert_eq!(health(), 200);
    shards.iter_mut().for_each(Shard::kill);
    assert_eq!(health(), 503);
    shards.iter_mut().for_each(Shard::restart);
    eventually(200, health);
}

#[test]
#[ignore = "needs ClickHouse"]
fn one_counts_every_call_that_a_run_makes_at_once() {
    let (_shards, address) = pair();
    let home = Home::on(&address);
    home.configure("[gate]\ntimeout_ms = 60000\nbudget.tool_calls = 15");
    let daemon = &Daemon::start(&home);
    std::thread::scope(|scope| {
        for n in 0..16 {
            let call = json!({"type": "tool_call", "call_id": n.to_string(), "tool": "read", "arguments": {"path": n.to_string()}});
            scope.spawn(move || tell(daemon, call));
        }
    });
    assert_eq!(home.decisions(), ["warn:call-budget", "halt:call-budget"]);
}
