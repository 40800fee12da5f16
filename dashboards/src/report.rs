//! Draws the HTML report: one file with the dashboard's charts, which needs no daemon, script or network.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use driftgate_api::check::{CheckReport, CohortReport};
use driftgate_api::pages::CohortPage;
use driftgate_api::rollup::Zone;
use driftgate_api::{Api, Error, Filter, Result};
use driftgate_detectors::chart::Band;
use driftgate_detectors::{Settings, Watch};
use driftgate_model::finding::{Cohort, Contributor, Finding};
use driftgate_model::outcome::SUITE_LABEL;
use driftgate_model::text::count;
use driftgate_model::{Session, Time};
use maud::{Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::anonymous::Anonymizer;
use crate::charts::window::Charts;
use crate::pages::standing::Standing;
use crate::pages::timeline::Timeline;
use crate::pages::{cohort, finding, overview, session};
use crate::{STYLE, Site, layout};

/// The most cohorts that get charts in a report. The rest get only their row in the list.
const MAX_CHARTED: usize = 8;

/// All that a report is drawn from.
struct Contents {
    /// The cohorts' reports, the worst first.
    cohorts: Vec<CohortReport>,
    findings: Vec<Finding>,
    /// The chapters, each with the index of its cohort in `cohorts`.
    chapters: Vec<(usize, Chapter)>,
    /// A sentence on which cohorts the report includes and leaves out. It holds no free text, so is never anonymized.
    scope: String,
}

/// One cohort's charts.
struct Chapter {
    board: CohortPage,
    charts: Charts,
    exhibit: Option<Exhibit>,
    /// The behaviours that account for the cohort's blocking finding.
    explanation: Vec<Contributor>,
}

/// The session at which a blocking finding fired.
struct Exhibit {
    session: Session,
    timeline: Timeline,
    bands: Vec<(Watch, Option<Band>, bool)>,
}

/// Draws the report. `None` if no cohort fits. With `is_anonymous`, it holds no free text from the store or
/// the config.
pub fn report(
    api: &mut dyn Api,
    filter: &Filter,
    is_anonymous: bool,
    now: Time,
) -> Result<Option<String>> {
    let splits =
        |key: &&String| *key == SUITE_LABEL || api.config().detection.cohort.labels.contains(key);
    if let Some(key) = filter.labels.keys().find(|key| !splits(key)) {
        return Err(Error::Invalid(format!(
            "a report is of whole cohorts; to split them by `{key}`, add that to `labels` under [cohort] in the config"
        )));
    }
    let mut site = Site::new("", now);
    let mut checked = api.overview(filter.clone(), Zone(site.zone.clone()))?.report;
    site.is_report = true;
    let settings = api.config().detection.clone();
    checked.cohorts.sort_by_cached_key(|it| Standing::of(it, &checked.findings, &settings).rank());
    let has_findings =
        |cohort: &Cohort| checked.findings.iter().any(|finding| finding.cohort == *cohort);
    let mut chapters = Vec::new();
    for (place, report) in checked.cohorts.iter().enumerate() {
        if chapters.len() < MAX_CHARTED
            && (report.judged_sessions > 1 || has_findings(&report.cohort))
        {
            chapters.extend(Chapter::load(api, &report.cohort, filter)?.map(|it| (place, it)));
        }
    }
    let scope = scope(&site, filter, &checked, chapters.len());
    let mut contents =
        Contents { cohorts: checked.cohorts, findings: checked.findings, chapters, scope };
    if is_anonymous {
        contents = contents.anonymized();
    }
    Ok((!contents.cohorts.is_empty()).then(|| draw(&contents, &settings, &site, is_anonymous)))
}

fn scope(site: &Site, filter: &Filter, checked: &CheckReport, charted: usize) -> String {
    let is_narrowed =
        filter.agent.is_some() || filter.project.is_some() || !filter.labels.is_empty();
    let which = if is_narrowed { "that fits its filters" } else { "in the store" };
    let mut scope = match checked.inactive_cohorts {
        0 => format!("It lists every cohort {which}, {} in all.", checked.cohorts.len()),
        quiet => {
            let (listed, range) = (count(checked.cohorts.len(), "cohort"), site.range(filter));
            format!("It lists {listed}, and leaves out {quiet} with no session {range}.")
        }
    };
    if 0 < charted && charted < checked.cohorts.len() {
        scope += &format!(
            " It charts the worst {charted} of those that have a finding or several judged sessions."
        );
    }
    scope
}

/// Draws the report's HTML. This function cannot reach the store, so an anonymous report shows only what `contents`
/// holds.
fn draw(contents: &Contents, settings: &Settings, site: &Site, is_anonymous: bool) -> String {
    let standing = |cohort| Standing::of(cohort, &contents.findings, settings);
    let standings: Vec<Standing<'_>> = contents.cohorts.iter().map(standing).collect();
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
                p { "As of " (site.local(site.now, "%b %-d, %Y, %H:%M")) ". " (contents.scope) @if is_anonymous { " Paths and commands are left out, and names are replaced by numbers." } }
            } }
            ul.card.cohorts { @for standing in &standings { (overview::row(site, standing)) } }
            @for (place, chapter) in &contents.chapters { (chapter.draw(&standings[*place], site)) }
        }
        footer { "driftgate " (env!("CARGO_PKG_VERSION")) " · times are " (layout::zone(site)) }
    };
    layout::document("Report", head, body)
}

impl Contents {
    fn anonymized(self) -> Self {
        let Self { cohorts, findings, chapters, scope } = self;
        let mut names = Anonymizer::default();
        Self {
            cohorts: cohorts.into_iter().map(|cohort| names.report(cohort)).collect(),
            findings: names.findings(findings),
            chapters: chapters
                .into_iter()
                .map(|(at, it)| (at, it.anonymized(&mut names)))
                .collect(),
            scope,
        }
    }
}

impl Chapter {
    fn load(api: &mut dyn Api, cohort: &Cohort, filter: &Filter) -> Result<Option<Self>> {
        let Some(board) = api.cohort_page(cohort.clone(), None)? else { return Ok(None) };
        let charts = Charts::load(api, cohort, filter, 0, cohort::WINDOW)?;
        let mut exhibit = None;
        let mut explanation = Vec::new();
        if let Some(finding) = board.active.iter().find(|finding| finding.blocks()) {
            if !finding.evidence.is_empty() {
                let explained = api.finding(finding.id.clone())?.drift;
                explanation = explained.and_then(|it| it.explanation).unwrap_or_default();
            }
            let flagged =
                api.session_page(finding.flagged_session.clone(), Some(cohort.agent.clone()))?;
            let timeline = Timeline::of(&flagged);
            let bands = session::bands(&flagged, api.config());
            exhibit = Some(Exhibit { timeline, session: flagged.session, bands });
        }
        Ok(Some(Self { board, charts, exhibit, explanation }))
    }

    fn anonymized(self, names: &mut Anonymizer) -> Self {
        let Self { board, charts, exhibit, explanation } = self;
        // The charts come first, so that sessions are numbered in their order.
        let charts = names.charts(charts);
        let exhibit = exhibit.map(|Exhibit { session, timeline, bands }| Exhibit {
            session: names.session(session),
            timeline: timeline.anonymized(),
            bands: bands.into_iter().map(|(it, band, own)| (names.watch(it), band, own)).collect(),
        });
        Self {
            board: names.board(board),
            charts,
            exhibit,
            explanation: names.explanation(explanation),
        }
    }

    fn draw(&self, standing: &Standing<'_>, site: &Site) -> Markup {
        let Self { board, charts, exhibit, explanation } = self;
        html! {
            article {
                header.head { h1 { (site.cohort_name(&board.report.cohort)) (standing.badge()) } }
                (standing.remarks(&board.assertions))
                (cohort::acceptance(site, board))
                (cohort::incidents(site, board, board))
                @if !explanation.is_empty() { section { h2 { "What accounts for it" } (finding::explanation(site, explanation, None)) } }
                section { h2 { "Metrics in its last " (count(charts.sessions.len(), "judged session")) } (cohort::grid(site, board, charts)) }
                @if let Some(Exhibit { session, timeline, bands }) = exhibit {
                    section { h2 { "Session " (site.session_name(&session.key.id)) ", at which it fired" } (timeline.course(site)) }
                    div.split { section { (timeline.steps(site, false)) } section { h2 { "Against its baseline" } (session::against_baseline(session, bands)) } }
                }
            }
        }
    }
}
