//! One session, with the gate's decisions on it and the baselines of its time.

use driftgate_analysis::trajectory::Trajectory;
use driftgate_detectors::Watch;
use driftgate_detectors::chart::Band;
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::gate::{Entry, Halt};
use driftgate_model::{Session, Time};

use crate::{Engine, Filter, Result};

/// How far back to look for a metric's baseline, where the session itself is not judged on it.
const NEIGHBOURS: usize = 10;

#[derive(Debug)]
pub struct SessionBoard {
    pub session: Session,
    pub trajectory: Trajectory,
    pub cohort: Cohort,
    pub is_running: bool,
    pub halt: Option<Halt>,
    pub decisions: Vec<Entry>,
    /// Each watched metric's band, and whether the session was judged against it.
    pub bands: Vec<(Watch, Option<Band>, bool)>,
    /// The drift that it is part of.
    pub findings: Vec<Finding>,
}

impl Engine {
    pub fn session_board(
        &mut self,
        id: &str,
        agent: Option<&str>,
        now: Time,
    ) -> Result<SessionBoard> {
        let (session, trajectory) = self.session(id, agent)?;
        let cohort = self.config.detection.cohort.cohort_of(&session);
        let board = self.cohort_board(&cohort, now)?;
        let until = Filter { until: Some(Time(session.started_at.0 + 1)), ..Filter::default() };
        let charts = board
            .as_ref()
            .map(|board| self.charts(board, &until, 0, NEIGHBOURS, now))
            .transpose()?
            .unwrap_or_default();
        let band = |(at, watch): (usize, &Watch)| {
            let basis = |session: &Session| {
                session.readings.measure(watch.metric.name).map(|measure| measure.basis.clone())
            };
            let alike = charts
                .sessions
                .iter()
                .filter(|(other, _)| basis(&session).is_none() || basis(other) == basis(&session));
            let found = alike
                .filter_map(|(other, plots)| Some((plots[at]?.band?, other.key == session.key)))
                .max_by_key(|(_, is_own)| *is_own);
            (*watch, found.map(|(band, _)| band), found.is_some_and(|(_, is_own)| is_own))
        };
        let mut findings = board.map(|board| board.findings).unwrap_or_default();
        findings.retain(|finding| finding.sessions.contains(&session.key.id));
        Ok(SessionBoard {
            is_running: !self.config.detection.cohort.is_over(&session, now),
            halt: self.store.gate_state(&session.key)?.1.halt,
            decisions: self
                .store
                .decisions(Some(&session.key))?
                .into_iter()
                .map(|(_, entry)| entry)
                .collect(),
            bands: charts.watches.iter().enumerate().map(band).collect(),
            session,
            trajectory,
            cohort,
            findings,
        })
    }
}
