//! Prunes old events at the start and then once a day, where the config asks for it.

use std::io;
use std::time::Duration;

use driftgate_api::AdminApi;
use driftgate_engine::Local;
use driftgate_model::Time;

const INTERVAL: Duration = Duration::from_hours(24);
const RETRY: Duration = Duration::from_mins(10);

pub(crate) fn start(mut store: Local, kept: Duration) -> io::Result<()> {
    crate::process::spawn("retention", move || {
        loop {
            let pruned =
                store.prune(Time(crate::process::now().0 - kept.as_millis() as i64), false);
            match &pruned {
                Ok(0) => {}
                Ok(sessions) => {
                    tracing::info!("old sessions pruned, as [retention] asks: {sessions}")
                }
                Err(error) => tracing::warn!("cannot prune: {error}"),
            }
            std::thread::sleep(if pruned.is_ok() { INTERVAL } else { RETRY });
        }
    })
}
