//! `backup`, `prune` and retention, and the files for shells and `man`.

use serde_json::{Value, json};

use crate::serve::daemon::{Daemon, PROTOBUF, SERVE, eventually, status};
use crate::serve::spans::model_calls;
use crate::support::{Home, Script, timeless};

fn events(home: &Home) -> Value {
    let counted =
        home.finish(home.command("sql --format json").arg("SELECT count(*) AS n FROM events"));
    serde_json::from_str::<Value>(&counted.out).unwrap()[0]["n"].clone()
}

#[test]
fn a_backup_beside_a_daemon_holds_what_that_has_acknowledged_and_replaces_no_file() {
    let home = Home::with_history(3, 0);
    let daemon = Daemon::start(&home);
    assert_eq!(
        status(daemon.post(
            "/v1/traces",
            PROTOBUF,
            prost::Message::encode_to_vec(&model_calls(1, 5))
        )),
        200
    );
    home.ok("backup copy.db");
    assert_eq!(home.json("sessions --db copy.db"), home.json("sessions"));
    assert_eq!(home.json("sessions --db copy.db").as_array().unwrap().len(), 4);
    assert!(home.error("backup copy.db").contains("it exists"));
    assert!(Home::new().error("backup copy.db").contains("there is no store at"));
}

/// Takes a home whose store is empty.
pub fn pruning_keeps_metrics_findings_and_rulings(home: &Home) {
    home.write_history("app", 30, 4);
    home.ok("ingest logs");
    let id = home.json("findings")[0]["id"].as_str().unwrap().to_owned();
    home.ok(&format!("findings rule {id} confirmed --by me --because src/0.rs:1"));
    let figures = || {
        let mut all = ["sessions", "findings", "check --all", "calibration"]
            .map(|it| timeless(&home.json(it)));
        // An explanation is made from events.
        all[2]["findings"][0].as_object_mut().unwrap().remove("explanation");
        all
    };
    let (before, all) = (figures(), events(home));

    assert!(home.error("prune").contains("nothing is deleted by default"));
    assert!(home.error("prune --older-than 1m").contains("may still be running"));
    assert_eq!(
        (&home.json("prune --older-than 1d --dry-run")["sessions"], &events(home)),
        (&json!(34), &all)
    );
    assert_eq!(
        (&home.json("prune --older-than 1d")["sessions"], events(home)),
        (&json!(34), json!(0))
    );
    assert_eq!(home.json("prune --older-than 1d")["sessions"], 0);
    assert!(home.ok("ingest logs").starts_with("Nothing new"));
    // New prices make every summary stale.
    home.write("prices.toml", "[prices.other]\ninput = 1\noutput = 2");
    assert_eq!(timeless(&home.json("sessions --config prices.toml")), before[0]);
    assert_eq!(figures(), before);
    assert!(home.ok("show app-001").contains("Its events were pruned"));

    home.write("must.toml", "[[assertions]]\ntype = 'read-before-edit'");
    assert_eq!(
        home.json("check logs/app/1.jsonl --config must.toml")["assertions"][0]["status"],
        "undecided"
    );
    home.ok("ingest logs/app/1.jsonl --label kept=yes");
    home.ok("outcomes record --passed --session app-001");
    let shown = home.json("show app-001");
    assert_eq!(
        [&shown["labels"]["kept"], &shown["metrics"]["pass"], &shown["metrics"]["reads"]],
        [&json!("yes"), &json!(1), &json!(12)]
    );

    // What is added to a pruned session must not be taken for all of it.
    let text = Script { project: "app", number: 2, ..Script::default() }.text();
    let more = json!({"type": "message", "timestamp": "2026-03-02T00:00:00Z", "message": {"role": "user", "content": "more"}});
    home.write("logs/app/2.jsonl", format!("{text}{more}\n"));
    home.ok("ingest logs");
    assert_eq!(home.json("show app-002")["metrics"], before[0][2]["metrics"]);
    home.ok("ingest logs --reread");
    assert_eq!(
        (&home.json("show app-002")["metrics"]["prompts"], events(home)),
        (&json!(2), json!(all.as_u64().unwrap() + 1))
    );
}

#[test]
fn a_prune_keeps_metrics_findings_and_rulings() {
    pruning_keeps_metrics_findings_and_rulings(&Home::new());
}

#[test]
fn a_prune_takes_the_prices_of_the_store_s_daemon() {
    let home = Home::with_history(2, 0);
    home.write("team.toml", "[prices.model-a]\ninput = 1\noutput = 2");
    drop(Daemon::spawn(&mut home.command(&format!("{SERVE} --config team.toml"))));
    assert!(home.error("prune --older-than 1d").contains("other [prices]"));
    assert_eq!(home.json("prune --older-than 1d --dry-run --config team.toml")["sessions"], 2);
    drop(Daemon::start(&home));
    assert_eq!(home.json("prune --older-than 1d")["sessions"], 2);
}

#[test]
fn a_pruned_session_keeps_its_figures_until_all_its_files_are_read_again() {
    let home = Home::new();
    let call = |id: &str, second: u32| {
        let time = format!("2026-03-01T00:00:0{second}Z");
        let event = json!({"type": "model_call", "call_id": id, "cost_usd": 1, "time": time});
        format!("{}\n", json!({"session_id": "s", "event": event}))
    };
    home.write("logs/main.jsonl", call("a", 1));
    home.write("logs/more.jsonl", call("b", 2));
    home.ok("ingest logs");
    home.ok("prune --older-than 1d");
    for (path, is_pruned) in [("logs/main.jsonl", true), ("logs", false)] {
        home.ok(&format!("ingest {path} --reread"));
        assert_eq!(home.json("show s")["metrics"]["cost_usd"], 2);
        assert_eq!(home.ok("show s").contains("were pruned"), is_pruned);
    }
}

#[test]
fn the_daemon_prunes_what_the_user_s_own_config_calls_old() {
    let home = Home::with_history(2, 0);
    let new = Script {
        project: "app",
        number: 9,
        start: Some(jiff::Timestamp::now().into()),
        ..Script::default()
    };
    let (old, _) = (events(&home), home.write("logs/new.jsonl", new.text()));
    home.ok("ingest logs");
    let expected = json!(events(&home).as_u64().unwrap() - old.as_u64().unwrap());
    home.write("driftgate.toml", "retention.event_days = 1");
    assert!(home.error("prune").contains("ignored [retention]"));
    home.configure("retention.event_days = 7");
    let _daemon = Daemon::start(&home);
    eventually(expected, || events(&home));
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let home = Home::new();
    assert!(home.ok("completions zsh").contains("--older-than"));
    home.ok("manual man");
    assert!(
        std::fs::read_to_string(home.path("man/driftgate-prune.1"))
            .unwrap()
            .contains(r"older\-than")
    );
}
