//! Worker threads behind a bounded queue, each with a connection of its own to the store.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use driftgate_api::{Api, Caller};
use tokio::sync::oneshot;

use crate::process::spawn;
use crate::refusal::{Kind, Refusal};

type Job = Box<dyn FnOnce(&mut dyn Api) + Send>;

/// What a worker does for one request.
pub(crate) trait Work<T>:
    FnOnce(&mut dyn Api) -> Result<T, Refusal> + Send + 'static
{
}
impl<T, F: FnOnce(&mut dyn Api) -> Result<T, Refusal> + Send + 'static> Work<T> for F {}

/// A pool's thread count, queue length and timeout.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub threads: usize,
    /// How many jobs may wait.
    pub queue: usize,
    /// How long a caller waits for its answer, and what it is told after that.
    pub timeout: Option<(Duration, &'static str)>,
}

#[derive(Clone)]
pub(crate) struct Pool {
    jobs: SyncSender<Job>,
    timeout: Option<(Duration, &'static str)>,
}

impl Pool {
    pub fn start<E: From<io::Error> + From<driftgate_api::Error>>(
        name: &str,
        Limits { threads, queue, timeout }: Limits,
        connect: impl Fn() -> driftgate_api::Result<Box<dyn Api>>,
    ) -> Result<Self, E> {
        let (sender, jobs) = mpsc::sync_channel::<Job>(queue);
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..threads {
            let mut api = connect()?;
            let jobs = jobs.clone();
            spawn(name, move || {
                for job in std::iter::from_fn(|| jobs.lock().ok()?.recv().ok()) {
                    // The panic has been logged, and the job's caller is told that it failed.
                    let _ = catch_unwind(AssertUnwindSafe(|| job(&mut *api)));
                }
            })?;
        }
        Ok(Self { jobs: sender, timeout })
    }

    /// Does the work on behalf of a caller. Work whose caller has left before it begins is skipped.
    pub async fn run<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl Work<T>,
    ) -> Result<T, Refusal> {
        let answer = self.submit(caller, work)?;
        let answer = match self.timeout {
            Some((limit, late)) => tokio::time::timeout(limit, answer)
                .await
                .map_err(|_| Kind::Unavailable.because(late))?,
            None => answer.await,
        };
        answer.map_err(|_| crashed())?
    }

    /// Like [`Self::run`], but blocks and has no timeout. It is for the daemon's own threads, outside the async
    /// runtime.
    pub fn run_blocking<T: Send + 'static>(&self, work: impl Work<T>) -> Result<T, Refusal> {
        self.submit(Caller::default(), work)?.blocking_recv().map_err(|_| crashed())?
    }

    fn submit<T: Send + 'static>(
        &self,
        caller: Caller,
        work: impl Work<T>,
    ) -> Result<oneshot::Receiver<Result<T, Refusal>>, Refusal> {
        let (reply, answer) = oneshot::channel();
        let job = move |api: &mut dyn Api| {
            if !reply.is_closed() {
                api.act_for(caller);
                let _ = reply.send(work(api));
            }
        };
        let is_full = |_| Kind::Unavailable.because("too many calls are waiting; try again");
        self.jobs.try_send(Box::new(job)).map_err(is_full)?;
        Ok(answer)
    }
}

fn crashed() -> Refusal {
    Kind::Unavailable.because("the call failed; the daemon's log says why")
}
