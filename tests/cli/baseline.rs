//! `baseline`, `check --baseline`, and judging that is taken up from a checkpoint.

use driftgate_model::Time;
use serde_json::{Value, json};

use crate::support::{Home, Script};

fn write(home: &Home, number: u32, careless: bool) -> String {
    let name = format!("logs/app/{number}.jsonl");
    home.write(&name, Script { project: "app", number, careless, start: None }.text());
    name
}

#[test]
fn jobs_with_no_history_judge_against_a_file_and_three_in_a_row_works_across_them() {
    let file = Home::with_history(30, 4).ok("baseline export");
    assert!(file.len() < 20_000 && !file.contains("src/") && !file.contains("app-0"), "{file}");
    let codes = |careless| {
        let job = Home::new();
        job.write("baseline.json", &file);
        [100, 101, 102].map(|number| {
            job.run(&format!("check {} --baseline baseline.json", write(&job, number, careless)))
                .code
        })
    };
    assert_eq!((codes(false), codes(true)), ([3, 3, 0], [3, 3, 1]));
}

#[test]
fn a_file_of_format_1_is_read() {
    let home = Home::new();
    let session = |id| json!({"id": format!("{id:016x}"), "metrics": {"tool_calls": [19], "read_before_edit": [4, 4]}});
    let pin = json!({
        "cohort": {"agent": "pi", "project": "app", "labels": {}},
        "from": "2026-01-01T00:00:00Z", "until": "2026-01-09T00:00:00Z",
        "sessions": (0..20).map(session).collect::<Vec<_>>(),
    });
    home.write(
        "baseline.json",
        format!("\u{feff}{}\r\n", json!({"driftgate_baseline": 1, "cohorts": [pin]})),
    );
    home.write_history("app", 0, 3);
    let report = home.json("check logs --baseline baseline.json");
    assert_eq!(report["findings"][0]["metrics"], json!(["read_before_edit"]));
}

#[test]
fn a_file_that_does_not_fit_is_an_error_that_says_why() {
    let home = Home::with_history(30, 0);
    let file = home.ok("baseline export");
    for (text, cause) in [
        (file.replace("\"app\"", "\"shop\""), "has no baseline for pi in app"),
        (file.replace("baseline\":1", "baseline\":2"), "upgrade driftgate"),
        (file[..file.len() / 2].to_owned(), "not a baseline file"),
        ("[]".to_owned(), "not a baseline file"),
        (file.replace("[19.0]", "[-19.0]"), "a negative tool_calls"),
        (json!({"driftgate_baseline": 1, "cohorts": []}).to_string(), "holds no baseline"),
    ] {
        home.write("baseline.json", text);
        let error = home.error("check --baseline baseline.json");
        assert!(error.contains(cause) && error.contains("baseline.json"), "{error}");
    }
    assert!(Home::with_history(5, 0).error("baseline export").contains("takes 8 healthy sessions"));
}

#[test]
fn a_pin_holds_until_it_is_lifted() {
    let home = Home::with_history(40, 0);
    home.ok("baseline pin --until 2026-03-06");
    assert_eq!(home.json("baseline show")[0]["pinned"]["sessions"], 24);
    assert_eq!(home.json("check")["cohorts"][0]["pinned"], true);
    home.ok("baseline unpin");
    assert_eq!(home.json("baseline show")[0]["pinned"], Value::Null);
}

#[test]
fn an_accepted_level_passes_and_survives_a_backfill() {
    let home = Home::new();
    (5..34).for_each(|number| drop(write(&home, number, number >= 30)));
    assert_eq!(home.run("check logs").code, 1);
    assert!(home.error("baseline accept ffff").contains("no active finding"));
    home.ok("baseline accept --reason cheaper");
    home.ok("check");
    home.write_history("app", 30, 10);
    home.ok("check logs");
    let findings = home.json("findings");
    assert!(findings.as_array().unwrap().iter().all(|finding| finding["state"] == "accepted"));
    insta::assert_snapshot!(
        home.ok("baseline show")
            .lines()
            .filter(|line| !line.contains("accepted on"))
            .collect::<Vec<_>>()
            .join("\n")
    );
}

#[test]
fn a_history_judged_in_parts_and_out_of_order_gives_the_findings_of_a_whole_one() {
    let (whole, parts) = (Home::new(), Home::new());
    let is_careless =
        |number| (60..66).contains(&number) || (95..140).contains(&number) || number >= 196;
    for part in [0..40, 70..110, 40..70, 110..150, 150..151, 151..200] {
        for number in part {
            write(&whole, number, is_careless(number));
            write(&parts, number, is_careless(number));
        }
        parts.ok("ingest logs");
        parts.run("check");
    }
    whole.ok("ingest logs");
    // A filter makes it judge from the start.
    let findings = whole.json("findings --model *");
    assert_eq!(
        findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["detector"] == "sigma")
            .count(),
        3
    );
    assert_eq!(parts.json("findings"), findings);
    assert_eq!(
        parts.json("check")["cohorts"][0]["metrics"],
        whole.json("check --model *")["cohorts"][0]["metrics"]
    );
}

#[test]
fn a_pin_keeps_past_findings_and_the_verdict() {
    let home = Home::with_history(30, 3);
    (33..40).for_each(|number| drop(write(&home, number, false)));
    home.ok("check logs");
    let findings = home.json("findings");
    home.ok("baseline pin");
    home.ok("check");
    assert_eq!(home.json("findings"), findings);
}

#[test]
fn a_newer_file_does_not_judge_a_cached_stores_older_sessions_and_its_findings_can_be_accepted() {
    let job = Home::with_history(0, 4);
    job.write("baseline.json", Home::with_history(30, 0).ok("baseline export"));
    let check = |number, careless| {
        job.run(&format!("check {} --baseline baseline.json", write(&job, number, careless)))
    };
    assert_eq!([check(100, false).code, check(101, true).code, check(102, true).code], [0; 3]);
    let hint = check(103, true).out;
    job.ok(hint[hint.find("baseline accept").unwrap()..].lines().next().unwrap());
    assert_eq!(check(104, true).code, 0);
}

#[test]
fn a_history_too_long_to_hold_at_once_is_judged_in_pages_and_then_from_its_checkpoint() {
    let home = Home::new();
    for number in 0..5022 {
        let start = Some(Time(1_700_000_000_000 + 3_600_000 * i64::from(number)));
        let script = Script { project: "app", number, careless: number >= 5010, start };
        home.write(&format!("logs/{number}.jsonl"), script.text());
    }
    home.ok("ingest logs");
    home.configure("[sigma]\nthreshold = 2.1");
    let (in_pages, resumed) = (home.json("findings"), home.json("findings"));
    assert_eq!((in_pages.as_array().unwrap().len(), &in_pages), (1, &resumed));
    assert_eq!(in_pages[0]["sessions"].as_array().unwrap().len(), 12);
    let changes = home.json("changes");
    assert_eq!(changes.as_array().unwrap().len(), 1);
    assert_eq!(changes[0]["onset_session"], in_pages[0]["onset_session"]);
}
