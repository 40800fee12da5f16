//! Stores in ClickHouse. These need `.ci/clickhouse/install`, and run with `--ignored`.

mod daemons;
pub mod shards;

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value;

use self::shards::{Shard, pair};
use crate::hook::play;
use crate::serve::daemon::Daemon;
use crate::support::{Home, SAMPLES, timeless};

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
    let (shards, address) = pair();
    let (home, copy) = (Home::new(), address.replace("/fleet", "/copied"));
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
    for shard in &shards {
        let sessions: u32 = shard
            .query("SELECT count() FROM fleet.summary FINAL WHERE is_listed", Vec::new())
            .parse()
            .unwrap();
        assert!((20..60).contains(&sessions), "{sessions}");
    }
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_copy_of_a_daemon_s_store_knows_what_the_laptops_have_sent() {
    let ((_shards, address), server, laptop) = (pair(), Home::new(), Home::new());
    laptop.write_history("app", 3, 0);
    let send = |daemon: Daemon| laptop.ok(&format!("ingest logs --server {}", daemon.url()));
    assert!(send(Daemon::start(&server)).starts_with("Read 3 files"));
    server.ok(&format!("copy --to {address}"));
    assert!(send(Daemon::start(&Home::on(&address))).starts_with("Nothing new"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn hooks_decide_as_they_do_on_a_file() {
    let (_shards, address) = pair();
    let homes = [Home::new(), Home::on(&address)];
    for (agent, scenario) in [("codex", "loop"), ("claude", "basic"), ("pi", "loop")] {
        let [own, shared] = homes.each_ref().map(|home| {
            home.configure("gate.timeout_ms = 60000");
            (play(home, agent, scenario).len(), home.decisions())
        });
        assert_eq!(shared, own);
        assert!(own.1.contains(&"halt:repeated-failure".to_owned()));
    }
    let home = Home::on(&address.replace("/fleet", "/run"));
    home.configure("gate.timeout_ms = 60000");
    crate::team::run_gives_the_agent_no_key(&home, "dae`");
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_prune_keeps_the_figures_and_frees_the_disk() {
    let (shards, address) = pair();
    let home = Home::on(&address);
    crate::maintenance::pruning_keeps_metrics_findings_and_rulings(&home);
    let rows = || {
        shards.each_ref().map(|shard| {
            shard.query("SELECT count() > 0 FROM fleet.note WHERE kind >= 10", Vec::new())
        })
    };
    assert_eq!(rows(), ["1", "1"]);
    home.ok("prune --older-than 1d");
    assert_eq!(rows(), ["0", "0"]);
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_wrong_password_a_lost_shard_and_a_newer_format_are_each_named() {
    let (shards, address) = pair();
    let home = Home::on(&address);
    home.ok(&format!("ingest {SAMPLES}"));
    let bare = format!("sessions --db {}", address.replace(":p%40ss%2Fword", ""));
    let with = |password| home.finish(home.command(&bare).env("DRIFTGATE_DB_PASSWORD", password));
    assert_eq!(with("p@ss/word").code, 0);
    let refusal = with("sesame").err;
    assert!(refusal.contains("Wrong password") && !refusal.contains("sesame"), "{refusal}");
    let (host, other_name) = (shards[0].host(), shards[0].host().replace("127.0.0.1", "localhost"));
    assert!(
        home.error(&format!("ingest {SAMPLES} --db clickhouse://{host},{other_name}"))
            .contains("are one server")
    );
    home.ok(&format!("ingest {SAMPLES} --db clickhouse://{host}"));
    assert!(
        home.error(&format!("sessions --db clickhouses://{host}"))
            .contains("is that its HTTPS port?")
    );
    shards[1].query("DROP DATABASE fleet", Vec::new());
    assert!(home.error("sessions").contains(&format!("{} lacks its share", shards[1].host())));
    shards[0].query("INSERT INTO fleet.driftgate_format VALUES (99, 0, 2)", Vec::new());
    assert!(home.error("sessions").contains("written by a newer driftgate"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn it_is_reached_through_tls_if_its_certificate_is_trusted() {
    let (home, shard, runtime) =
        (Home::new(), Shard::start(), tokio::runtime::Runtime::new().unwrap());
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
    let (tls, host) = (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), shard.host());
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
