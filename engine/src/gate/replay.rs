//! Holds a finished run against the live rules, for `check`.

use driftgate_detectors::live;
use driftgate_gate::Mode;
use driftgate_model::Session;
use driftgate_model::finding::{Finding, Severity};
use driftgate_model::gate::Reason;

use crate::{Engine, Result, refresh};

impl Engine {
    /// A finding if the run would have been halted at any point, or is halted now.
    pub(crate) fn replay(&self, session: &Session) -> Result<Option<Finding>> {
        let Some(record) = self.store.record(&session.key)? else { return Ok(None) };
        let (_, trajectory) = refresh::measure(&session.key, record, None, &self.prices);
        let gate = &self.config.gate;
        let replayed = live::replay(&trajectory, &gate.loops, &gate.budget)
            .into_iter()
            .find(|objected| objected.objection.halts);
        let replayed = replayed.map(|objected| {
            let Reason { rule, message } = objected.objection.reason;
            Reason { rule, message: format!("At tool call {}: {message}", objected.call) }
        });
        let held =
            self.store.hold(&session.key)?.1.halt.and_then(|halt| halt.reasons.into_iter().next());
        let severity = if held.is_none() && gate.mode == Mode::Shadow {
            Severity::Warn
        } else {
            Severity::Block
        };
        let cohort = self.config.detection.cohort.cohort_of(session);
        Ok(replayed.or(held).map(|Reason { rule, message }| {
            Finding::of_session(&rule, "", severity, cohort, session, message)
        }))
    }
}
