use std::process::Stdio;

use driftgate_model::Time;
use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Home, Script, ageless, now};

#[test]
fn a_degraded_agent_exits_1_and_is_explained() {
    let done = Home::with_history(25, 4).run("check");
    assert_eq!(done.code, 1);
    assert_snapshot!(ageless(&done.out));
}

#[test]
fn two_bad_sessions_pass_with_a_note() {
    assert_snapshot!(ageless(&Home::with_history(25, 2).ok("check")));
}

#[test]
fn too_little_history_is_undecided_and_says_how_much_more_it_needs() {
    let home = Home::with_history(4, 0);
    let done = home.run("check");
    assert_eq!(done.code, 3);
    assert!(done.out.contains("Needs 7 more sessions"), "{}", done.out);
    assert_eq!(home.run("check --allow-insufficient").code, 0);
    home.write_history("app", 10, 0);
    assert_eq!(home.run("check logs").code, 3);
    home.write_history("app", 11, 0);
    assert_eq!(home.run("check logs").code, 0);
}

#[test]
fn a_new_project_borrows_its_baseline_from_the_same_user_alone() {
    let verdict = |user: &str, careless: bool| {
        let home = Home::new();
        home.write_history("app", 25, 0);
        home.ok("ingest logs --label user=one");
        for number in 25..28 {
            let session = Script { project: "new", number, careless, ..Script::default() };
            home.write(&format!("new/{number}.jsonl"), session.text());
        }
        home.ok(&format!("ingest new --label user={user}"));
        home.json("check --project new")["verdict"].clone()
    };
    assert_eq!(verdict("one", false), "pass");
    assert_eq!(verdict("one", true), "degraded");
    assert_eq!(verdict("two", true), "undecided");
}

#[test]
fn finding_no_session_is_an_error_even_when_too_few_are_allowed() {
    let home = Home::new();
    assert!(home.error("check --allow-insufficient").contains("run `driftgate ingest`"));
    assert!(!home.path(".local").exists());
    let home = Home::with_history(1, 0);
    assert!(home.error("check --project ap").contains("its projects are app"));
}

#[test]
fn the_json_has_the_verdict_the_cohorts_and_the_findings() {
    let home = Home::with_history(25, 3);
    let report = home.json("check");
    assert_eq!(
        (&report["verdict"], &report["cohorts"][0]["project"]),
        (&json!("degraded"), &json!("app"))
    );
    let (finding, listed) = (&report["findings"][0], home.json("findings"));
    finding
        .as_object()
        .unwrap()
        .iter()
        .filter(|(name, _)| *name != "explanation")
        .for_each(|(name, value)| assert_eq!(*value, listed[0][name]));
    let fields = ["detector", "severity", "state", "flagged_session", "sessions", "ruling"]
        .map(|field| finding[field].clone());
    assert_eq!(
        json!(fields),
        json!(["sigma", "block", "active", "app-027", ["app-025", "app-026", "app-027"], null])
    );
}

#[test]
fn a_recovered_finding_is_listed_but_no_longer_blocks() {
    let home = Home::with_history(25, 3);
    let id = home.json("findings")[0]["id"].clone();
    for number in 28..31 {
        home.write(
            &format!("more/{number}"),
            Script { project: "app", number, ..Script::default() }.text(),
        );
    }
    home.ok("check more");
    assert_eq!((&home.json("findings")[0]["id"], home.json("findings --active")), (&id, json!([])));
    assert_snapshot!(home.ok("findings"));
    assert_eq!(home.run("check --until 2026-03-07").code, 1);
}

#[test]
fn inside_a_project_only_that_project_is_judged() {
    let home = Home::with_history(25, 3);
    home.write_history("web", 25, 0);
    home.ok("ingest logs");
    home.write("checkout/.git/config", "[remote \"origin\"]\nurl = git@host.example:org/web.git\n");
    let inside =
        |arguments| home.finish(home.command(arguments).current_dir(home.path("checkout"))).code;
    assert_eq!(
        [
            inside("check"),
            inside("check --all"),
            home.run("check").code,
            home.run("check logs/web").code
        ],
        [0, 1, 1, 0]
    );
}

#[test]
fn a_cohort_that_went_quiet_long_ago_is_left_out() {
    let home = Home::with_history(25, 3);
    home.write("late", Script { project: "web", number: 400, ..Script::default() }.text());
    home.ok("ingest late");
    assert_eq!(
        ["check", "check --project app", "check --since 2026-03-07"]
            .map(|arguments| home.finish(&mut home.command_as_typed(arguments)).code),
        [3, 1, 1]
    );
}

#[test]
fn a_fresh_session_waits_until_it_is_idle_or_named() {
    let home = Home::with_history(25, 2);
    let start = Some(Time(Time::from(jiff::Timestamp::now()).0 - 60_000));
    home.write("fresh", Script { project: "app", number: 27, careless: true, start }.text());
    home.ok("ingest fresh");
    assert!(home.ok("check").contains("1 perhaps still running"));
    assert_eq!([home.run("check fresh").code, home.run("check").code], [1, 1]);
}

#[test]
fn stale_data_is_undecided() {
    let home = Home::with_history(25, 0);
    assert_eq!(
        [home.run("check --max-age 2d").code, home.run("check --max-age 5000w").code],
        [3, 0]
    );
}

#[test]
fn data_that_is_all_old_is_no_pass_and_one_stale_cohort_counts_with_max_age() {
    let home = Home::with_history(25, 0);
    let code = |arguments| home.finish(&mut home.command_as_typed(arguments)).code;
    assert_eq!(
        ["check", "check logs", "check --until 2026-03-20", "check --until 2026-03-22"].map(code),
        [3, 3, 0, 3]
    );
    for number in 60..85 {
        let script = Script { project: "web", number, ..Script::default() };
        home.write(&format!("web/{number}"), script.text());
    }
    home.ok("ingest web");
    assert_eq!(
        ["check --until 2026-03-22", "check --until 2026-03-22 --max-age 2d"].map(code),
        [0, 3]
    );
    let old = Home::with_history(25, 3);
    assert_eq!(old.finish(&mut old.command_as_typed("check")).code, 1);
}

#[test]
fn a_pass_names_every_undecided_cohort() {
    let home = Home::with_history(25, 0);
    (0..8).for_each(|number| home.write_history(&format!("young{number}"), 1, 0));
    home.ok("ingest logs");
    for format in ["table", "junit", "markdown", "github"] {
        let out = home.ok(&format!("check --format {format}"));
        assert!((0..8).all(|number| out.contains(&format!("young{number}"))), "{out}");
    }
}

#[test]
fn a_job_fails_only_for_an_incident_that_its_own_sessions_show() {
    let home = Home::with_history(25, 3);
    let job = |number, careless| {
        home.write(
            &format!("job{number}"),
            Script { project: "app", number, careless, start: None }.text(),
        );
        home.run(&format!("check job{number}"))
    };
    let fixed = job(28, false);
    assert!(fixed.code == 0 && fixed.out.contains("is still active"), "{fixed:?}");
    assert_eq!(job(29, true).code, 1);
    let codes = ["check", "check logs/app/3.jsonl", "check logs job28"].map(|it| home.run(it).code);
    assert_eq!(codes, [1, 0, 1]);
}

#[test]
fn one_run_far_past_its_limits_is_warned_of_at_once() {
    let home = Home::with_history(25, 1);
    let report = home.json("check logs/app/25.jsonl");
    let finding = &report["findings"][0];
    assert_eq!(
        [&report["verdict"], &finding["detector"], &finding["severity"]],
        ["pass", "outlier", "warn"]
    );
    assert!(
        home.ok("check logs/app/25.jsonl").contains("read_before_edit is 25% and usually 100%")
    );
    assert_eq!(home.json("check logs/app/24.jsonl")["findings"], json!([]));
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code() {
    let home = Home::with_history(25, 3);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let done = home.finish(home.command("check").stdout(Stdio::from(writer)));
    assert_eq!((done.code, done.err.as_str()), (1, ""));
}

#[test]
fn no_flag_turns_a_degraded_agent_into_a_pass() {
    assert_eq!(Home::with_history(25, 3).run("check --max-age 1d --allow-insufficient").code, 1);
}

#[test]
fn named_sessions_are_judged_for_themselves() {
    let home = Home::with_history(25, 3);
    let session = |number| Script { project: "app", number, ..Script::default() }.text();
    (28..31).for_each(|number| drop(home.write(&format!("logs/later/{number}"), session(number))));
    home.write("tiny", session(31).lines().take(4).collect::<Vec<_>>().join("\n"));
    assert_eq!(
        ["check logs", "check logs/app/26.jsonl", "check tiny"]
            .map(|arguments| home.run(arguments).code),
        [0, 1, 3]
    );
}

#[test]
fn a_repository_with_no_sessions_does_not_pass_on_anothers() {
    let home = Home::with_history(25, 0);
    home.write("new/.git/config", "");
    let done = home.finish(home.command("check").current_dir(home.path("new")));
    assert!(done.code == 2 && done.err.contains("no session of this repository, new"), "{done:?}");
}

#[test]
fn a_metric_that_has_become_unknown_is_named_and_not_shown_as_current() {
    let home = Home::with_history(25, 0);
    for number in 25..28 {
        let session = Script { project: "app", number, ..Script::default() }.text();
        home.write(&format!("logs/{number}"), session.replace(r#""total":0.02"#, r#""total":0"#));
    }
    let out = home.ok("check logs");
    assert!(
        out.contains(
            "Not judged: cost_usd is unknown in the last 3 sessions: no price for model-a"
        ) && !out.contains('$'),
        "{out}"
    );
}

#[test]
fn a_session_that_is_not_judged_makes_no_old_pass_fresh() {
    let home = Home::with_history(25, 0);
    let start = Some(Time(now().0 - 3_600_000));
    let fresh = |project| Script { project, number: 30, start, ..Script::default() }.text();
    home.write(
        "logs/prompt",
        fresh("app").lines().take(2).map(|it| format!("{it}\n")).collect::<String>(),
    );
    home.write("logs/young", fresh("young"));
    home.ok("ingest logs/prompt logs/young");
    assert_eq!(home.finish(&mut home.command_as_typed("check --all")).code, 3);
}

#[test]
fn a_max_age_also_sees_a_cohort_that_died_long_ago() {
    let home = Home::with_history(25, 0);
    for number in 0..25 {
        let start = Some(Time(now().0 - 3_600_000 * i64::from(26 - number)));
        let script = Script { project: "live", number, start, ..Script::default() };
        home.write(&format!("logs/live/{number}.jsonl"), script.text());
    }
    home.ok("ingest logs");
    let code = |arguments| home.finish(&mut home.command_as_typed(arguments)).code;
    let codes = ["check", "check --max-age 36h", "check --max-age 36h --since 7d"].map(code);
    assert_eq!(codes, [0, 3, 0]);
}
