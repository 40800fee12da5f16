//! The API says what the CLI says and what its OpenAPI document promises; `/metrics`; `doctor`.

use prost::Message;
use serde_json::{Value, json};

use super::daemon::{Daemon, JSON, PROTOBUF, answer, status};
use super::spans::{model_call, model_calls, request};
use crate::support::Home;

/// Each route of the document, a request for it, and the command that gives the same.
const ROUTES: [(&str, &str, &str); 15] = [
    ("calibration", "calibration", "calibration"),
    ("hygiene", "hygiene?task=t", "hygiene --task t"),
    ("route", "route", "route --history"),
    ("outcomes", "outcomes?arm=a", "outcomes list --arm a"),
    ("changes", "changes", "changes"),
    ("diagnosis", "diagnosis?project=app", "diagnose --project app"),
    ("sessions", "sessions?project=app&limit=3", "sessions --project app --limit 3"),
    ("sessions/{id}", "sessions/app-031", "show app-031"),
    ("metrics", "metrics?by=week&agent=pi", "metrics --by week --agent pi"),
    ("findings", "findings", "findings"),
    ("decisions", "decisions", "decisions"),
    ("check", "check?max_age=5000w", "check"),
    ("explain", "explain", "explain"),
    ("explain/{name}", "explain/retries", "explain retries"),
    ("doctor", "doctor", "doctor"),
];

fn degraded() -> (Home, Daemon) {
    let home = Home::with_history(30, 4);
    home.configure("[[assertions]]\ntype = 'step-count'\nmax = 99");
    let daemon = Daemon::start(&home);
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, model_calls(1, 2).encode_to_vec())), 200);
    (home, daemon)
}

fn without_ages(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("age_s");
            // The tests hide the home folder in what a command prints.
            fields.remove("file");
            fields.values_mut().for_each(without_ages);
        }
        Value::Array(items) => items.iter_mut().for_each(without_ages),
        _ => {}
    }
}

#[track_caller]
fn conform(value: &Value, schema: &Value, document: &Value, at: &str) {
    assert!(schema.is_object(), "{at} has no schema");
    assert_eq!(fault(value, schema, document, at), None);
}

/// The first place where a value breaks a schema, by the keywords that the document uses.
fn fault(value: &Value, schema: &Value, document: &Value, at: &str) -> Option<String> {
    let kinds: &[&str] = match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        Value::String(_) => &["string"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    };
    let list = |keyword: &str| schema[keyword].as_array();
    let fits_one = |all: &Vec<Value>| all.iter().any(|it| fault(value, it, document, at).is_none());
    let fits =
        schema.get("type").is_none_or(|it| kinds.iter().any(|kind| it.to_string().contains(kind)))
            && schema.get("const").is_none_or(|only| only == value)
            && list("enum").is_none_or(|all| all.contains(value))
            && list("anyOf").or(list("oneOf")).is_none_or(fits_one)
            && list("required")
                .into_iter()
                .flatten()
                .all(|name| value.is_null() || value.get(name.as_str().unwrap()).is_some());
    if !fits {
        return Some(format!("{at}: {value} is not {schema}"));
    }
    let named = schema["$ref"]
        .as_str()
        .map(|to| (value, document.pointer(&to[1..]).unwrap(), at.to_owned()));
    let items =
        value.as_array().into_iter().flatten().map(|it| (it, &schema["items"], at.to_owned()));
    let fields = value.as_object().into_iter().flatten().map(|(name, field)| {
        let inner = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
        (field, inner, format!("{at}.{name}"))
    });
    let mut parts = named.into_iter().chain(items).chain(fields);
    parts.find_map(|(value, schema, at)| fault(value, schema, document, &at))
}

#[test]
fn each_route_answers_as_its_command_and_as_documented() {
    let (home, daemon) = degraded();
    let document = daemon.api("openapi.json");
    let paths = document["paths"].as_object().unwrap();
    let is_query = |path: &&String| {
        path.starts_with("/api/")
            && !path.contains("/gate")
            && !path.contains("findings/")
            && !path.contains("/call/")
    };
    assert_eq!(paths.keys().filter(is_query).count(), ROUTES.len());
    home.ok("halt app-031");
    let request = json!({"session_id": "app-031", "agent": "pi", "event": {"type": "prompt", "time": "2026-03-08T18:01:00Z"}});
    let schemas = &document["components"]["schemas"];
    conform(&request, &schemas["GateEvent"], &document, "request");
    for reply in [
        answer(daemon.post("/api/v1/gate", JSON, request.to_string())).1,
        daemon.api("gate/app-031"),
    ] {
        conform(&reply, &schemas["GateReply"], &document, "reply");
        assert_eq!(reply["decision"], "halt");
    }
    let outcome =
        json!({"arm": "a", "repeat": 1, "case": "x", "passed": true, "session_id": "app-031"});
    conform(&outcome, &schemas["OutcomeInput"], &document, "outcome");
    let receipt = answer(daemon.post("/api/v1/outcomes", JSON, outcome.to_string())).1;
    conform(&receipt, &schemas["OutcomesReceipt"], &document, "receipt");
    let (status, refusal) = answer(daemon.post(
        "/api/v1/outcomes",
        JSON,
        r#"[{"case": "y", "passed": true}, {"case": "z"}]"#,
    ));
    assert!(
        status == 400 && refusal.to_string().contains("item 2: it has no `passed`"),
        "{refusal}"
    );
    home.ok("ingest logs/app/0.jsonl --label task=t --label role=builder");
    let post = |path: &str, id: &str, body: Value| {
        let reply = answer(daemon.post(
            &format!("/api/v1/{}", path.replace("{id}", id)),
            JSON,
            body.to_string(),
        ))
        .1;
        let content = &paths[&format!("/api/v1/{path}")]["post"]["responses"]["200"]["content"];
        conform(&reply, &content["application/json"]["schema"], &document, path);
        reply
    };
    let receipt =
        post("findings", "", json!({"rule": "r", "subject": "t", "rubric": "v", "author": "a"}));
    let id = receipt["ids"][0].as_str().unwrap();
    post("findings/{id}/account", id, json!({"account": "not-real", "because": "no"}));
    assert!(
        post("route", "", json!({"task": "t", "cost": 21}))["reasons"]
            .to_string()
            .contains("open-finding")
    );
    let ruled = post(
        "findings/{id}/ruling",
        id,
        json!({"ruling": "wrong", "by": "b", "because": "a.rs:1"}),
    );
    assert_eq!(
        (&ruled["ruling"], &ruled),
        (&json!("wrong"), &daemon.api(&format!("findings/{id}")))
    );
    for (path, body, cause) in [
        (
            format!("findings/{id}/ruling"),
            json!({"ruling": "wrong", "by": "a", "because": "a.rs:1"}),
            "is the author",
        ),
        ("route".to_owned(), json!({"cost": "high"}), "cost: invalid type"),
    ] {
        let (status, refusal) =
            answer(daemon.post(&format!("/api/v1/{path}"), JSON, body.to_string()));
        assert!(status == 400 && refusal.to_string().contains(cause), "{refusal}");
    }
    for (path, route, command) in ROUTES {
        let mut answers = [daemon.api(route), home.json(command)];
        // Only the command can see the hooks of whoever asks.
        if let Some(fields) = answers[1].as_object_mut() {
            fields.remove("hooks");
        }
        let content = &paths[&format!("/api/v1/{path}")]["get"]["responses"]["200"]["content"];
        conform(&answers[0], &content["application/json"]["schema"], &document, path);
        answers.iter_mut().for_each(without_ages);
        assert_ne!(answers[0], json!([]));
        assert_eq!(answers[0], answers[1], "{route}");
    }
}

#[test]
fn a_mistaken_query_is_an_error_that_names_the_mistake() {
    let (_home, daemon) = degraded();
    for (route, expected, cause) in [
        ("sessions?projcet=app", 400, "`projcet`"),
        ("doctor?agent=pi", 400, "`agent`"),
        ("sessions?since=someday", 400, "`since`"),
        ("metrics?name=retrys", 400, "retries"),
        ("sessions/app-0", 400, "app-0"),
        ("sessions/%ff", 400, "UTF-8"),
        ("sessions/nobody", 404, "nobody"),
        ("explain/nothing", 404, "nothing"),
    ] {
        let (status, body) = answer(daemon.get(&format!("/api/v1/{route}")));
        assert!(status == expected && body["message"].to_string().contains(cause), "{body}");
    }
}

#[test]
fn prometheus_gets_the_health_and_each_cohort() {
    let (_home, daemon) = degraded();
    let text = daemon.get("/metrics").send().unwrap().text().unwrap();
    let app = r#"agent="pi",project="app",labels="""#;
    for line in [
        "driftgate_store_up 1".to_owned(),
        r#"driftgate_otlp_records_total{signal="traces",outcome="accepted"} 2"#.to_owned(),
        format!(r#"driftgate_cohort_state{{{app},state="degraded"}} 1"#),
        format!(r#"driftgate_cohort_state{{{app},state="pass"}} 0"#),
        format!(r#"driftgate_cohort_latest{{{app},metric="read_before_edit"}} 0.25"#),
    ] {
        assert!(text.lines().any(|actual| actual == line), "{line} is not in:\n{text}");
    }
}

#[test]
fn doctor_names_the_setting_that_would_supply_a_metric() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    let mut span = model_call(1, 0);
    span.attributes.truncate(2);
    span.dropped_attributes_count = 2;
    daemon.post("/v1/traces", PROTOBUF, request(vec![span]).encode_to_vec()).send().unwrap();

    let agent = &home.json("doctor")["agents"][0];
    assert_eq!(
        (&agent["routes"][0]["route"], &agent["routes"][0]["records"]),
        (&json!("traces"), &json!(1))
    );
    let mut gaps = agent["coverage"][0]["gaps"].as_array().unwrap().iter();
    let gap = gaps.find(|gap| gap["metrics"].to_string().contains("\"output_tokens\"")).unwrap();
    assert_eq!(gap["remedy"], "set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000");
    assert!(home.ok("doctor").contains("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000"));
}
