//! `changes` and `backtest`.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::support::{Home, Script};

#[test]
fn changes_and_findings_name_the_same_onset_and_cause() {
    let home = Home::with_history(30, 6);
    let (change, finding) = (&home.json("changes")[0], &home.json("check")["findings"][0]);
    assert_eq!([&change["onset_session"], &finding["onset_session"]], ["app-030", "app-030"]);
    assert_eq!(change["causes"], finding["causes"]);
    let cause = &change["causes"][0];
    assert_eq!([&cause["kind"], &cause["from"], &cause["to"]], ["model", "model-a", "model-b"]);
    assert_eq!(
        [&change["before"]["read_before_edit"], &change["after"]["read_before_edit"]],
        [1.0, 0.25]
    );
    insta::assert_snapshot!(home.ok("changes"));
    assert_eq!(Home::with_history(30, 0).json("changes"), json!([]));
}

#[test]
fn an_edit_of_the_instruction_files_is_a_cause() {
    let home = Home::new();
    for (numbers, careless) in [(0..30, false), (30..36, true)] {
        let path = home.write("app/AGENTS.md", format!("Careless: {careless}"));
        File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1)).unwrap();
        for number in numbers {
            let text = Script { project: "app", number, careless, start: None }.text();
            let text = text.replace("/repo/app", home.path("app").to_str().unwrap());
            home.write(&format!("logs/{number}.jsonl"), text.replace("model-b", "model-a"));
        }
        home.ok("ingest logs");
    }
    let causes = &home.json("changes")[0]["causes"];
    assert_eq!((causes.as_array().unwrap().len(), &causes[0]["kind"]), (1, &json!("instructions")));
}

#[test]
fn a_backtest_is_repeatable_and_catches_a_large_decline_but_not_a_tiny_one() {
    let home = Home::with_history(32, 0);
    let test = |more: &str| home.json(&format!("backtest --shuffles 10 {more}"))[0].clone();
    let (large, tiny) = (test(""), test("--decline cost_per_call=+5%"));
    assert_eq!(large, test(""));
    assert_eq!([&large["caught"]["by_third"], &tiny["caught"]["by_tenth"]], [1.0, 0.0]);
    assert_eq!(large["false_alarms"], json!({"per_1000": 0.0, "count": 0, "sessions": 240}));
    // The cost is constant, so σ is its floor of 0.1, and 2σ is 22% more.
    let cost =
        large["metrics"].as_array().unwrap().iter().find(|it| it["metric"] == "cost_per_call");
    let visible = cost.unwrap()["visible"].as_f64().unwrap() / 0.02;
    assert!((1.2..1.3).contains(&visible), "{visible}");
    insta::assert_snapshot!(home.ok("backtest --shuffles 10"));
}

#[test]
fn a_backtest_says_what_it_lacks() {
    let home = Home::with_history(25, 0);
    let done = home.run("backtest");
    assert!(done.code == 3 && done.out.contains("needs 5 more healthy sessions"), "{done:?}");
    assert!(home.error("backtest --decline cost_usd=double").contains("METRIC=-50%"));
}
