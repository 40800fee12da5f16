use crate::support::Home;

const OWN: &str = ".config/driftgate/driftgate.toml";

#[test]
fn a_mistake_is_an_error_that_names_its_line() {
    let home = Home::new();
    for (line, message) in [
        ("treshold = 3", "unknown key `treshold`, expected one of `threshold`"),
        ("threshold = 0", "it must be a number above zero"),
        ("run_length = 0", "it must be from 1 to"),
        ("metrics = ['cost_us']", "there is no metric `cost_us`; did you mean `cost_usd`?"),
        ("[metrics.retry_rat]", "there is no metric `retry_rat`"),
        ("[sigmas]", "unknown key `sigmas`"),
        ("threshold = ", ""),
    ] {
        home.write("driftgate.toml", format!("# tuning\n[sigma]\n{line}\n"));
        let error = home.error("check");
        assert!(error.starts_with(&format!("error: ~/driftgate.toml:3: {message}")), "{error}");
    }
    for (text, message) in [
        ("[route]\nmin_confidence = 2", "it is 2, and must be from 0 to 1"),
        ("[route]\nmax_cost_usd = -1", "it is -1, and must be 0 or more"),
        ("[route]\nhigh_risk = ['a[']", "`a[`: unclosed"),
        ("\n[[preflight]]\nname = 'a'\npattern = '('", "regex parse error"),
        ("\n[[preflight]]\nname = 'a'\npattern = 'a'\npaths = ['!b']", "`!b`: a pattern"),
    ] {
        home.write("driftgate.toml", text);
        let error = home.error("check");
        assert!(error.starts_with(&format!("error: ~/driftgate.toml:2: {message}")), "{error}");
    }
    assert!(home.error("check --config gone.toml").starts_with("error: cannot read gone.toml"));
}

#[test]
fn an_error_quotes_its_line_unless_that_may_hold_a_secret() {
    let home = Home::new();
    home.write(OWN, "[sigma]\nthreshold = 'high'");
    assert!(home.error("check").ends_with("2 | threshold = 'high'\n"));
    for text in [
        "[server]\ntokn = 'hunter2'",
        "\nserver = 'https://me:hunter2@example.com'",
        "[gate]\ntoken = 'hunter2'",
        "[[alerts]]\nwebhok = 'https://example.com/hunter2'",
        "[[alerts]]\ncommand = 'page --key hunter2'",
        "[export]\nheaders = 'x-api-key=hunter2'",
        "[export.headers]\nx-api-key = 'hunter2",
        "[[judges]]\napi_key = 'hunter2'",
    ] {
        home.write(OWN, text);
        let error = home.error("check");
        assert!(error.contains("driftgate.toml:2: ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn the_nearest_file_goes_over_the_users_own_and_a_named_one_replaces_both() {
    let home = Home::with_history(25, 3);
    home.write(
        OWN,
        "joint.enabled = false\nswitch.enabled = false\n[sigma]\nthreshold = 99\nrun_length = 4\n",
    );
    home.write("driftgate.toml", "\u{feff}[sigma]\r\nthreshold = 2\r\n");
    home.write("empty.toml", "");
    assert_eq!([home.run("check").code, home.run("check --config empty.toml").code], [0, 1]);
    home.write("driftgate.toml", "sigma = { threshold = 2, run_length = 3 }");
    assert_eq!(home.run("check").code, 1);
}

#[test]
fn a_repositorys_file_cannot_change_stored_figures() {
    let home = Home::new();
    home.write_history("app", 1, 0);
    let reads_after = |file| {
        home.write(file, "tools.read = 'other'");
        let warned = home.run("ingest logs --reread").err.contains("ignored [tools]");
        (warned, home.json("sessions")[0]["metrics"]["reads"].as_u64().unwrap())
    };
    assert_eq!([reads_after("driftgate.toml"), reads_after(OWN)], [(true, 11), (true, 0)]);
}

#[test]
fn labels_can_split_a_cohort() {
    let home = Home::with_history(25, 3);
    home.ok("ingest logs/app/25.jsonl logs/app/26.jsonl logs/app/27.jsonl --label team=b");
    assert_eq!(home.run("check").code, 1);
    home.configure("cohort.labels = ['team']");
    assert!(home.ok("check").contains("UNDECIDED  pi in app, team=b"));
}

#[test]
fn the_example_in_the_docs_is_valid() {
    let home = Home::with_history(25, 0);
    let examples = include_str!("../../docs/configuration.md").split("```toml\n").skip(1);
    let examples: Vec<&str> = examples.map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        home.write("example.toml", example);
        home.ok("check --config example.toml --db .local/share/driftgate/store.db");
    }
}

#[test]
fn a_repositorys_file_cannot_loosen_check() {
    let home = Home::with_history(25, 3);
    home.ok("ingest logs/app/27.jsonl --label team=b");
    for (text, key) in [
        ("sigma.metrics = ['cost_usd']", "sigma.metrics"),
        ("sigma.threshold = 99", "sigma.threshold"),
        ("sigma.run_length = 2", "sigma.run_length"),
        ("sigma.run_length = 4", "sigma.run_length"),
        ("joint.enabled = false", "joint.enabled"),
        ("cohort.labels = ['team']", "cohort.labels"),
        ("cohort.idle_minutes = 9999999", "cohort.idle_minutes"),
        ("baseline.min_sessions = 40", "baseline.min_sessions"),
        ("metrics.read_rate.watch = false", "metrics.read_rate.watch"),
        ("metrics.read_rate.direction = 'rise'", "metrics.read_rate.direction"),
        ("metrics.read_rate.severity = 'warn'", "metrics.read_rate.severity"),
        ("metrics.read_rate.floor = 9", "metrics.read_rate.floor"),
    ] {
        home.write("driftgate.toml", text);
        let report = home.json("check");
        assert_eq!(report["verdict"], "degraded", "{text}");
        assert_eq!(report["settings"]["ignored"], serde_json::json!([key]));
    }
}

#[test]
fn a_repositorys_file_can_tighten_check_and_every_format_names_it() {
    let home = Home::with_history(25, 3);
    home.configure("joint.enabled = false\nswitch.enabled = false\nsigma.threshold = 99");
    home.ok("check");
    home.write("driftgate.toml", "sigma.threshold = 2");
    for format in ["table", "json", "csv", "junit", "markdown", "github"] {
        let done = home.run(&format!("check --format {format}"));
        assert_eq!((done.code, done.out.matches("driftgate.toml").count()), (1, 2), "{done:?}");
    }
}

#[test]
fn no_file_above_the_repositorys_root_is_read() {
    let home = Home::with_history(25, 0);
    home.write("driftgate.toml", "assertions = [{ type = 'tool-not-used', tool = 'read' }]");
    let code = || home.finish(home.command("check --all").current_dir(home.path("logs/app"))).code;
    assert_eq!(code(), 1);
    home.write("logs/.git/config", "");
    assert_eq!(code(), 0);
}

#[test]
fn only_your_own_file_can_name_a_price_file_and_a_broken_one_does_not_stop_the_gate() {
    let home = Home::new();
    home.write("log.jsonl", include_str!("../samples/claude.jsonl"));
    home.ok("ingest log.jsonl");
    let cost = || home.json("sessions")[0]["metrics"]["cost_usd"].as_f64().unwrap();
    let listed = cost();
    let session = &home.json("sessions")[0];
    let prices = serde_json::json!({"input_mtok": 0, "cache_write_1h_mtok": 0, "output_mtok": 1e6});
    let model = serde_json::json!({"id": session["model"], "match": {}, "prices": prices});
    let file = serde_json::json!([{"id": "anthropic", "models": [model]}]).to_string();

    home.write("prices.json", &file);
    home.write("driftgate.toml", "price_file = 'prices.json'");
    assert!(home.run("sessions").err.contains("price_file"));
    assert_eq!(cost(), listed);

    home.write(OWN, "price_file = 'prices.json'");
    assert!(home.error("sessions").contains(".config/driftgate/prices.json cannot be read"));
    home.write(".config/driftgate/prices.json", &file);
    assert_eq!(cost(), session["metrics"]["output_tokens"]);

    let id = session["id"].as_str().unwrap();
    home.ok(&format!("halt {id}"));
    home.write(".config/driftgate/prices.json", "404: Not Found");
    assert!(home.error("sessions").contains("genai-prices"));
    let event = serde_json::json!({"hook_event_name": "PreToolUse", "session_id": id, "tool_name": "Read", "tool_input": {}});
    let done = home.feed(&mut home.command("hook claude-code"), event.to_string());
    assert!(done.out.contains("deny"), "{done:?}");
}

#[test]
fn the_published_schema_is_the_one_that_the_types_give() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/driftgate.schema.json");
    let schema = serde_json::to_string_pretty(&driftgate_config::schema()).unwrap() + "\n";
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == schema, "run this test with UPDATE_DOCS=1");
}
