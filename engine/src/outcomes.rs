//! Stores outcomes: all of them or none, and each only once.

use driftgate_store::{Lookup, Store};
use std::collections::HashMap;

use driftgate_api::writes::OutcomesReceipt;
use driftgate_model::outcome::Outcome;
use driftgate_model::{Digest, Time};

use crate::error::{Error, Result};

/// Stores outcomes. Each comes with a prefix for error messages, such as its file and line.
pub fn record_outcomes(
    store: &mut dyn Store,
    outcomes: Vec<(String, Outcome)>,
    replaces: bool,
    now: Time,
) -> Result<OutcomesReceipt> {
    let mut receipt = OutcomesReceipt {
        arms: outcomes.iter().map(|(_, outcome)| outcome.arm.clone()).collect(),
        ..OutcomesReceipt::default()
    };
    let mut stored = HashMap::new();
    for arm in &receipt.arms {
        stored
            .extend(store.outcomes(Some(arm))?.into_iter().map(|outcome| (outcome.key(), outcome)));
    }
    let (mut given, mut news) = (HashMap::<Digest, Outcome>::new(), Vec::new());
    for (place, mut outcome) in outcomes {
        outcome.recorded_at = now;
        if let Some(id) = &mut outcome.session_id {
            match store.find(Lookup::IdPrefix(id))?.as_slice() {
                [only] => id.clone_from(&only.id),
                several if several.iter().any(|key| key.id == *id) => {}
                _ => drop(receipt.unknown_sessions.insert(id.clone())),
            }
        }
        let name = format!("{}: {}", outcome.arm, outcome.name());
        match given.insert(outcome.key(), outcome.clone()) {
            Some(twin) if twin == outcome => continue,
            Some(_) => {
                return Err(Error::invalid(format!(
                    "{place}{name} comes twice, with different results; give each its own `repeat` or `item`"
                )));
            }
            None => receipt.ungraded.extend(outcome.passed.is_none().then(|| name.clone())),
        }
        match stored.get(&outcome.key()) {
            Some(before) if before.repeats(&outcome) => {
                receipt.unchanged += 1;
                continue;
            }
            Some(before) if before.passed.is_some() && !replaces => {
                return Err(Error::invalid(format!(
                    "{place}{name} is recorded already, with another result; give it a new `repeat`, or pass --replace"
                )));
            }
            Some(_) => receipt.replaced += 1,
            None => receipt.added += 1,
        }
        news.push(outcome);
    }
    store.save_outcomes(&news)?;
    Ok(receipt)
}
