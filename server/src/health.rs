//! Tracks the daemon's own state: its counters and its recent failures.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use driftgate_model::Time;
use driftgate_model::batch::Signal;
use driftgate_model::gate::Decision;

use crate::refusal::Refusal;

/// How long a failed write keeps the daemon unhealthy. It must expire, because a load balancer stops sending traffic,
/// and no later write would clear it.
const FAULT_MEMORY: Duration = Duration::from_secs(30);
/// The least time between logged warnings, so that a client whose every request is bad cannot fill the log.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Health(Mutex<Counters>);

#[derive(Default)]
pub(crate) struct Counters {
    /// The counts of OTLP requests, by signal and outcome.
    pub requests: BTreeMap<(Signal, &'static str), u64>,
    pub records: BTreeMap<(Signal, &'static str), u64>,
    pub decisions: BTreeMap<Decision, u64>,
    pub gate_failures: u64,
    pub file_lines_read: u64,
    pub file_problems: u64,
    pub export_failures: u64,
    pub alert_failures: u64,
    pub last_stored_at: Option<Time>,
    fault: Option<(Instant, Refusal)>,
    /// When a gate decision last failed because of the store. The next decision that succeeds clears it.
    pub gate_fault: Option<Instant>,
    last_warning: Option<Instant>,
}

impl Counters {
    pub fn fault(&self) -> Option<&Refusal> {
        self.fault
            .as_ref()
            .filter(|(when, _)| when.elapsed() < FAULT_MEMORY)
            .map(|(_, fault)| fault)
    }

    pub fn is_well(&self) -> bool {
        self.fault().is_none() && self.gate_fault.is_none_or(|when| when.elapsed() >= FAULT_MEMORY)
    }

    pub fn warn_sparingly(&mut self, message: impl FnOnce() -> String) {
        if self.last_warning.is_none_or(|last| last.elapsed() > WARNING_INTERVAL) {
            self.last_warning = Some(Instant::now());
            tracing::warn!("{}", message());
        }
    }
}

impl Health {
    pub fn counters(&self) -> MutexGuard<'_, Counters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wrote(&self, fault: Option<&Refusal>) {
        let mut counters = self.counters();
        counters.fault = fault.map(|fault| (Instant::now(), fault.clone()));
        if fault.is_none() {
            counters.last_stored_at = Some(crate::process::now());
        }
    }
}
