use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::{Done, Home};

fn sql(home: &Home, query: &str) -> Done {
    home.finish(home.command("sql --format csv").arg(query))
}

#[test]
fn the_views_agree_with_each_other_and_take_filters() {
    let home = Home::with_history(23, 3);
    let sums = "SELECT (SELECT sum(tool_errors) FROM sessions) AS a, (SELECT sum(value) FROM metrics WHERE metric = 'tool_errors') AS b,
                       (SELECT count(*) FROM Events WHERE outcome = 'failed') AS c; -- three careless sessions";
    assert_eq!(sql(&home, sums).out, "a,b,c\n9,9,9\n");
    let joined =
        "SELECT count(*) AS n FROM metrics JOIN events USING (session_id) WHERE metric = 'reads'";
    assert_eq!(sql(&home, joined).out, sql(&home, "SELECT count(*) AS n FROM events").out);
    let unread = "SELECT count(*) AS n FROM events, json_each(files) WHERE value ->> 'unread'";
    assert_eq!(sql(&home, unread).out, "n\n9\n");
    let flagged = "SELECT DISTINCT sessions ->> 0 AS first FROM findings WHERE rule = 'sigma'";
    assert_eq!(sql(&home, flagged).out, "first\napp-023\n");
    let filtered = home.feed(
        &mut home.command("sql - --model model-b --format json"),
        "SELECT count(*) AS n, max(pass) AS p FROM sessions",
    );
    assert_eq!(serde_json::from_str::<Value>(&filtered.out).unwrap(), json!([{"n": 3, "p": null}]));
}

#[test]
fn nothing_but_one_select_is_run() {
    let home = Home::with_history(1, 0);
    for query in [
        "DELETE FROM sessions",
        "DROP TABLE events",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
        "PRAGMA writable_schema = 1",
        "SELECT 1; SELECT 2",
        "WITH one AS (SELECT 1) INSERT INTO outcomes (arm) SELECT * FROM one RETURNING arm",
        "",
    ] {
        let done = sql(&home, query);
        assert!(done.code == 2 && done.err.contains("only one SELECT"), "{query}: {done:?}");
    }
    assert!(!home.path("made.db").exists());
    assert_eq!(
        sql(&home, "SELECT * FROM chunk").err,
        "error: no such table: chunk; `driftgate sql` with no query lists the views\n"
    );
}

#[test]
fn an_export_has_the_same_rows_in_each_format() {
    let home = Home::with_samples();
    let sessions = home.json("sessions");
    let rows: Vec<Value> = home
        .ok("export sessions")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(rows.len(), 14);
    for (row, session) in rows.iter().zip(sessions.as_array().unwrap()) {
        assert_eq!([&row["id"], &row["labels"]], [&session["id"], &session["labels"]]);
        session["metrics"]
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| assert_eq!(&row[name], value));
    }
    let events = home.ok("export events").lines().count();
    assert_eq!(
        home.ok("export events --out out/e.csv"),
        format!("Wrote {events} rows to out/e.csv.\n")
    );
    assert_eq!(
        std::fs::read_to_string(home.path("out/e.csv")).unwrap().lines().count(),
        events + 1
    );
    home.ok("export events --out e.parquet");
    let piped = home.command("export events --format parquet").output().unwrap().stdout;
    assert!(piped.starts_with(b"PAR1") && piped == std::fs::read(home.path("e.parquet")).unwrap());
    assert!(home.error("export events --out e.xlsx").contains("no format ends in .xlsx"));
    assert!(
        home.error("export events --format csv --out .local/share/driftgate/store.db-wal")
            .contains("the store itself")
    );
}

#[test]
fn no_cell_or_heading_is_a_formula() {
    let home = Home::new();
    home.write_history("app", 1, 0);
    home.ok("ingest logs --project =1+1");
    assert!(
        home.ok("export metrics --format csv").lines().skip(1).all(|row| row.contains(",'=1+1,"))
    );
    assert_eq!(sql(&home, "SELECT -1 AS '@a', char(9) || '+b' AS b").out, "'@a,b\n-1,' +b\n");
}

/// To rewrite the tables from the code, run this test with `UPDATE_DOCS=1`.
#[test]
fn the_docs_list_every_column() {
    const HEADING: &str = "\n### `";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/data.md");
    let mut expected =
        std::fs::read_to_string(path).unwrap().split(HEADING).next().unwrap().to_owned();
    for view in driftgate_engine::tables::View::ALL {
        write!(
            expected,
            "{HEADING}{}`\n\n{}.\n\n| Column | Type | |\n|---|---|---|\n",
            view.name(),
            view.summary()
        )
        .unwrap();
        for column in view.own_columns() {
            writeln!(
                expected,
                "| `{}` | {} | {} |",
                column.name,
                column.kind.name(),
                column.meaning
            )
            .unwrap();
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &expected).unwrap();
    }
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        expected,
        "run this test with UPDATE_DOCS=1"
    );
}
