//! One script of every operation, which must give the same replies on a store and through a daemon.

use std::collections::BTreeSet;

use driftgate_api::{Api, Call, Caller, operations};
use driftgate_config::{Config, Server};
use driftgate_engine::ingest::{IngestRequest, Inputs, Reader};
use driftgate_engine::{Location, Purpose, connect};
use serde_json::{Value, json};

use crate::serve::daemon::Daemon;
use crate::support::Home;

/// Fields that tell when or where a reply was made.
const UNSTABLE: [&str; 8] = [
    "age_s",
    "time",
    "recorded_at",
    "accepted_at",
    "raised_at",
    "resume_command",
    "first_seen_at",
    "last_seen_at",
];

struct Script {
    api: Box<dyn Api>,
    replies: Vec<(&'static str, Value)>,
}

impl Script {
    fn try_call(&mut self, name: &'static str, request: Value) -> Result<Value, String> {
        let operation = operations::all().find(|it| it.name == name).unwrap();
        let body = json!(Call { request, settings: None, relayed: false }).to_string();
        let reply = (operation.perform)(&mut *self.api, Caller::default(), body.as_bytes());
        let reply = reply.map(|json| serde_json::from_slice::<Value>(&json).unwrap());
        let reply = reply.map_err(|error| format!("{error:?}"));
        self.replies.push((name, stable(json!(reply))));
        reply
    }

    #[track_caller]
    fn call(&mut self, name: &'static str, request: Value) -> Value {
        self.try_call(name, request).unwrap()
    }

    /// Asserts what the reply holds at a JSON pointer.
    #[track_caller]
    fn expect(&mut self, name: &'static str, request: Value, pointer: &str, expected: Value) {
        assert_eq!(self.call(name, request).pointer(pointer), Some(&expected), "{name}");
    }

    fn ingest(&mut self) {
        let key = json!({"agent": "pi", "id": "app-000"});
        self.expect("file_offsets", json!({"paths": ["none"]}), "", json!([null]));
        self.expect("outdated_files", json!({"machine": "none:"}), "", json!([]));
        self.call("mark_reread", json!({"machine": "none:"}));
        self.expect("sessions_in", json!({"paths": [], "others": [key]}), "/0", key.clone());
        self.call("write", json!({"batches": []}));
        let attributes = json!({"project": null, "labels": {"task": "t", "role": "builder"}});
        self.call("annotate", json!({"sessions": [key], "attributes": attributes}));
        self.call("finish", json!({"sessions": [key]}));
        self.call("summarize", json!({"growing": []}));
        self.expect(
            "end_ingest",
            json!({"changed": [key], "reread": []}),
            "/sessions_in_store",
            json!(36),
        );
    }

    fn look(&mut self) {
        let (all, key) = (json!({"filter": {}}), json!({"agent": "pi", "id": "app-033"}));
        let cohort = json!({"agent": "pi", "project": "app", "labels": {}});
        self.expect("sessions", all.clone(), "/35/key/id", json!("app-035"));
        let newest = json!({"order": "start", "is_ascending": false, "skip": 1, "take": 1});
        self.expect(
            "slice_of_sessions",
            json!({"filter": {}, "slice": newest}),
            "/0/key/id",
            json!("app-034"),
        );
        self.expect("count_sessions", all.clone(), "", json!(36));
        self.expect("session", json!({"id": "app-033"}), "/key", key.clone());
        assert!(
            self.try_call("session", json!({"id": "none"})).unwrap_err().starts_with("NotFound")
        );
        assert!(self.try_call("session", json!({"id": "app"})).unwrap_err().starts_with("Invalid"));
        self.expect("timeline", json!({"session": key}), "/steps/0/type", json!("prompt"));
        self.expect("session_ids", json!({"prefixes": ["app-033"]}), "", json!(["app-033"]));
        self.expect("sessions_of_run", json!({"run_id": "none"}), "", json!([]));
        self.expect("sessions_named", json!({"ids": ["app-033"], "run_ids": []}), "/0/key", key);
        self.expect("sessions_of_task", json!({"task": "t"}), "/0/key/id", json!("app-000"));
        let by_month = json!({"filter": {}, "by": "month", "metrics": ["edits"], "zone": "UTC"});
        self.expect("roll_up", by_month, "/groups/0/values/0/value", json!(144.0));
        self.expect("check", json!({"request": {}}), "/verdict", json!("degraded"));
        self.expect("drift_findings", all.clone(), "/0/onset_session", json!("app-032"));
        let healthy = json!({"filter": {"model": "model-a"}});
        self.expect("diagnose", healthy, "/waste/0/name", json!("read"));
        let keys = |numbers: std::ops::Range<u32>| {
            Value::from_iter(numbers.map(|at| json!({"agent": "pi", "id": format!("app-{at:03}")})))
        };
        let sides =
            json!({"before": keys(0..32), "after": keys(32..36), "metrics": ["error_rate"]});
        self.expect("explain_move", sides, "/0/name", json!("make"));
        self.expect("standings", json!({"cohort": cohort}), "/0/streak", json!(3));
        self.expect("changes", all, "/0/onset_session", json!("app-032"));
        let plan = json!({"seed": 1, "shuffles": 2, "declines": [], "wanted": 2.0});
        self.expect(
            "backtest",
            json!({"filter": {}, "plan": plan}),
            "/0/real_order/alarms",
            json!(1),
        );
        self.expect("hygiene", json!({}), "/0/builders", json!(["app-000"]));
        self.expect("doctor", json!({}), "/agents/0/coverage/0/sessions", json!(36));
        self.expect("spent_today", json!({"filter": {}, "zone": "UTC"}), "/sessions", json!(0));
        self.expect("overview", json!({"filter": {}, "zone": "UTC"}), "/spend/sessions", json!(36));
        let slice = json!({"order": "start", "is_ascending": false, "skip": 0, "take": 1});
        self.expect(
            "listing",
            json!({"request": {"filter": {}, "slice": slice}}),
            "/total",
            json!(36),
        );
        self.expect("choices", json!({}), "/projects", json!(["app"]));
        self.expect("cohort_page", json!({"cohort": cohort}), "/report/verdict", json!("degraded"));
        self.expect(
            "charts",
            json!({"cohort": cohort, "filter": {}, "skip": 0, "take": 2}),
            "/total",
            json!(36),
        );
        self.expect("session_page", json!({"id": "app-033"}), "/cohort", cohort);
    }

    fn gate(&mut self) {
        let (key, id) = (json!({"agent": "pi", "id": "app-035"}), json!({"id": "app-035"}));
        self.expect("stored_halt", json!({"run": id}), "", json!(null));
        self.expect("halt", id.clone(), "/1", json!(false));
        self.expect("decisions", json!({"filter": {}}), "/0/0/1/action", json!("halt"));
        self.expect(
            "decisions_on",
            json!({"session": key}),
            "/0/1/reasons/0/rule",
            json!("manual"),
        );
        self.expect("resume", id.clone(), "/1", json!(true));
        self.expect("gate_standing", json!({"run": id}), "/decision", json!("continue"));
        let last_words = json!({"early_stops": 0, "self_corrections": 0, "rationalizations": 0, "claims_pass": true});
        self.expect(
            "ask_to_stop",
            json!({"run": id, "last_words": last_words}),
            "/decision",
            json!("continue"),
        );
        self.expect("review_run", json!({"session": key}), "/decision", json!("continue"));
        let attributes = json!({"project": null, "labels": {}});
        let request =
            json!({"session": key, "facts": [], "attributes": attributes, "can_warn": true});
        self.expect("ask_gate", json!({"request": request}), "/decision", json!("continue"));
    }

    fn decide(&mut self) {
        let all = json!({"filter": {}});
        let item = self.call("ledger", all.clone())[0].clone();
        let id = &item["entry"]["id"];
        self.expect("is_entered", json!({"id": id}), "", json!(false));
        self.expect("raise", json!({"entries": [item["entry"]]}), "", json!([null]));
        let remark = json!({"ruling": "confirmed", "by": "lead", "because": "a.rs:1", "time": "2026-04-01T00:00:00Z"});
        self.call("remark", json!({"id": id, "remark": remark, "callers": []}));
        self.expect("finding", json!({"id": id}), "/drift/ruling", json!("confirmed"));
        let csv = json!({"name": "f.csv", "text": "rule,subject,rubric,author\nr,t,v,a"});
        self.expect("import_findings", json!({"inputs": [csv], "callers": []}), "/added", json!(1));
        let pins =
            self.call("baselines", json!({"filter": {}, "keeps_pin": false}))["pins"].clone();
        self.expect("follow_pins", json!({"pins": pins}), "", pins.clone());
        self.call("pin", json!({"pins": pins}));
        self.expect("pins_and_acceptances", json!({}), "/0", pins);
        self.expect("unpin", all, "/0/project", json!("app"));
        self.expect("accept", json!({"filter": {}, "pins": []}), "/0/id", id.clone());
    }

    fn evaluate(&mut self) {
        let outcome = driftgate_model::outcome::Outcome {
            arm: "a".into(),
            repeat: "1".into(),
            case: "c".into(),
            passed: Some(true),
            ..Default::default()
        };
        self.expect(
            "record_outcomes",
            json!({"outcomes": [["", outcome]], "replaces": false}),
            "/added",
            json!(1),
        );
        self.expect("outcomes", json!({"arm": "a"}), "/0/case", json!("c"));
        self.expect("arms", json!({}), "", json!(["a"]));
        let sessions = json!([{"agent": "pi", "id": "app-001"}]);
        self.expect(
            "check_assertions",
            json!({"sessions": sessions, "assertions": []}),
            "/0/status",
            json!("held"),
        );
        self.call("put_document", json!({"kind": "routes", "key": "k", "document": {"a": 1}}));
        self.expect(
            "documents",
            json!({"kind": "routes", "prefix": ""}),
            "",
            json!([["k", {"a": 1}]]),
        );
        self.expect(
            "prune",
            json!({"before": "2026-03-02T00:00:00Z", "dry_run": true}),
            "",
            json!(4),
        );
    }
}

fn stable(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(stable).collect(),
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(name, _)| !UNSTABLE.contains(&name.as_str()));
            kept.map(|(name, value)| (name, stable(value))).collect()
        }
        other => other,
    }
}

#[test]
fn every_operation_answers_alike_on_a_store_and_through_a_daemon() {
    let (home, server) = (Home::new(), Home::new());
    home.write_history("app", 32, 4);
    // The daemon has no such assertion, so the caller's settings must travel.
    let file = home.write("own.toml", "[[assertions]]\ntype = 'step-count'\nmax = 99");
    let config = Config::from_file(&file).unwrap();
    let daemon = Daemon::start(&server);
    let remote = Location::Server(Server { url: daemon.url(), token: None });
    let [local, remote] = [Location::File(home.path("own.db")), remote].map(|location| {
        let mut api = connect(&location, config.clone(), Purpose::Write).unwrap();
        let inputs = Inputs::Named(vec![home.path("logs")]);
        let request = IngestRequest { inputs, user_attributes: Default::default(), reread: false };
        Reader::new(&location, &config).ingest(&mut *api, &request, &mut |_, _| {}).unwrap();
        let mut script = Script { api, replies: Vec::new() };
        for part in [Script::ingest, Script::look, Script::gate, Script::decide, Script::evaluate] {
            part(&mut script);
        }
        script.replies
    });
    for (local, remote) in local.iter().zip(&remote) {
        assert_eq!(local, remote);
    }
    let called: BTreeSet<&str> = local.iter().map(|(name, _)| *name).collect();
    assert_eq!(called, operations::all().map(|operation| operation.name).collect());
}
