//! What the gate needs to ask of the store.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_model::fact::Fact;
use driftgate_model::finding::Cohort;
use driftgate_model::{Session, Time};

use crate::outlook::Outlook;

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
