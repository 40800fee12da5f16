//! Daemons that share a store, with no balancer that keeps a run on one of them.

use std::time::Duration;

use serde_json::{Value, json};

use super::servers::one;
use crate::serve::daemon::{Daemon, JSON, SERVE, answer, eventually, status};
use crate::support::Home;

/// How long a halt, or its end, may take to reach another daemon.
const REACH: Duration = Duration::from_secs(1);

fn tell(daemon: &Daemon, event: Value) -> Value {
    let body = json!({"session_id": "live", "agent": "bot", "project": "app", "event": event});
    answer(daemon.post("/api/v1/gate", JSON, body.to_string())).1["decision"].clone()
}

#[test]
#[ignore = "needs ClickHouse"]
fn they_share_a_run_its_halt_and_the_findings_and_only_the_primary_alerts() {
    let (_server, address) = one();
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
    // Once each has seen the other write to the run, they decide from the database.
    for daemon in [&daemons[0], &daemons[1], &daemons[0], &daemons[1]] {
        tell(daemon, json!({"type": "prompt"}));
        std::thread::sleep(REACH);
    }
    assert!((0..7).map(fail).any(|decision| decision == "halt"));
    std::thread::sleep(REACH);
    assert_eq!(daemons.each_ref().map(|it| it.api("gate/live")["decision"].clone()), ["halt"; 2]);

    let alerts = |home: &Home| {
        std::fs::read_to_string(home.path("alerts")).unwrap_or_default().lines().count()
    };
    eventually(1, || alerts(&homes[1]));
    homes[0].ok("resume live");
    std::thread::sleep(REACH);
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
    std::thread::sleep(REACH);
    assert_eq!(daemons.each_ref().map(|it| tell(it, json!({"type": "prompt"}))), ["halt"; 2]);
    eventually(json!(30), || daemons[0].api("sessions/live")["metrics"]["model_calls"].clone());
    eventually([0, 2], || homes.each_ref().map(alerts));
}

#[test]
#[ignore = "needs ClickHouse"]
fn one_that_only_gates_is_unwell_while_it_lacks_its_store() {
    let (mut server, address) = one();
    let home = Home::on(&address);
    home.configure("gate.timeout_ms = 60000");
    let daemon = Daemon::start(&home);
    let health = || {
        tell(&daemon, json!({"type": "prompt"}));
        status(daemon.get("/healthz"))
    };
    assert_eq!(health(), 200);
    server.kill();
    eventually(503, health);
    server.restart();
    eventually(200, health);
}

#[test]
#[ignore = "needs ClickHouse"]
fn one_counts_every_call_that_a_run_makes_at_once() {
    let (_server, address) = one();
    let home = Home::on(&address);
    home.configure("[gate]\ntimeout_ms = 60000\nbudget.tool_calls = 15");
    let daemon = &Daemon::start(&home);
    std::thread::scope(|scope| {
        for n in 0..16 {
            let call = json!({"type": "tool_call", "call_id": n.to_string(), "tool": "read", "arguments": {"path": n.to_string()}});
            scope.spawn(move || tell(daemon, call));
        }
    });
    eventually("warn:call-budget halt:call-budget".to_owned(), || home.decisions().join(" "));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_halt_holds_while_the_store_hangs_and_its_end_is_seen_afterwards() {
    let (server, address) = one();
    let home = Home::on(&address);
    let daemon = Daemon::start(&home);
    let call = || tell(&daemon, json!({"type": "tool_call", "tool": "read"}));
    call();
    eventually(0, || home.run("halt live").code);
    eventually(json!("halt"), call);
    server.signal("STOP");
    for _ in 0..4 {
        std::thread::sleep(REACH);
        assert_eq!(call(), "halt");
    }
    server.signal("CONT");
    home.ok("resume live");
    eventually(json!("continue"), call);
}

#[test]
#[ignore = "needs ClickHouse"]
fn an_edit_that_a_killed_daemon_had_not_stored_is_neither_lost_nor_the_cause_of_a_halt() {
    let (server, address) = one();
    let homes = [Home::on(&address), Home::on(&address)];
    let [first, second] = homes.each_ref().map(Daemon::start);
    let make = json!({"type": "tool_call", "tool": "bash", "arguments": {"command": "make"}});
    for _ in 0..5 {
        assert_ne!(tell(&first, make.clone()), "halt");
        tell(&first, json!({"type": "tool_result", "output": "no", "error": true}));
    }
    eventually("10".to_owned(), || {
        server.query("SELECT max(version) FROM fleet.properties WHERE kind = 'memory'")
    });
    tell(&first, json!({"type": "tool_call", "tool": "edit", "arguments": {"path": "a.c"}}));
    drop(first);
    assert_eq!(tell(&second, make), "continue");

    let respelt = address.replace("127.0.0.1", "localhost");
    let _first = Daemon::spawn(&mut homes[0].command(&format!("{SERVE} --db {respelt}")));
    eventually(json!(7), || second.api("sessions/live")["metrics"]["tool_calls"].clone());
}
