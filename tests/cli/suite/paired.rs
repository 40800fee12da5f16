//! `suite run --against`.

use serde_json::{Value, json};

use super::{EXAMPLE, command, finish, tasks};
use crate::support::Home;

/// A suite in which only the arm `bad` fails, and the arm `out` has no key.
fn home() -> Home {
    let home = Home::new();
    let agent = r#"echo >> $DRIFTGATE_SUITE_DIR/log; [ $DRIFTGATE_ARM != out ]"#;
    home.write(
        "s.toml",
        format!("agent = '{agent}'\ngrader = '[ $DRIFTGATE_ARM != bad ]'{}", tasks(0..5)),
    );
    home
}

/// The exit code, why it stopped, and how many attempts have been made in all.
fn run(home: &Home, options: &str) -> (i32, Value, usize) {
    let (code, _, report) = finish(home, &mut command(home, &format!("s.toml {options}")));
    (code, report["sequential"]["stopped"].clone(), std::fs::read(home.path("log")).unwrap().len())
}

#[test]
fn it_stops_as_soon_as_the_answer_is_known_and_compare_agrees() {
    let home = home();
    assert_eq!(run(&home, "--arm bad --against good"), (1, json!("decided"), 14));
    let report = home.json("compare bad good");
    assert_eq!(
        (&report["verdict"], &report["sequential"]["pairs"]["better"]),
        (&json!("keep"), &json!(7))
    );
    assert!(report["interval"]["lower95"].as_f64() > Some(0.0) && report["p_value"].is_null());
    assert_eq!(run(&home, "--arm good --against bad --parallel 2").0, 0);
}

#[test]
fn more_repeats_go_on_from_where_it_stopped() {
    let home = home();
    assert_eq!(run(&home, "--arm bad --against good --repeats 1"), (3, json!("repeats"), 10));
    run(&home, "--arm other --against good --repeats 1");
    assert_eq!(home.json("compare good bad")["sequential"]["stopped"], "repeats");
    assert_eq!(run(&home, "--arm bad --against good --repeats 3"), (1, json!("decided"), 24));
}

#[test]
fn it_also_stops_for_arms_that_are_alike_and_for_an_outage() {
    let home = home();
    let (code, stopped, attempts) = run(&home, "--arm same --against good --margin 0.5");
    assert!((code, stopped) == (3, json!("alike")) && attempts < 30, "{attempts}");
    assert_eq!(run(&home, "--arm out --against good"), (3, json!("outage"), attempts + 10));
}

#[test]
fn it_keeps_to_a_budget_and_a_broken_assertion_reverts() {
    let home = Home::new();
    let mut command = command(&home, "--arm hasty --against careful --budget 0.02 --parallel 1");
    let (code, reasons, report) = finish(&home, command.arg(format!("{EXAMPLE}/suite.toml")));
    assert_eq!(
        (code, &report["verdict"], &report["sequential"]["stopped"]),
        (1, &json!("revert"), &json!("budget"))
    );
    let spent: f64 = ["hasty", "careful"]
        .iter()
        .map(|arm| report["arms"][arm]["cost_usd"].as_f64().unwrap())
        .sum();
    assert!((0.02..0.027).contains(&spent), "{spent}");
    assert!(reasons[0].contains("`reads before it edits` is broken"), "{reasons:?}");
}

#[test]
fn an_arm_that_breaks_where_the_other_passes_is_not_kept() {
    let home = Home::new();
    let agent = "[ $DRIFTGATE_ARM$DRIFTGATE_TASK != newb ]";
    let grader = "[ $DRIFTGATE_ARM$DRIFTGATE_TASK != olda ]";
    home.write("s.toml", format!("agent = '{agent}'\ngrader = '{grader}'{}", tasks(["a", "b"])));
    let (code, reasons, report) =
        finish(&home, &mut command(&home, "s.toml --arm new --against old"));
    assert_eq!((code, &report["sequential"]["passed_alone"]), (3, &json!([10, 0])));
    assert!(reasons.iter().any(|it| it.contains("exited 1 with no model call")), "{reasons:?}");

    let row = |case: usize| {
        format!("a,{case},{}\nb,{case},{}\n", case / 10, if case < 10 { "1" } else { "" })
    };
    home.write("r.csv", "arm,case,passed\n".to_owned() + &(0..20).map(row).collect::<String>());
    home.ok("outcomes import r.csv");
    let compared = home.run("compare a b");
    assert!(compared.code == 3 && compared.out.contains("has no grade for 10, 11"), "{compared:?}");
}
