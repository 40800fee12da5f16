//! `suite run`: the example with its scripted agent, and suites of shell lines.

mod changes;
mod outages;
mod paired;
mod workflow;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::support::Home;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/suite");

fn command(home: &Home, arguments: &str) -> Command {
    let mut command = home.command(&format!("suite run --format json {arguments}"));
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// The exit code, each reason as `RULE: MESSAGE`, and the whole report.
fn finish(home: &Home, command: &mut Command) -> (i32, Vec<String>, Value) {
    let done = home.finish(command);
    let report: Value = serde_json::from_str(&done.out).unwrap_or_else(|_| panic!("{done:?}"));
    let reason = |it: &Value| ["rule", "message"].map(|key| it[key].as_str().unwrap()).join(": ");
    (done.code, report["reasons"].as_array().unwrap().iter().map(reason).collect(), report)
}

/// The exit code, and the rules of all reasons but the one that agents with no hooks always get.
fn rules(home: &Home, command: &mut Command) -> String {
    let (code, reasons, _) = finish(home, command);
    let rules = reasons.iter().map(|reason| reason.split(':').next().unwrap().to_owned());
    let words = [code.to_string()].into_iter().chain(rules.filter(|rule| rule != "no-session"));
    words.collect::<Vec<_>>().join(" ")
}

fn tasks(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    names.into_iter().map(|name| format!("\n[[tasks]]\nname = '{name}'")).collect()
}

#[test]
fn the_example_passes_and_then_fails_for_the_right_reason() {
    let home = Home::new();
    let run = |arm| {
        finish(
            &home,
            command(&home, &format!("--arm {arm} --repeats 2"))
                .arg(format!("{EXAMPLE}/suite.toml")),
        )
    };
    for earlier_runs in 0..2 {
        let (code, reasons, report) = run("careful");
        assert_eq!((code, &report["earlier_runs"]), (0, &earlier_runs.into()));
        let says_history_is_lost = |reason: &String| reason.contains("its history is lost");
        assert!(reasons.len() == 1 - earlier_runs && reasons.iter().all(says_history_is_lost));
    }
    let (code, reasons, report) = run("hasty");
    assert_eq!((code, report["rate"].as_f64()), (1, Some(1.0)));
    let expected = [
        "assertion: The assertion `reads before it edits` is broken in 10 of 10",
        "assertion: The assertion `checks its work` is broken",
        "drift: read_edit_ratio went from 1.0 to 0",
        "drift: read_rate",
    ];
    assert!(
        reasons.len() == expected.len()
            && reasons.iter().zip(expected).all(|(reason, start)| reason.starts_with(start)),
        "{reasons:#?}"
    );
    let filed = home.json("findings --open").to_string();
    let assertions = report["assertions"].as_array().unwrap().iter();
    let broken: Vec<&str> = assertions.filter_map(|it| it["finding"].as_str()).collect();
    assert!(broken.len() == 20 && broken.iter().all(|id| filed.contains(id)), "{filed}");
    assert!(home.run("compare careful hasty").out.contains("worse in read_edit_ratio"));
    assert!(
        std::fs::read_to_string(format!("{EXAMPLE}/project/server.conf"))
            .unwrap()
            .contains("port = 8080")
    );
}

#[test]
fn an_assertion_halts_an_attempt_before_the_call_runs() {
    let home = Home::new();
    home.write("project/a.conf", "k = 1\n");
    home.write("s.toml", format!(
        "agent = ['sh', '{EXAMPLE}/agent.sh', 'Set k to 2 in a.conf']\nworkspace = 'project'\ngrader = 'true'\nenv.HASTY = '1'\n\
         assertions = [{{ type = 'read-before-edit', halt = true }}]{}", tasks(["t"])));
    let (code, _, report) = finish(&home, &mut command(&home, "s.toml --keep kept"));
    assert_eq!((code, &report["outcomes"][0]["passed"]), (1, &false.into()));
    assert_eq!(home.decisions(), ["halt:assertion"]);
    let kept = home.path("kept").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::fs::read_to_string(kept.join("work/a.conf")).unwrap(), "k = 1\n");
}

#[test]
fn each_attempt_has_a_fresh_copy_and_its_fate_is_named() {
    let home = Home::new();
    home.write("project/n", "");
    home.write(
        "s.toml",
        r#"
        agent = 'echo x >> n; [ "$DRIFTGATE_TASK" != slow ] || sleep 600'
        workspace = "project"
        parallel = 3
        tasks = [
          { name = "fresh", grader = '[ "$(cat n)" = x ]' },
          { name = "wrong", grader = "exit 4" },
          { name = "slow", grader = "true", timeout = "1s" },
          { name = "not made", grader = "./tool", prompt = "Write tool" },
          { name = "no setup", grader = "true", setup = "false" },
        ]"#,
    );
    let (code, reasons, report) = finish(&home, &mut command(&home, "s.toml --repeats 2"));
    assert!(code == 1 && reasons[0].starts_with("pass-rate: The pass rate, 25%, is below 95%."));
    let mut fates: Vec<String> = report["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["passed"], it["note"]))
        .collect();
    fates.sort();
    fates.dedup();
    assert_eq!(
        fates,
        [
            r#"false "the agent timed out after 1 s""#,
            r#"false "the grader exited 127""#,
            r#"false "the grader exited 4""#,
            r#"null "the setup exited 1""#,
            "true null"
        ]
    );
}

#[test]
fn no_more_attempts_run_at_once_than_are_allowed() {
    let home = Home::new();
    let agent = r#"cd "$DRIFTGATE_SUITE_DIR"; echo + >> log; until [ "$(wc -l < log)" -ge 2 ]; do sleep 0.05; done; sleep 0.1; echo - >> log"#;
    home.write(
        "s.toml",
        format!("agent = '{agent}'\ngrader = 'true'\ntimeout = '1m'{}", tasks(0..6)),
    );
    assert_eq!(finish(&home, &mut command(&home, "s.toml --parallel 2")).0, 0);
    let log = std::fs::read_to_string(home.path("log")).unwrap();
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!(running.max(), Some(2));
}

#[test]
fn an_interrupted_run_is_taken_up_where_it_stopped() {
    let home = Home::new();
    let agent = r#"cd "$DRIFTGATE_SUITE_DIR"; [ "$DRIFTGATE_TASK" = a ] || [ -e go ] || sleep 600; printf "$DRIFTGATE_TASK" >> log"#;
    home.write("s.toml", format!("agent = '{agent}'\ngrader = 'true'{}", tasks(["a", "b", "c"])));
    let mut first = command(&home, "s.toml").stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(first.stderr.take().unwrap()).lines();
    assert!(progress.next().unwrap().unwrap().contains("[1/3] a, repeat 1: passed"));
    kill(Pid::from_raw(first.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(2));

    home.write("go", "");
    let (code, _, report) = finish(&home, &mut command(&home, "s.toml"));
    assert_eq!((code, &report["passed_once"]), (0, &3.into()));
    assert_eq!(std::fs::read_to_string(home.path("log")).unwrap(), "abc");
}

#[test]
fn three_declines_warn_and_a_real_fall_fails_until_it_is_accepted() {
    let home = Home::new();
    home.write("s.toml", format!("agent = 'true'\nparallel = 2\nmin_pass_rate = 0\ngrader = '[ $DRIFTGATE_TASK -lt $ABLE ]'{}", tasks(0..10)));
    let run = |able: &str, options: &str| {
        rules(&home, command(&home, &format!("s.toml {options}")).env("ABLE", able))
    };
    let runs = [
        ("10", ""),
        ("9", ""),
        ("8", ""),
        ("7", ""),
        ("2", ""),
        ("2", ""),
        ("2", "--accept"),
        ("2", ""),
    ];
    assert_eq!(
        runs.map(|(able, options)| run(able, options)),
        ["0 no-history", "0", "0", "0 trend", "1 drift trend", "1 drift", "0", "0"]
    );
}

#[test]
fn an_agent_below_the_default_floor_gets_a_history_and_is_then_judged_by_it() {
    let home = Home::new();
    let grader = "[ $DRIFTGATE_TASK -lt $ABLE ] && [ $DRIFTGATE_TASK$DRIFTGATE_REPEAT != 02 ]";
    home.write(
        "s.toml",
        format!("agent = 'true'\nparallel = 2\ngrader = '{grader}'{}", tasks(0..5)),
    );
    let run = |able: &str, options: &str| {
        rules(&home, command(&home, &format!("s.toml --repeats 2 {options}")).env("ABLE", able))
    };
    assert_eq!(
        ["5"; 4].map(|able| run(able, "")),
        [
            "1 pass-rate flaky no-history",
            "1 pass-rate flaky",
            "1 pass-rate flaky",
            "0 no-history flaky"
        ]
    );
    assert_eq!(run("5", "--min-pass-rate 0.95"), "1 pass-rate flaky");
    assert_eq!(run("5", "--arm harmless"), "0 flaky");
    // However often it is run again.
    assert_eq!(["3"; 4].map(|able| run(able, "--arm bad")), ["1 drift flaky"; 4]);

    let (_, reasons, report) =
        finish(&home, command(&home, "s.toml --repeats 2 --write markdown=m").env("ABLE", "3"));
    assert_eq!(
        reasons[0],
        "drift: The pass rate fell from 90% to 50% against earlier runs. Worse: 3, 4."
    );
    assert_eq!(report["flaky"], serde_json::json!(["0"]));
    let summary = std::fs::read_to_string(home.path("m")).unwrap();
    assert!(
        summary.contains("| 4 | 100% of 8 | 0% of 2 | −100 |\n| 0 | 50% of 8 | 50% of 2 |  |"),
        "{summary}"
    );
}

#[test]
fn a_mistaken_suite_runs_nothing_and_stores_nothing() {
    let home = Home::new();
    home.write("grade.sh", "");
    let error = |options: &str| {
        let done = home.finish(&mut command(&home, &format!("s.toml --db store/s.db {options}")));
        assert!(done.code == 2 && !home.path("store").exists(), "{done:?}");
        done.err
    };
    for (text, cause) in [
        ("garder = 'b'", "s.toml:2: unknown key"),
        ("", "has no `grader`"),
        ("grader = 'true'\nworkspace = 'gone'", "is not a folder"),
        ("grader = 'true'\nmin_pass_rate = 95", "from 0 to 1"),
        ("grader = 'true'\n[arms.x]", "its arms are x"),
        ("grader = ''", "the grader of `t` cannot start: it is empty"),
        ("grader = 'pytset -q'", "there is no program `pytset`"),
        ("grader = ['pytset']", "there is no program `pytset`"),
        ("grader = 'cp a b && pytset'", "there is no program `pytset`"),
        ("grader = 'A=1 timeout 5 bash -c pytset'", "there is no program `pytset`"),
        ("grader = 'if true; then'", "yntax error"),
        ("grader = 'cd gone && true'", "there is no gone in the workspace"),
        ("grader = 'cp $DRIFTGATE_SUITE_DIR/gone . && true'", "there is no ~/gone"),
        ("grader = './missing'", "there is no ./missing in the workspace"),
        ("grader = 'sh grade.sh'", "beside the suite is $DRIFTGATE_SUITE_DIR/grade.sh"),
        ("grader = 'sh {suite_dir}/grade.sh'", "write $DRIFTGATE_SUITE_DIR"),
        ("grader = 'sh \"${DRIFTGATE_SUITE_DIR}/garde.sh\"'", "there is no ~/garde.sh"),
        ("grader = ['{suite_dir}/grade.sh']", "~/grade.sh is not executable"),
    ] {
        home.write("s.toml", format!("agent = 'a'\n{text}{}", tasks(["t"])));
        assert!(error("").contains(cause), "{text}: {}", error(""));
    }
    home.write("s.toml", format!("agent = 'a'\ngrader = 'true'\n[arms.default]{}", tasks(["t"])));
    assert!(error("--against mian").contains("it has no arm `mian`"));
    assert!(error("--base nightly").contains("the base `nightly` has not run the suite `s`"));
    assert!(error("--against default").contains("both name `default`"));
    assert!(error("--rules-from main").contains("--rules-from main: git says"));
    home.write("s.toml", "");
    assert!(error("").contains("it has no task"));
}

#[test]
fn a_grader_that_lacks_a_program_ends_the_run_with_no_outcome() {
    let home = Home::new();
    home.write("grade.sh", "pytset -q");
    home.write(
        "s.toml",
        format!("agent = 'true'\ngrader = 'sh $DRIFTGATE_SUITE_DIR/grade.sh'{}", tasks(["t"])),
    );
    let done = home.finish(&mut command(&home, "s.toml"));
    assert!(
        done.code == 2 && done.err.contains("cannot start") && done.err.contains("pytset"),
        "{done:?}"
    );
    assert_eq!(home.json("outcomes list"), serde_json::json!([]));
    // The run that could not be graded is nothing that a mended grader would differ from.
    home.write("grade.sh", "./made-by-the-agent");
    assert_eq!(rules(&home, &mut command(&home, "s.toml")), "1 pass-rate no-history");
}

#[test]
fn a_run_that_is_still_going_is_not_taken_up() {
    let home = Home::new();
    home.write(
        "s.toml",
        format!(
            "agent = '[ $DRIFTGATE_TASK = a ] || sleep $WAIT'\ngrader = 'true'{}",
            tasks(["a", "b"])
        ),
    );
    let mut first =
        command(&home, "s.toml").env("WAIT", "600").stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(first.stderr.take().unwrap()).lines();
    progress.next();
    let second = home.finish(command(&home, "s.toml").env("WAIT", "0"));
    kill(Pid::from_raw(first.id() as i32), Signal::SIGINT).unwrap();
    first.wait().unwrap();
    assert!(second.code == 0 && second.err.contains("[1/2] a"), "{second:?}");
}

#[test]
fn a_file_with_crlf_runs_its_multi_line_commands() {
    let home = Home::new();
    let suite = "agent = \"\"\"\ntouch made;\ntrue\n\"\"\"\ngrader = '''\ntest -f made\n'''"
        .to_owned()
        + &tasks(["a"]);
    home.write("s.toml", suite.replace('\n', "\r\n"));
    let (code, _, report) = finish(&home, &mut command(&home, "s.toml"));
    assert_eq!((code, &report["rate"]), (0, &1.0.into()));
}
