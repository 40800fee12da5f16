//! Reads session files into the store: parsed in parallel, written in batches by one thread.

mod plan;
mod report;
mod upgrade;
mod worker;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use driftgate_collector::discover;
use driftgate_detectors::CohortSettings;
use driftgate_model::SessionKey;
use driftgate_model::batch::{Batch, UserAttributes};
use driftgate_store::Store;

pub use driftgate_collector::discover::{is_flat, owner};

pub use self::report::{Problem, Report, SkipReason};
use self::worker::{Message, Worker};
use crate::admission::Admission;
use crate::config::Config;
use crate::judge::WORTH_JUDGING;
use crate::projects::Naming;
use crate::{Engine, Result, Sender, refresh};

/// More readers than this only wait for the one writer.
const MAX_WORKERS: usize = 8;
/// A transaction is committed once it holds this many bytes of facts or this many files, whichever comes first.
const BYTES_PER_WRITE: usize = 1 << 20;
const BATCHES_PER_WRITE: usize = 256;
/// Enough for the readers to go on while the writer commits. A file sends three or more.
const MESSAGES_IN_FLIGHT: usize = 512;

#[derive(Debug, Clone)]
pub struct Request {
    pub inputs: Inputs,
    pub given: UserAttributes,
    /// Read everything again, and replace what the files gave before.
    pub reread: bool,
}

#[derive(Debug, Clone)]
pub enum Inputs {
    /// Files, folders and `-` that the user named. What is given applies to every session in them.
    Named(Vec<PathBuf>),
    /// The agents' own folders, or files in them. What is given applies only to sessions with something new.
    AgentFolders(Vec<PathBuf>),
    /// Files that the store has read before, whatever their names.
    ReadBefore(Vec<PathBuf>),
}

impl Inputs {
    /// The folders that the agents use in this process's environment.
    pub fn agent_folders() -> Self {
        Self::AgentFolders(discover::agent_folders(etcetera::home_dir().ok().as_deref(), |name| {
            std::env::var_os(name)
        }))
    }

    pub fn paths(&self) -> &[PathBuf] {
        let (Self::Named(paths) | Self::AgentFolders(paths) | Self::ReadBefore(paths)) = self;
        paths
    }
}

/// Is told how many bytes are done, and of how many.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

impl Engine {
    /// Reads the inputs, brings the metrics up to date, and counts the sessions.
    pub fn ingest(&mut self, request: &Request, progress: Progress<'_>) -> Result<Report> {
        let (earlier, reread) = self.reread_outdated(progress)?;
        let (mut report, touched) = self.read_inputs(request, true, progress)?;
        report.add_reread(earlier);
        self.refresh()?;
        self.fold_projects(&[reread.as_slice(), &touched].concat())?;
        report.sessions_in_store = self.store.session_count(None, true)? as usize;
        let mut groups = self.store.groups_of(&touched)?;
        groups
            .iter()
            .for_each(|group| *report.sessions.entry(group.agent.clone()).or_default() += 1);
        // A long history is judged now, while the person is waiting anyway, and `check` takes it up from there.
        groups.sort();
        let long = groups.chunk_by(PartialEq::eq).filter(|same| same.len() >= WORTH_JUDGING);
        let long: Vec<_> = long.map(|same| &same[0]).collect();
        self.judge_ahead(&long, jiff::Timestamp::now().into())?;
        Ok(report)
    }

    /// Only reads the inputs, at a cost that does not grow with the store. Also returns what changed.
    pub fn read(
        &mut self,
        request: &Request,
        progress: Progress<'_>,
    ) -> Result<(Report, Vec<SessionKey>)> {
        self.read_inputs(request, false, progress)
    }

    fn read_inputs(
        &mut self,
        request: &Request,
        measures: bool,
        progress: Progress<'_>,
    ) -> Result<(Report, Vec<SessionKey>)> {
        let (mut report, own_files) = (Report::default(), self.own_files());
        let machine = self.machine();
        let reducer = &**self.reducer.get_or_insert_with(|| Box::new(self.config.reducer()));
        let jobs = thread::scope(|scope| {
            if measures {
                scope.spawn(|| reducer.warm_up());
            }
            plan::jobs(&request.inputs, &*self.store, &own_files, &machine, &mut report)
        })?;
        let read_before = jobs.iter().filter(|job| job.bookmark.is_some());
        let paths: Vec<String> = read_before.filter_map(|job| job.stored_path.clone()).collect();
        let measures = measures && self.remote.is_none();
        let touched: Vec<SessionKey> =
            self.read_all(jobs, request, measures, &mut report, progress)?.into_iter().collect();
        if let Inputs::Named(_) = request.inputs {
            report.held = self.store.sessions_of(&paths, &touched)?;
            if request.given != UserAttributes::default() {
                self.store.annotate(&report.held, &request.given)?;
            }
        }
        report.problems.sort();
        Ok((report, touched))
    }

    /// Returns the sessions that had something new. If it `measures` them, it does so while the readers go on.
    fn read_all(
        &mut self,
        jobs: Vec<plan::Job>,
        request: &Request,
        measures: bool,
        report: &mut Report,
        progress: Progress<'_>,
    ) -> Result<BTreeSet<SessionKey>> {
        let total: u64 = jobs.iter().map(|job| job.size).sum();
        let workers = thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(MAX_WORKERS)
            .min(jobs.len());
        let reducer = &**self.reducer.get_or_insert_with(|| Box::new(self.config.reducer()));
        // A daemon admits what it is sent itself.
        let cohorts = self.remote.is_none().then_some(&self.config.own_detection.cohort);
        let naming = match self.remote {
            Some(_) => Naming::without_folds(&self.config.aliases),
            None => Naming::load(&*self.store, &self.config.aliases)?,
        };
        let queue = Mutex::new(jobs.into_iter());
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::sync_channel(MESSAGES_IN_FLIGHT);
            for _ in 0..workers {
                let (worker, queue) =
                    (Worker::new(reducer, &self.config, &naming, request, sender.clone()), &queue);
                scope.spawn(move || worker.run(queue));
            }
            drop(sender);

            let (mut touched, mut done) = (BTreeSet::new(), 0);
            let (mut pending, mut pending_bytes): (Vec<Batch>, usize) = (Vec::new(), 0);
            // To be woken for every file would cost the readers more than this nap costs the writer.
            // A lone reader leaves a core free, and a hook that reads its transcript must not wait.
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
                    touched.extend(write(&mut *self.store, &mut pending, cohorts)?);
                    if measures {
                        measure_all_but(&mut *self.store, &pending, &self.config)?;
                    }
                    pending.clear();
                    pending_bytes = 0;
                }
            }
            if !pending.is_empty() {
                touched.extend(write(&mut *self.store, &mut pending, cohorts)?);
            }
            Ok(touched)
        })
    }
}

/// Returns the sessions that were written to.
fn write(
    store: &mut dyn Store,
    batches: &mut [Batch],
    cohorts: Option<&CohortSettings>,
) -> Result<Vec<SessionKey>> {
    if let Some(settings) = cohorts {
        let mut admission = Admission::new(store, settings, jiff::Timestamp::now().into());
        admission.load_for(batches.iter().map(|batch| (Sender::Owner, batch)))?;
        batches.iter_mut().try_for_each(|batch| admission.admit(batch, Sender::Owner))?;
    }
    store.write(batches)?;
    Ok(batches.iter().flat_map(|batch| &batch.parts).map(|part| part.session.clone()).collect())
}

/// A session's files lie together, so one that the last write did not add to is likely whole.
fn measure_all_but(store: &mut dyn Store, written: &[Batch], config: &Config) -> Result<()> {
    let parts = written.iter().flat_map(|batch| &batch.parts);
    let growing: Vec<SessionKey> = parts.map(|part| part.session.clone()).collect();
    let growing = store.sessions_of(&[], &growing)?;
    let mut stale = store.stale(config.stamp())?;
    stale.retain(|key| growing.binary_search(key).is_err());
    refresh::summarize(store, &stale, config)
}
