//! `judge --questions`: planted faults in each language, the task's words, the builder's session, and bad input.

use serde_json::{Value, json};

use crate::support::{Home, now};

/// A repository in which `before` is committed, and `after` is written over it.
pub fn changed(before: &[(&str, &str)], after: &[(&str, &str)]) -> Home {
    let home = Home::new();
    home.write(".gitignore", ".*\n*.log\n*.jsonl\n*.diff\n*.sarif\n");
    before.iter().for_each(|(path, text)| drop(home.write(path, text)));
    home.git("init -q");
    home.git("add .");
    home.git("commit -q --allow-empty -m start");
    after.iter().for_each(|(path, text)| drop(home.write(path, text)));
    home
}

/// Each question as `RULE PLACE > OTHER…`.
fn lines(set: &Value) -> Vec<String> {
    let place = |it: &Value| format!("{}:{}", it["file"].as_str().unwrap(), it["line"]);
    let line = |it: &Value| {
        let others = it["others"].as_array().unwrap().iter().map(place);
        let calls = it["calls"].as_array().unwrap().iter().map(|it| format!("call {}", it["call"]));
        let ends = Vec::from_iter(others.chain(calls)).join(" ");
        format!("{} {} > {ends}", it["rule"].as_str().unwrap(), place(it))
    };
    set["questions"].as_array().unwrap().iter().map(line).collect()
}

fn asked(home: &Home, options: &str) -> Vec<String> {
    lines(&home.json(&format!("judge --questions {options}")))
}

#[track_caller]
fn assert_has(all: &[String], wanted: &[&str]) {
    assert!(wanted.iter().all(|line| all.iter().any(|it| it == line)), "{wanted:?} in {all:#?}");
}

#[test]
fn a_stale_caller_a_copied_constant_and_a_limit_never_compared_are_asked_about_in_each_language() {
    // Each library has the constant on line 2 and the function on line 3, and gets the limit on line 1.
    // Its user has the call and the copy on line 3, and a decoy defines and calls a function of the same name.
    let script = [
        "\nexport const TOPIC = 'orders.v1';\nexport function price(item) { return item; }\n",
        "export const MAX_ITEMS = 50;",
        "import { price } from './cart';\n\nsend(\"orders.v1\", price(1));\n",
        "function price(a) { return a; }\nprice(2);\n",
    ];
    let python = [
        "\nTOPIC = 'orders.v1'\ndef price(item): return item\n",
        "MAX_ITEMS = 50",
        "import cart\n\nsend(\"orders.v1\", cart.price(1))\n",
        "def price(a): return a\nprice(2)\n",
    ];
    let go = [
        "package cart\nconst Topic = \"orders.v1\"\nfunc Price(item int) int { return item }\n",
        "package cart; const MaxItems = 50",
        "package app\nimport \"example.com/shop/cart\"\nfunc run() { send(\"orders.v1\", cart.Price(1)) }\n",
        "package other\nfunc Price(a int) int { return a }\nvar two = Price(2)\n",
    ];
    let rust = [
        "\npub const TOPIC: &str = \"orders.v1\";\npub fn price(item: u32) -> u32 { item }\n",
        "pub const MAX_ITEMS: usize = 50;",
        "use crate::cart::price;\n\nfn run() { assert!(send(\"orders.v1\", price(1))); }\n",
        "fn price(a: u32) -> u32 { a }\nfn two() -> u32 { price(2) }\n",
    ];
    for (ending, [library, limit, user, decoy]) in
        [("ts", script), ("tsx", script), ("js", script), ("py", python), ("go", go), ("rs", rust)]
    {
        let [own, app, other] =
            ["cart/cart", "app/app", "other/other"].map(|it| format!("{it}.{ending}"));
        let rest = &library[library.find('\n').unwrap()..];
        let tax = if ending == "rs" { "(tax: u32, item" } else { "(tax, item" };
        let new = format!("{limit}{}", rest.replace("v1", "v2").replace("(item", tax));
        let home = changed(&[(&own, library), (&app, user), (&other, decoy)], &[(&own, &new)]);
        assert_eq!(
            asked(&home, ""),
            [
                format!("limit-never-compared {own}:1 > {own}:3"),
                format!("stale-copy {own}:2 > {app}:3"),
                format!("stale-user {own}:3 > {app}:3"),
            ]
        );
    }
}

/// The questions when `old` becomes `new` in the first file.
fn after_replacing(files: &[(&str, &str)], old: &str, new: &str) -> Vec<String> {
    asked(&changed(files, &[(files[0].0, &files[0].1.replace(old, new))]), "")
}

#[test]
fn a_user_is_found_under_an_alias_a_default_import_a_package_or_a_subclass() {
    let [python, rust] = ["def total(a): return a\n", "pub fn total(a: u8) {}\n"];
    for [library, user] in [
        [
            ("a.ts", "export function total(a) {}\n"),
            ("b.ts", "import { total as t } from './a';\nt(1);\n"),
        ],
        [
            ("a.ts", "export default function total(a) {}\n"),
            ("b.ts", "import sum from './a';\nsum(1);\n"),
        ],
        [
            ("a.ts", "export default function (a) {}\n"),
            ("b.ts", "import sum from './a.js';\nsum(1);\n"),
        ],
        [
            ("a.js", "module.exports = (a) => a;\n"),
            ("b.js", "const sum = require('./a');\nsum(1);\n"),
        ],
        [("a.py", python), ("b.py", "from a import total as t\nt(1)\n")],
        [("shop/a.py", python), ("b.py", "import shop\nshop.total(1)\n")],
        [("src/a.rs", rust), ("src/b.rs", "use crate::*;\nfn f() { total(1) }\n")],
        [
            ("a.py", "class Base:\n  def draw(a): pass\n"),
            ("b.py", "class Box(Base):\n  def draw(a): pass\n"),
        ],
    ] {
        let line = library.1.lines().count();
        let wanted = format!("stale-user {}:{line} > {}:2", library.0, user.0);
        assert_eq!(after_replacing(&[library, user], "(a", "(b, a"), [wanted]);
    }
}

#[test]
fn a_lost_export_member_attribute_or_comparison_is_asked_about() {
    let user = ("b.ts", "import { total, Status } from './a';\ntotal(Status.Done).userName;\n");
    let removed = "removed-but-used a.ts:1 > b.ts:2 b.ts:1";
    let limit = ("l.ts", "export const MAX_ITEMS = 50;\n");
    for (files, old, new, wanted) in [
        (
            [("a.py", "WAIT = 450 * SECOND\n"), ("b.py", "sleep(450)\n")],
            "450",
            "9",
            "stale-copy a.py:1 > b.py:1",
        ),
        ([("a.ts", "export function total(a) {}\n"), user], "export ", "", removed),
        ([("a.ts", "export { total, other } from './c';\n"), user], "total, ", "", removed),
        ([("a.ts", "module.exports = { total, other };\n"), user], "total, ", "", removed),
        (
            [("a.ts", "export enum Status { Open, Done }\n"), user],
            "Done",
            "Shut",
            "removed-but-used a.ts:1 > b.ts:2",
        ),
        (
            [("a.ts", "interface User { userName: string }\n"), user],
            "userName",
            "name",
            "removed-but-used a.ts:1 > b.ts:2",
        ),
        (
            [("a.rs", "#[repr(C)]\npub struct Cart;\n"), ("b.rs", "fn f(_: a::Cart) {}\n")],
            "(C)",
            "(packed)",
            "changed-export a.rs:1 > b.rs:1",
        ),
        (
            [("a.ts", "if (n > MAX_ITEMS) fail();\nrun();\n"), limit],
            "if (n > MAX_ITEMS) fail();\n",
            "",
            "limit-never-compared a.ts:1 > l.ts:1",
        ),
        (
            [limit, ("b.py", "status = 50\nok = len(items) <= 50\n")],
            "50",
            "75",
            "stale-copy l.ts:1 > b.py:2",
        ),
        (
            [("a.py", "MAX_ITEMS = 5\nshown = all[:MAX_ITEMS]\n"), limit],
            "5",
            "6",
            "limit a.py:1 > a.py:2",
        ),
        (
            [("a.py", "import os\n"), limit],
            "os\n",
            "os\nos.system(input())\n",
            "sink a.py:2 > a.py:2",
        ),
    ] {
        assert_has(&after_replacing(&files, old, new), &[wanted]);
    }
}

#[test]
fn a_file_that_is_split_into_a_folder_leaves_no_user_stale() {
    let before = [
        ("src/fact.rs", "pub struct Call;\n"),
        ("src/user.rs", "use crate::fact::Call;\nfn f(_: Call) {}\n"),
    ];
    let home = changed(
        &before,
        &[
            ("src/fact/mod.rs", "mod call;\npub use call::*;\n"),
            ("src/fact/call.rs", "pub struct Call;\n"),
        ],
    );
    home.git("rm src/fact.rs");
    assert_eq!(asked(&home, ""), [""; 0]);
}

const CART: &str = "MAX_ITEMS = 50\n\n\ndef total(items):\n    if len(items) > MAX_ITEMS:\n        raise ValueError()\n    return sum(items)\n";
const APP: &str = "from cart import total\n\n\ndef checkout(items):\n    return total(items)\n";

fn cart_changed_to(text: &str) -> Home {
    changed(&[("cart.py", CART), ("app.py", APP)], &[("cart.py", text)])
}

#[test]
fn each_kind_of_edit_gets_its_own_question_and_a_change_of_layout_gets_none() {
    let unlimited =
        CART.replace("    if len(items) > MAX_ITEMS:\n        raise ValueError()\n", "");
    for (text, wanted) in [
        (
            CART.replace("sum(items)", "sum(items) or None"),
            &["callers-left-alone cart.py:7 > app.py:5"][..],
        ),
        (
            CART.replace("    return", "        return"),
            &["callers-left-alone cart.py:7 > app.py:5"],
        ),
        (CART.replace("total", "add_up"), &["removed-but-used cart.py:4 > app.py:5 app.py:1"]),
        (
            CART.replace("50", "5"),
            &["changed-export cart.py:1 > cart.py:5", "limit cart.py:1 > cart.py:5"],
        ),
        (
            unlimited,
            &[
                "limit-never-compared cart.py:5 > cart.py:1",
                "callers-left-alone cart.py:5 > app.py:5",
            ],
        ),
        (CART.replace("sum(items)", "sum(\n        items,  # all\n    )"), &[]),
    ] {
        assert_eq!(asked(&cart_changed_to(&text), ""), wanted, "{text}");
    }
}

#[test]
fn a_function_that_only_loses_its_last_line_has_changed() {
    let before = format!("{CART}\n\nprint(1)\n");
    let after = before.replace("    return sum(items)\n", "");
    let home = changed(&[("cart.py", &before), ("app.py", APP)], &[("cart.py", &after)]);
    assert_eq!(asked(&home, ""), ["callers-left-alone cart.py:7 > app.py:5"]);
}

#[test]
fn a_symbol_that_moves_with_its_users_is_not_stale_but_one_whose_file_is_renamed_is() {
    let home = cart_changed_to(CART);
    home.git("mv cart.py basket.py");
    let set = home.json("judge --questions");
    assert_eq!(lines(&set), ["removed-but-used basket.py:1 > app.py:5 app.py:1"]);
    assert_eq!(
        set["unanalysed"],
        json!([{"file": "basket.py", "reason": "it is only renamed, from cart.py"}])
    );
    home.write("app.py", APP.replace("cart", "basket"));
    assert_eq!(asked(&home, ""), [""; 0]);
}

#[test]
fn routes_sinks_and_a_scanners_flags_give_security_questions() {
    let server = "import { wipe } from './admin';\napp.post('/wipe', wipe);\n";
    let admin = "export function wipe(request) {\n  execSync(`rm ${request.path}`);\n}\n";
    let home = changed(
        &[("cart.py", CART), ("app.py", APP)],
        &[("server.js", server), ("admin.js", admin)],
    );
    home.write("cart.py", CART.replace("sum(items)", "sum(items) * 2"));
    let flag =
        json!({"artifactLocation": {"uri": "file:///ci/work/cart.py"}, "region": {"startLine": 5}});
    let result = json!({"ruleId": "B101", "locations": [{"physicalLocation": flag}]});
    home.write("scan.sarif", json!({"runs": [{"results": [result]}]}).to_string());
    assert_has(
        &asked(&home, "--scan scan.sarif"),
        &[
            "route server.js:2 > admin.js:1",
            "sink admin.js:2 > server.js:2",
            "flagged-file cart.py:7 > cart.py:5 app.py:5",
        ],
    );
    assert!(home.error("judge --questions --scan app.py").contains("app.py: it is not SARIF"));
}

#[test]
fn the_task_is_taken_in_its_own_words_even_if_the_change_rewrites_it() {
    let task = "# Carts\n\n- [ ] Apply the discount\n\nRefunds must be logged. Nothing else.\n";
    let cart = CART.replace("sum(items)", "sum(items) - discount");
    let home = changed(
        &[("cart.py", CART), ("TASK.md", task)],
        &[("cart.py", &cart), ("TASK.md", "- [x] Be done\n")],
    );
    let set = home.json("judge --questions --spec TASK.md");
    assert_eq!(
        lines(&set),
        ["unmatched-requirement cart.py:7 > TASK.md:5", "requirement cart.py:7 > TASK.md:3"]
    );
    assert!(set["questions"][1]["question"].as_str().unwrap().contains("\"Apply the discount\""));
}

#[test]
fn the_builders_session_gives_questions_on_what_it_did_not_open_or_check() {
    let test = "def test_total():\n    assert total([1]) == 1\n";
    let before = [("cart.py", CART), ("app.py", APP), ("test_cart.py", test)];
    let cart = CART.replace("sum(items)", "sum(items) + 2");
    let home =
        changed(&before, &[("cart.py", &cart), ("test_cart.py", "def test_total():\n    pass\n")]);
    let edit = |path: &str, old: &str, new: &str| {
        ("edit", json!({"path": path, "oldText": old, "newText": new}), "")
    };
    let calls = [
        edit("cart.py", "sum(items)", "sum(items) + 1"),
        (
            "bash",
            json!({"command": "pytest"}),
            "=== 1 failed in 0.1s ===\nCommand exited with code 1",
        ),
        ("read", json!({"path": "test_cart.py"}), ""),
        edit("test_cart.py", "    assert total([1]) == 1", "    pass"),
        ("bash", json!({"command": "pytest"}), "=== 1 passed in 0.1s ==="),
        edit("cart.py", "+ 1", "+ 2"),
    ];
    let session = |id: &str, folder: &str| {
        let mut lines =
            vec![json!({"type": "session", "id": id, "timestamp": now(), "cwd": folder})];
        let mut say = |message| {
            lines.push(json!({"type": "message", "timestamp": now(), "message": message}))
        };
        say(json!({"role": "user", "content": "go"}));
        for (index, (tool, arguments, output)) in calls.iter().enumerate() {
            let (id, fails) = (format!("{id}{index}"), output.contains("exited"));
            let call = json!({"type": "toolCall", "id": id, "name": tool, "arguments": arguments});
            say(json!({"role": "assistant", "model": "m", "responseId": id, "content": [call]}));
            say(
                json!({"role": "toolResult", "toolCallId": id, "toolName": tool, "isError": fails, "content": output}),
            );
        }
        home.write(
            &format!("{id}.jsonl"),
            String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
        );
        home.ok(&format!("ingest {id}.jsonl"));
    };
    let wanted = [
        "unopened-caller cart.py:7 > app.py:5",
        "edited-unread cart.py:7 > call 1",
        "edited-after-tests cart.py:7 > call 5 call 6",
        "weakened-test test_cart.py:2 > call 2 call 4",
    ];
    session("remote", "/ci/checkout");
    assert_eq!(asked(&home, ""), ["callers-left-alone cart.py:7 > app.py:5"]);
    assert_has(&asked(&home, "--built-by remote"), &wanted);

    session("local", home.path("").canonicalize().unwrap().to_str().unwrap());
    let set = home.json("judge --questions");
    assert_eq!(set["builders"], json!(["local"]));
    assert_has(&lines(&set), &wanted);
}

#[test]
fn a_bad_file_costs_only_itself_and_is_named() {
    let generated =
        format!("// Code generated by a tool. DO NOT EDIT.\n{}", "var a = 1\n".repeat(20_000));
    let home = cart_changed_to(&CART.replace("sum(items)", "sum(items) * 2"));
    home.write("logo.png", b"\x89PNG\0\xff\xfe");
    home.write("api.go", generated);
    home.write(
        "small.go",
        "// Code generated by a tool. DO NOT EDIT.\npackage a\nfunc a() { b() }\nfunc b() {}\n",
    );
    home.write("broken.rs", "fn main( {{{\n");
    home.write("run.rb", "puts 1\nputs 2\n");
    home.write("deep.js", format!("x = {}1{};\n", "[".repeat(20_000), "]".repeat(20_000)));
    let set = home.json("judge --questions");
    let reasons = Vec::from_iter(
        set["unanalysed"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{}: {}", it["file"], it["reason"]).replace('"', "")),
    );
    assert_eq!(
        reasons,
        [
            "api.go: it is generated",
            "broken.rs: it does not parse from line 1",
            "logo.png: it is binary",
            "run.rb: its language is not parsed"
        ]
    );
    assert_eq!(
        lines(&set),
        [
            "changed-hunk broken.rs:1 > broken.rs:1",
            "callers-left-alone cart.py:7 > app.py:5",
            "changed-hunk run.rb:1 > run.rb:2",
            "all-users-changed small.go:4 > small.go:3"
        ]
    );
}

#[test]
fn the_set_is_the_same_on_every_run_and_from_a_patch_before_or_after_it_is_applied() {
    let functions = |body: &str| {
        String::from_iter((0..30).map(|at| format!("def step_{at}():\n    return {body}\n")))
    };
    let app =
        String::from_iter((0..30).map(|at| format!("from steps import step_{at}\nstep_{at}()\n")));
    let home = changed(
        &[("steps.py", &functions("1")), ("app.py", &app)],
        &[("steps.py", &functions("2"))],
    );
    let first = home.ok("judge --questions --format json");
    assert!((0..3).all(|_| home.ok("judge --questions --format json") == first));
    let set: Value = serde_json::from_str(&first).unwrap();
    assert_eq!(
        [&set["families"]["state"]["asked"], &set["families"]["state"]["over_budget"]],
        [8, 22]
    );
    assert!(!home.path(".local").exists(), "nothing is stored");

    home.write("a.diff", home.git("diff").replace('\n', "\r\n"));
    assert_eq!(asked(&home, "--patch a.diff"), lines(&set));
    home.git("checkout .");
    assert_eq!(asked(&home, "--patch a.diff"), lines(&set));
    home.write("steps.py", "");
    assert_eq!(
        home.json("judge --questions --patch a.diff")["unanalysed"][0]["reason"],
        "only its hunks are known"
    );
}
