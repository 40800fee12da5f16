use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Home, Script};

fn session(project: &str) -> String {
    Script { project, ..Script::default() }.text()
}

#[test]
fn it_ends_with_what_it_read_and_skipped() {
    let home = Home::new();
    home.write("logs/broken.jsonl", session("a").replacen("\n{", "\n{oops", 1));
    home.write("logs/live.jsonl", session("b") + r#"{"type":"mess"#);
    home.write("logs/notes.md", "# notes");
    let (first, second) = (home.run("ingest logs"), home.run("ingest logs"));
    assert_eq!((first.code, second.code), (0, 0));
    assert_snapshot!(format!("{}{}---\n{}{}", first.err, first.out, second.err, second.out));
}

#[test]
fn with_no_path_it_finds_the_agents_folders() {
    let home = Home::new();
    assert!(home.error("ingest").contains("~/.claude/projects"));
    for (folder, project) in [
        (".pi/agent/sessions/x", "a"),
        (".claude/projects/x", "b"),
        ("elsewhere/archived_sessions", "c"),
        (".codex/sessions", "no"),
    ] {
        home.write(&format!("{folder}/log.jsonl"), session(project));
    }
    assert_eq!(
        home.finish(home.command("ingest").env("CODEX_HOME", home.path("elsewhere"))).code,
        0
    );
    let projects: Vec<_> = home
        .json("sessions")
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["project"].clone())
        .collect();
    assert_eq!(projects, ["a", "b", "c"]);
}

#[test]
fn standard_input_takes_a_project_and_labels() {
    let home = Home::new();
    let input = File::open(home.write("log", session("a"))).unwrap();
    assert_eq!(
        home.finish(home.command("ingest - --project shop --label task=a=b").stdin(input)).code,
        0
    );
    let session = &home.json("sessions")[0];
    assert_eq!(
        (&session["project"], &session["labels"]),
        (&json!("shop"), &json!({"task": "a=b"}))
    );
}

#[test]
fn bad_input_gets_an_error_that_names_it() {
    let home = Home::new();
    home.write("good", session("a"));
    home.write("other/notes.md", "# notes");
    assert!(home.error("ingest good gone").starts_with("error: cannot read gone: No such file"));
    assert_eq!(home.json("sessions"), json!([]));
    assert!(home.error("ingest other").contains("only 1 file of no known format"));
    assert_eq!(
        home.error("ingest good other/notes.md"),
        "error: other/notes.md: not a session file of any known format; `driftgate ingest --help` lists them\n"
    );
    assert_eq!(home.json("sessions")[0]["id"], "a-000");
    assert!(home.error("ingest good --label task").contains("KEY=VALUE"));
}

#[test]
fn a_store_from_a_newer_version_is_refused() {
    let home = Home::with_history(1, 0);
    let store = rusqlite::Connection::open(home.path(".local/share/driftgate/store.db")).unwrap();
    store.pragma_update(None, "user_version", 999).unwrap();
    assert!(home.error("sessions").contains("was written by a newer driftgate"));
}

#[test]
fn the_store_keeps_no_content() {
    let home = Home::new();
    let log = session("a")
        .replace(r#""content":"go""#, r#""content":"PRIVATE prompt""#)
        .replace(r#""content":"""#, r#""content":"PRIVATE output""#)
        .replace("make step0", "TOKEN=PRIVATE make")
        .replace("make step2", "sed -i s/old/PRIVATE/ notes")
        .replace("make step1", r"cat > notes <<EOF\nPRIVATE\nEOF")
        .replace(r#""path":"src/1.rs""#, r#""path":"src/1.rs","newText":"PRIVATE""#);
    home.write("log", log);
    home.ok("ingest log --db store.db");
    let stored =
        String::from_utf8_lossy(&std::fs::read(home.path("store.db")).unwrap()).into_owned();
    assert!(stored.contains("TOKEN=*** make") && !stored.contains("PRIVATE"));
}

#[test]
fn several_processes_can_create_and_fill_one_store_at_once() {
    let home = Home::new();
    home.write_history("app", 60, 0);
    let spawn = |arguments| {
        home.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let children = [
        "ingest logs",
        "ingest logs",
        "ingest logs --reread",
        "sessions",
        "ingest logs",
        "check logs",
    ]
    .map(spawn);
    assert_eq!(children.map(|mut child| child.wait().unwrap().code()), [Some(0); 6]);
    assert_eq!(home.json("sessions"), Home::with_history(60, 0).json("sessions"));
}

#[test]
fn killing_it_at_any_moment_changes_no_figure() {
    let home = Home::new();
    home.write_history("app", 600, 0);
    home.ok("ingest logs --db whole.db --label k=v");
    let (mut kills, mut patience) = (0, Duration::from_millis(2));
    loop {
        let mut child =
            home.command("ingest logs --label k=v").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(patience);
        child.kill().unwrap();
        if child.wait().unwrap().success() {
            break;
        }
        assert!(patience < Duration::from_secs(60), "it never finishes");
        (kills, patience) = (kills + 1, patience.mul_f64(1.4));
    }
    assert!(kills > 0);
    assert_eq!(home.json("sessions"), home.json("sessions --db whole.db"));
}

#[test]
fn ingest_and_doctor_say_when_an_agent_s_format_has_changed() {
    let home = Home::new();
    let renamed = include_str!("../samples/claude.jsonl")
        .replace(r#""type":"assistant""#, r#""type":"reply""#);
    home.write("a.jsonl", renamed);
    let done = home.run("ingest a.jsonl");
    assert!(done.err.contains("does not read type `reply`"), "{done:?}");
    home.write(".codex/sessions/rollout.jsonl", "{\"kind\": \"new\"}\n");
    let told = home.run("doctor").out;
    assert!(told.contains("claude-code's type `reply`, in 1 file"), "{told}");
    assert!(told.contains("its newest logs are of no known format"), "{told}");
}
