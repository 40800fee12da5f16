//! The sessions that a set of control charts shows.

use driftgate_api::{Api, Filter, Result, pages};
use driftgate_detectors::Watch;
use driftgate_detectors::chart::Plot;
use driftgate_model::Session;
use driftgate_model::finding::Cohort;

/// A window of a cohort's history, with the metrics that are watched in it.
pub(crate) struct Charts {
    pub watches: Vec<Watch>,
    /// Oldest first, each with a plot for each watch.
    pub sessions: Vec<(Session, Vec<Option<Plot>>)>,
    /// How many sessions in the time range could be charted, including those outside this window.
    pub total: usize,
}

impl Charts {
    /// Loads a window of the judged sessions in the filter's time range: skips the newest `skip`, then takes `take`.
    pub fn load(
        api: &mut dyn Api,
        cohort: &Cohort,
        filter: &Filter,
        skip: usize,
        take: usize,
    ) -> Result<Self> {
        let pages::Charts { sessions, total } =
            api.charts(cohort.clone(), filter.clone(), skip, take)?;
        Ok(Self { watches: Watch::all(&api.config().detection), sessions, total })
    }
}
