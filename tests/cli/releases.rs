//! Stores that releases have written open whole. Their files are never made again.
//!
//! Each `NAME.json` has what some commands printed at the time, less the fields that are worked out from the
//! day's prices or the clock.

use std::io::Read;

use serde_json::Value;

use crate::support::Home;
#[cfg(unix)]
use crate::{
    fleet::servers::{Cluster, Server},
    serve::daemon::{Daemon, eventually},
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases");

fn unpack(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(format!("{FOLDER}/{name}.gz")).unwrap();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Later releases may add fields.
fn holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(name, then)| holds(&now[name], then, &format!("{place}.{name}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn opens_whole(home: &Home, name: &str) {
    reads_whole(home, name);
    assert!(home.ok("halt app-003").contains("stays halted"));
}

fn reads_whole(home: &Home, name: &str) {
    let printed: Value = serde_json::from_slice(&unpack(&format!("{name}.json"))).unwrap();
    // Under other prices every summary is made again from its facts.
    home.write("other.toml", "[prices.other]\ninput = 1\noutput = 2");
    for config in ["", "--config other.toml"] {
        for (command, then) in printed.as_object().unwrap() {
            holds(&home.json(&format!("{command} {config}")), then, command);
        }
    }
}

#[test]
fn each_file_opens_whole() {
    for name in ["sqlite-6", "sqlite-7"] {
        let home = Home::new();
        home.write(".local/share/driftgate/store.db", unpack(&format!("{name}.db")));
        opens_whole(&home, name);
    }
}

#[cfg(unix)]
fn restore(name: &str) -> Server {
    let server = Server::alone();
    let dump = String::from_utf8(unpack(name)).unwrap();
    dump.lines().for_each(|statement| drop(server.query(statement)));
    server
}

#[cfg(unix)]
#[test]
#[ignore = "needs ClickHouse"]
fn format_1_on_one_server_is_read_as_it_is_and_migrated_by_the_first_write() {
    let server = restore("clickhouse-1.sql");
    let home = Home::on(&format!("clickhouse://{}/released", server.host()));
    let tables = || server.query("SHOW TABLES FROM released");
    let before = tables();
    reads_whole(&home, "clickhouse-1");
    assert_eq!(tables(), before);
    // A migration that was cut off has renamed some tables already.
    server.query("RENAME TABLE released.note TO released.format1_note");
    drop(Daemon::start(&home));
    assert!(tables().contains("chunks") && !tables().contains("note"), "{}", tables());
    opens_whole(&home, "clickhouse-1");
}

#[cfg(unix)]
#[test]
#[ignore = "needs ClickHouse"]
fn format_1_on_two_servers_is_read_as_it_is_and_copied_to_a_cluster() {
    let servers = [(); 2].map(|()| restore("clickhouse-1.sql"));
    // Each keeps half of the sessions and marks. The first also has all that belongs to no session.
    for (shard, server) in servers.iter().enumerate() {
        for (table, key) in
            [("note", "cityHash64(id)"), ("summary", "cityHash64(id)"), ("mark", "intDiv(mark, 2)")]
        {
            server
                .query(&format!("ALTER TABLE released.{table} DELETE WHERE {key} % 2 != {shard}"));
        }
        eventually("0".to_owned(), || {
            server.query("SELECT count() FROM system.mutations WHERE NOT is_done")
        });
        server.query("TRUNCATE TABLE released.driftgate_format");
        server.query(&format!("INSERT INTO released.driftgate_format VALUES (1, {shard}, 2)"));
    }
    let [first, second] = servers.each_ref().map(Server::host);
    let home = Home::on(&format!("clickhouse://{first},{second}/released"));
    reads_whole(&home, "clickhouse-1");
    assert!(home.error("halt app-003").contains("driftgate copy --db"));
    assert!(
        home.error(&format!("sessions --db clickhouse://{first}/released"))
            .contains("name the same shards")
    );
    let cluster = Cluster::start();
    for _ in 0..2 {
        home.ok(&format!("copy --to {}", cluster.address("moved")));
    }
    opens_whole(&Home::on(&cluster.address("moved")), "clickhouse-1");
}

/// The first release stored `hunter2` in a looping command, its halt, the decisions and a finding that was ruled on.
fn keeps_all_but_the_secret(home: &Home) {
    let finding = &home.json("findings")[0];
    assert_eq!([&finding["id"], &finding["ruling"]], ["98a0a81f6af5", "wrong"]);
    for command in ["findings", "decisions", "show looping"] {
        let shown = home.json(command).to_string();
        assert!(shown.contains("./deploy.sh") && !shown.contains("hunter2"), "{shown}");
    }
    assert_eq!(home.json("sessions --agent claude-code")[0]["metrics"]["tool_calls"], 6);
    assert!(home.ok("show deploy").contains("cargo test --workspace"));
    assert!(home.ok("halt looping").contains("stays halted"));
}

#[test]
fn a_secret_that_was_stored_leaves_the_file() {
    let (home, released) = (Home::new(), unpack("sqlite-7-secrets.db"));
    let has_secret = |bytes: &[u8]| bytes.windows(7).any(|word| word == b"hunter2");
    assert!(has_secret(&released));
    let file = home.write(".local/share/driftgate/store.db", released);
    keeps_all_but_the_secret(&home);
    for entry in file.parent().unwrap().read_dir().unwrap() {
        assert!(!has_secret(&std::fs::read(entry.unwrap().path()).unwrap()));
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs ClickHouse"]
fn a_secret_that_was_stored_leaves_clickhouse() {
    let server = restore("clickhouse-1-secrets.sql");
    let has_secret = || {
        let tables = server.query(
            "SELECT name FROM system.tables WHERE database = 'released' AND name != 'activity'",
        );
        tables.lines().any(|table| {
            server.query(&format!("SELECT * FROM released.{table}")).contains("hunter2")
        })
    };
    assert!(has_secret());
    let home = Home::on(&format!("clickhouse://{}/released", server.host()));
    // The first time ends with the write that migrates the store.
    (0..2).for_each(|_| keeps_all_but_the_secret(&home));
    assert!(!has_secret());
}
