//! The one thread that stores OTLP. Requests that wait together are committed together.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use driftgate_engine::{Engine, Sender};
use driftgate_model::batch::Batch;
use tokio::sync::oneshot;

use crate::analyst::Analyst;
use crate::body::Claim;
use crate::health::Health;
use crate::refusal::{Kind, Refusal};

const MAX_WAITING: usize = 256;
/// Exporters give up after ten seconds, and must hear "try again" before that.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Writer(SyncSender<Job>);

struct Job {
    batches: Vec<Batch>,
    sender: Sender,
    done: oneshot::Sender<Result<(), Refusal>>,
    /// Kept until the batches are gone, also if their sender has stopped waiting.
    claim: Claim,
}

impl Writer {
    pub fn start(engine: Engine, analyst: Analyst, health: Arc<Health>) -> io::Result<Self> {
        let (sender, jobs) = mpsc::sync_channel(MAX_WAITING);
        crate::spawn("writer", move || run(engine, &jobs, &analyst, &health))?;
        Ok(Self(sender))
    }

    /// Returns `Ok` only once the batches are on disk. After an error they may still get there, which
    /// does no harm, as storing them again adds nothing.
    pub async fn store(
        &self,
        batches: Vec<Batch>,
        sender: Sender,
        claim: Claim,
    ) -> Result<(), Refusal> {
        let (done, outcome) = oneshot::channel();
        self.0
            .try_send(Job { batches, sender, done, claim })
            .map_err(|_| Kind::Unavailable.because("the queue to the store is full; try again"))?;
        match tokio::time::timeout(LONGEST_WAIT, outcome).await {
            Ok(Ok(outcome)) => outcome,
            _ => Err(Kind::Unavailable.because("the store is busy; try again")),
        }
    }
}

fn run(mut engine: Engine, jobs: &Receiver<Job>, analyst: &Analyst, health: &Health) {
    while let Ok(first) = jobs.recv() {
        let (mut batches, mut waiting) = (Vec::new(), Vec::new());
        for job in [first].into_iter().chain(jobs.try_iter().take(MAX_WAITING)) {
            batches.extend(job.batches.into_iter().map(|batch| (job.sender, batch)));
            waiting.push((job.done, job.claim));
        }
        let outcome = engine.write(batches, crate::now()).map_err(Refusal::from);
        health.wrote(outcome.as_ref().err());
        for (done, _claim) in waiting {
            let _ = done.send(outcome.clone());
        }
        analyst.data_changed();
    }
}
