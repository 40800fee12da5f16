//! Joins the inserts that a process's threads make into one table at the same time.
//!
//! Each insert costs ClickHouse a new part on disk, however few its rows, and ClickHouse refuses
//! inserts when it cannot merge the parts in time.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::oneshot;

use super::shard::{Shard, TableRow};
use crate::{Error, Result};

type Waiting<T> = Vec<(Vec<T>, oneshot::Sender<Option<String>>)>;
type AnyQueue = Arc<dyn Any + Send + Sync>;

struct Queue<T> {
    /// Each caller's rows, and the channel on which it learns of any failure.
    waiting: Mutex<Waiting<T>>,
    /// The caller that holds this lock does the sending.
    turn: tokio::sync::Mutex<()>,
}

/// The process's one queue for this shard, database and table.
fn queue<T: TableRow>(shard: &Shard) -> Option<Arc<Queue<T>>> {
    static QUEUES: Mutex<BTreeMap<String, AnyQueue>> = Mutex::new(BTreeMap::new());
    let name = format!("{}/{}/{}", shard.host, shard.client.database()?, T::TABLE);
    let new = || -> AnyQueue {
        Arc::new(Queue::<T> { waiting: Mutex::default(), turn: Default::default() })
    };
    QUEUES.lock().ok()?.entry(name).or_insert_with(new).clone().downcast().ok()
}

/// Queues rows and waits until they are stored. The caller that gets the turn sends all waiting
/// rows.
pub(super) async fn insert<T: TableRow>(shard: &Shard, rows: Vec<T>) -> Result<()> {
    let Some(queue) = queue::<T>(shard) else { return shard.insert(&rows).await };
    let waiting = || queue.waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let (sender, mut outcome) = oneshot::channel();
    waiting().push((rows, sender));
    let failure = tokio::select! {
        biased;
        failure = &mut outcome => failure,
        _turn = queue.turn.lock() => {
            let (rows, senders): (Vec<_>, Vec<_>) = std::mem::take(&mut *waiting()).into_iter().unzip();
            let rows: Vec<T> = rows.into_iter().flatten().collect();
            let sent = if rows.is_empty() { Ok(()) } else { shard.insert(&rows).await };
            let failure = sent.err().map(|error| match error {
                Error::ClickHouse { cause, .. } => cause,
                other => other.to_string(),
            });
            senders.into_iter().for_each(|sender| drop(sender.send(failure.clone())));
            outcome.await
        }
    };
    // The caller that had the turn may have given up, after a failure on another shard.
    let failure = failure.unwrap_or_else(|_| Some("the insert was cut off".to_owned()));
    failure.map_or(Ok(()), |cause| Err(shard.error(cause)))
}
