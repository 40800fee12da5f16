//! Joins the inserts that a process's threads make into one table at the same time.
//!
//! Each insert costs ClickHouse a new part, however few its rows, and it refuses more when it cannot merge them in time.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::oneshot;

use super::cluster::{Row, Shard};
use crate::{Error, Result};

type Waiting<T> = Vec<(Vec<T>, oneshot::Sender<Option<String>>)>;
type AnyLane = Arc<dyn Any + Send + Sync>;

struct Lane<T> {
    /// Each caller's rows, and where to tell it of any failure.
    waiting: Mutex<Waiting<T>>,
    turn: tokio::sync::Mutex<()>,
}

fn lane<T: Row>(shard: &Shard) -> Option<Arc<Lane<T>>> {
    static LANES: Mutex<BTreeMap<String, AnyLane>> = Mutex::new(BTreeMap::new());
    let name = format!("{}/{}/{}", shard.host, shard.client.database()?, T::TABLE);
    let new = || -> AnyLane {
        Arc::new(Lane::<T> { waiting: Mutex::default(), turn: Default::default() })
    };
    LANES.lock().ok()?.entry(name).or_insert_with(new).clone().downcast().ok()
}

/// Whoever has the turn sends all rows that are waiting.
pub(super) async fn insert<T: Row>(shard: &Shard, rows: Vec<T>) -> Result<()> {
    let Some(lane) = lane::<T>(shard) else { return shard.insert(&rows).await };
    let waiting = || lane.waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let (tell, mut told) = oneshot::channel();
    waiting().push((rows, tell));
    let failure = tokio::select! {
        biased;
        failure = &mut told => failure,
        _turn = lane.turn.lock() => {
            let (rows, tells): (Vec<_>, Vec<_>) = std::mem::take(&mut *waiting()).into_iter().unzip();
            let rows: Vec<T> = rows.into_iter().flatten().collect();
            let sent = if rows.is_empty() { Ok(()) } else { shard.insert(&rows).await };
            let failure = sent.err().map(|error| match error {
                Error::ClickHouse { cause, .. } => cause,
                other => other.to_string(),
            });
            tells.into_iter().for_each(|tell| drop(tell.send(failure.clone())));
            told.await
        }
    };
    // The caller that had the turn may have given up, after a failure on another shard.
    let failure = failure.unwrap_or_else(|_| Some("the insert was cut off".to_owned()));
    failure.map_or(Ok(()), |cause| Err(Error::ClickHouse { host: shard.host.clone(), cause }))
}
