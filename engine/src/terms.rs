//! Loads what people have decided about cohorts: pinned baselines, accepted levels and rulings.

use driftgate_config::Aliases;
use driftgate_detectors::Terms;
use driftgate_store::Store;

use crate::error::Result;
use crate::projects::Renames;
use crate::records::{ACCEPTANCES, DRIFT_RULINGS, PINS};

/// Loads the pins, accepted levels and rulings, each under the name that its cohort has now.
pub(crate) fn load(store: &dyn Store, aliases: &Aliases) -> Result<Terms> {
    let mut terms = Terms {
        pins: PINS.all(store)?,
        acceptances: ACCEPTANCES.all(store)?,
        rulings: DRIFT_RULINGS.all(store)?,
    };
    if terms != Terms::default() {
        let renames = Renames::load(store, aliases)?;
        terms.pins = renames.follow_pins(terms.pins)?;
        let accepted = terms.acceptances.iter_mut().map(|acceptance| &mut acceptance.cohort);
        let ruled = terms.rulings.iter_mut().filter_map(|ruled| ruled.entry.cohort.as_mut());
        accepted.chain(ruled).try_for_each(|cohort| renames.follow(cohort))?;
    }
    Ok(terms)
}
