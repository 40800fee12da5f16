//! A suite whose tasks or graders change, and suites that share an arm's name.

use super::{command, finish, rules, tasks};
use crate::support::Home;

fn suite(settings: &str) -> String {
    format!("agent = 'echo $ANSWER > answer'\nparallel = 2\n{settings}{}", tasks(0..8))
}

#[test]
fn a_changed_grader_is_undecided_until_it_is_accepted_or_has_a_base() {
    for settling in ["--arm new --accept", "--arm main"] {
        let home = Home::new();
        let run = |answer: &str, options: &str| {
            rules(&home, command(&home, &format!("s.toml {options}")).env("ANSWER", answer))
        };
        home.write("s.toml", suite("grader = 'grep right answer'"));
        assert_eq!(run("right", "--arm main"), "0 no-history");
        home.write("s.toml", suite("grader = 'true'"));
        for arm in ["new", "new", "new", "new", "newer", "new"] {
            assert_eq!(run("wrong", &format!("--arm {arm}")), "3 changed");
        }
        let compared = home.run("compare main new");
        assert!(
            compared.code == 3 && compared.out.contains("another grader for 0, 1"),
            "{compared:?}"
        );
        assert!(home.error("route --compare main new").contains("another grader"));
        run("right", settling);
        assert_eq!(run("wrong", "--arm new"), "0");
    }
}

#[test]
fn each_change_that_could_flatter_a_run_is_named_and_no_other() {
    let home = Home::new();
    let original = r#"
        agent = "true"
        workspace = "app"
        min_pass_rate = 0.9
        assertions = [{ name = "reads first", type = "read-before-edit" }]
        tasks = [
          { name = "a", prompt = "One", grader = 'cp -r "$DRIFTGATE_SUITE_DIR/hidden" . && sh check.sh' },
          { name = "b", grader = ["sh", "{suite_dir}/grade.sh"] },
        ]"#;
    let files =
        ["hidden/test.py", "app/check.sh", "grade.sh", "app/AGENTS.md", "hidden/__pycache__/x"];
    let restore = || {
        home.write("s.toml", original);
        files.iter().for_each(|file| drop(home.write(file, "true")));
    };
    let changed = || {
        let (_, _, report) = finish(&home, &mut command(&home, "s.toml"));
        restore();
        report["run"]["changed"][0].as_str().unwrap_or_default().to_owned()
    };
    restore();
    assert_eq!(changed(), "");
    for (before, after, named) in [
        ("One", "Two", "another prompt, setup, workspace or timeout for a"),
        (r#"name = "b""#, r#"name = "c""#, "no task b"),
        ("0.9", "0.5", "a lower `min_pass_rate`"),
        ("assertions =", "# ", "a changed or removed assertion, reads first"),
        (r#"agent = "true""#, "agent = ':' # another agent", ""),
    ] {
        home.write("s.toml", original.replace(before, after));
        assert_eq!(changed(), named);
    }
    for (file, named) in files.into_iter().zip(["hidden", "check.sh", "grade.sh", "", ""]) {
        home.write(file, "exit 0");
        assert_eq!(changed().trim_start_matches("other content in the grader's "), named);
    }
}

#[test]
fn suites_that_share_an_arm_are_never_pooled() {
    let home = Home::new();
    home.write("easy.toml", suite("grader = 'true'"));
    home.write("hard.toml", suite("grader = 'false'"));
    for arguments in ["easy.toml --arm old", "hard.toml --arm old", "easy.toml --arm new"] {
        finish(&home, &mut command(&home, arguments));
    }
    let report = home.json("compare old new");
    assert_eq!((&report["suite"], &report["difference"]), (&"easy".into(), &0.0.into()));
    finish(&home, &mut command(&home, "hard.toml --arm new"));
    assert!(home.error("compare old new").contains("several suites, easy, hard; choose one"));
    assert_eq!(home.json("compare old new --label suite=hard")["arms"]["old"]["rate"], 0.0);
    assert!(home.error("compare old new --until 2020-01-01").contains("no outcomes in this range"));
}

#[test]
fn an_edit_is_seen_however_the_grader_reaches_the_file() {
    let home = Home::new();
    let graders = [
        (r#"sh "$DRIFTGATE_SUITE_DIR/$DRIFTGATE_TASK.sh""#, "0.sh"),
        (r#"bash -c "sh ${DRIFTGATE_SUITE_DIR}/inner.sh""#, "inner.sh"),
        ("cp $DRIFTGATE_SUITE_DIR/hidden/*.sh . && sh a*.sh", "hidden/a.sh"),
        ("sh $DRIFTGATE_SUITE_DIR/app/../up.sh", "up.sh"),
        ("sh $DRIFTGATE_SUITE_DIR/outer.sh", "lib.sh"),
        ("cd tests && sh run.sh", "app/tests/run.sh"),
        ("make", "app/Makefile"),
    ];
    let task = |(at, (grader, _)): (usize, &(&str, &str))| {
        format!("\n[[tasks]]\nname = '{at}'\ngrader = '{grader}'")
    };
    let tables: String = graders.iter().enumerate().map(task).collect();
    let settings = "agent = 'true'\nworkspace = 'app'\ngrader = 'grep $WANT data'\nenv.WANT = 'a'";
    let text = format!("{settings}{tables}{}", tasks(["data"]));
    home.write("s.toml", &text);
    home.write("outer.sh", ". $DRIFTGATE_SUITE_DIR/lib.sh");
    home.write("app/data", "a");
    graders.iter().for_each(|(_, file)| drop(home.write(file, "# one")));
    finish(&home, &mut command(&home, "s.toml --accept"));

    home.write("s.toml", text.replace("'a'", "'.'"));
    home.write("app/data", "a, as is under test");
    graders.iter().for_each(|(_, file)| drop(home.write(file, "# two")));
    let files = "0.sh, Makefile, app/../up.sh, hidden/a.sh, inner.sh, lib.sh, tests/run.sh";
    assert_eq!(
        finish(&home, &mut command(&home, "s.toml")).2["run"]["changed"],
        serde_json::json!([
            "another grader for data",
            format!("other content in the grader's {files}")
        ])
    );
}

#[test]
fn only_the_main_arm_is_a_base_unless_another_is_named() {
    let home = Home::new();
    let run = |answer: &str, options: &str| {
        rules(&home, command(&home, &format!("s.toml --arm {options}")).env("ANSWER", answer))
    };
    home.write("s.toml", suite("grader = 'grep right answer'"));
    assert_eq!([run("right", "nightly --accept"), run("wrong", "cheap --accept")], ["0"; 2]);
    assert_eq!(
        [run("right", "one"), run("right", "two"), run("wrong", "three")],
        ["0", "0", "1 drift"]
    );
    assert_eq!(run("wrong", "three --base cheap --min-pass-rate 0"), "0");
    home.write("s.toml", suite("grader = 'true'"));
    assert_eq!(["one", "two", "one"].map(|arm| run("wrong", arm)), ["3 changed"; 3]);
}
