//! `preflight`, with the real cargo and with shell lines.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Home;

/// The exit code, and each step as `NAME RESULT`.
fn check(home: &Home, options: &str) -> (i32, String) {
    let done = home.run(&format!("preflight check --format json {options}"));
    let report: Value = serde_json::from_str(&done.out).unwrap_or_else(|_| panic!("{done:?}"));
    let step = |it: &Value| format!("{} {}", it["name"], it["result"]).replace('"', "");
    (done.code, report["steps"].as_array().unwrap().iter().map(step).collect::<Vec<_>>().join(", "))
}

/// A crate, and a step that runs the toolchain's own cargo on it, as rustup's stand-in would need the real home.
fn with_cargo(arguments: &str, source: &str) -> Home {
    let home = Home::new();
    let sysroot = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"))
        .args(["--print", "sysroot"])
        .output()
        .unwrap()
        .stdout;
    let path = format!("{}/bin:/usr/bin:/bin", String::from_utf8(sysroot).unwrap().trim());
    home.write(
        "Cargo.toml",
        "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]",
    );
    home.write("src/lib.rs", source);
    home.write("driftgate.toml", format!("[[preflight]]\nname = 'cargo'\ncommand = 'export PATH=\"{path}\"; cargo {arguments} --offline'"));
    home
}

#[test]
fn cargo_fails_only_on_an_error_that_was_not_there() {
    const OLD: &str = "pub fn old() -> u8 { \"a\" }\n";
    for arguments in [
        "check",
        "check --message-format short --all-targets",
        "check --message-format json --color always",
    ] {
        let home = with_cargo(arguments, OLD);
        assert_eq!(check(&home, "").0, 1);
        assert_eq!(home.json("preflight snapshot")["steps"][0]["known_errors"], 1, "{arguments}");
        home.write("src/lib.rs", format!("fn unused() {{}}\n\n\n{OLD}"));
        assert_eq!(check(&home, ""), (0, "cargo pass".to_owned()), "{arguments}");

        home.write("src/lib.rs", format!("pub fn new() -> u8 {{ \"b\" }}\n\n{OLD}"));
        let step = &home.json("preflight check")["steps"][0];
        let [error] = &step["new_errors"].as_array().unwrap()[..] else { panic!("{step}") };
        assert_eq!(
            [&step["result"], &error["file"], &error["line"]],
            [&json!("fail"), &json!("src/lib.rs"), &json!(1)]
        );

        home.write("src/lib.rs", OLD);
        home.write("Cargo.toml", "[package");
        assert_eq!(check(&home, "").0, 1);
    }
}

#[test]
fn cargo_test_fails_only_on_a_test_that_did_not_fail_before() {
    let source = |second| {
        format!(
            "#[test] fn old() {{ panic!(\"{second}\") }}\n#[test] fn other() {{ assert_eq!(1, {second}) }}"
        )
    };
    let stopping = with_cargo("test", &source(1));
    stopping.ok("preflight snapshot");
    let done = stopping.run("preflight check");
    assert!(done.code == 3 && done.out.contains("--no-fail-fast"), "{done:?}");

    let home = with_cargo("test --no-fail-fast", &source(1));
    home.ok("preflight snapshot");
    home.write("src/lib.rs", format!("\n\n{}", source(1)));
    assert_eq!(check(&home, "").0, 0);
    home.write("src/lib.rs", source(2));
    assert_eq!(
        home.json("preflight check")["steps"][0]["new_errors"],
        json!([{"file": null, "line": null, "message": "the test other failed"}])
    );
}

#[test]
fn a_command_that_could_not_run_is_never_a_pass() {
    let home = Home::new();
    home.write("driftgate.toml", "[[preflight]]\nname = 's'\ncommand = '. ./step'\ntimeout = '2s'");
    home.write("step", "echo a.c:1: old; exit 1");
    home.ok("preflight snapshot");
    for step in [
        "./missing",
        "sleep 600",
        "kill -9 $$",
        "echo out of memory; exit 1",
        "echo a.c:1: old; exit 2",
        "echo Ran 0 tests in 0.000s",
    ] {
        home.write("step", step);
        assert_eq!(check(&home, ""), (3, "s undecided".to_owned()), "{step}");
    }
    home.write("step", "./missing");
    assert!(home.error("preflight snapshot").contains("could not start"));
    home.write("step", "echo a.c:9: old; exit 1");
    assert_eq!(check(&home, "").0, 0);
    home.write("driftgate.toml", "[[preflight]]\nname = 's'\ncommand = 'true'");
    assert!(home.run("preflight check").out.contains("changed or removed since the snapshot"));
}

#[test]
fn the_cheapest_step_runs_first_and_a_renamed_file_keeps_its_errors() {
    let home = Home::new();
    home.write("driftgate.toml", "preflight = [{ name = 'command', command = 'true' }, { name = 'search', pattern = 'TODO' }]");
    home.write("a.txt", "TODO one\n");
    home.write(".gitignore", "built");
    home.ok("preflight snapshot");
    std::fs::rename(home.path("a.txt"), home.path("b.txt")).unwrap();
    home.write("built/c.txt", "TODO two\n");
    assert_eq!(check(&home, ""), (0, "search pass, command pass".to_owned()));
    home.write("c.txt", "TODO one\nTODO two\n");
    assert_eq!(check(&home, ""), (1, "search fail, command skipped".to_owned()));
    assert_eq!(check(&home, "--all").1, "search fail, command pass");
}

#[test]
fn a_junit_report_counts_only_if_the_command_has_just_written_it() {
    let home = Home::new();
    home.write(
        "driftgate.toml",
        "preflight = [{ name = 't', command = '. ./step', junit = 'r.xml' }]",
    );
    let failing = |name| {
        format!(
            "echo '<testsuite><testcase name=\"{name}\"><failure/></testcase></testsuite>' > r.xml"
        )
    };
    home.write("step", failing("old"));
    home.ok("preflight snapshot");
    for (step, code) in [(failing("old"), 0), ("true".to_owned(), 3), (failing("new"), 1)] {
        home.write("step", step);
        assert_eq!(check(&home, "").0, code);
    }
}

#[test]
fn a_test_that_is_gone_or_skipped_fails_the_check() {
    const ONE: &str = "#[test]\nfn one() {}\n";
    const TWO: &str = "#[test]\nfn two() {}\n";
    let home = with_cargo("test --no-fail-fast", &format!("{ONE}{TWO}"));
    home.ok("preflight snapshot");
    for (source, expected) in [
        (format!("{TWO}{}", ONE.replace("one", "renamed")), None),
        (ONE.to_owned(), Some("has lost 1 test")),
        (format!("{ONE}#[ignore]\n{TWO}"), Some("skips 1 test more")),
        (format!("{ONE}#[cfg(any())]\n{TWO}"), Some("2 tests ran in the snapshot, and 1 now")),
    ] {
        home.write("src/lib.rs", source);
        let done = home.run("preflight check");
        assert_eq!(done.code, i32::from(expected.is_some()), "{done:?}");
        assert!(done.out.contains(expected.unwrap_or_default()), "{done:?}");
    }
}
