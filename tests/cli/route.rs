//! `route`: each reason, its limits, and the record.

use std::process::Command;

use serde_json::{Value, json};

use crate::ledger::{dismiss, rule};
use crate::support::Home;

const SOUND: &str = "--cost 20 --confidence 0.7 --interval=0.01,0.2";

fn reasons(home: &Home, arguments: &str) -> String {
    let done = home.finish(
        home.command(&format!("route --format json {arguments}"))
            .env("PATH", std::env::var_os("PATH").unwrap()),
    );
    let routed: Value = serde_json::from_str(&done.out).unwrap_or_else(|_| panic!("{done:?}"));
    let rules: Vec<&str> = routed["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|reason| reason["rule"].as_str().unwrap())
        .collect();
    assert_eq!(
        (done.code, routed["route"].as_str().unwrap()),
        if rules.is_empty() { (0, "auto") } else { (3, "human") }
    );
    rules.join(" ")
}

#[test]
fn every_reason_that_applies() {
    let home = Home::new();
    for (arguments, expected) in [
        (format!("{SOUND} --changed src/author.rs docs/tokens.md"), ""),
        (format!(r"{SOUND} --changed db\Migrations\1.sql"), "high-risk-file"),
        (
            format!("{SOUND} --changed a/../src/auth/x.rs .github/workflows/a.yml"),
            "high-risk-file security-sensitive",
        ),
        (
            "--changed a --cost 20.01 --confidence 0.69 --interval=0,0.2".to_owned(),
            "over-budget low-confidence ambiguous-benchmark",
        ),
        ("--changed a --cost 0 --confidence 1 --interval -0.2,0".to_owned(), "ambiguous-benchmark"),
        (
            "--changed a --cost 0 --interval=-0.2,-0.1".to_owned(),
            "missing-evidence benchmark-regression",
        ),
        (format!("{SOUND} --changed a --task unheard-of"), "missing-evidence"),
        (SOUND.to_owned(), "missing-evidence"),
    ] {
        assert_eq!(reasons(&home, &arguments), expected, "{arguments}");
    }
    for (arguments, cause) in [
        ("--cost -1", "the cost"),
        ("--cost NaN", "the cost"),
        ("--confidence 70", "the confidence"),
        ("--interval=2,1", "the lower first"),
    ] {
        assert!(home.error(&format!("route {arguments}")).contains(cause));
    }
    assert_eq!(home.json("route --history").as_array().unwrap().len(), 8);
}

#[test]
fn the_interval_can_come_from_two_arms() {
    let home = Home::new();
    home.write(
        "r.csv",
        format!(
            "arm,case,passed\n{}",
            (0..12).map(|case| format!("a,{case},0\nb,{case},1\n")).collect::<String>()
        ),
    );
    home.ok("outcomes import r.csv");
    assert_eq!(
        ["a b", "b a"].map(|arms| reasons(
            &home,
            &format!("--changed a --cost 1 --confidence 1 --compare {arms}")
        )),
        ["", "benchmark-regression"]
    );
}

#[test]
fn a_repository_can_only_tighten_the_policy_which_is_recorded() {
    let home = Home::new();
    home.configure("[route]\nmax_cost_usd = 5\nhigh_risk = ['/core']");
    home.write(
        "driftgate.toml",
        "[route]\nmax_cost_usd = 50\nmin_confidence = 0.9\nhigh_risk = ['*.sql']",
    );
    assert_eq!(
        reasons(&home, &format!("{SOUND} --changed a/core/b migrations/c")),
        "over-budget low-confidence"
    );
    let policy = &home.json("route --history")[0]["policy"];
    assert_eq!(
        [&policy["max_cost_usd"], &policy["high_risk"]],
        [&json!(5.0), &json!(["/core", "*.sql"])]
    );
}

#[test]
fn a_tasks_drift_and_findings() {
    let home = Home::with_history(30, 4);
    home.ok("ingest logs/app/33.jsonl --label task=t");
    let now = || reasons(&home, &format!("{SOUND} --changed a --task t"));
    assert_eq!(now(), "active-drift");
    home.json("findings")
        .as_array()
        .unwrap()
        .iter()
        .for_each(|finding| dismiss(&home, &finding["id"]));
    home.write("f.csv", "rule,subject,rubric,author\nr,t,v,a\nr,other,v,a");
    let id = &home.json("findings import f.csv")["ids"][0];
    assert_eq!(now(), "open-finding");
    rule(&home, id, "confirmed", "lead", "a.rs:1");
    home.ok(&format!("findings account {} fixed --because done", id.as_str().unwrap()));
    assert_eq!(now(), "confirmed-finding");
    rule(&home, id, "confirmed", "lead", "still there at a.rs:2");
    assert_eq!(now(), "confirmed-finding");
    home.ok(&format!(
        "findings rule {} confirmed --fixed --by lead --because a.rs:2",
        id.as_str().unwrap()
    ));
    assert_eq!(now(), "");
}

#[test]
fn a_diff_has_moved_and_untracked_files_and_preflight_must_be_for_these_files() {
    let home = Home::new();
    let shell = |line: &str| {
        let mut shell = Command::new("/bin/sh");
        let line = format!(
            "PATH=\"$PATH:{}\"; {line}",
            env!("CARGO_BIN_EXE_driftgate").trim_end_matches("driftgate")
        );
        shell.args(["-c", &line]).current_dir(home.path("")).env_clear().env("HOME", home.path(""));
        home.finish(shell.env("PATH", std::env::var_os("PATH").unwrap()));
    };
    let commit = "git add auth* a.txt driftgate.toml; git -c user.name=a -c user.email=a@example.com commit -m a";
    home.write("driftgate.toml", "preflight = [{ name = 's', command = 'test ! -e broken' }]");
    shell(&format!(
        "git init; echo 1 > auth.rs; touch a.txt; {commit}; driftgate preflight check --task t"
    ));
    let now = |options: &str| reasons(&home, &format!("{SOUND} {options}"));
    assert_eq!(now("--diff HEAD --task t"), "missing-evidence");
    assert_eq!(now("--diff HEAD --changed a.txt --task t"), "");
    shell("git mv auth.rs b.rs; touch main.tf");
    assert_eq!(now("--diff HEAD --task t"), "high-risk-file security-sensitive failed-preflight");
    shell(&format!("driftgate preflight check; {commit}"));
    assert_eq!(now("--changed a.txt --task t"), "");
    shell("touch broken; driftgate preflight check --task t");
    assert_eq!(now("--changed a.txt --task t"), "failed-preflight");
}

#[test]
fn a_risky_path_is_found_however_it_is_written() {
    let home = Home::new();
    for changed in [
        "a.md migrations/1.sql",
        "a.md,migrations/1.sql",
        r#""migrations/caf\303\251.sql""#,
        "src/UserAuth.ts",
    ] {
        assert_eq!(
            home.finish(home.command(&format!("route {SOUND} --changed")).arg(changed)).code,
            3,
            "{changed}"
        );
    }
    assert_eq!(reasons(&home, &format!("{SOUND} --changed src/Author.ts")), "");
}

#[test]
fn the_judges_must_have_seen_these_files_whatever_their_attributes_say() {
    let home = Home::new();
    let with_path =
        |command: &mut Command| home.finish(command.env("PATH", std::env::var_os("PATH").unwrap()));
    home.write(
        "driftgate.toml",
        "judges = [{ name = 'j', command = 'grep -q swallow && echo 0.99 || echo 0' }]",
    );
    home.write(
        "pack.toml",
        "questions = [{ name = 'q', question = 'Bad?', guidance = '', threshold = 0.5 }]",
    );
    home.write(".gitignore", ".local");
    let script = "git init; git add .; git -c user.name=a -c user.email=a@example.com commit -m a";
    with_path(
        Command::new("/bin/sh")
            .args(["-c", script])
            .current_dir(home.path(""))
            .env_clear()
            .env("HOME", home.path("")),
    );
    let judge = |options: &str| {
        with_path(&mut home.command(&format!("judge --pack pack.toml {options}"))).code
    };
    let routed =
        || with_path(&mut home.command(&format!("route {SOUND} --diff HEAD --task t"))).out;
    home.write("a.sh", "true");
    assert!(routed().contains("The judges have not been asked."));
    assert_eq!((judge("--task t"), &*routed()), (0, "Route: AUTO\n"));
    home.write("a.sh", "swallow");
    home.write(".gitattributes", "*.sh -diff");
    assert!(routed().contains("Files have changed since the judges saw them."));
    assert!(judge("") == 1 && routed().contains("open-finding"));
}
