//! `judge` on a diff, with a scripted judge for each stage.

use serde_json::{Value, json};

use crate::ledger::{dismiss, rule};
use crate::questions::changed;
use crate::support::Home;

/// It logs each call, keeps its prompt by its process and by its kind, and answers from the file that is named after the kind.
const SCRIPT: &str = r#"kind=${DRIFTGATE_QUESTION#review:}; [ -f ".$kind" ] || kind=pack
echo "$kind" >> calls.log; tee "$$.log" > "$kind.log"; . "./.$kind""#;

fn line(number: usize) -> String {
    format!("    total += weigh({number})")
}

/// A new file in one unit, with a judge that finds nothing yet.
fn reviewed(settings: &str) -> Home {
    let body = String::from_iter((2..=300).map(|number| line(number) + "\n"));
    let home = changed(&[], &[("cart.py", &format!("def total(total):\n{body}total(1)\n"))]);
    home.write(".judge", SCRIPT);
    home.configure(&format!("[[judges]]\nname = 'j'\ncommand = 'sh .judge'\n[review]\n{settings}"));
    answers(&home, "pack", &json!({"probability": 0}));
    answers(&home, "find", &json!({"claims": []}));
    answers(&home, "decide", &json!({"decisions": []}));
    home
}

fn answers(home: &Home, kind: &str, answer: &Value) {
    home.write(&format!(".{kind}"), format!("cat <<'END'\n{answer}\nEND\n"));
}

fn claims(home: &Home, lines: &[usize]) {
    let claim = |at: &usize| json!({"file": "cart.py", "line": at, "quote": line(*at), "claim": format!("about {at}")});
    answers(home, "find", &json!({"claims": Value::from_iter(lines.iter().map(claim))}));
}

fn upholds_all(home: &Home) {
    let decision = |claim| json!({"claim": claim, "makes_code_wrong": true, "is_true": true});
    answers(home, "decide", &json!({"decisions": Value::from_iter((1..=12).map(decision))}));
}

fn calls(home: &Home) -> usize {
    std::fs::read_to_string(home.path("calls.log")).unwrap().lines().count()
}

/// Each finding as `TIER DECISION LINE…`, with the lines of all its claims.
fn findings(report: &Value) -> Vec<String> {
    let brief = |it: &Value| {
        let lines = Vec::from_iter(
            it["claims"].as_array().unwrap().iter().map(|it| it["line"].to_string()),
        );
        format!("{} {} {}", it["tier"], it["decision"], lines.join(" ")).replace('"', "")
    };
    report["review"]["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn no_claim_is_lost_whether_it_is_merged_demoted_left_out_or_below_the_top_sites() {
    let home = reviewed("max_sites = 1");
    claims(&home, &[10, 11, 12, 13, 14, 15, 200]);
    let decisions = json!([
        {"claim": 1, "makes_code_wrong": false, "is_true": true},
        {"claim": 2, "makes_code_wrong": true, "is_true": true, "same_as": 1},
        {"claim": 3, "makes_code_wrong": true, "is_true": null},
        {"claim": 4, "makes_code_wrong": true, "is_true": false},
        {"claim": 5, "makes_code_wrong": false, "same_as": 99, "drop": true},
        {"claim": 77, "makes_code_wrong": true, "is_true": true},
    ]);
    answers(&home, "decide", &json!({"decisions": decisions}));
    let report = home.json("judge");
    assert_eq!(
        findings(&report),
        [
            "inline defect 11 10",
            "summary possible 12",
            "internal undecided 15",
            "internal unranked 200",
            "internal refuted 13",
            "internal harmless 14"
        ]
    );
    assert_eq!(
        (&report["verdict"], &report["review"]["failures"][0]["stage"]),
        (&json!("degraded"), &json!("decide"))
    );
    let ledger = home.json("findings");
    let mut entered = Vec::from_iter(
        ledger.as_array().unwrap().iter().map(|it| format!("{} {}", it["severity"], it["message"])),
    );
    entered.sort();
    assert_eq!(entered, [r#""block" "cart.py:11: about 11""#, r#""warn" "cart.py:12: about 12""#]);
}

#[test]
fn two_claims_on_a_line_stay_apart_and_sites_that_are_ruled_wrong_make_room_for_the_next() {
    let home = reviewed("max_sites = 1");
    let claim = |at: usize, text: &str| json!({"line": at, "quote": line(at), "claim": text});
    answers(
        &home,
        "find",
        &json!({"claims": [claim(10, "a"), claim(10, "b"), claim(10, "b"), claim(90, "c")]}),
    );
    upholds_all(&home);
    let report = home.json("judge");
    assert_eq!(
        findings(&report),
        ["inline defect 10", "inline defect 10 10", "internal unranked 90"]
    );
    dismiss(&home, &report["review"]["findings"][0]["id"]);
    assert_eq!(
        findings(&home.json("judge")),
        ["inline defect 10 10", "inline defect 90", "internal defect 10"]
    );
}

#[test]
fn the_caps_hold_in_every_format_and_a_ruling_makes_room() {
    let home = reviewed("max_inline = 2\nmax_summary = 1");
    claims(&home, &[10, 50, 90, 130, 170]);
    upholds_all(&home);
    let report = home.json("judge");
    let tiers = [
        "inline defect 10",
        "inline defect 50",
        "summary defect 90",
        "internal defect 130",
        "internal defect 170",
    ];
    assert_eq!(findings(&report), tiers);
    assert_eq!(home.json("findings").as_array().unwrap().len(), 3);
    let github = home.run("judge --format github").out;
    assert!(
        github.starts_with("::error file=cart.py,line=10,title=driftgate hunk::about 10"),
        "{github}"
    );
    assert_eq!(
        [
            github.matches("file=").count(),
            github.matches("::about").count(),
            github.matches(" about ").count()
        ],
        [2, 2, 1]
    );
    let sarif: Value = serde_json::from_str(&home.run("judge --format sarif").out).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let region = &results[2]["locations"][0]["physicalLocation"]["region"];
    assert_eq!(
        (results.len(), region),
        (3, &json!({"startLine": 90, "snippet": {"text": line(90).trim()}}))
    );
    assert!(!home.run("judge").out.contains("about 130"));

    dismiss(&home, &report["review"]["findings"][0]["id"]);
    assert_eq!(
        findings(&home.json("judge"))[..3],
        ["inline defect 50", "inline defect 90", "summary defect 130"]
    );
}

#[test]
fn an_invented_quote_is_refused_a_wrong_line_is_mended_and_confidence_is_not_passed_on() {
    let home = reviewed("");
    let question = home.json("judge --questions")["questions"][0]["id"].clone();
    let said = json!([
        {"file": "cart.py", "line": 7, "quote": "total -= weigh(7)", "claim": "invented"},
        {"file": "/etc/passwd", "line": 1, "quote": "root:x:0:0", "claim": "elsewhere"},
        {"file": "cart.py", "line": 7, "quote": "+", "claim": "empty"},
        {"file": "cart.py", "line": 7, "quote": "total+=weigh( 40 )", "question": question, "confidence": 0.987,
         "claim": "real\n::error::token=hunter2"},
    ]);
    answers(&home, "find", &json!({"claims": said}));
    upholds_all(&home);
    let report = home.json("judge");
    assert_eq!(findings(&report), ["inline defect 40"]);
    assert_eq!(report["review"]["refused"].as_array().unwrap().len(), 3);
    let prompt = std::fs::read_to_string(home.path("decide.log")).unwrap();
    assert!(
        prompt.contains("CLAIM 1 at cart.py:40")
            && !prompt.contains("invented")
            && !prompt.contains("0.987")
    );
    assert_eq!(home.json("calibration")[0]["rule"], "contract");
    let github = home.run("judge --format github").out;
    assert!(!github.contains("\n::error::") && !github.contains("hunter2"), "{github}");
}

#[test]
fn a_repeat_makes_no_call_and_a_further_change_asks_only_about_itself() {
    let home = reviewed("");
    claims(&home, &[10]);
    upholds_all(&home);
    let first = home.json("judge");
    let again = home.json("judge");
    assert_eq!((calls(&home), &again["calls"], &again["cached_calls"]), (7, &json!(0), &json!(7)));
    assert_eq!(first["review"], again["review"]);

    home.write("other.sh", "true\n");
    assert_eq!(home.json("judge")["cached_calls"], 2);
    let store = std::fs::read(home.path(".local/share/driftgate/store.db")).unwrap();
    assert!(!String::from_utf8_lossy(&store).contains("weigh("), "the store holds no code");
}

#[test]
fn a_judge_that_fails_at_either_stage_gives_undecided_and_is_asked_again() {
    for (stage, script) in [
        ("find", "exit 1"),
        ("find", "echo fine"),
        ("decide", "cat decide.log"),
        ("decide", "echo 0"),
    ] {
        let home = reviewed("");
        claims(&home, &[10]);
        home.write(&format!(".{stage}"), script);
        assert_eq!(home.run("judge --task t").code, 3, "{script}");
        assert!(home.run("route --task t").out.contains("undecided-judge"));
        claims(&home, &[10]);
        upholds_all(&home);
        assert_eq!(home.run("judge --task t").code, 1);
    }
}

#[test]
fn a_judge_that_only_gives_probabilities_answers_the_pack_alone() {
    let home = reviewed("");
    home.write(".find", "echo 0.05");
    let report = home.json("judge");
    assert_eq!(
        (&report["verdict"], &report["review"]["abstained"]),
        (&json!("pass"), &json!(["j"]))
    );
    assert_eq!(home.json("outcomes list"), json!([]));
}

#[test]
fn a_large_diff_is_asked_in_bounded_calls_within_the_budget() {
    let home = reviewed("");
    (0..12).for_each(|at| {
        drop(home.write(&format!("{at}.sh"), "echo a line of the script\n".repeat(800)))
    });
    home.write(".judge", format!("[ $(wc -c) -lt 202000 ] || exit 1\n{SCRIPT}"));
    answers(&home, "pack", &json!({"probability": 0, "cost_usd": 0.01}));
    answers(&home, "find", &json!({"claims": [], "cost_usd": 0.01}));
    let short = home.json("judge --max-cost 0.3");
    let cost = short["cost_usd"].as_f64().unwrap();
    assert!(short["verdict"] == "undecided" && (0.15..=0.3).contains(&cost), "{cost}");
    assert!(short["review"]["failures"][0]["message"].to_string().contains("budget of $0.3"));
    let whole = home.json("judge");
    assert_eq!((&whole["verdict"], &whole["cached_calls"]), (&json!("pass"), &short["calls"]));
}

#[test]
fn a_pack_is_asked_without_a_huge_generated_file_which_is_named() {
    let home = reviewed("");
    home.write("api.go", format!("// @generated\n{}", "var a = 1\n".repeat(30_000)));
    home.write(".pack.toml", home.ok("judge --print-pack"));
    let done = home.run("judge --pack .pack.toml");
    assert!(
        done.code == 0 && done.err.contains("api.go is left out, as it is generated"),
        "{done:?}"
    );
    assert_eq!(calls(&home), 5);
}

#[test]
fn a_named_decider_only_decides_and_sites_are_ranked_by_how_many_judges_point_there() {
    let home = reviewed("");
    let judge =
        |name: &str, command: &str| format!("[[judges]]\nname = '{name}'\ncommand = '{command}'\n");
    let judges = [
        judge("a", "sh .judge"),
        judge("b", "sh .judge | sed s/10/201/g"),
        judge("d", "sh .judge | tee -a d.log"),
    ];
    home.configure(&format!("{}[review]\nmax_sites = 1\ndecider = 'd'", judges.concat()));
    claims(&home, &[10, 200]);
    upholds_all(&home);
    assert_eq!(
        findings(&home.json("judge")),
        ["inline defect 200 200", "inline defect 201", "internal unranked 10"]
    );
    assert!(!std::fs::read_to_string(home.path("d.log")).unwrap().contains("claims"));
    assert_eq!(home.json("findings")[0]["judge"], "d");
    home.configure(&format!("{}[review]\ndecider = 'x'", judges[0]));
    assert!(home.error("judge").contains("no judge has that name"));
}

#[test]
fn compare_shows_the_funnel_and_a_new_wording_is_replayed_against_the_rulings() {
    let home = reviewed("");
    claims(&home, &[10, 100]);
    upholds_all(&home);
    answers(&home, "stub", &json!({"probability": 0.9}));
    let first = home.json("judge --arm old");
    assert!(home.error("judge --replay").contains("has a ruling yet"));
    let posted = &first["review"]["findings"];
    assert_eq!(rule(&home, &posted[0]["id"], "confirmed", "lead", "see cart.py:10").code, 0);
    dismiss(&home, &posted[1]["id"]);
    dismiss(&home, &first["answers"][2]["finding"]);
    assert_eq!(home.json("judge --replay --arm before")["calls"], 0);

    home.configure(
        "[[judges]]\nname = 'j'\ncommand = 'sh .judge'\n[review]\nguidance = 'Be strict.'",
    );
    answers(&home, "decide", &json!({"decisions": [{"claim": 1, "makes_code_wrong": false}]}));
    home.run("judge --arm new");
    let arms = &home.json("compare old new")["arms"];
    let funnel = |arm: &str| {
        Vec::from_iter(
            arms[arm]["funnel"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{} {}", it["stage"], it["passed_once"]).replace('"', "")),
        )
    };
    assert_eq!(funnel("old"), ["found 1", "quoted 1", "ranked 1", "upheld 1", "posted 1"]);
    assert_eq!(funnel("new"), ["found 1", "quoted 1", "ranked 1", "upheld 0", "posted 0"]);

    // The code is long gone, and the new judge tells the two sites apart.
    home.write("cart.py", "");
    home.configure("[[judges]]\nname = 'k'\ncommand = 'sh .judge'");
    let decision =
        r#"{"decisions": [{"claim": 1, "makes_code_wrong": '$wrong', "is_true": true}]}"#;
    home.write(
        ".decide",
        format!("grep -q 'at cart.py:10,' $$.log && wrong=true || wrong=false; echo '{decision}'"),
    );
    let entered = home.json("findings");
    let replay = home.json("judge --replay --arm after");
    let mut results =
        Vec::from_iter(replay["findings"].as_array().unwrap().iter().map(|it| {
            format!("{} {} {}", it["rule"], it["ruling"], it["raised"]).replace('"', "")
        }));
    results.sort();
    assert_eq!(results, ["hunk confirmed true", "hunk wrong false", "stub wrong true"]);
    assert_eq!(
        (home.json("findings"), &home.json("compare before after")["gained"]),
        (entered, &json!(1))
    );
}
