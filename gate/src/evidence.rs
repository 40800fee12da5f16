//! What the gate needs to ask of the store.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_detectors::live::Today;
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{Session, Time};

use crate::outlook::Outlook;

/// The stored data about one session and its cohort, which the gate asks for only when it needs it.
pub trait Evidence {
    /// Why the store could not be read.
    type Error;

    /// The facts that files and OTLP have added to the session since `cursor`. It advances the
    /// cursor.
    fn logged_since(&mut self, cursor: &mut i64) -> Result<Vec<Fact>, Self::Error>;

    /// Computes the session's summary and trajectory since it was last resumed, including the `unsaved` facts.
    fn measure(&mut self, unsaved: &[Fact]) -> Result<Option<(Session, Trajectory)>, Self::Error>;

    /// What the session's person and project have spent today, with the facts that are not stored yet.
    fn spent_today(&mut self, unsaved: &[Fact], now: Time) -> Result<Today, Self::Error>;

    /// A number that is quick to get, and changes when the cohort gains a session.
    fn session_count(&mut self, cohort: &Cohort) -> Result<u64, Self::Error>;

    /// Which round of rework this session is in as the task's builder; the first build is round 0. With `time`, a new
    /// turn at that time counts as well as the stored turns.
    fn rework_round(
        &mut self,
        task: &str,
        project: Option<&str>,
        time: Option<Time>,
    ) -> Result<usize, Self::Error>;

    /// Judges the cohort for drift, leaving this session out.
    fn outlook(&mut self, cohort: &Cohort, now: Time) -> Result<Outlook, Self::Error>;
}
