//! `status`: one line, and exit code 0 on any verdict.

use driftgate_model::Time;

use crate::support::{Home, Script, now};

#[test]
fn an_empty_store_is_said_to_be_empty_and_is_not_created() {
    let home = Home::new();
    assert_eq!(home.ok("status"), "driftgate: no sessions here · $0.00 today\n");
    assert_eq!(home.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn it_names_what_got_worse_and_counts_only_today_s_spend() {
    let home = Home::new();
    home.configure("gate.budget.daily_cost_usd = 20");
    let midnight = now().0 - now().0 % 86_400_000;
    for number in 0..36 {
        let start = Some(Time(midnight - 6 * 3_600_000 * i64::from(36 - number)));
        let script = Script { project: "app", number, careless: number >= 32, start };
        home.write(&format!("logs/{number}.jsonl"), script.text());
    }
    let today = Script { project: "web", start: Some(Time(midnight)), ..Script::default() };
    home.write("logs/today.jsonl", today.text());
    home.ok("ingest logs");
    let line = home.ok("status");
    assert!(line.starts_with("driftgate: DEGRADED in read_"), "{line}");
    assert!(line.contains(" · $0.36 of $20.00 today") && line.lines().count() == 1, "{line}");
    let status = home.json("status");
    assert_eq!((&status["verdict"], &status["today"]["sessions"]), (&"degraded".into(), &1.into()));
}

#[test]
fn a_session_from_yesterday_with_no_price_leaves_today_s_cost_unknown() {
    let home = Home::new();
    let start = Some(Time(now().0 - now().0 % 86_400_000 - 21_000));
    let log = Script { project: "app", start, ..Script::default() }.text();
    home.write("log.jsonl", log.replace(r#""total":0.02"#, r#""total":0"#));
    home.ok("ingest log.jsonl");
    assert!(home.ok("status").ends_with(" · today's cost is unknown\n"));
}
