//! The settings that a command takes with it to a daemon.

use driftgate_detectors::Settings;
use driftgate_detectors::assertions::PortableAssertion;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::origin::Origin;
use crate::settings::Config;

/// The settings by which sessions are judged. A command's own apply, also when it asks a daemon.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judging {
    /// How drift is detected.
    detection: Settings,
    /// How drift is detected by the user's own file alone, without what a repository's file has tightened.
    own_detection: Settings,
    /// The loop rules and budgets that named sessions are replayed against.
    gate: driftgate_gate::Settings,
    /// What every session must do.
    assertions: Vec<PortableAssertion>,
    /// How many of the assertions, from the first, are the user's own.
    own_assertions: usize,
    /// Where the settings came from.
    origin: Origin,
}

impl Config {
    /// Its settings for judging.
    pub fn judging(&self) -> Judging {
        Judging {
            detection: self.detection.clone(),
            own_detection: self.own_detection.clone(),
            gate: self.gate,
            assertions: self.assertions.iter().cloned().map(PortableAssertion).collect(),
            own_assertions: self.own_assertions,
            origin: self.origin.clone(),
        }
    }

    /// A copy that judges by other settings. It keeps its prices and aliases, on which stored figures rest.
    pub fn judging_by(&self, settings: Judging) -> Self {
        let Judging { detection, own_detection, gate, assertions, own_assertions, origin } =
            settings;
        let assertions = assertions.into_iter().map(|portable| portable.0).collect();
        Self { detection, own_detection, gate, assertions, own_assertions, origin, ..self.clone() }
    }
}
