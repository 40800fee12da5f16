//! Keeps the sessions' metrics current in the background, so that a query seldom has to.

use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use crate::pool::Pool;
use crate::process::spawn;

/// A summary is rebuilt from scratch, so the thread waits until no data has arrived for this long, or for at most
/// `LONGEST_DELAY`.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// After each pass, the thread rests this many times as long as the pass took.
const REST: u32 = 20;

/// A handle on the thread. With nothing new, the thread sleeps without a timer.
#[derive(Clone)]
pub(crate) struct Summarizer(SyncSender<()>);

impl Summarizer {
    pub fn start(queries: Pool) -> io::Result<Self> {
        let (sender, changes) = mpsc::sync_channel(1);
        spawn("summarizer", move || {
            while changes.recv().is_ok() {
                let since = Instant::now();
                std::thread::sleep(PAUSE);
                while changes.try_recv().is_ok() && since.elapsed() < LONGEST_DELAY {
                    std::thread::sleep(PAUSE);
                }
                let began = Instant::now();
                if let Err(refusal) = queries.run_blocking(|api| Ok(api.summarize(Vec::new())?)) {
                    tracing::warn!("cannot update the metrics: {}", refusal.message);
                }
                // Resting keeps a steady trickle of data to a small share of one core, however long the sessions are.
                std::thread::sleep((REST * began.elapsed()).min(LONGEST_DELAY));
            }
        })?;
        let summarizer = Self(sender);
        summarizer.data_changed();
        Ok(summarizer)
    }

    pub fn data_changed(&self) {
        // If the channel is full, the thread knows already.
        let _ = self.0.try_send(());
    }
}
