//! Worktrees and renamed folders join their repository, and what was said of them follows.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::{Home, Script};

/// Writes sessions that ran in `cwd`, on files that only the repository `words` has.
fn write(home: &Home, cwd: &str, words: &str, numbers: std::ops::Range<u32>) {
    for number in numbers {
        let text = Script { project: "app", number, ..Script::default() }.text();
        let text = text.replace("/repo/app", cwd).replace("src/", &format!("src/{words}/"));
        home.write(&format!("logs/{number}.jsonl"), text);
    }
}

/// How many sessions each project has.
fn projects(home: &Home, options: &str) -> serde_json::Value {
    let mut counts = BTreeMap::<String, usize>::new();
    for session in home.json(&format!("sessions --limit 0 {options}")).as_array().unwrap() {
        *counts.entry(session["project"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    json!(counts)
}

#[test]
fn deleted_worktrees_fold_by_their_layout_and_by_their_files() {
    let home = Home::new();
    write(&home, "/home/ada/worktrees/app/2026-03-10-feat/export", "tax-rules", 0..2);
    write(&home, "/home/ada/login", "tax-rules", 2..4);
    write(&home, "/home/ada/site", "blog-feed", 4..6);
    write(&home, "/home/ada/app", "tax-rules", 6..12);
    home.ok("ingest logs");
    assert_eq!(projects(&home, ""), json!({"app": 10, "site": 2}));
    assert_eq!(projects(&home, "--project login"), json!({"app": 10}));

    // The folder stays folded, whatever a later session in it touches.
    write(&home, "/home/ada/login", "new-part", 12..13);
    home.ok("ingest logs");
    assert_eq!(projects(&home, ""), json!({"app": 11, "site": 2}));

    home.configure("[projects]\nlogin = \"login\"");
    assert_eq!(projects(&home, ""), json!({"app": 8, "login": 3, "site": 2}));
}

#[test]
fn doctor_suggests_the_alias_for_a_renamed_folder() {
    let home = Home::new();
    write(&home, "/home/ada/old", "tax-rules", 0..20);
    write(&home, "/home/ada/new", "tax-rules", 20..45);
    home.ok("ingest logs");
    assert_eq!(projects(&home, ""), json!({"new": 25, "old": 20}));
    assert_eq!(
        home.json("doctor")["suggested_aliases"],
        json!([{"project": "old", "same_as": "new", "files": 13, "shared_files": 13}])
    );
    let printed = home.ok("doctor");
    home.configure(&printed[printed.find("[projects]").unwrap()..]);
    assert_eq!(projects(&home, ""), json!({"new": 45}));
    assert_eq!(home.json("doctor")["suggested_aliases"], json!([]));
}

#[test]
fn an_alias_applies_to_stored_and_pruned_sessions_and_can_be_taken_back() {
    let home = Home::with_history(3, 0);
    home.configure("[projects]\n\"a*\" = \"shop\"");
    assert_eq!(projects(&home, "--project app"), json!({"shop": 3}));
    home.ok("prune --older-than 1d");
    home.configure("");
    assert_eq!(projects(&home, ""), json!({"app": 3}));

    home.configure("[projects]\napp = \"shop\"\nshop = \"store\"");
    assert!(home.error("sessions").contains("`app` goes to `shop`, which goes to `store`"));
}

#[test]
fn a_repository_s_file_cannot_rename_a_project() {
    let home = Home::with_history(30, 6);
    home.write("driftgate.toml", "[projects]\napp = \"other\"");
    let done = home.run("check");
    assert!(done.code == 1 && done.err.contains("ignored [projects]"), "{done:?}");
    assert_eq!(projects(&home, ""), json!({"app": 36}));
}

#[test]
fn pins_rulings_and_halts_follow_a_renamed_cohort() {
    let home = Home::with_history(30, 6);
    home.ok("baseline pin");
    home.write("baseline.json", home.ok("baseline export"));
    let id = home.json("check")["findings"][0]["id"].as_str().unwrap().to_owned();
    home.ok(&format!("findings rule {id} confirmed --by ada --because src/0.rs:1"));
    home.ok("halt app-003");

    home.configure("[projects]\napp = \"shop\"");
    let shown = &home.json("baseline show --project app")[0];
    assert_eq!(shown["cohort"]["project"], "shop");
    assert_eq!(shown["pinned"]["sessions"], 30);
    assert_eq!(home.run("check --project app --baseline baseline.json").code, 1);
    assert_eq!(home.json(&format!("findings show {id}"))["ruling"], "confirmed");
    assert_eq!(home.json("check")["findings"][0]["ruling"], "confirmed");
    assert!(home.ok("halt app-003").contains("stays halted"));

    home.ok("baseline unpin --project shop");
    home.configure("");
    assert_eq!(home.json("baseline show")[0]["pinned"], json!(null));
}

#[test]
fn an_accepted_level_follows_sessions_that_are_moved() {
    let home = Home::with_history(30, 6);
    home.ok("baseline accept");
    home.ok("ingest logs --project shop");
    assert_eq!(home.json("baseline show")[0]["accepted"][0]["cohort"]["project"], "shop");
    assert_eq!(home.json("findings --project app")[0]["state"], "accepted");
}
