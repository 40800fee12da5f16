//! The drift detectors. Each looks at the newest sessions and is stateless; the monitor holds the state.

mod detector;
mod joint;
mod recovery;
mod shift;
mod sigma;
mod switch;
mod tool_mix;
mod trend;
mod trouble;

pub use self::detector::Detector;
pub(crate) use self::detector::{Alarm, Snapshot, Suspect};
pub(crate) use self::joint::weight_in_joint;
pub(crate) use self::switch::SWITCH;

/// The registry of drift detectors, in the order in which they are asked.
pub static DETECTORS: &[Detector] = &[
    sigma::SIGMA,
    joint::JOINT,
    SWITCH,
    trouble::TROUBLE,
    shift::SHIFT,
    trend::TREND,
    tool_mix::TOOL_MIX,
];
