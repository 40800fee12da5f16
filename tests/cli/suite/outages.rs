//! Attempts in which the agent could not work.

use serde_json::json;

use super::{command, finish, rules, tasks};
use crate::support::Home;

#[test]
fn an_outage_is_ungraded_and_named_and_a_failure_is_not() {
    let home = Home::new();
    let tell = |event: &str| {
        let body = json!({"session_id": "ID", "event": serde_json::from_str::<serde_json::Value>(event).unwrap()});
        let body = body.to_string().replace("ID", "'$DRIFTGATE_TASK'");
        format!("curl -s --noproxy '*' $DRIFTGATE_URL/api/v1/gate --json '{body}' -o /dev/null")
    };
    let prompt = tell(r#"{"type": "prompt"}"#);
    let answer = tell(r#"{"type": "model_call", "call_id": "1", "output_tokens": 9}"#);
    let cases = [
        (
            "echo 'Invalid API key · Please run /login'; exit 1".to_owned(),
            "null the API key was refused or is missing",
        ),
        (
            "echo 'Credit balance is too low'".to_owned(),
            "null the account is out of credit or quota",
        ),
        (
            format!("{answer}; touch x; echo 'API Error: 429'; exit 1"),
            "null the provider's rate limit was hit",
        ),
        (
            "echo 'API Error: 529 Overloaded, retrying'; sleep 600".to_owned(),
            "null the provider was down or overloaded",
        ),
        (
            format!(r#"{answer}; echo '{{"stopReason":"error"}}'"#),
            "null the provider gave an error",
        ),
        (
            format!("{answer}; echo 'Request timed out.'; exit 1"),
            "null the provider could not be reached",
        ),
        (
            "touch log; echo 'Invalid API key'".to_owned(),
            "null the API key was refused or is missing",
        ),
        (
            format!("{answer}; echo 'I could not fix the rate limit.'; exit 1"),
            "false the grader exited 1, after the agent exited 1",
        ),
        ("exit 1".to_owned(), "null the agent exited 1 with no model call"),
        (prompt.clone(), "null the agent made no model call"),
        ("touch x; echo 'I added the rate limit.'".to_owned(), "false the grader exited 1"),
        (format!("{answer}; echo 'The rate limit is 10.'"), "false the grader exited 1"),
        (
            format!("{prompt}; {answer}; exit 1"),
            "false the grader exited 1, after the agent exited 1",
        ),
        ("touch x; exit 1".to_owned(), "false the grader exited 1, after the agent exited 1"),
    ];
    for (number, (script, _)) in cases.iter().enumerate() {
        home.write(&format!("{number}.sh"), script);
    }
    let settings = "agent = 'sh $DRIFTGATE_SUITE_DIR/$DRIFTGATE_TASK.sh'\ngrader = 'false'\ntimeout = '10s'\nparallel = 2\nsetup = 'echo rate limit'";
    home.write("s.toml", settings.to_owned() + &tasks(0..cases.len()));
    let (_, _, report) = finish(&home, &mut command(&home, "s.toml"));
    for outcome in report["outcomes"].as_array().unwrap() {
        let (script, expected) =
            &cases[outcome["case"].as_str().unwrap().parse::<usize>().unwrap()];
        let fate = format!("{} {}", outcome["passed"], outcome["note"].as_str().unwrap());
        assert_eq!(fate, *expected, "{script}");
    }
}

#[test]
fn a_night_of_outage_is_no_base_for_anything() {
    let home = Home::new();
    let agent = r#"[ "$ABLE" ] || { echo Invalid API key; exit 1; }"#;
    let grader = "[ $DRIFTGATE_TASK -lt $ABLE ]";
    home.write(
        "s.toml",
        format!("agent = '{agent}'\ngrader = '{grader}'\nparallel = 2{}", tasks(0..10)),
    );
    let run = |able: &str, options: &str| {
        rules(&home, command(&home, &format!("s.toml {options}")).env("ABLE", able))
    };
    assert_eq!(run("10", "--arm nightly --accept"), "0");
    assert_eq!(run("", "--arm nightly --accept"), "3 ungraded");
    assert_eq!(run("", "--arm out"), "3 ungraded");
    let compared = home.run("compare nightly out");
    assert!(
        compared.code == 3 && compared.out.contains("No outcome of `out` is both graded"),
        "{compared:?}"
    );
    assert_eq!(run("4", "--arm worse"), "1 drift");
    assert_eq!(home.json("compare nightly worse")["difference"], -0.6);
}
