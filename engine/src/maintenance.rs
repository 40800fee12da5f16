//! Prunes old sessions' events, and keeps what must outlast them.

use crate::entries;
use crate::hygiene;
use driftgate_config::Config;
use driftgate_model::Time;
use driftgate_store::Pruning;
use driftgate_store::Store;

use crate::error::{Error, Result};
use crate::records::SERVED;
use crate::summaries;

const PRICES: &str = "prices";

/// Drops the events of the sessions that ended before a time, or in a dry run only counts those sessions.
pub fn prune(store: &mut dyn Store, config: &Config, before: Time, dry_run: bool) -> Result<usize> {
    require_served_prices(store, config)?;
    summaries::refresh(store, config)?;
    if !dry_run {
        enter_faults(store, config, before)?;
    }
    let analysis_version = config.analysis_version();
    Ok(store.prune(Pruning { before, analysis_version, dry_run })?)
}

/// Records a digest of the daemon's `[prices]`, so that a later prune can refuse to fix costs under other prices.
pub fn note_served_prices(store: &mut dyn Store, config: &Config) -> Result<()> {
    let own = config.prices_digest();
    if SERVED.get(store, PRICES)? != own {
        store.change_documents(&[
            own.map_or(SERVED.delete(PRICES), |own| SERVED.put(PRICES, &own))
        ])?;
    }
    Ok(())
}

fn require_served_prices(store: &dyn Store, config: &Config) -> Result<()> {
    let served = SERVED.get(store, PRICES)?;
    if served.is_none() || served == config.prices_digest() {
        return Ok(());
    }
    Err(Error::invalid(
        "a prune fixes each session's cost for good, and this store's daemon was started with other [prices]; \
         pass its --config, or start it again with these"
            .to_owned(),
    ))
}

/// Stores the review hygiene findings of old tasks in the ledger, as they are computed from events that the prune
/// drops.
fn enter_faults(store: &mut dyn Store, config: &Config, before: Time) -> Result<()> {
    let old = hygiene::hygiene(store, config, None)?
        .into_iter()
        .filter(|task| task.first_ended_at < before);
    entries::enter(
        store,
        &Vec::from_iter(old.flat_map(|task| task.faults).map(|fault| fault.entry)),
    )
}
