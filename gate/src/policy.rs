//! The settings, prices and assertions that the gate decides by.

use driftgate_analysis::prices::Prices;

use crate::settings::Settings;

/// Everything from the config that the gate decides by.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    /// The `[gate]` table.
    pub gate: &'a Settings,
    /// The settings of the drift detectors.
    pub detection: &'a driftgate_detectors::Settings,
    /// The prices by which a response's cost is worked out.
    pub prices: &'a Prices,
    /// The assertions, of which those with `halt` can stop a run.
    pub assertions: &'a [driftgate_detectors::assertions::Assertion],
}
