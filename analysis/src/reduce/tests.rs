//! What is kept of whole calls, when they are read and when stored ones are masked again.

use driftgate_model::Time;
use driftgate_model::batch::Source;
use driftgate_model::event::Arguments;
use driftgate_model::fact::{Coverage, Stamped};
use serde_json::{Value, json};

use super::*;

fn reduced(tool: &str, arguments: &str) -> Call {
    Reducer::default().reduce_call(&ToolCall {
        call_id: Digest(1),
        group: None,
        wrapper: None,
        tool,
        arguments: Arguments::Json(arguments),
        cwd: None,
    })
}

#[test]
fn half_a_surrogate_pair_does_not_hide_an_argument() {
    let cut = reduced("Bash", r#"{"command": "cat a.txt # \ud83d"}"#);
    let mended = reduced("Bash", r#"{"command": "cat a.txt # \ufffd"}"#);
    assert_eq!(cut.detail.as_deref(), Some("cat a.txt"));
    assert_eq!((cut.effects, cut.arguments), (mended.effects, mended.arguments));
}

#[test]
fn the_words_kept_for_assertions_do_not_change_a_calls_digests() {
    let json = r#"{"command": "deploy --target moonbase --password swordfish"}"#;
    let arguments = Arguments::Json(json);
    let call = ToolCall {
        call_id: Digest(1),
        group: None,
        wrapper: None,
        tool: "Bash",
        arguments,
        cwd: None,
    };
    let keeping = Reducer::default().keeping(["* moonbase"]).reduce_call(&call);
    let plain = reduced("Bash", json);
    assert_ne!(keeping.detail, plain.detail);
    assert_eq!((keeping.signature, keeping.arguments), (plain.signature, plain.arguments));
}

#[test]
fn calls_that_differ_only_in_a_known_secret_differ_only_in_its_hint() {
    for (tool, arguments) in [
        ("Bash", json!({"command": "az login -p §", "description": "Log in"})),
        ("shell", json!({"command": ["bash", "-lc", "TOKEN=§ make"]})),
        ("exec", json!({"code": "await tools.exec_command({cmd: \"mysql -p§\"})"})),
        ("WebFetch", json!({"url": "https://ada:§@example.com/a?key=§"})),
        ("Grep", json!({"pattern": "password=§"})),
        ("read_file", json!({"path": "https://example.com/a.txt?token=§"})),
        ("Write", json!({"file_path": ".env", "content": "PORT=1\nDB_PASSWORD=§\n"})),
        ("mcp__db__connect", json!({"host": "db", "password": "§"})),
        ("mcp__db__query", json!({"sql": "ALTER USER ada PASSWORD '§'"})),
        ("mcp__http__get", json!({"headers": {"X-Api-Key": "§"}, "all": [{"accessToken": "§"}]})),
    ] {
        let [first, second] =
            ["swordfish", "Xy7.pass"].map(|secret| arguments.to_string().replace('§', secret));
        let (one, other) = (reduced(tool, &first), reduced(tool, &second));
        assert_ne!(one.secret_hint, other.secret_hint, "{arguments}");
        assert_eq!(Call { secret_hint: other.secret_hint, ..one }, other, "{arguments}");
        let stand_in = |text| fingerprint::stand_in(tool, Arguments::Json(text));
        assert!(stand_in(&first).is_some() && stand_in(&first) != stand_in(&second));
    }
}

#[test]
fn a_guess_that_fits_one_call_fits_every_call_with_that_secret() {
    let stored = |secret: &str| {
        [
            "TOKEN=§ make",
            "TOKEN=§ make test",
            "curl -u ada:§ a",
            "curl -H 'Authorization: Bearer §' a",
        ]
        .map(|command| json!({"command": command.replace('§', secret)}).to_string())
        .map(|json| (reduced("bash", &json), fingerprint::stand_in("bash", Arguments::Json(&json))))
    };
    let truth = stored("swordfish");
    let fitting = (0..2560).filter(|number| stored(&format!("guess{number}")) == truth).count();
    assert!((4..20).contains(&fitting), "{fitting}");
}

#[test]
fn a_call_without_secrets_has_the_digests_that_were_released() {
    let call = reduced("bash", r#"{"command":"make all"}"#);
    assert_eq!(call.signature, Some(Digest::of("command").and("\"make all\"").and("bash")));
    assert_eq!(call.arguments[0].whole, Digest::of("text").and("make all").0 as u32);
}

#[test]
fn queries_and_addresses_are_kept_by_allow_list() {
    for (tool, arguments, kept) in [
        ("Grep", json!({"pattern": r"fn \w+_total|cart"}), r"fn \w+_total|cart"),
        ("Grep", json!({"pattern": "hunter22"}), "***"),
        ("WebSearch", json!({"query": "why is Xy7pass refused"}), "***"),
        (
            "WebFetch",
            json!({"url": "https://a.example/docs/v2?x=1"}),
            "https://a.example/docs/v2?***",
        ),
        (
            "WebFetch",
            json!({"url": "https://a.example/share/k9x2m4/b"}),
            "https://a.example/share/***",
        ),
    ] {
        assert_eq!(reduced(tool, &arguments.to_string()).detail.as_deref(), Some(kept));
    }
}

/// A call as the first release stored it, with this text.
fn released(tool: &str, arguments: &Value, detail: Option<&str>) -> Fact {
    let mut call = reduced(tool, &arguments.to_string());
    call.detail = detail.map(str::to_owned);
    call.commands.clear();
    call.signature = Some(Digest::of(arguments.to_string()));
    call.is_allow_listed = false;
    let kind = FactKind::Call(Box::new(call));
    let id = Digest::of(arguments.to_string());
    Stamped { id, time: Time(1), seq: 1, thread: None, node: None, echo: false, kind, inside: None }
}

#[test]
fn a_stored_call_loses_its_secrets_once() {
    for (command, stored, kept) in [
        ("./deploy.sh prod Xy7pass", "./deploy.sh prod Xy7pass", "./deploy.sh prod ***"),
        ("TOKEN=abcd make", "TOKEN=*** make", "TOKEN=*** make"),
        ("cd a\nTOKEN=abcd make", "cd a …", "cd a …"),
    ] {
        let before = released("bash", &json!({"command": command}), Some(stored));
        let mut fact = before.clone();
        assert!(remask::fact(&mut fact, Source::Gate));
        let FactKind::Call(call) = &fact.kind else { unreachable!() };
        assert_eq!(call.detail.as_deref(), Some(kept));
        assert_eq!((call.arguments[0].whole, call.arguments[0].coverage), (0, Coverage::Nothing));
        assert!(call.signature.is_some_and(|it| it != before.id) && fact.id != before.id);
        assert_eq!(crate::merge::merge(vec![before, fact.clone()]).len(), 1);
        let once = fact.clone();
        assert!(!remask::fact(&mut fact, Source::Gate) && fact == once);
    }
}

#[test]
fn a_stored_call_without_secrets_keeps_its_digests() {
    let before = released("bash", &json!({"command": "make all"}), Some("make all"));
    let mut fact = before.clone();
    remask::fact(&mut fact, Source::Gate);
    let (FactKind::Call(call), FactKind::Call(old)) = (&fact.kind, before.kind) else {
        unreachable!()
    };
    assert_eq!((fact.id, &**call), (before.id, &Call { is_allow_listed: true, ..*old }));
}

#[test]
fn a_stored_message_loses_its_secrets_once() {
    for message in [
        "At tool call 6: The same call, Bash (login -u (ops) §), has failed in the same way 5 times in a row.",
        "The same call, Grep (§), has given the same answer 9 times in a row. To go on, run `x`.",
        "The same few calls have gone round 5 times with the same results, and bash (./a.sh § …) starts them again.",
    ] {
        let masked = remask::message(&message.replace('§', "Xy7pass"));
        assert!(masked.contains("***") && !masked.contains("Xy7"), "{masked}");
        assert_eq!(masked.rsplit(')').next(), message.rsplit(')').next());
        assert_eq!(remask::message(&masked), masked);
    }
}

/// One command past the limit on tokens, and one past the limit on bytes.
fn huge_commands(end: &str) -> [Call; 2] {
    [4000, 200_000].map(|count| {
        let command = format!("{}{end}", "ls a; ".repeat(count));
        reduced("Bash", &json!({"command": command}).to_string())
    })
}

#[test]
fn a_huge_command_keeps_no_text_and_has_its_own_signature() {
    let calls = huge_commands("echo swordfish | docker login");
    assert_eq!(calls.each_ref().map(|call| call.detail.as_deref()), [Some("…"), None]);
    for (call, other) in calls.iter().zip(huge_commands("make")) {
        assert!(call.effects.runs && call.commands.is_empty());
        assert_ne!(call.signature, other.signature);
    }
    assert_eq!(calls, huge_commands("echo swordfish | docker login"));
}

#[test]
fn a_long_here_document_is_one_word() {
    let command = format!("cat > a.txt <<EOF\n{}EOF", "a b c\n".repeat(50_000));
    let call = reduced("Bash", &json!({"command": command}).to_string());
    assert_eq!(call.detail.as_deref(), Some("cat > a.txt <<'***'"));
}

#[test]
fn the_small_values_beside_a_huge_one_are_read() {
    let write = |end: &str, password: &str| {
        let content = "x".repeat(limits::ARGUMENTS_BYTES) + end;
        reduced(
            "Write",
            &json!({"path": "/a", "content": content, "password": password}).to_string(),
        )
    };
    let call = write("1", "swordfish");
    assert_eq!(call.effects.touches, [Touch { access: Access::Write, path: Some("/a".into()) }]);
    assert_eq!(call.arguments[0].coverage, Coverage::Nothing);
    assert_eq!(call.signature, write("1", "hunter22").signature);
    assert_ne!(call.signature, write("2", "swordfish").signature);
}

#[test]
fn arguments_with_too_many_keys_are_not_read() {
    let call = |last: u8| {
        let keys = (0..2000).map(|at| (format!("k{at:04}"), json!(at / 1999 * u32::from(last))));
        reduced("tool", &Value::Object(keys.collect()).to_string())
    };
    assert_eq!(
        Vec::from_iter(call(1).arguments.into_iter().map(|it| it.name)),
        [fingerprint::REST]
    );
    assert_ne!(call(1).signature, call(2).signature);
}

#[test]
fn a_call_touches_a_bounded_number_of_files() {
    let files: Vec<String> = (0..5000).map(|at| format!("{at}.txt")).collect();
    let patch = format!("*** Begin Patch\n*** Add File: {}", files.join("\n*** Add File: "));
    for (tool, arguments) in [
        ("Read", json!({"paths": files})),
        ("apply_patch", json!({"input": patch})),
        ("Bash", json!({"command": format!("cat {}", files.join(" "))})),
        ("exec", json!({"code": "run({cmd: 'cat a b'});".repeat(5000)})),
    ] {
        let call = reduced(tool, &arguments.to_string());
        assert_eq!(call.effects.touches.len(), limits::TOUCHES, "{tool}");
    }
}

#[test]
fn only_the_end_of_a_huge_message_is_searched() {
    let text = format!("Oh wait. {} All tests pass.", "é. ".repeat(limits::MESSAGE_BYTES));
    let message = Reducer::default().message(&text);
    assert_eq!((message.self_corrections, message.claims_pass), (0, true));
}
