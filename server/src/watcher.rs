//! Follows the agents' session folders. File system notifications are hints, backed by a periodic rescan.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use driftgate_api::IngestApi;
use driftgate_engine::Local;
use driftgate_engine::ingest::{IngestRequest, Inputs, Reader, SkipReason, is_flat, owner};
use driftgate_model::SessionKey;
use driftgate_model::batch::UserAttributes;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::health::Health;
use crate::summarizer::Summarizer;

/// How long to let changes gather before reading. An agent writes in bursts, and each read adds a stored row.
const SETTLE: Duration = Duration::from_millis(300);
/// How often to look for a folder that does not exist yet, or has been replaced.
const LOOK_FOR_FOLDERS: Duration = Duration::from_secs(2);
const RESCAN: Duration = Duration::from_secs(300);
/// How often to scan a folder that the system will not watch, and to retry after a failure of the store.
const POLL: Duration = Duration::from_secs(6);
/// Whether the system reports each append to a file that is held open, as Codex holds its log. macOS
/// reports none until the file is closed, and Windows none until its cache is written out. There every
/// folder is polled as well as watched.
const REPORTS_APPENDS: bool = cfg!(target_os = "linux");
/// Past this many changed paths, scanning everything is no more work.
const MAX_HINTS: usize = 1000;

/// The paths that have changed. `None` means that notifications were lost or too many, so everything must be scanned.
type Hints = Arc<Mutex<Option<BTreeSet<PathBuf>>>>;

pub(crate) fn start(
    store: Local,
    reader: Reader,
    folders: Vec<PathBuf>,
    summarizer: Summarizer,
    health: Arc<Health>,
) -> io::Result<()> {
    let folders = folders
        .into_iter()
        .map(|path| Folder { path, identity: None, state: FolderState::Missing })
        .collect();
    crate::process::spawn("watcher", move || {
        Watcher { store, reader, folders, summarizer, health }.run()
    })
}

struct Watcher {
    store: Local,
    reader: Reader,
    folders: Vec<Folder>,
    summarizer: Summarizer,
    health: Arc<Health>,
}

struct Folder {
    path: PathBuf,
    identity: Option<file_id::FileId>,
    state: FolderState,
}

#[derive(PartialEq, Eq)]
enum FolderState {
    Missing,
    Watched,
    Polled,
}

impl Watcher {
    fn run(mut self) {
        let hints: Hints = Arc::new(Mutex::new(Some(BTreeSet::new())));
        let (wake, woken) = mpsc::sync_channel(1);
        let mut notifier = notifier(hints.clone(), wake.clone());
        match self.reader.reread_outdated(&mut self.store, &mut |_, _| {}) {
            Ok((_, changed)) => self.fold(&changed),
            Err(error) => tracing::warn!("cannot read again what an earlier release read: {error}"),
        }
        let mut next_scan = Instant::now();
        let mut is_first_scan = true;
        loop {
            let hinted =
                hints.lock().unwrap_or_else(PoisonError::into_inner).replace(BTreeSet::new());
            let appeared = self.follow_folders(&mut notifier, hinted.as_ref());
            let paths: Vec<PathBuf> = match hinted
                .filter(|_| !appeared && Instant::now() < next_scan)
            {
                // A flat folder keeps its sessions at the top level, so a new subfolder in it is skipped.
                Some(paths) => paths
                    .into_iter()
                    .filter(|path| !(path.parent().is_some_and(is_flat) && path.is_dir()))
                    .map(owner)
                    .collect(),
                None => {
                    let is_polling = !REPORTS_APPENDS
                        || self.folders.iter().any(|folder| folder.state == FolderState::Polled);
                    next_scan = Instant::now() + if is_polling { POLL } else { RESCAN };
                    self.folders.iter().map(|folder| folder.path.clone()).collect()
                }
            };
            if !paths.is_empty() {
                match self.read(paths) {
                    // Only the first scan's old logs need their worktrees matched to projects. A live session's
                    // checkout is still on disk, and names its repository.
                    Some(changed) if std::mem::take(&mut is_first_scan) => self.fold(&changed),
                    Some(_) => {}
                    None => next_scan = Instant::now() + POLL,
                }
            }
            if woken.recv_timeout(LOOK_FOR_FOLDERS).is_ok() {
                std::thread::sleep(SETTLE);
            }
        }
    }

    fn fold(&mut self, changed: &[SessionKey]) {
        if !changed.is_empty() {
            if let Err(error) = self.store.end_ingest(Vec::new(), changed.to_vec()) {
                tracing::warn!("cannot fold worktrees into their repositories: {error}");
            }
            self.summarizer.data_changed();
        }
    }

    /// Starts to watch each folder that has appeared, and says whether any has.
    fn follow_folders(
        &mut self,
        notifier: &mut notify::Result<RecommendedWatcher>,
        hinted: Option<&BTreeSet<PathBuf>>,
    ) -> bool {
        let mut appeared = false;
        for Folder { path, identity, state } in &mut self.folders {
            // Watch the folder anew if it may have been deleted and recreated, or has gained a symlink to another
            // folder.
            let is_news = |hint: &PathBuf| {
                hint == path || (hint.starts_with(&*path) && hint.is_symlink() && hint.is_dir())
            };
            let former_identity = std::mem::replace(identity, file_id::get_file_id(&path).ok());
            let may_be_new = *state == FolderState::Missing
                || *identity != former_identity
                || hinted.is_none_or(|paths| paths.iter().any(is_news));
            if path.is_file() {
                // This path is a database outside its agent's folder. It is polled, as its changes go to a file beside
                // it.
                appeared |= std::mem::replace(state, FolderState::Polled) != FolderState::Polled;
            } else if !path.is_dir() {
                *state = FolderState::Missing;
            } else if may_be_new {
                let watching = notifier.as_mut().map_err(|error| error.to_string());
                let watching = watching.and_then(|notifier| {
                    let mode = match is_flat(path) {
                        true => RecursiveMode::NonRecursive,
                        false => RecursiveMode::Recursive,
                    };
                    notifier.watch(path, mode).map_err(|error| error.to_string())
                });
                match &watching {
                    Ok(()) if *state == FolderState::Watched => {}
                    Ok(()) => tracing::info!("following {}", path.display()),
                    Err(cause) => tracing::warn!(
                        "polling {}, as it cannot be watched: {cause}",
                        path.display()
                    ),
                }
                *state = if watching.is_ok() { FolderState::Watched } else { FolderState::Polled };
                appeared = true;
            }
        }
        appeared
    }

    /// Ingests these paths, and returns the sessions that changed. `None` if the ingest failed and must be retried.
    fn read(&mut self, paths: Vec<PathBuf>) -> Option<Vec<SessionKey>> {
        let request = IngestRequest {
            inputs: Inputs::AgentFolders(paths),
            user_attributes: UserAttributes::default(),
            reread: false,
        };
        let (report, changed) = match self.reader.read(&mut self.store, &request, &mut |_, _| {}) {
            Ok(read) => read,
            Err(error) => {
                self.health.counters().warn_sparingly(|| {
                    format!("cannot read the session folders, and will try again: {error}")
                });
                self.health.wrote(Some(&error.into()));
                return None;
            }
        };
        let mut counters = self.health.counters();
        counters.file_lines_read += report.lines_read;
        // Neither is a problem: a live log often ends in a half-written line, and agents keep other files beside their
        // logs.
        for problem in report.problems.iter().filter(|problem| {
            !matches!(problem.reason, SkipReason::UnfinishedLine | SkipReason::UnknownFormat)
        }) {
            counters.file_problems += 1;
            counters.warn_sparingly(|| problem.to_string());
        }
        if !changed.is_empty() {
            self.summarizer.data_changed();
        }
        Some(changed)
    }
}

fn notifier(hints: Hints, wake: SyncSender<()>) -> notify::Result<RecommendedWatcher> {
    notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Ignore access events, or the watcher's own reads would wake it again for ever.
        if event.as_ref().is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
            return;
        }
        let mut hints = hints.lock().unwrap_or_else(PoisonError::into_inner);
        match (event, hints.as_mut()) {
            (Ok(event), Some(paths)) if !event.need_rescan() && paths.len() < MAX_HINTS => {
                paths.extend(event.paths)
            }
            _ => *hints = None,
        }
        let _ = wake.try_send(());
    })
}
