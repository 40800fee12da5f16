//! Opens a store file: creates it for its owner alone, and brings its schema up to date.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::{Error, Result};

/// A released migration is never edited. A change to the schema or to the facts' encoding adds one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_facts.sql"),
    include_str!("migrations/002_gate.sql"),
    include_str!("migrations/003_judging.sql"),
    include_str!("migrations/004_outcomes.sql"),
    include_str!("migrations/005_roles.sql"),
    include_str!("migrations/006_browsing.sql"),
    include_str!("migrations/007_pruning.sql"),
    include_str!("migrations/008_remasking.sql"),
];
/// "drft", in the file's header.
const APPLICATION_ID: i32 = 0x6472_6674;
const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn file(path: &Path) -> Result<Connection> {
    let failed = |cause: String| Error::Open { path: path.to_owned(), cause };
    if path.is_dir() {
        return Err(failed("it is a folder".to_owned()));
    }
    create_privately(path).map_err(|error| failed(error.to_string()))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let opened = Connection::open_with_flags(path, flags).map_err(Error::from);
    opened.and_then(|connection| prepare(connection, path)).map_err(|error| match error {
        Error::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            Error::Foreign { path: path.to_owned() }
        }
        Error::Sqlite(error) => failed(error.to_string()),
        other => other,
    })
}

pub(super) fn read_only(path: &Path) -> Result<Connection> {
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let open = |options: &str| {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{name}{options}"), flags)?;
        version(&connection, path).map(|_| connection)
    };
    // In a folder that cannot be written, SQLite cannot make the files that it shares with writers.
    open("").or_else(|_| open("?immutable=1"))
}

pub(super) fn in_memory() -> Result<Connection> {
    prepare(Connection::open_in_memory()?, Path::new(":memory:"))
}

/// SQLite gives its side files the permissions of the main one.
pub(super) fn create_privately(path: &Path) -> io::Result<()> {
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(Path::new("")))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn prepare(mut connection: Connection, path: &Path) -> Result<Connection> {
    connection.busy_timeout(TIMEOUT)?;
    // Else a statement is planned again whenever a value that is bound to it changes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Checked before anything is written, so that a file which is not ours stays as it is.
    let is_current = version(&connection, path)? == MIGRATIONS.len();
    // In KiB. This holds the lineage marks of 10,000 sessions, among which responses are looked up.
    connection.pragma_update(None, "cache_size", -8192)?;
    enable_wal(&connection)?;
    // A power cut may lose the last commits, but then their bookmarks go with them.
    sync_commits(&connection, false)?;
    if !is_current {
        // The version is read again under the write lock, as another process may be doing the same.
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in &MIGRATIONS[version(&transaction, path)?..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
        transaction.commit()?;
    }
    Ok(connection)
}

/// Either way a commit survives the end of its process. Synced, it survives a power cut too.
pub(super) fn sync_commits(connection: &Connection, is_on: bool) -> Result<()> {
    Ok(connection.pragma_update(None, "synchronous", if is_on { "FULL" } else { "NORMAL" })?)
}

/// SQLite's own waiting backs off to tens of milliseconds, and would miss the gaps between another's writes.
pub(super) fn wait_briefly(connection: &mut Connection) -> Result<()> {
    const POLL_INTERVAL: Duration = Duration::from_micros(200);
    const MAX_POLLS: i32 = 4000;
    Ok(connection.busy_handler(Some(|naps| {
        std::thread::sleep(POLL_INTERVAL);
        naps < MAX_POLLS
    }))?)
}

fn version(connection: &Connection, path: &Path) -> Result<usize> {
    let header: (i32, u32, i64) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match header {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, found, _) if found as usize <= MIGRATIONS.len() => Ok(found as usize),
        (APPLICATION_ID, found, _) => Err(Error::Newer {
            path: path.to_owned(),
            found: found as usize,
            known: MIGRATIONS.len(),
        }),
        _ => Err(Error::Foreign { path: path.to_owned() }),
    }
}

/// When two processes switch at once, SQLite refuses one of them without waiting.
fn enable_wal(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            done => return done,
        }
    }
}
