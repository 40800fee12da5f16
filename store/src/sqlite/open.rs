//! Opens a SQLite store for writing or for reading, and runs transactions on it.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use file_id::{FileId, get_file_id};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::backup::{Backup, StepResult};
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
    include_str!("migrations/009_activity.sql"),
    include_str!("migrations/010_paging.sql"),
];
/// "drft", in the file's header.
const APPLICATION_ID: i32 = 0x6472_6674;
const TIMEOUT: Duration = Duration::from_secs(60);
/// This is above the size at which any writer checkpoints, so a steady load never truncates the file.
const MAX_IDLE_WAL_BYTES: i64 = 20 << 20;

/// A store in one SQLite file, which several processes can use at once.
pub struct SqliteStore {
    pub(super) connection: Connection,
    /// The file's path and its identity when it was opened, to notice if it is deleted or replaced.
    file: Option<(PathBuf, Option<FileId>)>,
    /// Whether a lock is waited for up to a minute, and not for a second.
    is_patient: bool,
}

impl SqliteStore {
    /// Opens the store, creating it or migrating it if necessary.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_within(path, TIMEOUT)
    }

    /// Opens the store, unless a lock holds up its migration or its switch to WAL mode for longer than `wait`.
    fn open_within(path: &Path, wait: Duration) -> Result<Self> {
        let connection = connect(path, wait).map_err(|error| explain(error, path))?;
        Ok(Self {
            connection,
            file: Some((path.to_owned(), get_file_id(path).ok())),
            is_patient: true,
        })
    }

    /// Opens the store so that every commit survives a power cut, for facts that cannot be read again.
    pub fn open_durably(path: &Path) -> Result<Self> {
        let store = Self::open(path)?;
        sync_commits(&store.connection, true)?;
        Ok(store)
    }

    /// Opens the store for a caller that an agent is waiting on. It gives up on a lock after a second.
    pub fn open_impatiently(path: &Path) -> Result<Self> {
        let mut store = Self::open(path)?;
        store.is_patient = false;
        wait_briefly(&mut store.connection)?;
        // Other writers checkpoint the WAL at 1,000 pages, so this one seldom has to.
        store.connection.pragma_update(None, "wal_autocheckpoint", 4000)?;
        Ok(store)
    }

    /// Opens an existing store for queries, so that it can save what they compute where it may.
    pub fn open_for_queries(path: &Path) -> Result<Self> {
        if is_read_only(path) {
            return Self::open_read_only(path);
        }
        Self::open_within(path, Duration::from_millis(500))
            .or_else(|error| Self::open_read_only(path).map_err(|_| error))
    }

    /// Opens an existing store for queries. It never changes the store, and does not wait for a
    /// writer's transaction. Every method that writes fails.
    ///
    /// It also works on a read-only file or folder and on a full disk. There it may have to read
    /// without locks and so cannot follow a writer that starts later: open it again for each request.
    ///
    /// A store from an older release is copied into memory and migrated there.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        let store = Self::open_for_halts(path)?;
        let is_current = version(&store.connection, path)? == MIGRATIONS.len();
        if is_current { Ok(store) } else { store.in_memory_copy() }
    }

    /// Like [`Self::open_read_only`], but accepts a store from an older release, so that its halts
    /// still hold before it is migrated. Only looking up sessions and gate state is sure to work.
    pub fn open_for_halts(path: &Path) -> Result<Self> {
        let connection = connect_read_only(path).map_err(|error| explain(error, path))?;
        Ok(Self { connection, file: None, is_patient: false })
    }

    /// Creates an empty store that lasts until it is dropped.
    pub fn in_memory() -> Result<Self> {
        let connection = prepare(Connection::open_in_memory()?, Path::new(":memory:"), TIMEOUT)?;
        Ok(Self { connection, file: None, is_patient: true })
    }

    pub(super) fn in_memory_copy(&self) -> Result<Self> {
        let mut copy = Connection::open_in_memory()?;
        // One step copies every page from one snapshot.
        match Backup::new(&self.connection, &mut copy)?.step(-1)? {
            StepResult::Done => {}
            _ => return Err(Error::Refused("the store is locked; try again".to_owned())),
        }
        Ok(Self {
            connection: prepare(copy, Path::new(":memory:"), TIMEOUT)?,
            file: None,
            is_patient: true,
        })
    }

    /// Runs `work`, in which a lock is waited for only so long.
    pub(super) fn waiting_up_to<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.connection.busy_timeout(limit)?;
        let result = work(self);
        if self.is_patient {
            self.connection.busy_timeout(TIMEOUT)?;
        } else {
            wait_briefly(&mut self.connection)?;
        }
        result
    }

    /// Runs `work` in a transaction that takes the write lock at its start. A transaction that asked
    /// for the lock only at its first write could fail without waiting.
    pub(super) fn writing<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        // SQLite does not notice that its file has been deleted, and goes on writing to it.
        match &self.file {
            Some((path, opened)) if get_file_id(path).ok() != *opened => {
                Err(Error::Gone { path: path.clone() })
            }
            _ => Ok(result),
        }
    }

    /// Runs several queries on one snapshot.
    pub(super) fn reading<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        work(&*self.connection.unchecked_transaction()?)
    }
}

fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().readonly())
}

fn cannot_open(path: &Path, cause: impl ToString) -> Error {
    Error::Open { path: path.to_owned(), cause: cause.to_string() }
}

/// Turns an error from opening a file into one that names the file.
fn explain(error: Error, path: &Path) -> Error {
    match error {
        _ if path.is_dir() => cannot_open(path, "it is a folder"),
        Error::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
            Error::Foreign { path: path.to_owned() }
        }
        Error::Sqlite(error) => cannot_open(path, error),
        other => other,
    }
}

fn connect(path: &Path, wait: Duration) -> Result<Connection> {
    create_privately(path).map_err(|error| cannot_open(path, error))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    prepare(Connection::open_with_flags(path, flags)?, path, wait)
}

/// Connects as an ordinary reader if it can, and otherwise without locks.
///
/// An ordinary reader needs the `-wal` and `-shm` files beside the store, and creates them if they
/// are missing. That fails in a read-only folder and on a full disk.
fn connect_read_only(path: &Path) -> Result<Connection> {
    // SQLite keeps its side files beside the target of a symbolic link.
    let mut wal = path.canonicalize().map_err(|error| cannot_open(path, error))?.into_os_string();
    wal.push("-wal");
    let wal = Path::new(&wal);
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let connect = |options: &str, locking_mode: &str| {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let mut connection = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
        // A connection that believes it is the last one would delete the WAL as it closes.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // Readers are locked out only for the moment in which a WAL is recovered or removed.
        wait_briefly(&mut connection)?;
        connection.pragma_update(None, "locking_mode", locking_mode)?;
        version(&connection, path)?;
        tune(&connection)?;
        // A large sort must not need space on the disk.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(connection)
    };
    // Side files made for a read-only file would be read-only too, and would block later writers.
    if wal.exists() || !is_read_only(path) {
        match connect("", "NORMAL") {
            Err(Error::Sqlite(_)) => {}
            done => return done,
        }
    }
    if wal.metadata().is_ok_and(|wal| wal.len() > 0) {
        // `immutable` would ignore the commits in the WAL. In exclusive mode SQLite indexes the WAL
        // in memory and needs no `-shm` file, and this VFS takes no real lock.
        connect(if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" }, "EXCLUSIVE")
    } else {
        connect("immutable=1", "NORMAL")
    }
}

/// Creates the file and its folders for their owner alone, unless they exist. SQLite gives its side
/// files the permissions of the main one.
pub(crate) fn create_privately(path: &Path) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    let mut file = OpenOptions::new();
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

/// Applies the settings that make queries fast.
fn tune(connection: &Connection) -> Result<()> {
    // Without this, SQLite plans a statement again whenever a value that is bound to it changes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.set_prepared_statement_cache_capacity(64);
    // 8 MiB, which holds the lineage marks of 10,000 sessions.
    Ok(connection.pragma_update(None, "cache_size", -8192)?)
}

/// Sets a connection up for writing, and runs the migrations that the store lacks.
fn prepare(mut connection: Connection, path: &Path, wait: Duration) -> Result<Connection> {
    connection.busy_timeout(wait)?;
    // Checked before anything is written, so that a file which is not ours stays as it is.
    let is_current = version(&connection, path)? == MIGRATIONS.len();
    tune(&connection)?;
    enable_wal(&connection, wait)?;
    // A power cut may lose the last commits. Their file offsets are lost with them, so those parts
    // of the files are read again.
    sync_commits(&connection, false)?;
    // A checkpoint also moves other connections' durable commits, so it must reach the disk on macOS too.
    connection.pragma_update(None, "checkpoint_fullfsync", true)?;
    // A long reader lets the WAL grow, and without a limit its file would never shrink again.
    connection.pragma_update(None, "journal_size_limit", MAX_IDLE_WAL_BYTES)?;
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
    connection.busy_timeout(TIMEOUT)?;
    Ok(connection)
}

/// Sets whether commits survive a power cut. They always survive the end of the process.
pub(super) fn sync_commits(connection: &Connection, is_on: bool) -> Result<()> {
    // On macOS a plain `fsync` leaves the data in the drive's cache. Other systems ignore this.
    connection.pragma_update(None, "fullfsync", is_on)?;
    Ok(connection.pragma_update(None, "synchronous", if is_on { "FULL" } else { "NORMAL" })?)
}

/// Polls a lock for about a second. SQLite's own waiting backs off to tens of milliseconds, and
/// would miss the gaps between another process's writes.
pub(super) fn wait_briefly(connection: &mut Connection) -> Result<()> {
    const POLL_INTERVAL: Duration = Duration::from_micros(200);
    const MAX_POLLS: i32 = 4000;
    Ok(connection.busy_handler(Some(|polls| {
        std::thread::sleep(POLL_INTERVAL);
        polls < MAX_POLLS
    }))?)
}

/// How many migrations the store has had. It refuses another program's file and a newer store.
fn version(connection: &Connection, path: &Path) -> Result<usize> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let (application, found, tables): (i32, u32, i64) =
        connection.query_row(sql, [], |row| row.try_into())?;
    let known = MIGRATIONS.len();
    match (application, found as usize, tables) {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, found, _) if found <= known => Ok(found),
        (APPLICATION_ID, found, _) => Err(Error::Newer { path: path.to_owned(), found, known }),
        _ => Err(Error::Foreign { path: path.to_owned() }),
    }
}

/// Switches to WAL mode. It retries, because SQLite refuses one of two processes that switch at
/// once.
fn enable_wal(connection: &Connection, wait: Duration) -> rusqlite::Result<()> {
    let deadline = Instant::now() + wait;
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
