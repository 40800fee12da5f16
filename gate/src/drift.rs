//! Decides whether a run is warned or halted because its cohort has drifted.

use std::time::Duration;

use driftgate_detectors::Breach;
use driftgate_detectors::live::Objection;
use driftgate_model::finding::Cohort;
use driftgate_model::gate::Reason;
use driftgate_model::{Session, Time};
use serde::{Deserialize, Serialize};

use crate::evidence::Evidence;
use crate::outlook::Outlook;
use crate::policy::Policy;
use crate::settings::OnDrift;

/// The name of the rule that warns or halts for a cohort's drift.
pub const RULE: &str = "drift";
/// How long a cached [`Outlook`] is reused. Other sessions of the cohort may end at any time and change it.
const OUTLOOK_TTL: Duration = Duration::from_secs(60);
/// How many tool calls a run may make after its drift warning, before it can be halted.
const GRACE_CALLS: u64 = 5;

/// What the gate remembers of the drift in a run's cohort.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct DriftState {
    cohort: Option<Cohort>,
    outlook: Outlook,
    /// When the outlook was computed, and the cohort's session count then.
    taken: Option<(Time, u64)>,
    warned_at_call: Option<u64>,
}

/// The run that is being judged.
pub(crate) struct RunStatus<'a> {
    /// The session's summary, if it has just been measured.
    pub session: Option<&'a Session>,
    pub calls: u64,
    pub is_interactive: bool,
    pub was_resumed: bool,
}

impl DriftState {
    pub fn has_cohort(&self) -> bool {
        self.cohort.is_some()
    }

    pub fn set_cohort(&mut self, cohort: Option<Cohort>) {
        if self.cohort != cohort {
            self.cohort = cohort;
            self.taken = None;
        }
    }

    pub fn is_outdated(&self, now: Time) -> bool {
        self.taken.is_none_or(|(then, _)| now.since(then) > OUTLOOK_TTL)
    }

    pub fn has_breaches(&self) -> bool {
        !self.outlook.breaches.is_empty()
    }

    /// Whether the cohort's state alone, whatever the run has done, would draw a warning or a halt.
    pub fn may_object(&self, policy: Policy<'_>, was_resumed: bool) -> bool {
        let halts_all = policy.gate.on_drift == OnDrift::HaltAll && !was_resumed;
        self.outlook.degraded.is_some() && (halts_all || self.warned_at_call.is_none())
    }

    /// Computes the outlook again if it is old, or if the cohort has gained a session.
    pub fn update<E: Evidence>(&mut self, evidence: &mut E, now: Time) -> Result<(), E::Error> {
        let Some(cohort) = &self.cohort else { return Ok(()) };
        if self.is_outdated(now)
            || self.taken.map(|(_, session_count)| session_count)
                != Some(evidence.session_count(cohort)?)
        {
            self.outlook = evidence.outlook(cohort, now)?;
            self.taken = Some((now, evidence.session_count(cohort)?));
        }
        Ok(())
    }

    /// Warns the run once about its cohort's drift, and halts it if `gate.on_drift` says so.
    pub fn judge(&mut self, run: &RunStatus<'_>, policy: Policy<'_>) -> Option<Objection> {
        let cohort = self.cohort.as_ref()?;
        let object =
            |message: String, halts| Some(Objection { reason: Reason::new(RULE, message), halts });
        let degraded = self
            .outlook
            .degraded
            .as_ref()
            .map(|how| format!("Recent runs of {cohort} have got worse: {how}."));
        if policy.gate.on_drift == OnDrift::HaltAll
            && !run.was_resumed
            && let Some(degraded) = &degraded
        {
            return object(format!("{degraded} gate.on_drift is \"halt-all\"."), true);
        }
        let shared = run.session.and_then(|session| {
            Breach::shared_by(session, &self.outlook.breaches, policy.detection)
        });
        let excess = shared.map(|how| {
            format!("In this run {how}. The last runs of {cohort} were off in the same way.")
        });
        let may_halt = match policy.gate.on_drift {
            OnDrift::Warn => false,
            OnDrift::Halt => !run.is_interactive,
            OnDrift::HaltAll => true,
        };
        match self.warned_at_call {
            Some(call) if may_halt && run.calls >= call + GRACE_CALLS => object(excess?, true),
            Some(_) => None,
            None => {
                let what = excess.or(degraded)?;
                self.warned_at_call = Some(run.calls);
                object(
                    format!("{what} Take care: read before you edit, and check your work."),
                    false,
                )
            }
        }
    }
}
