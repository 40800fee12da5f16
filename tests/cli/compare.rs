//! `compare`, and the formats that CI systems read.

use serde_json::json;

use crate::support::Home;

/// Each arm has a word for each repeat, with a letter for each case: `1`, `0`, or `?` for ungraded.
fn with_arms(arms: &[(&str, &str)]) -> Home {
    let (home, mut rows) = (Home::new(), "arm,repeat,case,passed,cost_usd,commit\n".to_owned());
    for (arm, repeats) in arms {
        for (repeat, cases) in repeats.split(' ').enumerate() {
            rows.extend(cases.chars().enumerate().map(|(case, passed)| {
                format!(
                    "{arm},{repeat},c{case},{},0.5,{}\n",
                    passed.to_string().replace('?', ""),
                    arm.len()
                )
            }));
        }
    }
    home.write("r.csv", rows);
    home.ok("outcomes import r.csv");
    home
}

#[test]
fn two_arms() {
    let home = with_arms(&[
        ("old", "111000000000 100000000000"),
        ("new", "11111111110? 111111111000"),
        ("alike", "1100000000 1010000000"),
    ]);
    insta::assert_snapshot!(home.ok("compare old new"));
    let report = home.json("compare old new");
    assert_eq!(
        ["verdict", "band_verdict", "gained", "lost"].map(|key| &report[key]),
        [&json!("keep"), &json!("keep"), &json!(7), &json!(0)]
    );
    assert!((report["p_value"].as_f64().unwrap() - 1.0 / 128.0).abs() < 1e-12);
    assert!(report["interval"]["lower95"].as_f64() > Some(0.0));
    assert_eq!(
        ["passed_once", "passed_always", "ungraded"].map(|key| &report["arms"]["new"][key]),
        [&json!(10), &json!(9), &json!(["c11 (repeat 0)"])]
    );
    assert_eq!(home.run("compare new old").code, 1);
    let alike = home.run("compare old alike");
    assert!(
        alike.code == 3
            && alike.out.contains("differ in commit")
            && alike.out.contains("differ in their task set"),
        "{alike:?}"
    );
    assert!(home.error("compare old nwe").contains("the arms are alike, new, old"));
}

#[test]
fn a_funnel_and_precision() {
    let home = Home::new();
    let rows = [
        "a,x,1,posted,0,1",
        "a,x,2,posted,1,2",
        "a,x,1,found,1,",
        "a,x,2,found,1,",
        "b,x,1,posted,0,",
        "b,x,2,posted,0,",
        "b,x,1,found,1,",
        "b,x,2,found,0,",
    ];
    home.write("r.csv", format!("arm,case,item,stage,passed,wrong\n{}", rows.join("\n")));
    home.ok("outcomes import r.csv");
    let arms = &home.json("compare a b")["arms"];
    assert_eq!(
        arms["a"]["funnel"],
        json!([{"stage": "found", "rate": 1.0, "passed_once": 2}, {"stage": "posted", "rate": 0.5, "passed_once": 1}])
    );
    assert_eq!(
        [&arms["a"]["rate"], &arms["a"]["precision"], &arms["b"]["precision"]],
        [&json!(0.5), &json!(0.25), &json!(null)]
    );
    assert_eq!(home.json("compare a b --stage found")["arms"]["b"]["rate"], 0.5);
}

#[test]
fn ordinary_sessions_are_compared_by_the_watched_metrics() {
    let home = Home::with_history(24, 8);
    for (sides, code) in [
        ("model-a model-b", 1),
        ("..2026-03-06 2026-03-07..", 1),
        ("..2026-03-03 2026-03-04..2026-03-06", 3),
        ("model-a model:model-*", 2),
    ] {
        assert_eq!(home.run(&format!("compare {sides}")).code, code, "{sides}");
    }
    let report = home.json("compare model:model-a model:model-b");
    let reading = report["metrics"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["metric"] == "read_before_edit")
        .unwrap();
    assert_eq!([&reading["estimate"], &reading["movement"]], [&json!(-0.75), &json!("worse")]);
}

#[test]
fn check_writes_for_ci() {
    let home = Home::with_history(30, 4);
    let done = home.run("check --format github --write junit=out/r.xml --write markdown=r.md");
    assert_eq!(done.code, 1);
    let read = |name| std::fs::read_to_string(home.path(name)).unwrap();
    insta::assert_snapshot!(format!("{}\n{}\n{}", done.out, read("r.md"), read("out/r.xml")));
}

#[test]
fn a_users_text_stays_text() {
    const NAME: &str = "=a|<b>&\"[c](d)\"\n::error::%0A\u{1b}";
    let home = Home::new();
    let rows = [("old", true), (NAME, false)]
        .map(|(arm, passed)| json!({"arm": arm, "case": NAME, "passed": passed}));
    home.write("r.json", json!(rows).to_string());
    home.ok("outcomes import r.json");
    let print =
        |format| home.finish(home.command(&format!("compare --format {format} old")).arg(NAME)).out;

    let xml = print("junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let case = document.descendants().find(|node| node.has_tag_name("testcase")).unwrap();
    assert!(case.attribute("name").unwrap().starts_with("=a|<b>&\"[c](d)\" "), "{xml}");
    assert!(print("markdown").contains(r#"| =a\|&lt;b&gt;&amp;"\[c\](d)" "#));
    let annotations = print("github");
    assert!(
        annotations.lines().all(|line| line.contains(" title=driftgate::"))
            && annotations.contains("%250A")
    );
    assert!(print("csv").contains("\"'=a|"));
}
