//! Finds the steps that break assertions, so that a timeline can mark them.
//!
//! The config's assertions are tried whenever a timeline is built. Those of a suite or of `--assertions`
//! are not stored, so their findings keep the keys of the offending steps.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_api::timeline::Offences;
use driftgate_config::Config;
use driftgate_detectors::assertions;
use driftgate_model::{Digest, Session, Time};
use driftgate_store::Store;

use crate::error::Result;
use crate::records::{FINDINGS, OFFENCES};

/// The steps of a session that break an assertion, whether it is in the config or known only from a stored finding.
pub(crate) fn of_session(
    store: &dyn Store,
    config: &Config,
    session: &Session,
    trajectory: &Trajectory,
    now: Time,
) -> Result<Offences> {
    let mut offences = Offences::new();
    let mut mark = |steps: Vec<Digest>, name: &str| {
        for step in steps {
            offences.entry(step).or_default().insert(name.to_owned());
        }
    };
    let is_over = config.detection.cohort.is_over(session, now);
    for assertion in &config.assertions {
        mark(assertion.offending_steps(session, trajectory, is_over), &assertion.name);
    }
    let opening = format!("{}: ", assertions::NAME);
    for (_, id) in OFFENCES.under(store, &format!("{}/", session.key.id))? {
        if let Some(entry) = FINDINGS.get(store, &id)? {
            mark(entry.steps, entry.rule.strip_prefix(&opening).unwrap_or(&entry.rule));
        }
    }
    Ok(offences)
}
