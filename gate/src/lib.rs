//! Decides whether a run in progress may go on. Pure: what it needs from the store it asks of [`Evidence`].
//!
//! A decision works on a memory of bounded size, so that it costs the same at any length of run.
//! The whole session is measured only now and then, and when a budget may have been reached.

mod drift;
mod memory;
pub mod paths;
pub mod route;
mod run;
mod settings;

use driftgate_analysis::prices::Prices;
use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{Session, Time};

pub use self::drift::{Outlook, RULE as DRIFT};
pub use self::memory::Memory;
pub use self::run::{Question, Run};
pub use self::settings::{Fail, Mode, OnDrift, Settings};

/// The rule named in a halt by hand.
pub const MANUAL: &str = "manual";

#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub gate: &'a Settings,
    pub detection: &'a driftgate_detectors::Settings,
    pub prices: &'a Prices,
    pub assertions: &'a [driftgate_detectors::assertions::Assertion],
}

pub trait Evidence {
    type Error;

    /// What files and OTLP have added to the session since `cursor`, which this moves on.
    fn logged_since(&mut self, cursor: &mut i64) -> Result<Vec<Fact>, Self::Error>;

    /// The session since it was last resumed, with these facts that are not stored yet.
    fn measure(&mut self, unsaved: &[Fact]) -> Result<Option<(Session, Trajectory)>, Self::Error>;

    /// A number that is quick to get, and changes when the cohort gains a session.
    fn session_count(&mut self, cohort: &Cohort) -> Result<u64, Self::Error>;

    /// Which round of rework this builder is in, if it takes a turn at `time` or else as it is stored.
    fn rework_round(
        &mut self,
        task: &str,
        project: Option<&str>,
        time: Option<Time>,
    ) -> Result<usize, Self::Error>;

    /// How the cohort stands, without this session.
    fn outlook(&mut self, cohort: &Cohort, now: Time) -> Result<Outlook, Self::Error>;
}
