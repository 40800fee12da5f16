//! Stores in ClickHouse. These need `.ci/clickhouse/install`, and run with `--ignored`.

mod daemons;
mod failover;
pub mod servers;

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

use self::servers::{Cluster, Server, one};
use crate::hook::play;
use crate::serve::daemon::{Daemon, eventually};
use crate::support::{Home, SAMPLES, now, timeless};

/// Sums of fractions differ in their last bits with the order in which they are added, which can move the ninth decimal.
fn is_near(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_near(a, b))
        }
        (Value::Number(a), Value::Number(b)) => {
            (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1.5e-9
        }
        _ => one == other,
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn reading_into_it_and_copying_into_it_give_what_a_file_gives() {
    let (home, cluster) = (Home::new(), Cluster::start());
    let [address, copy] = ["fleet", "copied"].map(|database| cluster.address(database));
    home.write_history("app", 60, 4);
    for store in ["own.db", &address] {
        home.ok(&format!("ingest logs/app/1.jsonl logs/app/2.jsonl --label task=t --db {store}"));
        home.ok(&format!("ingest logs {SAMPLES} --db {store}"));
    }
    let said = home.ok(&format!("copy --db own.db --to {copy}"));
    assert!(said.contains("clickhouse://team@") && !said.contains("word"), "{said}");
    assert!(home.ok(&format!("ingest logs --db {copy}")).starts_with("Nothing new"));
    let answers = |command: &str| {
        ["own.db", &address, &copy]
            .map(|store| timeless(&home.json(&format!("{command} --db {store}"))))
    };
    for command in [
        "sessions",
        "sessions --model model-* --label task=t",
        "findings",
        "check --all",
        "check logs",
        "show app-061",
        "changes",
    ] {
        let [own, read, copied] = answers(command);
        assert_eq!([&read, &copied], [&own; 2], "{command}");
    }
    for by in
        ["day", "month", "agent", "model", "version", "project", "label:task", "label", "session"]
    {
        let sorted = |groups: Value| {
            let mut groups = groups.as_array().unwrap().clone();
            groups.sort_by_key(|group| group["group"].to_string());
            groups
        };
        let [own, read, _] = answers(&format!("metrics --by {by}")).map(sorted);
        assert_eq!(read.len(), own.len(), "{by}");
        for (read, own) in read.iter().zip(&own) {
            assert!(is_near(read, own), "{by}: {read} is not {own}");
        }
    }
    for node in &cluster.nodes {
        let sessions: u32 =
            node.query("SELECT uniqExact(session_id) FROM fleet.chunks_local").parse().unwrap();
        assert!((20..60).contains(&sessions), "{sessions}");
    }
    views_agree_with_driftgate_s_own(&home, &cluster.nodes[3]);
    assert!(
        home.error(&format!("sessions --db {}", cluster.nodes[0].address()))
            .contains("add ?cluster=NAME")
    );
    assert!(
        home.error(&format!("ingest logs --db {}x", cluster.address("new")))
            .contains("no cluster `fleetx`")
    );
    a_prune_drops_old_months_and_keeps_what_is_wanted_of_them(
        &Home::on(&cluster.address("pruned")),
        &cluster.nodes[1],
    );
}

fn views_agree_with_driftgate_s_own(home: &Home, server: &Server) {
    for query in [
        "SELECT count(*), count(project), count(model), round(sum(tool_calls)), count(cost_usd) FROM {sessions}",
        "SELECT count(*), count(value), round(sum(numerator)), round(sum(denominator)) FROM {metrics}",
        "SELECT count(*), count(detail), count(DISTINCT tool) FROM {events} WHERE type = 'tool_call' AND session_id LIKE 'app-%'",
        "SELECT count(model), sum(output_tokens) FROM {events} WHERE type = 'model_call' AND session_id LIKE 'app-%'",
    ] {
        let mut command = home.command("sql --db own.db --format csv");
        let own = home.finish(command.arg(query.replace(['{', '}'], ""))).out;
        let numbers =
            |row: &str| Vec::from_iter(row.split(',').map(|it| it.parse::<f64>().unwrap()));
        let theirs = server.query(&(query.replace('{', "fleet.").replace('}', "") + " FORMAT CSV"));
        assert_eq!(numbers(&theirs), numbers(own.lines().last().unwrap()), "{query}");
    }
}

/// The store's database must be named `pruned`.
fn a_prune_drops_old_months_and_keeps_what_is_wanted_of_them(home: &Home, server: &Server) {
    home.write_history("old", 4, 0);
    home.ok("ingest logs");
    let event = r#"{"session_id": "new", "agent": "bot", "event": {"type": "tool_call", "tool": "read", "time": "NOW"}}"#;
    home.write("new.jsonl", event.replace("NOW", &now().to_string()));
    home.ok("ingest new.jsonl");
    // All of it is made to look as if it had been stored long ago.
    let month = server.query("SELECT toYYYYMM(today())");
    let columns = server.query("SELECT name FROM system.columns WHERE database = 'pruned' AND table = 'chunks' AND name != 'stored_on'");
    let columns = columns.replace('\n', ", ");
    server.query(&format!("INSERT INTO pruned.chunks SELECT {columns}, toDate('2020-01-01') FROM pruned.chunks SETTINGS insert_distributed_sync = 1"));
    server
        .query(&format!("ALTER TABLE pruned.chunks_local ON CLUSTER fleet DROP PARTITION {month}"));
    let stored = || {
        server.query(
            "SELECT uniqExact(session_id), min(toYYYYMM(stored_on)) FROM pruned.chunks FORMAT CSV",
        )
    };
    eventually("5,202001".to_owned(), stored);
    assert_eq!(home.json("prune --older-than 45m")["sessions"], 4);
    eventually(format!("1,{month}"), stored);
    assert_eq!(home.json("show new")["timeline"].as_array().unwrap().len(), 1);
    assert_eq!(home.json("sessions").as_array().unwrap().len(), 5);
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_copy_of_a_daemon_s_store_knows_what_the_laptops_have_sent() {
    let ((_server, address), server, laptop) = (one(), Home::new(), Home::new());
    laptop.write_history("app", 3, 0);
    let send = |daemon: Daemon| laptop.ok(&format!("ingest logs --server {}", daemon.url()));
    assert!(send(Daemon::start(&server)).starts_with("Read 3 files"));
    server.ok(&format!("copy --to {address}"));
    assert!(send(Daemon::start(&Home::on(&address))).starts_with("Nothing new"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn hooks_decide_as_they_do_on_a_file() {
    let (_server, address) = one();
    let (server, laptop) = (Home::on(&address.replace("/fleet", "/served")), Home::new());
    server.configure("gate.timeout_ms = 60000");
    let daemon = Daemon::start(&server);
    let through_daemon = format!("server.url = '{}'", daemon.url());
    let homes = [(Home::new(), ""), (Home::on(&address), ""), (laptop, &*through_daemon)];
    for (agent, scenario) in [("codex", "loop"), ("claude", "basic"), ("pi", "loop")] {
        let [own, shared, served] = homes.each_ref().map(|(home, config)| {
            home.configure(&format!("gate.timeout_ms = 60000\n{config}"));
            (play(home, agent, scenario).len(), home.decisions())
        });
        assert_eq!([&shared, &served], [&own; 2]);
        assert!(own.1.contains(&"halt:repeated-failure".to_owned()));
    }
    let home = Home::on(&address.replace("/fleet", "/run"));
    home.configure("gate.timeout_ms = 60000");
    crate::team::run_gives_the_agent_no_key(&home, "dae`");
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_prune_keeps_the_figures() {
    let (_server, address) = one();
    crate::maintenance::pruning_keeps_metrics_findings_and_rulings(&Home::on(&address));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_wrong_password_hosts_of_no_cluster_and_a_newer_format_are_each_named() {
    let (server, address) = one();
    let home = Home::on(&address);
    home.ok(&format!("ingest {SAMPLES}"));
    let bare = format!("sessions --db {}", address.replace(":p%40ss%2Fword", ""));
    let with = |password| home.finish(home.command(&bare).env("DRIFTGATE_DB_PASSWORD", password));
    assert_eq!(with("p@ss/word").code, 0);
    let refusal = with("sesame").err;
    assert!(refusal.contains("Wrong password") && !refusal.contains("sesame"), "{refusal}");
    let (host, other_name) = (server.host(), server.host().replace("127.0.0.1", "localhost"));
    assert!(
        home.error(&format!("ingest {SAMPLES} --db clickhouse://{host},{other_name}"))
            .contains("must be the nodes of a cluster")
    );
    home.ok(&format!("ingest {SAMPLES} --db clickhouse://{host}"));
    assert!(
        home.error(&format!("sessions --db clickhouses://{host}"))
            .contains("is that its HTTPS port?")
    );
    server.query("INSERT INTO fleet.driftgate_format VALUES (99, 0, 1)");
    assert!(home.error("sessions").contains("written by a newer driftgate"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn it_is_reached_through_tls_if_its_certificate_is_trusted() {
    let (home, server, runtime) =
        (Home::new(), Server::alone(), tokio::runtime::Runtime::new().unwrap());
    ["own", "other"].into_iter().for_each(|name| crate::team::certify(&home, name));
    #[expect(deprecated, reason = "it is the provider that the daemon uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let chain = vec![CertificateDer::from_pem_file(home.path("own.pem")).unwrap()];
    let config = config
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(home.path("own.key")).unwrap());
    let (tls, host) = (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), server.host());
    let front = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let ingest = format!("ingest {SAMPLES} --db clickhouses://{}", front.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((outer, _)) = front.accept().await {
            let (tls, mut inner) =
                (tls.clone(), tokio::net::TcpStream::connect(&host).await.unwrap());
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut tls.accept(outer).await?, &mut inner).await
            });
        }
    });
    let [other, own] = ["other.pem", "own.pem"]
        .map(|it| home.finish(home.command(&ingest).env("SSL_CERT_FILE", it)));
    assert!(other.err.contains("invalid peer certificate"), "{other:?}");
    assert_eq!(own.code, 0, "{own:?}");
}
