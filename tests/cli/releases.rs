//! Stores that releases have written open whole. Their files are never made again.
//!
//! Each `NAME.json` has what some commands printed at the time, less the fields that are worked out from the
//! day's prices or the clock.

use std::io::Read;

use serde_json::Value;

use crate::support::Home;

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
    let printed: Value = serde_json::from_slice(&unpack(&format!("{name}.json"))).unwrap();
    // Under other prices every summary is made again from its facts.
    home.write("other.toml", "[prices.other]\ninput = 1\noutput = 2");
    for config in ["", "--config other.toml"] {
        for (command, then) in printed.as_object().unwrap() {
            holds(&home.json(&format!("{command} {config}")), then, command);
        }
    }
    assert!(home.ok("halt app-003").contains("stays halted"));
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
#[test]
#[ignore = "needs ClickHouse"]
fn clickhouse_s_tables_open_whole() {
    let shard = crate::fleet::shards::Shard::start();
    let dump = String::from_utf8(unpack("clickhouse-1.sql")).unwrap();
    dump.lines().for_each(|statement| drop(shard.query("", statement.into())));
    opens_whole(&Home::on(&format!("clickhouse://{}/released", shard.host())), "clickhouse-1");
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
    let shard = crate::fleet::shards::Shard::start();
    let dump = String::from_utf8(unpack("clickhouse-1-secrets.sql")).unwrap();
    dump.lines().for_each(|statement| drop(shard.query("", statement.into())));
    let has_secret = || {
        ["note", "decision", "document"].map(|table| {
            let rows = format!("SELECT * FROM released.{table} FORMAT TSV");
            shard.query("", rows.into()).contains("hunter2")
        })
    };
    assert_eq!(has_secret(), [true; 3]);
    keeps_all_but_the_secret(&Home::on(&format!("clickhouse://{}/released", shard.host())));
    assert_eq!(has_secret(), [false; 3]);
}
