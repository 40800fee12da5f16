//! One file with the dashboard's charts, which needs no daemon, script or network.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use driftgate_engine::board::CohortBoard;
use driftgate_engine::{Engine, Error, Filter, Result};
use driftgate_model::Time;
use driftgate_model::outcome::SUITE_LABEL;
use driftgate_model::text::count;
use maud::{Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::pages::standing::Standing;
use crate::pages::timeline::Timeline;
use crate::pages::{cohort, overview, session};
use crate::{STYLE, Site, layout};

/// Past this many, a cohort has its line and no charts.
const MOST_CHARTED: usize = 8;

/// `None` if no cohort fits. Where it `is_anonymous`, it has no path, command, tool's name, label or project's name.
pub fn report(
    engine: &mut Engine,
    filter: &Filter,
    is_anonymous: bool,
    now: Time,
) -> Result<Option<String>> {
    let splits = |key: &&String| {
        *key == SUITE_LABEL || engine.config().detection.cohort.labels.contains(key)
    };
    if let Some(key) = filter.labels.keys().find(|key| !splits(key)) {
        return Err(Error::Invalid(format!(
            "a report is of whole cohorts; to split them by `{key}`, add that to `labels` under [cohort] in the config"
        )));
    }
    let mut site = Site::new("", now);
    let mut checked = engine.overview(filter, &site.zone, now)?.report;
    checked.cohorts.retain(|it| {
        filter.labels.iter().all(|(key, value)| it.cohort.labels.get(key) == Some(value))
    });
    (site.is_report, site.is_anonymous) = (true, is_anonymous);
    let cohorts = || checked.cohorts.iter().map(|report| &report.cohort);
    let names = cohorts()
        .flat_map(|it| &it.project)
        .chain(cohorts().flat_map(|it| it.labels.values().chain([&it.agent])));
    names
        .for_each(|name| site.secrets.extend((!site.secrets.contains(name)).then(|| name.clone())));

    let settings = engine.config().detection.clone();
    let mut standings: Vec<Standing<'_>> = checked
        .cohorts
        .iter()
        .map(|cohort| Standing::of(cohort, &checked.findings, &settings))
        .collect();
    standings.sort_by_key(|it| (it.tone(), it.findings.is_empty(), it.report.sessions_needed));
    let mut chapters = Vec::new();
    for standing in standings
        .iter()
        .filter(|it| it.report.judged_sessions > 1 || !it.findings.is_empty())
        .take(MOST_CHARTED)
    {
        let Some(board) = engine.cohort_board(&standing.report.cohort, now)? else { continue };
        let charts = engine.charts(&board, filter, 0, cohort::WINDOW, now)?;
        chapters.push(html! {
            article {
                header.head { h1 { (site.cohort_name(&board.report.cohort)) (standing.badge()) } }
                (cohort::acceptance(&site, &board))
                (cohort::incidents(&site, &board))
                section { h2 { "Metrics in its last " (count(charts.sessions.len(), "judged session")) } (cohort::grid(&site, &board, &charts)) }
                (exhibit(engine, &site, &board)?)
            }
        });
    }
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'",
        BASE64_STANDARD.encode(Sha256::digest(STYLE))
    );
    let head = html! { meta http-equiv="Content-Security-Policy" content=(policy); style { (PreEscaped(STYLE)) } };
    let body = html! {
        header.top { span.brand { (layout::brand()) } }
        main {
            header.head { div {
                h1 { "Report" }
                p { "As of " (site.local(now, "%b %-d, %Y, %H:%M")) "." @if is_anonymous { " Paths, commands, labels and the names of projects are left out." } }
            } }
            ul.card.cohorts { @for standing in &standings { (overview::row(&site, standing)) } }
            @for chapter in chapters { (chapter) }
        }
        footer { "driftgate " (env!("CARGO_PKG_VERSION")) " · times are " (layout::zone(&site)) }
    };
    Ok((!standings.is_empty()).then(|| layout::document("Report", head, body)))
}

/// The session at which its blocking finding fired.
fn exhibit(engine: &mut Engine, site: &Site, board: &CohortBoard) -> Result<Markup> {
    let Some(finding) = board.active.iter().find(|finding| finding.blocks()) else {
        return Ok(html! {});
    };
    let board =
        engine.session_board(&finding.flagged_session, Some(&finding.cohort.agent), site.now)?;
    let timeline = Timeline::of(&board, site);
    Ok(html! {
        section { h2 { "Session " (site.session_name(&finding.flagged_session)) ", at which it fired" } (timeline.course(site)) }
        div.split { section { (timeline.steps(site, false)) } section { h2 { "Against its baseline" } (session::against_baseline(&board)) } }
    })
}
