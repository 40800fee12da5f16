//! The ledger: imports, accounts, rulings and calibration.

use serde_json::{Value, json};

use crate::support::{Done, Home, Script};

pub fn rule(home: &Home, id: &Value, ruling: &str, by: &str, because: &str) -> Done {
    home.finish(home.command(&format!("findings rule {} {ruling}", id.as_str().unwrap())).args([
        "--by",
        by,
        "--because",
        because,
    ]))
}

#[track_caller]
pub fn dismiss(home: &Home, id: &Value) {
    let done = rule(home, id, "wrong", "lead", "see a.rs:1");
    assert_eq!(done.code, 0, "{done:?}");
}

fn with_one() -> (Home, Value) {
    let home = Home::new();
    home.write("f.jsonl", r#"{"rule": "r", "subject": "pr-1", "rubric": "v1", "author": "Coder", "session_id": "0696ef34-aaaa"}"#);
    let id = home.json("findings import f.jsonl")["ids"][0].clone();
    (home, id)
}

#[test]
fn the_published_week() {
    let home = Home::new();
    let week = [
        ("a", 2, 18, 2),
        ("b", 3, 6, 1),
        ("c", 2, 2, 0),
        ("d", 1, 3, 1),
        ("e", 1, 2, 0),
        ("f", 0, 3, 1),
    ];
    let mut rows = "rule,subject,rubric,author,ruling,ruled_by,because,cost_usd\n".to_owned();
    for (rule, confirmed, wrong, open) in week {
        let rulings = [vec!["confirmed"; confirmed], vec!["wrong"; wrong], vec![""; open]].concat();
        rows.extend(rulings.iter().enumerate().map(|(at, ruling)| {
            format!("{rule},pr-{at},v1,coder,{ruling},lead,src/a.rs:{},0.01\n", at + 1)
        }));
    }
    home.write("week.csv", rows);
    assert_eq!(home.ok("findings import week.csv"), "Added 48 findings and 43 rulings.\n");
    assert_eq!(
        home.ok("findings import week.csv"),
        "Added 0 findings and 0 rulings; 48 raised before.\n"
    );
    insta::assert_snapshot!(home.ok("calibration"));
    let rows = home.json("calibration");
    let column =
        |name: &'static str| rows.as_array().unwrap().iter().map(move |row| row[name].as_f64());
    assert_eq!(
        ["fired", "judged", "confirmed", "wrong", "open"]
            .map(|name| column(name).flatten().sum::<f64>()),
        [48.0, 43.0, 9.0, 34.0, 5.0]
    );
    assert_eq!(
        column("precision").collect::<Vec<_>>(),
        [Some(0.1), Some(3.0 / 9.0), None, None, None, None]
    );
}

#[test]
fn a_finding_is_one_rule_on_one_subject_under_one_rubric() {
    let home = Home::new();
    home.write(
        "f.csv",
        "rule;subject;rubric;author;probability\nr;s;v1;a;0,8\nr;s;v1;b;0,9\nr;s;v2;a;\n",
    );
    let ids = &home.json("findings import f.csv")["ids"];
    assert!(ids[0] == ids[1] && ids[0] != ids[2]);
    let rows = home.json("calibration");
    assert_eq!(
        [&rows[0]["fired"], &rows[1]["fired"], &rows[1]["rubric"]],
        [&json!(1), &json!(1), &json!("v2")]
    );
    assert_eq!(rule(&home, &ids[0], "wrong", "b", "`x`").code, 2);
}

#[test]
fn a_ruling_must_be_independent_and_cite_something() {
    let (home, id) = with_one();
    home.ok(&format!(
        "findings account {} not-real --by helper --because no",
        id.as_str().unwrap()
    ));
    for (by, because, cause) in [
        (" coder ", "a.rs:1", "is the author"),
        ("helper", "a.rs:1", "is the author"),
        ("claude:0696ef34", "a.rs:1", "about 0696ef34-aaaa"),
        ("lead", "I looked, and it is fine", "cites nothing"),
        ("", "a.rs:1", "`by`"),
    ] {
        let done = rule(&home, &id, "wrong", by, because);
        assert!(done.code == 2 && done.err.contains(cause), "{done:?}");
    }
    let mut inside = home.command(&format!(
        "findings rule {} wrong --by lead --because a.rs:1",
        id.as_str().unwrap()
    ));
    assert_eq!(home.finish(inside.env("CODEX_THREAD_ID", "0696ef34-aaaa")).code, 2);
    assert_eq!(home.json("findings --open")[0]["history"].as_array().unwrap().len(), 1);
}

#[test]
fn rulings_are_only_added_and_the_last_stands() {
    let (home, id) = with_one();
    dismiss(&home, &id);
    rule(&home, &id, "confirmed", "second", "call 3");
    home.ok("findings import f.jsonl");
    let finding = &home.json("findings")[0];
    assert_eq!(
        [&finding["history"][0]["ruling"], &finding["ruling"], &finding["state"]],
        ["wrong", "confirmed", "closed"]
    );
    assert_eq!(home.json("calibration")[0]["judged"], 1);
}

#[test]
fn a_failed_import_names_the_row_and_stores_nothing() {
    let home = Home::new();
    for (row, cause) in [
        ("r,s,,a", "it has no `rubric`"),
        ("r,s,v,a,1.5", "`probability` is 1.5"),
        ("r,s,v,a,,maybe,b,`x`", "`maybe` is no ruling"),
        ("r,s,v,a,,wrong,,`x`", "it has no `ruled_by`"),
        ("r,s,v,a,,wrong,a,`x`", "`a` is the author"),
        ("r,s,v,a,,wrong,b,fine", "`because` cites nothing"),
    ] {
        home.write(
            "f.csv",
            format!(
                "rule,subject,rubric,author,probability,ruling,ruled_by,because\nr,t,v,a\n{row}"
            ),
        );
        let error = home.error("findings import f.csv");
        assert!(error.contains(&format!("f.csv: row 3: {cause}")), "{error}");
    }
    assert_eq!(home.json("findings"), json!([]));
}

fn careless(home: &Home, number: u32) {
    home.write(
        &format!("logs/app/{number}.jsonl"),
        Script { project: "app", number, careless: true, ..Script::default() }.text(),
    );
    home.ok("ingest logs");
}

#[test]
fn a_wrong_ruling_unblocks_drift_and_survives_a_backfill_that_moves_it() {
    let home = Home::with_history(30, 0);
    (31..35).for_each(|number| careless(&home, number));
    let before = home.json("findings");
    assert!(rule(&home, &before[0]["id"], "wrong", "app-033", "`x`").err.contains("cannot rule"));
    for finding in before.as_array().unwrap() {
        assert_eq!(home.run("check").code, 1);
        dismiss(&home, &finding["id"]);
    }
    assert!(home.ok("check").contains("Ruled wrong"));

    careless(&home, 30);
    careless(&home, 35);
    home.write("driftgate.toml", "[sigma]\nthreshold = 2.1");
    let after = home.json("findings");
    assert!(
        after[0]["id"] == before[0]["id"]
            && after[0]["onset_session"] != before[0]["onset_session"]
            && after[0]["ruling"] == "wrong"
            && after[0]["rubric"] == before[0]["rubric"],
        "{after}"
    );
    assert_eq!(after.as_array().unwrap().len(), before.as_array().unwrap().len());
    home.ok("check");
    rule(&home, &before[0]["id"], "confirmed", "lead", "session app-030");
    assert_eq!(home.run("check").code, 1);
}

#[test]
fn a_false_alarm_hides_no_further_metric() {
    let home = Home::with_history(30, 4);
    home.json("findings")
        .as_array()
        .unwrap()
        .iter()
        .for_each(|finding| dismiss(&home, &finding["id"]));
    for number in 34..37 {
        let text = Script { project: "app", number, careless: true, ..Script::default() }.text();
        home.write(
            &format!("logs/app/{number}.jsonl"),
            text.replace(r#""reasoning":50"#, r#""reasoning":2"#),
        );
    }
    home.ok("ingest logs");
    assert_eq!(home.run("check").code, 1);
}

#[test]
fn a_broken_assertion_is_entered_once_and_can_be_ruled_on() {
    let home = Home::with_history(0, 1);
    home.configure("assertions = [{ type = 'errors', name = 'clean' }]");
    let id = home.json("check logs")["findings"][0]["id"].clone();
    assert_eq!(home.run("check logs").code, 1);
    dismiss(&home, &id);
    home.ok("check logs");
    let row = &home.json("calibration")[0];
    assert_eq!(
        [&row["rule"], &row["fired"], &row["wrong"]],
        [&json!("assertion: clean"), &json!(1), &json!(1)]
    );
}

#[test]
fn the_last_ruling_of_a_file_stands_and_a_misnamed_column_is_refused() {
    let home = Home::new();
    let rows = ["wrong,amy,a.rs:1", "confirmed,cy,a.rs:2", "wrong,amy,a.rs:1"]
        .map(|end| format!("a,s,v1,bob,{end}\n"))
        .concat();
    home.write("f.csv", format!("rule,subject,rubric,author,verdict,ruled_by,because\n{rows}"));
    assert!(home.error("findings import f.csv").contains("no column `ruling`"));
    home.write("f.csv", format!("rule,subject,rubric,author,ruling,ruled_by,because\n{rows}"));
    assert_eq!([0; 2].map(|_| home.json("findings import f.csv")["rulings_added"].clone()), [3, 0]);
    assert_eq!(home.json("findings")[0]["ruling"], "wrong");
}
