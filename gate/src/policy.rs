//! The settings, prices and assertions that the gate decides by.

use driftgate_analysis::prices::Prices;

use crate::settings::Settings;

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub gate: &'a Settings,
    pub detection: &'a driftgate_detectors::Settings,
    pub prices: &'a Prices,
    pub assertions: &'a [driftgate_detectors::assertions::Assertion],
}
