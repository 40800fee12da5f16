//! Gathers a cohort's page: its verdict, and a window of its sessions with their baselines.

use crate::drift;
use crate::terms;
use driftgate_config::Config;
use driftgate_store::Store;

use driftgate_api::pages::{Charts, CohortPage};
use driftgate_detectors::{Rules, chart};
use driftgate_model::finding::Cohort;
use driftgate_model::ledger::Entry;
use driftgate_model::{Session, Time};
use driftgate_store::{Selection, Slice};

use crate::error::Result;
use crate::query;
use driftgate_api::Filter;

/// How many earlier sessions are replayed before those that a chart shows. It exceeds the longest baseline, so the
/// result matches a replay of the whole history.
const WARM_UP: usize = 300;

/// The data for a cohort's page, as it stood at `until`. `None` if the cohort had no session.
/// It also returns the findings that belong in the ledger.
pub fn cohort_page(
    store: &mut dyn Store,
    config: &Config,
    cohort: &Cohort,
    until: Option<Time>,
    now: Time,
) -> Result<(Option<CohortPage>, Vec<Entry>)> {
    let filter = Filter {
        agent: Some(cohort.agent.clone()),
        project: cohort.project.clone(),
        until,
        ..Filter::default()
    };
    let (mut checked, raised) = super::check_each(store, config, &filter, now)?;
    let mut findings = drift::findings(store, config, &filter, now)?;
    findings.retain(|finding| finding.cohort == *cohort);
    checked.findings.retain(|finding| finding.cohort == *cohort);
    checked.assertions.retain(|answer| answer.cohort == *cohort);
    let report = checked.cohorts.into_iter().find(|report| report.cohort == *cohort);
    let accepted = terms::load(store, &config.aliases)?
        .acceptances
        .into_iter()
        .rfind(|it| it.cohort == *cohort && until.is_none_or(|until| it.through < until));
    let (active, assertions) = (checked.findings, checked.assertions);
    let page = report.map(|report| CohortPage { report, findings, active, assertions, accepted });
    Ok((page, raised))
}

/// Chart data for up to `take` judged sessions in the filter's time range: the newest, after skipping `skip`.
pub fn charts(
    store: &dyn Store,
    config: &Config,
    page: &CohortPage,
    filter: &Filter,
    skip: usize,
    take: usize,
    now: Time,
) -> Result<Charts> {
    let (cohort, settings) = (&page.report.cohort, &config.detection);
    let judged = Selection {
        min_tool_calls: page.report.min_tool_calls as f64,
        ..query::selection_of(config, cohort)
    };
    let in_range = Selection { since: filter.since, until: filter.until, ..judged.clone() };
    let window = store.select(&in_range, Slice { skip, take, ..Slice::default() })?;
    let total = store.count(&in_range)?;
    let Some(mut start) = window.last().map(|oldest| oldest.started_at) else {
        return Ok(Charts { total, ..Charts::default() });
    };

    // A finding freezes the baseline, so the replay must not begin inside one.
    let before = |time: Time, since, take| {
        store.select(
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
        let open = page.findings.iter().filter(|finding| {
            finding.started_at < start.min(wanted) && finding.last_seen_at >= start
        });
        let Some(earlier) = open.map(|finding| finding.started_at).min() else { break };
        wanted = earlier;
    }
    sessions.retain(|session| settings.cohort.has_been_over(session, now));
    sessions.sort_by(|a, b| (a.started_at, &a.key).cmp(&(b.started_at, &b.key)));

    let mut terms = terms::load(store, &config.aliases)?;
    terms.pins.retain(|pin| pin.until <= window[0].started_at);
    let plots = chart::plots(cohort, &sessions, &Rules::new(settings), &terms);
    let is_shown =
        |(session, _): &(Session, _)| window.iter().any(|shown| shown.key == session.key);
    Ok(Charts { total, sessions: sessions.into_iter().zip(plots).filter(is_shown).collect() })
}
