//! `diagnose`, and the top problem that `ingest` and `check` name.

use serde_json::json;

use crate::support::{Home, Script};

fn with_missing_task() -> Home {
    let home = Home::new();
    for number in 0..3 {
        let log = Script { project: "app", number, careless: true, ..Script::default() }.text();
        let error = "make: *** No rule to make target 'test' with API_TOKEN=PLANTED-secret";
        home.write(
            &format!("logs/{number}.jsonl"),
            log.replace("\"Command exited", &format!("\"{error}\\nCommand exited")),
        );
    }
    home
}

#[test]
fn the_first_ingest_and_check_name_the_top_problem() {
    let home = with_missing_task();
    let line = "Top problem: `make` has no such script or task, 9 times in 3 recent sessions.";
    assert!(home.ok("ingest logs").contains(line));
    assert!(!home.ok("ingest logs").contains(line));
    assert!(home.run("check").out.contains(line));
    assert_eq!(home.json("check")["top_problem"]["kind"], "not_found");
    insta::assert_snapshot!(home.ok("diagnose --errors"));
    let shown = home.json("show app-000");
    let mut steps = shown["timeline"].as_array().unwrap().iter();
    assert!(steps.any(|step| step["failure_kind"] == "not_found"));
    assert!(home.ok("export events --format csv").contains(",not_found,"));
}

#[test]
fn an_error_is_read_from_its_log_only_on_request_and_with_secrets_masked() {
    let home = with_missing_task();
    home.ok("ingest logs");
    let errors = |command: &str| {
        let failure = home.json(command)["failures"][0].clone();
        failure["examples"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["error"][0].clone())
            .collect::<Vec<_>>()
    };
    let masked = json!("make: *** No rule to make target 'test' with API_TOKEN=***");
    assert_eq!(errors("diagnose"), [json!(null), json!(null), json!(null)]);
    assert_eq!(errors("diagnose --errors")[0], masked);
    std::fs::remove_file(home.path("logs/2.jsonl")).unwrap();
    assert_eq!(errors("diagnose --errors")[..2], [json!(null), masked]);
    std::fs::remove_dir_all(home.path("logs")).unwrap();
    assert!(home.ok("diagnose --errors").contains("No log on this machine has its error."));
}

#[test]
fn with_no_session_it_says_why() {
    let home = with_missing_task();
    assert_eq!(home.json("diagnose")["failures"], json!([]));
    home.ok("ingest logs");
    assert!(home.run("diagnose --project shop").err.contains("its projects are app"));
}

#[test]
fn a_finding_a_change_and_a_comparison_are_explained() {
    let home = Home::with_history(30, 4);
    let finding = home.json("check")["findings"][0].clone();
    let shown = home.json(&format!("findings show {}", finding["id"].as_str().unwrap()));
    assert_eq!(finding["explanation"], shown["explanation"]);
    for explained in
        [finding, home.json("changes")[0].clone(), home.json("compare model:model-a model:model-b")]
    {
        let mut explanation = explained["explanation"].as_array().unwrap().iter();
        assert!(explanation.any(|it| it["name"] == "make" || it["name"] == "edit"), "{explained}");
    }
}
