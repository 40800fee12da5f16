//! `outcomes`: files as people save them, all or nothing, once only; and the `pass` metric.

use serde_json::{Value, json};

use crate::support::Home;

/// Each as `ARM REPEAT CASE PASSED COST`.
fn stored(home: &Home) -> Vec<String> {
    let line = |it: &Value| {
        ["arm", "repeat", "case", "passed", "cost_usd"]
            .map(|key| it[key].to_string().replace('"', ""))
            .join(" ")
    };
    home.json("outcomes list").as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_file_as_people_save_it_imports_like_a_clean_one_and_only_once() {
    let clean = "arm,repeat,case,passed,cost_usd\na,1,x,true,0.5\na,1,y,false,\na,1,z,,\n";
    let utf16: Vec<u8> = format!("\u{feff}{}", clean.replace(',', "\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for file in [
        clean.as_bytes(),
        &utf16,
        b"[nightly] results\narm,repeat,case,passed,cost_usd,note\na,1,x,1,0.5,\"a\nb,c,d,e,f,g\"\npassed,case,repeat,arm\n0,y,1,a\n,z,1,a",
        "\u{feff}Results, March\r\n\r\nArm;Repeat;Case;Passed;Cost USD\r\na;1;x;TRUE;0,5\r\n;;;;\r\na;1.0;y;FALSE;\r\na;1;z;;\r\n".as_bytes(),
        b"case, passed ,arm,repeat,cost_usd,note\nx,pass,a,1,$0.50,\"a, b\"\ny,0,a,1,,\n\nz,,a,1\n",
        br#"{"arm": "a", "repeat": 1, "case": "x", "passed": 1, "cost_usd": 0.5}
            {"arm": "a", "repeat": "1", "case": "y", "passed": "fail"}

            {"arm": "a", "repeat": 1, "case": "z", "passed": null}"#,
    ] {
        let home = Home::new();
        home.write("results", file);
        assert_eq!(home.ok("outcomes import results"), "Added 3 outcomes to a.\n1 ungraded: a: z (repeat 1).\n");
        assert_eq!(home.json("outcomes import results")["unchanged"], 3);
        assert_eq!(stored(&home), ["a 1 x true 0.5", "a 1 y false null", "a 1 z null null"]);
    }
}

#[test]
fn a_failed_import_names_the_row_and_stores_nothing() {
    let home = Home::new();
    home.write("good.csv", "case,passed\ng,1");
    for (text, cause) in [
        ("case,passed\nx,1\n\ny,maybe", "row 4: `maybe` is neither"),
        ("arm,case,passed\n,x,1", "row 2: it has no `arm`"),
        ("case,passed\nx,1\nx,0", "row 3: default: x"),
        ("case,passed,cost_usd\nx,1,\"1,250\"", "row 2: `cost_usd` is `1,250`"),
        ("case,passed\n\"x,1\ny,1\n", "row 2: a quotation mark"),
        ("case,passed,note\nx,1,\"5 inch\ny,0\nz,0\n", "row 2: a quotation mark"),
        ("case,passed,arm\nx,1,a\ny,0", "row 3: it has no `arm`"),
        ("name,result\nx,1", "`case` and `passed`"),
        ("{\"case\": \"x\", \"passed\": true}\n{\"case\": ", "line 2: not JSON"),
        ("<testsuite>\n<testcase name='a'></testsuite>", "line 2: not XML"),
    ] {
        home.write("bad", text);
        let error = home.error("outcomes import good.csv bad");
        assert!(error.contains("bad: ") && error.contains(cause), "{error}");
    }
    assert_eq!(stored(&home), [""; 0]);
}

#[test]
fn a_result_is_overwritten_only_on_request_or_if_it_was_ungraded() {
    let home = Home::new();
    home.ok("outcomes record --case x --passed ungraded");
    home.ok("outcomes record --case x --passed");
    assert!(home.error("outcomes record --case x --failed").contains("--replace"));
    home.ok("outcomes record --case x --failed --replace");
    assert_eq!(stored(&home), ["default 1 x false null"]);
}

#[test]
fn junit_and_promptfoo() {
    let home = Home::new();
    home.write("r.xml", "<testsuites><testsuite name='s'><testcase name='a'/><testcase classname='c' name='b'><error/></testcase><testcase name='c'><skipped/></testcase></testsuite></testsuites>");
    let result = |provider, success, reason| json!({"provider": {"id": provider}, "testCase": {"description": "t"}, "success": success, "failureReason": reason, "cost": 0.25});
    home.write("r.json", json!({"results": {"results": [result("p", true, 0), result("q", false, 1), result("p", false, 2)]}}).to_string());
    home.ok("outcomes import r.xml --arm j --repeat 7");
    home.ok("outcomes import r.json");
    let all = stored(&home);
    assert_eq!(all[..3], ["j 7 s.a true null", "j 7 c.b false null", "j 7 s.c null null"]);
    let short: Vec<String> = all[3..]
        .iter()
        .map(|line| format!("{}{}", &line[..2], line.split_once('/').unwrap().1))
        .collect();
    assert_eq!(short, ["p 1 t true 0.25", "q 1 t false 0.25", "p 2 t null 0.25"]);
}

#[test]
fn a_pass_rate_is_judged_as_a_proportion() {
    let verdict = |results: String| {
        let home = Home::new();
        let rows: String = results
            .chars()
            .enumerate()
            .map(|(at, passed)| format!("c{at},{passed},app-{at:03}\n"))
            .collect();
        home.write("r.csv", format!("case,passed,session_id\n{rows}"));
        home.ok("outcomes import r.csv");
        home.write_history("app", results.len() as u32, 0);
        home.ok("ingest logs");
        let report = home.json("check");
        (report["verdict"].to_string(), report["findings"][0]["metrics"].to_string())
    };
    // Each failure lies 2σ below a mean of 80%, yet three in a row come about once in 125.
    assert_eq!(verdict(format!("{}1000", "01111".repeat(6))).0, "\"pass\"");
    assert_eq!(
        verdict(format!("{}{}", "1".repeat(30), "0".repeat(6))),
        ("\"degraded\"".into(), "[\"pass\"]".into())
    );
}

#[test]
fn an_outcome_reaches_a_session_that_is_already_measured() {
    let home = Home::with_history(1, 0);
    let pass = || home.json("sessions")[0]["metrics"]["pass"].as_f64();
    assert_eq!(pass(), None);
    home.ok("outcomes record --session app-0 --passed");
    assert_eq!(pass(), Some(1.0));
    home.ok("outcomes record --session app-0 --case other --failed");
    assert_eq!(pass(), Some(0.0));
}

#[test]
fn two_files_that_are_alike_are_two_repeats_and_each_session_of_a_case_is_the_next() {
    let home = Home::new();
    for name in ["a", "b"] {
        home.write(name, "case,passed\n'=x,1");
    }
    home.write("empty", "<testsuite/>");
    assert_eq!([0, 1].map(|_| home.json("outcomes import a b empty")["added"].clone()), [2, 0]);
    assert!(home.error("outcomes import empty").contains("no result"));
    for session in ["s1", "s2", "s1"] {
        home.ok(&format!("outcomes record --case y --session {session} --passed"));
    }
    assert!(stored(&home)[0].contains(" =x "));
    assert_eq!(stored(&home)[2..], ["default 1 y true null", "default 2 y true null"]);
}

#[test]
fn a_column_that_is_not_read_is_named() {
    let home = Home::new();
    home.write("r.csv", "case,passed,Session,cost,score,empty\nq,true,x,3,1,\n");
    let done = home.run("outcomes import r.csv");
    assert!(done.code == 0 && done.err.ends_with("not read: cost, session\n"), "{done:?}");
}
