//! A laptop that uses another machine's daemon, with `--server`, a token and TLS.

use serde_json::json;

use crate::hook::play;
use crate::serve::daemon::{Daemon, SERVE, status};
use crate::support::{Done, Home, SAMPLES, Script, timeless, token};

/// A daemon with a token for each of these lists of scopes, and a laptop set up with each.
fn team<const N: usize>(scopes: [&str; N]) -> (Home, Daemon, [Home; N]) {
    let (home, tokens) = (Home::new(), scopes.map(token));
    home.configure(&tokens.iter().map(|(_, entry)| entry.as_str()).collect::<String>());
    let daemon = Daemon::start(&home);
    let laptops = tokens.map(|(token, _)| {
        let laptop = Home::new();
        laptop.configure(&format!("[server]\nurl = '{}'\ntoken = '{token}'", daemon.url()));
        laptop
    });
    (home, daemon, laptops)
}

/// Writes a certificate for loopback and its key.
pub fn certify(home: &Home, name: &str) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    home.write(&format!("{name}.pem"), made.cert.pem());
    home.write(&format!("{name}.key"), made.signing_key.serialize_pem());
}

#[test]
fn what_a_laptop_sends_reads_back_as_from_a_store_of_its_own() {
    let (_home, _daemon, [sender, reader]) = team(["ingest", "read"]);
    sender.write_history("app", 30, 4);
    for inputs in ["logs --label team=a", SAMPLES] {
        let [remote, own] =
            ["", "--db own.db"].map(|db| sender.json(&format!("ingest {inputs} {db}")));
        assert_eq!(remote, own);
    }
    assert!(sender.ok("ingest logs").starts_with("Nothing new in 34 files"));
    for command in
        ["sessions", "findings", "check --all", "show app-031", "metrics --by week", "changes"]
    {
        assert_eq!(
            timeless(&reader.json(command)),
            timeless(&sender.json(&format!("{command} --db own.db"))),
            "{command}"
        );
    }
    assert_eq!(reader.run("check --project app --since 2026-03-01").code, 1);
    assert!(!reader.path(".local/share/driftgate").exists());
    assert!(
        reader.error(&format!("ingest {SAMPLES}")).contains("needs a token with the scope ingest")
    );
    assert!(sender.error("sessions").contains("needs a token with the scope read"));
}

#[test]
fn no_content_leaves_the_laptop() {
    let (laptop, endpoint) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let text = Script { project: "app", careless: true, ..Script::default() }.text();
    let text = text
        .replace(r#""go""#, r#""zebra prompt""#)
        .replace("Command exited", "zebra output exited");
    let server = format!("--server http://{}", endpoint.local_addr().unwrap());
    let payload = json!({"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Write", "tool_use_id": "1",
        "tool_input": {"file_path": "src/0.rs", "content": "zebra body"}, "tool_response": "zebra output"});
    for (command, input) in [("ingest -", text), ("hook claude", payload.to_string())] {
        std::thread::scope(|scope| {
            let sent = scope.spawn(|| {
                let mut sent = Vec::new();
                if command == "ingest -" {
                    // Its first calls are about which files have been read.
                    for reply in ["[]", "null", "[]"] {
                        sent.extend(
                            crate::serve::daemon::take_with(&endpoint, 200, "", reply.as_bytes()).1,
                        );
                    }
                }
                sent.extend(crate::serve::daemon::take(&endpoint, 400).1);
                sent
            });
            laptop.feed(&mut laptop.command(&format!("{command} {server}")), input);
            let sent = String::from_utf8_lossy(&sent.join().unwrap()).into_owned();
            assert!(sent.contains("src/0.rs") && !sent.contains("zebra"), "{sent}");
        });
    }
}

#[test]
fn an_agent_that_the_daemon_halts_cannot_clear_itself() {
    let (_home, daemon, [agent, person]) = team(["ingest,read", "admin"]);
    let answers = play(&agent, "codex", "loop");
    assert!(
        answers
            .iter()
            .any(|it| (it.out.clone() + &it.err).contains(&format!("--server {}", daemon.url()))),
        "{answers:?}"
    );
    assert_eq!(agent.decisions()[..2], ["warn:repeated-failure", "halt:repeated-failure"]);
    agent.write_history("app", 30, 4);
    assert_eq!(agent.run("check logs").code, 1);

    let first = |command: &str| agent.json(command)[0]["id"].as_str().unwrap().to_owned();
    for command in [
        format!("resume {}", first("sessions --agent codex")),
        format!(
            "findings rule {} wrong --by me --because src/0.rs:1",
            first("findings --project app")
        ),
        "baseline accept --project app".to_owned(),
        "prune --older-than 1d".to_owned(),
    ] {
        assert!(agent.error(&command).contains("needs a token with the scope admin"), "{command}");
        person.ok(&command);
    }
    assert_eq!(agent.decisions().last().unwrap(), "resume:");
}

/// The agent is a script that loops through hooks, and then tries to resume itself.
#[cfg(unix)]
pub fn run_gives_the_agent_no_key(home: &Home, way_out: &str) {
    let payloads =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/hook/recorded/claude-loop.jsonl");
    let script = r#"/usr/bin/env > seen; "$0" prune --older-than 1d 2> tried
        while read -r line; do printf %s "$line" | "$0" hook claude; done < "$1""#;
    let mut run = home.command("run -- /bin/sh -c");
    let done = home.finish(
        run.args([script, env!("CARGO_BIN_EXE_driftgate"), payloads])
            .env("DRIFTGATE_DB_PASSWORD", "word"),
    );
    assert!(done.code == 1 && done.err.contains(way_out), "{done:?}");
    let [seen, tried] =
        ["seen", "tried"].map(|name| std::fs::read_to_string(home.path(name)).unwrap());
    assert!(
        seen.contains("DRIFTGATE_SERVER") && !seen.contains("word") && !seen.contains("dg_"),
        "{seen}"
    );
    assert!(tried.contains("needs a token with the scope admin"), "{tried}");
}

#[cfg(unix)]
#[test]
fn run_keeps_its_caller_s_token_from_the_agent_and_starts_none_without_one() {
    let (_home, daemon, [person, sender]) = team(["admin", "ingest"]);
    run_gives_the_agent_no_key(&person, &format!("--server {}`", daemon.url()));
    assert!(sender.error("run -- /bin/mkdir started").contains("scope read"));
    assert!(!sender.path("started").exists());
}

#[cfg(unix)]
#[test]
fn no_key_reaches_a_command_that_runs_the_agent_s_work() {
    let home = Home::new();
    let note = |name: &str| format!("/usr/bin/env > {}; echo 0", home.path(name).display());
    let [step, judge, setup, grader] = ["step", "judge", "setup", "grader"].map(note);
    home.configure(&format!(
        "preflight = [{{name = 'a', command = '{step}'}}]\njudges = [{{name = 'b', command = '{judge}'}}]"
    ));
    home.write(
        "s.toml",
        format!("agent = 'true'\nsetup = '{setup}'\ngrader = '{grader}'\ntasks = [{{name = 't', prompt = 'p'}}]"),
    );
    home.write("change.patch", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n");
    for arguments in ["preflight check", "judge --patch change.patch", "suite run s.toml"] {
        let done = home.finish(home.command(&format!("{arguments} --db own.db")).envs([
            ("DRIFTGATE_TOKEN", "hunter2"),
            ("DRIFTGATE_DB_PASSWORD", "hunter2"),
            ("DRIFTGATE_DB", "clickhouse://me:hunter2@db"),
        ]));
        assert_eq!(done.code, 0, "{done:?}");
    }
    for name in ["step", "judge", "setup", "grader"] {
        let seen = std::fs::read_to_string(home.path(name)).unwrap();
        assert!(seen.contains("HOME=") && !seen.contains("hunter2"), "{name}: {seen}");
    }
}

#[test]
fn a_hook_that_cannot_reach_the_daemon_follows_gate_fail() {
    let (_home, daemon, [laptop]) = team(["ingest"]);
    let server = format!("[server]\nurl = '{}'\n", daemon.url());
    drop(daemon);
    let goes_on = |answer: &Done| answer.out.contains("the run goes on unchecked");
    assert!(play(&laptop, "claude", "basic").iter().all(goes_on));
    let log =
        std::fs::read_to_string(laptop.path(".local/share/driftgate/store.gate.log")).unwrap();
    assert!(log.contains("cannot be reached") && !log.contains("dg_"), "{log}");
    let told = laptop.run("doctor");
    assert!(told.code == 2 && told.out.contains("Hooks have logged"), "{told:?}");
    laptop.configure(&(server + "[gate]\nfail = 'closed'"));
    assert!(!play(&laptop, "claude", "basic").iter().all(goes_on));
}

#[test]
fn setup_names_the_daemon_but_neither_its_token_nor_a_local_endpoint() {
    let home = Home::new();
    let shown = home
        .finish(
            home.command("setup claude-code --server https://a.example")
                .env("DRIFTGATE_TOKEN", "sesame"),
        )
        .out;
    assert!(
        shown.contains("--server https://a.example")
            && !shown.contains("sesame")
            && !shown.contains("4318"),
        "{shown}"
    );
}

#[test]
fn a_token_goes_only_to_its_own_daemon_and_into_no_message() {
    let (_home, daemon, [laptop]) = team(["read"]);
    let other_name = daemon.url().replace("127.0.0.1", "localhost");
    assert!(
        laptop
            .error(&format!("sessions --server {other_name}"))
            .contains("needs a token that it knows")
    );
    laptop.write("driftgate.toml", "[server]\nurl = 'http://127.0.0.1:9'");
    assert!(laptop.run("sessions").err.contains("ignored [server]"));
    for config in [
        "[server]\ntoken = sesame",
        "[[tokens]]\nsha256 = 'sesame'",
        "[[tokens]]\ntoken = 'sesame'",
    ] {
        laptop.configure(config);
        let message = laptop.error("sessions");
        assert!(message.contains("driftgate.toml:2") && !message.contains("sesame"), "{message}");
    }
    for store in [
        "--db clickhouse://me:sesame@127.0.0.1:x",
        "--db clickhouse:/me:sesame@a",
        "--db http://me:sesame@a",
        "--server http://me:sesame@a",
    ] {
        assert!(!Home::new().error(&format!("sessions {store}")).contains("sesame"));
    }
}

#[test]
fn both_ports_speak_tls_and_a_stranger_s_certificate_is_refused() {
    let home = Home::with_history(1, 0);
    ["own", "other"].into_iter().for_each(|name| certify(&home, name));
    let daemon =
        Daemon::spawn(&mut home.command(&format!("{SERVE} --tls-cert own.pem --tls-key own.key")));
    let own =
        reqwest::Certificate::from_pem(&std::fs::read(home.path("own.pem")).unwrap()).unwrap();
    let client =
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([own]).build().unwrap();
    let export = format!(
        "https://{}/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        daemon.grpc
    );
    assert_eq!(
        status(client.post(export).header("content-type", "application/grpc").body(vec![0; 5])),
        200
    );
    assert_eq!(status(daemon.get("/healthz")), 400);

    let sessions = |trusted: &str| {
        home.finish(
            home.command(&format!("sessions --server https://{}", daemon.http))
                .env("SSL_CERT_FILE", trusted),
        )
    };
    assert!(sessions("own.pem").out.contains("app-000"));
    assert!(sessions("other.pem").err.contains("invalid peer certificate"));
    for (files, cause) in [
        ("own.pem --tls-key other.key", "other.key for TLS: it is not the key of own.pem"),
        ("own.key --tls-key own.key", "it holds no certificate"),
        ("own.pem --tls-key none", "none for TLS: No such file"),
    ] {
        let message = home.error(&format!("{SERVE} --tls-cert {files}"));
        assert!(message.contains(cause), "{message}");
    }
}
