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
    /// How many sessions of the time range there are to chart.
    pub total: usize,
}

impl Charts {
    /// The newest `take` judged sessions of the filter's time range, after the newest `skip`.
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
