//! Turns the gate's halts into findings, including halts that it would have made.

use crate::entries;
use driftgate_config::Config;
use driftgate_detectors::{assertions, hygiene, live, rubric};
use driftgate_gate::{DRIFT, MANUAL, Mode, OnDrift, OnFalsePass, claims};
use driftgate_model::finding::Severity;
use driftgate_model::gate::{self, Action, Reason};
use driftgate_model::ledger::{self, Entry, Source};
use driftgate_model::{Session, SessionKey};
use driftgate_store::Store;

use crate::error::Result;
use crate::summaries;

/// Replays a session through the gate's rules. It gives a finding if the run would have been halted at any point or is
/// halted now, or else a warning if a response with no price escaped the cost budget. A false claim that the tests pass
/// is a further finding, if it still stands.
pub(crate) fn replay(store: &dyn Store, config: &Config, session: &Session) -> Result<Vec<Entry>> {
    let Some(record) = store.record(&session.key)? else { return Ok(Vec::new()) };
    let (_, trajectory) = summaries::measure(&session.key, record, None, &config.prices);
    let gate = &config.gate;
    let objections = live::replay(&trajectory, &gate.loops, &gate.budget);
    let mut reasons = objections.iter().map(|objected| &objected.objection.reason);
    let unpriced = reasons.find(|reason| reason.rule == live::UNPRICED).cloned();
    let replayed = objections.into_iter().find(|objected| objected.objection.halts);
    let replayed = replayed.map(|objected| {
        let Reason { rule, message } = objected.objection.reason;
        Reason { rule, message: format!("At tool call {}: {message}", objected.call) }
    });
    let held =
        store.gate_state(&session.key)?.1.halt.and_then(|halt| halt.reasons.into_iter().next());
    let is_shadow = held.is_none() && gate.mode == Mode::Shadow;
    let halt = replayed.or(held).map(|reason| entry_of(config, reason, session, is_shadow));
    let halt = halt.or_else(|| unpriced.map(|reason| entry_of(config, reason, session, true)));
    let claim = claims::standing(&trajectory).filter(|_| gate.on_false_pass == OnFalsePass::Block);
    let claim = claim.map(|reason| entry_of(config, reason, session, gate.mode == Mode::Shadow));
    Ok(halt.into_iter().chain(claim).collect())
}

/// Adds the gate's halts to the ledger. Those in shadow mode are included, so that a rule's findings can be
/// ruled on before it is enforced.
pub(super) fn enter_halts(
    store: &mut dyn Store,
    config: &Config,
    key: &SessionKey,
    decisions: &[gate::Entry],
) -> Result<()> {
    // Assertions and review hygiene raise their own findings, and a manual halt is not a finding.
    let is_own = |reason: &&Reason| {
        ![MANUAL, assertions::NAME, hygiene::TOO_MANY_ITERATIONS.name].contains(&&*reason.rule)
    };
    for halt in decisions.iter().filter(|decision| decision.action == Action::Halt) {
        let record = store.record(key)?.unwrap_or_default();
        let Some(session) = summaries::measure(key, record, None, &config.prices).0 else {
            continue;
        };
        let entry = |reason: &Reason| entry_of(config, reason.clone(), &session, halt.shadow);
        let entries: Vec<Entry> = halt.reasons.iter().filter(is_own).map(entry).collect();
        entries::enter(store, &entries)?;
    }
    Ok(())
}

fn entry_of(
    config: &Config,
    Reason { rule, message }: Reason,
    session: &Session,
    only_warns: bool,
) -> Entry {
    let (gate, detection) = (&config.gate, &config.own_detection);
    let rubric = match &*rule {
        DRIFT => ledger::rubric([
            rubric::of_drift(DRIFT, detection).as_str(),
            // These strings are part of the stored rubric, so they must not change.
            match gate.on_drift {
                OnDrift::Warn => "Warn",
                OnDrift::Halt => "Halt",
                OnDrift::HaltAll => "HaltAll",
            },
        ]),
        claims::RULE => ledger::rubric([claims::RULE]),
        _ => rubric::of_live_rule(&rule, &gate.loops, &gate.budget),
    };
    let cohort = config.detection.cohort.cohort_of(session);
    let severity = if only_warns { Severity::Warn } else { Severity::Block };
    Entry { severity, ..Entry::of_session(Source::Gate, &rule, &rubric, session, cohort, message) }
}
