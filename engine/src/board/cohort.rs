//! One cohort's verdict, and a window of its history with what each session was held against.

use driftgate_detectors::chart::{self, Plot};
use driftgate_detectors::{Acceptance, Rules, Watch};
use driftgate_model::finding::{Cohort, Finding};
use driftgate_model::outcome::SUITE_LABEL;
use driftgate_model::{Session, Time};
use driftgate_store::{Selection, Slice};

use crate::check::{CohortReport, Request, Scope};
use crate::{Engine, Filter, Result};

/// More than the longest baseline, so that a replay from here gives what the whole history would.
const WARM_UP: usize = 300;

#[derive(Debug)]
pub struct CohortBoard {
    pub report: CohortReport,
    /// Of drift, past ones too, oldest first.
    pub findings: Vec<Finding>,
    /// Those that bear on its verdict.
    pub active: Vec<Finding>,
    /// The last time that a new level was.
    pub accepted: Option<Acceptance>,
}

#[derive(Debug, Default)]
pub struct Charts {
    pub watches: Vec<Watch>,
    /// Oldest first, each with a plot for each watch.
    pub sessions: Vec<(Session, Vec<Option<Plot>>)>,
    /// How many sessions of the time range there are to chart.
    pub total: usize,
}

impl Engine {
    /// `None` if it has no session.
    pub fn cohort_board(&mut self, cohort: &Cohort, now: Time) -> Result<Option<CohortBoard>> {
        let filter = Filter {
            agent: Some(cohort.agent.clone()),
            project: cohort.project.clone(),
            ..Filter::default()
        };
        let mut checked = self.check(&Request {
            filter: filter.clone(),
            keeps_inactive: true,
            max_age: super::ANY_AGE,
            ..Request::new(Scope::All, now)
        })?;
        let mut findings = self.findings(&filter, now)?;
        [&mut findings, &mut checked.findings]
            .into_iter()
            .for_each(|findings| findings.retain(|finding| finding.cohort == *cohort));
        let report = checked.cohorts.into_iter().find(|report| report.cohort == *cohort);
        let accepted = self.terms()?.acceptances.into_iter().rfind(|it| it.cohort == *cohort);
        Ok(report.map(|report| CohortBoard {
            report,
            findings,
            active: checked.findings,
            accepted,
        }))
    }

    pub fn selection_of(&self, cohort: &Cohort) -> Selection {
        let keys =
            self.config.detection.cohort.labels.iter().map(String::as_str).chain([SUITE_LABEL]);
        Selection {
            agent: Some(cohort.agent.clone()),
            project: Some(cohort.project.clone()),
            labels: cohort.labels.clone(),
            without: keys
                .filter(|key| !cohort.labels.contains_key(*key))
                .map(str::to_owned)
                .collect(),
            ..Selection::default()
        }
    }

    /// The newest `take` judged sessions of the filter's time range, after the newest `skip`.
    pub fn charts(
        &self,
        board: &CohortBoard,
        filter: &Filter,
        skip: usize,
        take: usize,
        now: Time,
    ) -> Result<Charts> {
        let (cohort, settings) = (&board.report.cohort, &self.config.detection);
        let judged = Selection {
            min_tool_calls: board.report.min_tool_calls as f64,
            ..self.selection_of(cohort)
        };
        let in_range = Selection { since: filter.since, until: filter.until, ..judged.clone() };
        let window = self.store.select(&in_range, Slice { skip, take, ..Slice::default() })?;
        let (total, watches) = (self.store.count(&in_range)?, Watch::all(settings));
        let Some(mut start) = window.last().map(|oldest| oldest.started_at) else {
            return Ok(Charts { watches, total, ..Charts::default() });
        };

        // A finding freezes the baseline, so the replay must not begin inside one.
        let before = |time: Time, since, take| {
            self.store.select(
                &Selection { until: Some(time), since, ..judged.clone() },
                Slice { take, ..Slice::default() },
            )
        };
        let mut sessions = before(Time(window[0].started_at.0 + 1), Some(start), usize::MAX)?;
        let mut wanted = start;
        loop {
            sessions.extend(before(start, Some(wanted), usize::MAX)?);
            sessions.extend(before(wanted, None, WARM_UP)?);
            start = sessions.last().map_or(wanted, |oldest| oldest.started_at);
            let open = board.findings.iter().filter(|finding| {
                finding.started_at < start.min(wanted) && finding.last_seen_at >= start
            });
            let Some(earlier) = open.map(|finding| finding.started_at).min() else { break };
            wanted = earlier;
        }
        sessions.retain(|session| settings.cohort.has_been_over(session, now));
        sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));

        let mut terms = self.terms()?;
        terms.pins.retain(|pin| pin.until <= window[0].started_at);
        let plots = chart::plots(cohort, &sessions, &Rules::new(settings), &terms);
        let is_shown =
            |(session, _): &(Session, _)| window.iter().any(|shown| shown.key == session.key);
        Ok(Charts {
            watches,
            total,
            sessions: sessions.into_iter().zip(plots).filter(is_shown).collect(),
        })
    }
}
