//! Reads session files on this machine: parsed in parallel, and sent to the API in batches by one thread.

mod errors;
mod plan;
mod report;
mod request;
mod worker;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use driftgate_analysis::reduce::Reducer;
use driftgate_api::writes::Batches;
use driftgate_api::{Api, Result};
pub use driftgate_collector::discover::{is_flat, owner};
use driftgate_config::Config;
use driftgate_model::SessionKey;
use driftgate_model::batch::{Batch, UserAttributes};

pub use self::report::{IngestReport, Problem, SkipReason};
pub use self::request::{IngestRequest, Inputs};
use self::worker::{Message, Worker};
use crate::location::Location;

/// More readers than this only wait for the one writer.
const MAX_WORKERS: usize = 8;
/// A transaction is committed once it holds `BYTES_PER_WRITE` bytes of facts or `BATCHES_PER_WRITE` batches.
const BYTES_PER_WRITE: usize = 1 << 20;
const BATCHES_PER_WRITE: usize = 256;
/// The channel's capacity: enough for the readers to go on while the writer commits. A file takes three or more
/// messages.
const MESSAGES_IN_FLIGHT: usize = 512;

/// A callback that gets the number of bytes done and the total.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// Reduces logs and hook payloads to facts. It runs on the machine that has them, so no content travels to a daemon.
pub struct Reader {
    config: Config,
    store: Location,
    /// Built when it is first needed, which may be never.
    reducer: OnceLock<Reducer>,
}

impl Reader {
    /// A reader for the store at this location.
    pub fn new(store: &Location, config: &Config) -> Self {
        Self { config: config.clone(), store: store.clone(), reducer: OnceLock::new() }
    }

    pub(crate) fn reducer(&self) -> &Reducer {
        self.reducer.get_or_init(|| self.config.reducer())
    }

    /// The daemon's URL, if the store is reached through a daemon.
    pub fn server_url(&self) -> Option<String> {
        match &self.store {
            Location::Server(server) => Some(server.url.clone()),
            Location::File(_) | Location::ClickHouse(_) => None,
        }
    }

    /// Reads the inputs, brings the metrics up to date, and counts the sessions.
    pub fn ingest(
        &self,
        api: &mut dyn Api,
        request: &IngestRequest,
        progress: Progress<'_>,
    ) -> Result<IngestReport> {
        let (earlier, reread) = self.reread_outdated(api, progress)?;
        let (mut report, changed) = self.read_inputs(api, request, true, progress)?;
        report.add_reread(earlier);
        let totals = api.end_ingest(changed, reread)?;
        report.sessions = totals.changed;
        report.sessions_in_store = totals.sessions_in_store;
        Ok(report)
    }

    /// Only reads the inputs, at a cost that does not grow with the store. Also returns the sessions that changed.
    pub fn read(
        &self,
        api: &mut dyn Api,
        request: &IngestRequest,
        progress: Progress<'_>,
    ) -> Result<(IngestReport, Vec<SessionKey>)> {
        self.read_inputs(api, request, false, progress)
    }

    /// Reads once more the files that an earlier release read, wherever they lie, so that what it got wrong is
    /// replaced. A session whose files are gone stays as it is.
    pub fn reread_outdated(
        &self,
        api: &mut dyn Api,
        progress: Progress<'_>,
    ) -> Result<(IngestReport, Vec<SessionKey>)> {
        let machine = self.store.machine();
        let outdated = api.outdated_files(machine.clone())?.into_iter().map(PathBuf::from);
        let paths: Vec<PathBuf> = outdated.filter(|path| path.is_file()).collect();
        let mut read = Default::default();
        if !paths.is_empty() {
            let inputs = Inputs::ReadBefore(paths);
            let request =
                IngestRequest { inputs, user_attributes: UserAttributes::default(), reread: false };
            read = self.read(api, &request, progress)?;
        }
        api.mark_reread(machine)?;
        Ok(read)
    }

    fn read_inputs(
        &self,
        api: &mut dyn Api,
        request: &IngestRequest,
        measures: bool,
        progress: Progress<'_>,
    ) -> Result<(IngestReport, Vec<SessionKey>)> {
        let mut report = IngestReport::default();
        let jobs = thread::scope(|scope| {
            if measures {
                scope.spawn(|| self.reducer().warm_up());
            }
            plan::jobs(
                &request.inputs,
                api,
                &self.store.files(),
                &self.store.machine(),
                &mut report,
            )
        })?;
        let read_before = jobs.iter().filter(|job| job.offset.is_some());
        let paths: Vec<String> = read_before.filter_map(|job| job.stored_path.clone()).collect();
        tracing::debug!("reading {} files, {} of them from an offset", jobs.len(), paths.len());
        let touched =
            Vec::from_iter(self.read_all(api, jobs, request, measures, &mut report, progress)?);
        if let Inputs::Named(_) = request.inputs {
            report.held = api.sessions_in(paths, touched.clone())?;
            if request.user_attributes != UserAttributes::default() {
                api.annotate(report.held.clone(), request.user_attributes.clone())?;
            }
        }
        report.problems.sort();
        Ok((report, touched))
    }

    /// Reads all files, and returns the sessions that had something new. With `measures`, it also computes
    /// their metrics while the readers go on.
    fn read_all(
        &self,
        api: &mut dyn Api,
        jobs: Vec<plan::Job>,
        request: &IngestRequest,
        measures: bool,
        report: &mut IngestReport,
        progress: Progress<'_>,
    ) -> Result<BTreeSet<SessionKey>> {
        let total: u64 = jobs.iter().map(|job| job.size).sum();
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers = cores.min(MAX_WORKERS).min(jobs.len());
        let queue = Mutex::new(jobs.into_iter());
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(MESSAGES_IN_FLIGHT);
            for _ in 0..workers {
                let (worker, queue) =
                    (Worker::new(self.reducer(), &self.config, request, sender.clone()), &queue);
                scope.spawn(move || worker.run(queue));
            }
            drop(sender);

            let (mut touched, mut done) = (BTreeSet::new(), 0);
            let (mut pending, mut pending_bytes): (Vec<Batch>, usize) = (Vec::new(), 0);
            // The writer polls, because waking it for every file would cost the readers more than a short
            // sleep costs it. With one reader it blocks instead: a core is free, and a hook that reads its
            // transcript must not wait.
            let next = || match receiver.try_recv() {
                Ok(message) => Ok(message),
                Err(mpsc::TryRecvError::Empty) if workers > 1 => {
                    thread::sleep(Duration::from_millis(2));
                    receiver.recv()
                }
                Err(_) => receiver.recv(),
            };
            while let Ok(message) = next() {
                match message {
                    Message::Batch(batch) => {
                        let packed = batch.parts.iter().filter_map(|part| part.packed.as_ref());
                        pending_bytes += packed.map(|packed| packed.bytes.len()).sum::<usize>();
                        pending.push(*batch);
                    }
                    Message::Advanced(bytes) => {
                        done += bytes;
                        progress(done, total);
                    }
                    Message::Done(file) => report.absorb(*file),
                }
                if pending_bytes >= BYTES_PER_WRITE || pending.len() >= BATCHES_PER_WRITE {
                    let written = write(api, std::mem::take(&mut pending))?;
                    touched.extend(written.iter().cloned());
                    if measures {
                        // Summarise all but the sessions just written. A session's files are read together, so any
                        // other session is probably complete.
                        api.summarize(written)?;
                    }
                    pending_bytes = 0;
                }
            }
            if !pending.is_empty() {
                touched.extend(write(api, pending)?);
            }
            Ok(touched)
        })
    }
}

/// Returns the sessions that were written to.
fn write(api: &mut dyn Api, batches: Vec<Batch>) -> Result<Vec<SessionKey>> {
    let keys =
        batches.iter().flat_map(|batch| &batch.parts).map(|part| part.session.clone()).collect();
    api.write(Batches(batches))?;
    Ok(keys)
}
