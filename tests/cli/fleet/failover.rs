//! Two daemons behind HAProxy on a cluster, while one of them and then a replica is killed.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prost::Message;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::servers::{Cluster, Server};
use crate::serve::daemon::{Daemon, JSON, PROTOBUF, client, eventually};
use crate::serve::spans::{model_call, request};
use crate::support::Home;

const SESSIONS: u64 = 12;

/// Sends through the balancer. Every piece of work has a number: an even one is a batch of spans, one for each
/// of a dozen sessions, and an odd one is a model call that one of a dozen runs tells the gate of.
struct Load {
    url: String,
    client: Client,
    next: AtomicU64,
    is_over: AtomicBool,
    /// Whether each piece of work was acknowledged.
    acknowledged: Mutex<BTreeMap<u64, bool>>,
}

impl Load {
    fn post(&self, path: &str, content_type: &str, body: Vec<u8>) -> Option<Vec<u8>> {
        let request =
            self.client.post(format!("{}{path}", self.url)).header("content-type", content_type);
        let reply = request.body(body).send().ok().filter(|reply| reply.status() == 200)?;
        reply.bytes().ok().map(Vec::from)
    }

    /// The decision, or `None` if the gate made none.
    fn tell(&self, run: &str, event: Value) -> Option<String> {
        let body = json!({"session_id": run, "agent": "bot", "project": "app", "event": event});
        let reply: Value =
            serde_json::from_slice(&self.post("/api/v1/gate", JSON, body.to_string().into())?)
                .ok()?;
        let is_decided = reply["reasons"][0]["rule"] != "gate-failure";
        reply["decision"].as_str().filter(|_| is_decided).map(str::to_owned)
    }

    fn sessions_of(number: u64) -> Vec<String> {
        match number % 2 {
            0 => (0..SESSIONS).map(|it| format!("s{}", number / 16 * SESSIONS + it)).collect(),
            _ => vec![format!("run{}", number / 2 % SESSIONS)],
        }
    }

    fn send(&self, number: u64) -> bool {
        if number % 2 == 1 {
            let event = json!({"type": "model_call", "call_id": number.to_string()});
            return self.tell(&Self::sessions_of(number)[0], event).is_some();
        }
        let spans =
            (0..SESSIONS).map(|it| model_call(number / 16 * SESSIONS + it, number)).collect();
        self.post("/v1/traces", PROTOBUF, request(spans).encode_to_vec()).is_some()
    }

    fn keep_sending(&self) {
        while !self.is_over.load(Relaxed) {
            let number = self.next.fetch_add(1, Relaxed);
            let is_acknowledged = self.send(number);
            self.acknowledged.lock().unwrap().insert(number, is_acknowledged);
            std::thread::sleep(Duration::from_millis(if is_acknowledged { 10 } else { 200 }));
        }
    }

    /// Waits until five more batches of spans have been acknowledged, or five more refused.
    fn wait_for_spans(&self, acknowledged: bool) {
        let count = || {
            let all = self.acknowledged.lock().unwrap();
            all.iter()
                .filter(|(number, outcome)| *number % 2 == 0 && **outcome == acknowledged)
                .count()
        };
        let enough = count() + 5;
        eventually(true, || count() >= enough);
    }

    /// Makes one call that fails. Like an agent that fails closed, it asks until the gate has decided.
    fn fail(&self, run: &str, call: usize) -> String {
        let ask = |event: Value| {
            let mut decision = None;
            eventually(true, || {
                decision = decision.take().or_else(|| self.tell(run, event.clone()));
                decision.is_some()
            });
            decision.unwrap()
        };
        let id = call.to_string();
        let decision = ask(
            json!({"type": "tool_call", "call_id": id, "tool": "bash", "arguments": {"command": "make"}}),
        );
        ask(json!({"type": "tool_result", "call_id": id, "output": "no", "error": true}));
        decision
    }

    fn is_halted_by(&self, run: &str, calls: std::ops::Range<usize>) -> bool {
        calls.into_iter().any(|call| self.fail(run, call) == "halt")
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn nothing_acknowledged_is_lost_or_doubled_and_the_gate_goes_on() {
    let mut cluster = Cluster::start();
    let homes = [(); 2].map(|()| Home::on(&cluster.address("fleet")));
    let [first, second] = homes.each_ref().map(Daemon::start);
    let balancer = Server::balancer([&first, &second]);
    let (next, is_over, acknowledged) = Default::default();
    let load = Load {
        url: format!("http://{}", balancer.host()),
        client: client(),
        next,
        is_over,
        acknowledged,
    };
    // With so many runs, each daemon has some.
    let runs = |kind: &str| Vec::from_iter((0..6).map(|number| format!("{kind}{number}")));
    let (halted, looping) = (runs("halted"), runs("looping"));

    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| load.keep_sending())));
        let killing = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let stay_halted =
                |call| assert!(halted.iter().all(|run| load.fail(run, call) == "halt"));
            assert!(looping.iter().all(|run| !load.is_halted_by(run, 0..3)));
            assert!(halted.iter().all(|run| load.is_halted_by(run, 0..6)));
            load.wait_for_spans(true);
            let memories = "SELECT uniqExact(session_id) FROM fleet.properties WHERE kind = 'memory' AND session_id LIKE 'looping%'";
            eventually("6".to_owned(), || cluster.nodes[0].query(memories));
            drop(first);
            stay_halted(10);
            // A run that has moved counts toward a loop from the start.
            assert!(looping.iter().all(|run| load.is_halted_by(run, 3..9)));
            load.wait_for_spans(true);

            // This is also the node that the daemon talks to.
            cluster.nodes[0].kill();
            load.wait_for_spans(false);
            stay_halted(11);
            assert!(load.is_halted_by("late", 0..6));
            assert!(homes[1].ok("decisions").contains("late"));
            homes[1].ok("resume late");
            homes[1].ok(&format!("halt late --server {}", second.url()));
            cluster.nodes[0].restart();
            load.wait_for_spans(true);
        }));
        load.is_over.store(true, Relaxed);
        killing.unwrap();
    });

    // The killed daemon stores what its spool holds. Only what was not acknowledged is sent again, so
    // whatever else is missing was lost.
    let first = Daemon::start(&homes[0]);
    let acknowledged = load.acknowledged.lock().unwrap().clone();
    let mut expected = BTreeMap::<String, u64>::new();
    for (number, mut is_acknowledged) in acknowledged {
        eventually(true, || {
            is_acknowledged = is_acknowledged || load.send(number);
            is_acknowledged
        });
        Load::sessions_of(number).into_iter().for_each(|id| *expected.entry(id).or_default() += 1);
    }
    eventually(expected, || {
        let sessions = second.api("sessions");
        let calls = |it: &Value| {
            Some((it["id"].as_str()?.to_owned(), it["metrics"]["model_calls"].as_u64()?))
        };
        sessions
            .as_array()
            .unwrap()
            .iter()
            .filter_map(calls)
            .filter(|(_, calls)| *calls > 0)
            .collect()
    });
    assert_eq!(second.api("sessions/late")["metrics"]["tool_calls"], 6);

    cluster.zookeeper.kill();
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(first.api("gate/late")["decision"], "halt");
}
