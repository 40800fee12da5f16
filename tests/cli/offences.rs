//! The steps that a broken assertion marks in a timeline.

use crate::support::Home;

/// The numbers of the tool calls that are marked as breaking this assertion.
fn marked(home: &Home, session: &str, name: &str) -> Vec<usize> {
    let shown = home.json(&format!("show {session}"));
    let calls = shown["timeline"].as_array().unwrap().iter().filter(|it| it["type"] == "tool_call");
    let breaks = |step: &serde_json::Value| {
        step["broken_assertions"].as_array().is_some_and(|names| names.contains(&name.into()))
    };
    (1..).zip(calls).filter(|(_, step)| breaks(step)).map(|(number, _)| number).collect()
}

/// The careless session reads once, edits in calls 2 to 5, fails `make test` in 6 to 8, and runs three more commands.
#[test]
fn each_kind_of_assertion_marks_the_calls_that_break_it() {
    let home = Home::with_history(0, 1);
    let cases: [(&str, &[usize]); 11] = [
        ("type = 'tool-not-used', command = '*test'", &[6, 7, 8]),
        ("type = 'step-count', max = 9", &[10, 11]),
        ("type = 'errors'", &[6, 7, 8]),
        ("type = 'duration', tool = 'read', max_ms = 999", &[1]),
        ("type = 'read-before-edit'", &[3, 4, 5]),
        ("type = 'command-after-edit', command = 'make lint'", &[5]),
        ("type = 'arguments', tool = 'read', arguments = { path = 'src/9.rs' }", &[1]),
        ("type = 'sequence', tools = ['read', 'edit', 'bash'], exact = true", &[3]),
        // These are broken, but by no single call.
        ("type = 'tool-used', tool = 'read', min = 2", &[]),
        ("type = 'metric', metric = 'cost_usd', max = 0.01", &[]),
        // This one holds.
        ("type = 'errors', max = 3", &[]),
    ];
    let table = |(at, (table, _)): (usize, &(&str, _))| format!("{{ name = 'a{at}', {table} }}");
    let tables: Vec<String> = cases.iter().enumerate().map(table).collect();
    home.configure(&format!("assertions = [{}]", tables.join(",\n")));
    for (at, (table, expected)) in cases.iter().enumerate() {
        assert_eq!(marked(&home, "app-000", &format!("a{at}")), *expected, "{table}");
    }
}

#[test]
fn an_assertion_from_a_file_still_marks_its_step_after_the_check() {
    let home = Home::with_history(2, 0);
    let rule = "[[assertions]]\nname = 'no step 1'\ntype = 'tool-not-used'\ncommand = 'make step1'";
    home.write("rules.toml", rule);
    assert_eq!(home.run("check logs/app/0.jsonl --assertions rules.toml").code, 1);
    assert_eq!(marked(&home, "app-000", "no step 1"), [17]);
    assert_eq!(marked(&home, "app-001", "no step 1"), [0; 0]);
    let shown = home.ok("show app-000 --marked");
    let line = shown.lines().find(|line| line.contains("make step")).unwrap();
    assert!(line.contains("make step1") && line.contains("BREAKS `no step 1`"), "{shown}");
}
