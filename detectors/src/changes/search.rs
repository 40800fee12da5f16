//! Searches a history of any length for changes, in overlapping windows, so that memory stays bounded.

use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::{Session, Time};

use super::found::SESSIONS_PER_SIDE;
use super::{Change, changes};
use crate::rules::Rules;

/// The most sessions that are searched together.
pub(crate) const WINDOW: usize = 5000;
/// A change this close to a window's edge is left to the next window, which sees both of its sides.
pub(crate) const MARGIN: usize = 500;

/// A search for one cohort's changes, which is given the cohort's judged sessions in order.
pub struct Search<'a> {
    cohort: Cohort,
    findings: Vec<Finding>,
    rules: &'a Rules<'a>,
    window: Vec<Session>,
    is_first_window: bool,
    found: Vec<Change>,
}

impl<'a> Search<'a> {
    /// Starts a search. The onset of each blocking finding is taken as a change.
    pub fn new(cohort: Cohort, findings: Vec<Finding>, rules: &'a Rules<'a>) -> Self {
        let (window, found) = Default::default();
        Self { cohort, findings, rules, window, is_first_window: true, found }
    }

    /// Adds the next session.
    pub fn push(&mut self, session: Session) {
        if self.window.len() == WINDOW {
            self.search(self.window[WINDOW - MARGIN].started_at);
            self.window.drain(..WINDOW - 2 * MARGIN);
            self.is_first_window = false;
        }
        self.window.push(session);
    }

    /// The changes, oldest first.
    pub fn finish(mut self) -> Vec<Change> {
        self.search(Time(i64::MAX));
        self.found.sort_by_key(|change| change.onset_at);
        self.found
    }

    fn search(&mut self, until: Time) {
        let sessions = Vec::from_iter(&self.window);
        let mut found = changes(&self.cohort, &sessions, &self.findings, self.rules);
        found.retain(|change| change.onset_at < until);
        if !self.is_first_window {
            // Two windows may place one change a few sessions apart, on either side of their border.
            let border = sessions[MARGIN - SESSIONS_PER_SIDE].started_at
                ..=sessions[MARGIN + SESSIONS_PER_SIDE].started_at;
            let is_repeat = |change: &Change| {
                self.found.iter().any(|known| {
                    border.contains(&known.onset_at)
                        && border.contains(&change.onset_at)
                        && known.kind == change.kind
                        && known.metrics.iter().any(|metric| change.metrics.contains(metric))
                })
            };
            found.retain(|change| change.onset_at >= *border.start() && !is_repeat(change));
        }
        self.found.extend(found);
    }
}
