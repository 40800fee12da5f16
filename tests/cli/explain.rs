use std::fmt::Write;

use crate::support::Home;

#[test]
fn explains_a_metric_as_it_is_configured() {
    let home = Home::new();
    assert!(
        home.ok("explain read_edit_ratio").contains("on the log scale. A fall of more than 2σ")
    );
    home.configure("metrics.read_edit_ratio = { scale = 'raw', threshold = 3 }");
    assert!(
        home.ok("explain read_edit_ratio").contains("on the raw scale. A fall of more than 3σ")
    );
    assert!(home.error("explain read_edit").contains("did you mean `read_edit_ratio`?"));
    assert_eq!(home.json("explain sigma")["kind"], "detector");
}

#[test]
fn a_detector_or_a_rule_names_its_own_settings() {
    let home = Home::new();
    assert!(home.ok("explain joint").contains("set [joint], [baseline]"));
    assert!(!home.ok("explain self-review").contains("To change it"));
    for (rule, key) in [
        ("repeated_failure", "gate.loops.repeated_failure"),
        ("missed-edit", "gate.loops.missed_edit"),
        ("time-budget", "gate.budget.minutes"),
    ] {
        home.write("driftgate.toml", format!("{key} = 7"));
        assert!(home.ok(&format!("explain {rule}")).contains(&format!("set {key} in")));
    }
}

/// To rewrite the table from the registry, run this test with `UPDATE_DOCS=1`.
#[test]
fn the_docs_list_every_metric_as_the_registry_has_it() {
    const HEADER: &str = "| Metric | Definition | Watched for |\n|---|---|---|\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/metrics.md");
    let page = std::fs::read_to_string(path).unwrap();
    let mut expected = format!("{}{HEADER}", page.split(HEADER).next().unwrap());
    for entry in Home::new()
        .json("explain")
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["kind"] == "metric")
    {
        let [name, summary, explanation, direction, watched] =
            ["name", "summary", "explanation", "direction", "watched"]
                .map(|field| entry[field].as_str().unwrap_or_default());
        let watched = match watched {
            "" => String::new(),
            "warn" => format!("{direction} (warns)"),
            _ => direction.to_owned(),
        };
        writeln!(expected, "| `{name}` | {summary}. {explanation} | {watched} |").unwrap();
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        expected,
        "run this test with UPDATE_DOCS=1"
    );
}
