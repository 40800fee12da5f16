//! `suite run`: the example with its scripted agent, and suites of shell lines.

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
        assert_eq!((code, reasons, &report["earlier_runs"]), (0, vec![], &earlier_runs.into()));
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
          { name = "no grader", grader = "./missing" },
          { name = "no setup", grader = "true", setup = "false" },
        ]"#,
    );
    let (code, reasons, report) = finish(&home, &mut command(&home, "s.toml --repeats 2"));
    assert_eq!((code, &*reasons[0]), (1, "pass-rate: The pass rate, 25%, is below 95%."));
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
        let (code, reasons, _) =
            finish(&home, command(&home, &format!("s.toml {options}")).env("ABLE", able));
        let rules = reasons
            .iter()
            .map(|reason| reason.split(':').next().unwrap())
            .filter(|rule| *rule != "no-session");
        format!("{code} {}", rules.collect::<Vec<_>>().join(" "))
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
        ["0 ", "0 ", "0 ", "0 trend", "1 drift trend", "1 drift", "0 ", "0 "]
    );
}

#[test]
fn a_mistaken_suite_runs_nothing() {
    let home = Home::new();
    for (text, cause) in [
        ("agent = 'a'\ngarder = 'b'", "s.toml:2: unknown key"),
        ("agent = 'a'", "has no `grader`"),
        ("agent = 'a'\ngrader = 'b'\nworkspace = 'gone'", "is not a folder"),
        ("agent = 'a'\ngrader = 'b'\nmin_pass_rate = 95", "from 0 to 1"),
        ("agent = 'a'\ngrader = 'b'\n[arms.x]", "its arms are x"),
    ] {
        home.write("s.toml", format!("{text}{}", tasks(["t"])));
        let error = home.error("suite run s.toml");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_action_passes_on_the_arguments_the_reports_and_the_exit_code() {
    let home = Home::with_history(2, 0);
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_driftgate")).parent().unwrap();
    for (allows, code) in [("false", 3), ("true", 0)] {
        let mut step = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/action/step.sh"));
        step.arg("run").current_dir(home.path("")).env_clear().env("HOME", home.path(""));
        step.env("PATH", format!("{}:/usr/bin:/bin", binary.display())).envs([
            ("ARGS", "check --project 'app' --model *"),
            ("ALLOW_UNDECIDED", allows),
            ("JUNIT", "r.xml"),
            ("RUNNER_TEMP", "."),
            ("GITHUB_STEP_SUMMARY", "summary"),
            ("GITHUB_OUTPUT", "output"),
        ]);
        let done = home.finish(&mut step);
        assert!(done.code == code && done.out.starts_with("::warning"), "{done:?}");
    }
    for (file, text) in [("output", "exit-code=3"), ("summary", "undecided"), ("r.xml", "<skipped")]
    {
        assert!(std::fs::read_to_string(home.path(file)).unwrap().contains(text), "{file}");
    }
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
