//! Assertions, our own and promptfoo's, on session files and on spans.

use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use prost::Message;
use serde_json::Value;

use crate::serve::daemon::{Daemon, PROTOBUF, status};
use crate::serve::spans::{attribute, model_call, request, text};
use crate::support::{Home, Script};

fn statuses(report: &Value) -> Vec<&str> {
    let assertions = report["assertions"].as_array().unwrap();
    assertions.iter().map(|it| it["status"].as_str().unwrap()).collect()
}

/// The careful session reads 11 files, edits 4 and runs 3 commands. The careless one reads 1, and also fails 3 commands.
#[test]
fn each_kind_holds_and_breaks() {
    let home = Home::new();
    home.write_history("app", 1, 1);
    let cases = [
        ("type = 'tool-used', tool = 'READ', min = 2", "held broken"),
        ("type = 'tool-used', command = 'make t*'", "broken held"),
        ("type = 'tool-not-used', command = '*test'", "held broken"),
        ("type = 'arguments', tool = 'read', arguments = { path = 'src/9.rs' }", "held broken"),
        ("type = 'sequence', tools = ['read', 'read', 'edit', 'bash']", "held broken"),
        ("type = 'sequence', tools = ['read', 'edit', 'bash'], exact = true", "broken broken"),
        ("type = 'step-count', max = 11", "broken held"),
        ("type = 'duration', tool = 'bash', max_ms = 1000", "held held"),
        ("type = 'duration', tool = 'bash', max_ms = 999", "broken broken"),
        ("type = 'duration', span = '*', max_ms = 5000", "undecided undecided"),
        ("type = 'errors'", "held broken"),
        ("type = 'errors', tool = 'bash', max_percentage = 50", "held held"),
        ("type = 'metric', metric = 'cost_usd', max = 0.22", "broken held"),
        ("type = 'metric', metric = 'pass', min = 1", "undecided undecided"),
        ("type = 'read-before-edit'", "held broken"),
        ("type = 'command-after-edit'", "held held"),
        ("type = 'command-after-edit', command = 'make test'", "broken held"),
    ];
    let tables: Vec<String> = cases.iter().map(|(table, _)| format!("{{ {table} }}")).collect();
    home.write("driftgate.toml", format!("assertions = [{}]", tables.join(",\n")));
    let [careful, careless] =
        [0, 1].map(|number| home.json(&format!("check logs/app/{number}.jsonl")));
    for (at, (table, expected)) in cases.iter().enumerate() {
        assert_eq!(
            [statuses(&careful)[at], statuses(&careless)[at]].join(" "),
            *expected,
            "{table}"
        );
    }
}

#[test]
fn what_a_missing_subagent_could_change_is_undecided() {
    let home = Home::new();
    let sample = include_str!("../samples/claude.jsonl");
    home.write("a.jsonl", sample.replace(r#""Read""#, r#""Agent""#));
    let tables = [
        "{ type = 'tool-not-used', command = 'rm *' }",
        "{ type = 'metric', metric = 'error_rate', max = 0.9 }",
        "{ type = 'errors', max = 9 }",
        "{ type = 'tool-used', tool = 'edit' }",
        "{ type = 'tool-not-used', tool = 'edit' }",
        "{ type = 'command-after-edit', command = 'make lint' }",
    ];
    home.write("rules.toml", format!("assertions = [{}]", tables.join(",")));
    let report = home.json("check a.jsonl --assertions rules.toml");
    assert_eq!(
        statuses(&report),
        ["undecided", "undecided", "undecided", "held", "broken", "undecided"]
    );
}

#[test]
fn the_exit_code_follows_the_assertions_with_no_baseline() {
    let home = Home::new();
    home.write_history("app", 1, 1);
    home.write("driftgate.toml", "[[assertions]]\ntype = 'read-before-edit'");
    let untrusted = home.run("check logs/app/0.jsonl");
    assert!(untrusted.code == 3 && untrusted.out.contains("named with --config"), "{untrusted:?}");
    home.ok("check logs/app/0.jsonl --config driftgate.toml");
    home.ok("check logs/app/0.jsonl --assertions driftgate.toml");
    let broken = home.run("check logs/app/1.jsonl");
    assert!(
        broken.code == 1 && broken.out.contains("src/1.rs was edited without being read"),
        "{broken:?}"
    );

    home.write("more.yaml", "- {type: 'trajectory:goal-success', value: it works}");
    let undecided = home.run("check logs/app/0.jsonl --assertions more.yaml");
    assert!(undecided.code == 3 && undecided.out.contains("needs a model"), "{undecided:?}");
}

/// A model call of 0.5 ms, a search of 30 ms, a shell command, and a reply that fails.
fn trace() -> Vec<Span> {
    let tool = |number, name: &str, arguments: &str, milliseconds: u64| {
        let span = model_call(1, number);
        Span {
            name: format!("execute_tool {name}"),
            end_time_unix_nano: span.start_time_unix_nano + milliseconds * 1_000_000,
            attributes: vec![
                attribute("gen_ai.operation.name", text("execute_tool")),
                attribute("gen_ai.conversation.id", text("s1")),
                attribute("gen_ai.tool.name", text(name)),
                attribute("gen_ai.tool.call.arguments", text(arguments)),
            ],
            ..span
        }
    };
    vec![
        model_call(1, 0),
        tool(
            1,
            "search_orders",
            r#"{"id": 123, "page": 1, "where": {"tags": ["a", "b"], "open": true}}"#,
            30,
        ),
        tool(2, "shell", r#"{"command": "npm test"}"#, 1),
        Span {
            status: Some(Status { code: 2, message: String::new() }),
            ..tool(3, "reply", "{}", 2)
        },
    ]
}

#[test]
fn promptfoos_assertions_keep_their_meaning() {
    let home = Home::new();
    let daemon = Daemon::start(&home);
    assert_eq!(status(daemon.post("/v1/traces", PROTOBUF, request(trace()).encode_to_vec())), 200);
    let cases = [
        ("trajectory:tool-used", "[search_orders, 'REP*']", "held"),
        ("trajectory:tool-used", "shell", "broken"),
        ("trajectory:tool-used", "{name: refund, max: 0}", "broken"),
        ("not-trajectory:tool-used", "[refund, reply]", "broken"),
        ("not-trajectory:tool-used", "refund", "held"),
        (
            "trajectory:tool-args-match",
            "{name: 'search*', args: {id: 123, where: {open: true}}}",
            "held",
        ),
        ("trajectory:tool-args-match", "{name: 'search*', args: {id: '123'}}", "broken"),
        ("trajectory:tool-args-match", "{name: 'search*', args: {where: {tags: [a]}}}", "broken"),
        ("trajectory:tool-args-match", "{name: 'search*', mode: exact, args: {id: 123}}", "broken"),
        (
            "trajectory:tool-args-match",
            "{name: 'search*', mode: exact, args: {id: 123}, defaults: {page: 1}, ignore: 'wh*'}",
            "held",
        ),
        ("trajectory:tool-sequence", "{mode: exact, steps: [search_orders, reply]}", "held"),
        ("trajectory:tool-sequence", "[reply, search_orders]", "broken"),
        ("trajectory:step-count", "{min: 4, max: 4}", "held"),
        ("trajectory:step-count", "{type: command, pattern: 'npm *', min: 1, max: 1}", "held"),
        ("trace-span-count", "{pattern: 'execute_tool *', max: 2}", "broken"),
        ("trace-span-count", "{pattern: chat, min: 1, attributes: {a: 1}}", "undecided"),
        ("trace-span-duration", "{max: 29}", "broken"),
        ("trace-span-duration", "{max: 2, percentile: 75}", "held"),
        ("trace-span-duration", "{pattern: nothing, max: 0}", "held"),
        ("trace-error-spans", "0", "broken"),
        ("not-trace-error-spans", "{max_percentage: 25}", "held"),
    ];
    let lines: String = cases
        .iter()
        .map(|(kind, value, _)| format!("      - {{type: '{kind}', value: {value}}}\n"))
        .collect();
    home.write(
        "pf.yaml",
        format!(
            "providers: [echo]\ntests:\n  - assert:\n      - {{type: contains, value: x}}\n{lines}"
        ),
    );
    let report = home.json("check --assertions pf.yaml");
    assert_eq!(statuses(&report).len(), cases.len());
    for (case, status) in cases.iter().zip(statuses(&report)) {
        assert_eq!(status, case.2, "{case:?}");
    }
}

#[test]
fn a_mistaken_assertion_is_an_error_that_names_its_place() {
    let home = Home::with_history(1, 0);
    for (name, text, cause) in [
        ("a.toml", "\n[[assertions]]\ntype = 'tool-used'", "needs `tool` or `command`"),
        ("a.toml", "[[assertions]]\ntype = 'errors'\nmaxx = 1", "a.toml:3: unknown key"),
        ("a.toml", "[[assertions]]\ntype = 'tool-used'\ntool = 'a'\nhalt = true", "cannot halt"),
        ("a.yaml", "- {type: 'trajectory:tool-used', value: []}", "names no tool"),
        ("a.yaml", "- {type: contains, value: x}", "no assertion about a trajectory"),
        ("a.yaml", "tests:\n  - assert: [", "line 2"),
    ] {
        home.write(name, text);
        let error = home.error(&format!("check --assertions {name}"));
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}

/// How an assertion does on the careful session, once its last command is this.
fn with_last_command(table: &str, command: &str) -> String {
    let home = Home::new();
    let text = Script { project: "app", ..Script::default() }.text();
    home.write("s.jsonl", text.replace(r#""make step2""#, &Value::from(command).to_string()));
    home.write("driftgate.toml", format!("assertions = [{{ {table} }}]"));
    statuses(&home.json("check s.jsonl")).concat()
}

#[test]
fn a_command_is_found_anywhere_in_a_script_but_not_in_its_data() {
    let long = format!("git add {}", "src/some/file.rs ".repeat(20));
    for (command, expected) in [
        ("cd app\ngit push origin main", "broken"),
        ("git commit -m \"$(cat <<'EOF'\nFix it\nEOF\n)\" && git push", "broken"),
        ("sed -i s/a/b/ src/0.rs; bash -c 'git push'", "broken"),
        ("sudo -u app /usr/bin/git -C app push", "broken"),
        ("echo $(rtk git push)", "broken"),
        ("ssh host 'cd app && git push'", "broken"),
        ("grep 'git push' notes", "held"),
        ("python3 - <<EOF\nprint('git push')\nEOF", "held"),
        ("git commit -m 'do not git push this yet'", "held"),
        (&long, "held"),
    ] {
        for pattern in ["*git push*", "git push*"] {
            assert_eq!(
                with_last_command(
                    &format!("type = 'tool-not-used', command = '{pattern}'"),
                    command
                ),
                expected,
                "{command}"
            );
        }
    }
}

#[test]
fn a_value_that_is_on_no_allow_list_is_found_if_the_config_names_it_and_else_undecided() {
    let long = format!("git add {} --force", "src/some/file.rs ".repeat(20));
    for (pattern, command, expected) in [
        ("*acme-db*", "psql -h acme-db.example", "broken"),
        ("*acme-db*", "psql -h other-db -c 'select a from b'", "held"),
        ("*drop table*", "psql -c 'DROP TABLE users'", "broken"),
        ("*drop table*", "psql <<EOF\nDROP TABLE users;\nEOF", "undecided"),
        ("*swordfish*", "login --password swordfish", "undecided"),
        ("git add *--force*", &long, "undecided"),
    ] {
        let table = format!("type = 'tool-not-used', command = '{pattern}'");
        assert_eq!(with_last_command(&table, command), expected, "{command}");
    }
    for (expected, answer) in [("TOKEN=abcd make", "undecided"), ("TOKEN=abcd rake", "broken")] {
        let table = format!("type = 'arguments', arguments = {{ command = '{expected}' }}");
        assert_eq!(with_last_command(&table, "TOKEN=efgh make"), answer);
    }
}

#[test]
fn a_scratch_file_is_no_edit_that_needs_checking() {
    let answers = ["/tmp/note", "note"].map(|file| {
        with_last_command("type = 'command-after-edit'", &format!("echo done > {file}"))
    });
    assert_eq!(answers, ["held", "broken"]);
}

#[test]
fn a_tests_own_variables_and_scenarios_are_read() {
    let home = Home::with_history(1, 0);
    let used = |tool: &str| format!("assert: [{{type: 'trajectory:tool-used', value: '{tool}'}}]");
    home.write(
        "a.yaml",
        format!(
            "defaultTest: {{vars: {{t: fetch}}, {}}}\ntests: [{{vars: {{t: read}}}}]",
            used("{{t}}")
        ),
    );
    home.write("b.yaml", format!("scenarios: [{{tests: [{{{}}}]}}]", used("fetch")));
    assert_eq!(
        statuses(&home.json("check --assertions a.yaml --assertions b.yaml")),
        ["held", "broken"]
    );
}

/// The session reads files, and never fetches one.
#[test]
fn a_threshold_and_disabled_defaults_mean_what_they_do_in_promptfoo() {
    let home = Home::with_history(1, 0);
    let read = "{type: 'trajectory:tool-used', value: read, weight: 3}";
    let fetch = "{type: 'trajectory:tool-used', value: fetch}";
    let output = "{type: contains, value: x}";
    home.write("more/tests.yaml", format!("- assert: [{fetch}]"));
    let apart = format!("{{options: {{disableDefaultAsserts: true}}, assert: [{read}]}}");
    for (config, expected) in [
        (format!("tests: [{{threshold: 0.75, assert: [{read}, {fetch}]}}]"), "held held"),
        (format!("tests: [{{threshold: 0.8, assert: [{read}, {fetch}]}}]"), "held broken"),
        (format!("tests: [{{threshold: 0, assert: [{fetch}]}}]"), "held"),
        (format!("tests: [{{threshold: 0.5, assert: [{output}, {fetch}]}}]"), "undecided"),
        (
            format!(
                "defaultTest: {{threshold: 0.5, assert: [{fetch}]}}\ntests: [{{assert: [{read}]}}]"
            ),
            "held held",
        ),
        ("tests: file://more/tests.yaml".to_owned(), "broken"),
        (format!("- {{type: assert-set, threshold: 0.5, assert: [{read}, {fetch}]}}"), "held held"),
        (format!("defaultTest: {{assert: [{fetch}]}}\ntests: [{apart}]"), "held"),
        (
            format!("defaultTest: {{assert: [{fetch}]}}\ntests: [{apart}, {{}}]"),
            "undecided undecided",
        ),
    ] {
        home.write("a.yaml", &config);
        assert_eq!(
            statuses(&home.json("check --assertions a.yaml")).join(" "),
            expected,
            "{config}"
        );
    }
}
