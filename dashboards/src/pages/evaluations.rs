//! Suite runs over time, and two arms side by side.

use std::collections::{BTreeMap, BTreeSet};

use driftgate_analysis::metrics::{self, Unit};
use driftgate_api::{Api, Error, Filter, Result};
use driftgate_detectors::compare::{Arm, Movement, Verdict};
use driftgate_eval::compare::{self, CompareRequest, Comparison, IMPORTED};
use driftgate_eval::suite::{SuiteRun, main_arm};
use driftgate_eval::view::{self, points};
use driftgate_model::finding;
use driftgate_model::outcome::SUITE_LABEL;
use driftgate_model::text::{self, clean, count};
use maud::{Markup, html};

use crate::charts::small::{self, Mark};
use crate::parts::{self, Tone, badge, percent};
use crate::{Site, layout};

const RUNS: usize = 15;
const MAX_CHARTS: usize = 6;
const MAX_CHARTED: usize = 60;
const MAX_ARMS: usize = 200;

pub(crate) fn page(api: &mut dyn Api, site: &Site) -> Result<String> {
    let Filter { since, until, .. } = site.filter()?;
    let (mut runs, mut arms) = (driftgate_eval::suite::runs(api, None)?, api.arms()?);
    let has_outcomes = !arms.is_empty();
    let has_run = |arm: &String, suite: Option<&str>| {
        runs.iter().any(|run| run.arm == *arm && suite.is_none_or(|suite| run.suite == suite))
    };
    let mut suites: BTreeSet<String> = runs.iter().map(|run| run.suite.clone()).collect();
    suites.extend(arms.iter().any(|arm| !has_run(arm, None)).then(|| IMPORTED.to_owned()));
    let is_in = |arm: &String, suite: &str| match suite {
        IMPORTED => !has_run(arm, None),
        suite => has_run(arm, Some(suite)),
    };
    arms.retain(|arm| site.get("suite").is_none_or(|suite| is_in(arm, suite)));
    arms.truncate(MAX_ARMS);

    // One suite is compared at a time: the one that the candidate ran last, or by default the latest with two arms.
    let main_arms: BTreeMap<&String, Option<&str>> = suites
        .iter()
        .map(|suite| {
            let own = runs.iter().filter(|run| run.suite == *suite && run.is_of_history());
            (suite, main_arm(&own.collect::<Vec<_>>()))
        })
        .collect();
    let is_candidate = |run: &SuiteRun| match &run.paired {
        Some(pairing) => !pairing.is_base,
        None => site.get("base").is_some() || main_arms[&run.suite] != Some(&run.arm),
    };
    let is_fitting = |run: &&SuiteRun| {
        let has_other = |other: &SuiteRun| {
            other.suite == run.suite
                && other.arm != run.arm
                && site.get("base").is_none_or(|base| other.arm == base)
        };
        site.get("suite").is_none_or(|suite| run.suite == suite)
            && site.get("candidate").map_or(is_candidate(run), |candidate| run.arm == candidate)
            && runs.iter().any(has_other)
    };
    let is_import_newest =
        site.get("candidate").is_none() && arms.first().is_some_and(|it| !has_run(it, None));
    let last_run = runs.iter().rfind(is_fitting).filter(|_| !is_import_newest);
    let suite = site.get("suite").or(last_run.map(|run| &*run.suite));
    let newest_but = |other: Option<&str>| {
        let mut fitting = arms.iter().filter(|arm| suite.is_none_or(|suite| is_in(arm, suite)));
        fitting.find(|arm| Some(arm.as_str()) != other).map(String::as_str)
    };
    let candidate = site.get("candidate").or(last_run.map(|run| &*run.arm));
    let candidate = candidate.or_else(|| newest_but(site.get("base")));
    let base = site.get("base").or(last_run.and_then(|run| base_of(run, &runs)));
    let base = base.or_else(|| newest_but(candidate));
    let names = base.zip(candidate).map(|(base, candidate)| [base, candidate].map(str::to_owned));
    let labels =
        suite.map(|suite| (SUITE_LABEL.to_owned(), suite.to_owned())).into_iter().collect();
    let filter = Filter { since, until, labels, ..Filter::default() };
    let request = names.clone().map(|names| CompareRequest { names, filter, stage: None, seed: 1 });
    let comparison = match request.map(|request| compare::compare(api, &request)).transpose() {
        Err(Error::Invalid(cause)) => {
            html! { p.notice { (parts::prose(&parts::capital(&cause))) "." } }
        }
        compared => compared?
            .map_or(html! { p.card.empty { "A comparison takes two arms of one suite." } }, |it| {
                side_by_side(&it)
            }),
    };
    runs.retain(|run| {
        site.get("suite").is_none_or(|suite| run.suite == suite)
            && Some(run.started_at) >= since
            && until.is_none_or(|until| run.started_at < until)
    });
    let suites = suites.iter().map(|suite| (&**suite, &**suite));
    let suites: Vec<_> = [("", "All suites")].into_iter().chain(suites).collect();
    let choose = |name, label, at: usize| {
        let chosen = names.as_ref().map(|names| &names[at]);
        parts::select(
            site,
            name,
            label,
            &chosen
                .into_iter()
                .chain(arms.iter().filter(|arm| Some(*arm) != chosen))
                .map(|arm| (&**arm, &**arm))
                .collect::<Vec<_>>(),
        )
    };
    let content = html! {
        header.head { h1 { "Evaluations" } (parts::filters(site, &["suite", "since", "until"], html! { (parts::select(site, "suite", "Suite", &suites)) (parts::since(site, None)) (parts::until(site)) })) }
        @if !has_outcomes {
            div.card.pad {
                p { "No outcome is recorded yet. Run a suite of tasks, or import the results of your own harness:" }
                pre { code { "driftgate suite run evals/suite.toml --arm nightly --repeats 3\ndriftgate outcomes import results.xml --arm nightly" } }
            }
        } @else {
            @if !runs.is_empty() { section { h2 { "Pass rate over time" } (over_time(site, &runs)) } }
            section #compare {
                div.bar { h2 { "Two arms" } (parts::filters(site, &["base", "candidate"], html! { (choose("base", "Base", 0)) (choose("candidate", "Candidate", 1)) })) }
                (comparison)
            }
            @if !runs.is_empty() { section #list { h2 { "Suite runs" } (listed(site, runs)) } }
        }
    };
    Ok(layout::page(site, "Evaluations", None, content))
}

fn is_base(run: &SuiteRun) -> bool {
    run.paired.as_ref().is_some_and(|pairing| pairing.is_base)
}

/// The other arm of a paired run, in which two arms ran in turn.
fn partner<'a>(run: &SuiteRun, runs: &'a [SuiteRun]) -> Option<&'a str> {
    let id = &run.paired.as_ref()?.with;
    runs.iter().find(|other| other.id == *id).map(|other| &*other.arm)
}

/// The likeliest base arm to compare a run with: its [`partner`], or else the main arm among the suite's others.
fn base_of<'a>(run: &SuiteRun, runs: &'a [SuiteRun]) -> Option<&'a str> {
    let is_other =
        |it: &&SuiteRun| it.suite == run.suite && it.arm != run.arm && it.is_of_history();
    partner(run, runs).or_else(|| main_arm(&runs.iter().filter(is_other).collect::<Vec<_>>()))
}

fn ending(run: &SuiteRun) -> (Tone, &'static str) {
    let is_paired = run.paired.is_some();
    match run.verdict {
        None => (Tone::Quiet, "Not ended"),
        Some(_) if is_base(run) => (Tone::Quiet, "Base"),
        Some(finding::Verdict::Pass) => (Tone::Good, if is_paired { "Keep" } else { "Passed" }),
        Some(finding::Verdict::Degraded) => {
            (Tone::Bad, if is_paired { "Revert" } else { "Failed" })
        }
        Some(finding::Verdict::Undecided) => (Tone::Caution, "Undecided"),
    }
}

/// Charts the pass rate over time for the arms that ran most recently.
fn over_time(site: &Site, runs: &[SuiteRun]) -> Markup {
    let mut arms = BTreeMap::<_, Vec<&SuiteRun>>::new();
    runs.iter()
        .filter(|run| run.is_of_history())
        .for_each(|run| arms.entry((&run.suite, &run.arm)).or_default().push(run));
    let mut arms: Vec<&[&SuiteRun]> =
        arms.values().map(|runs| &runs[runs.len().saturating_sub(MAX_CHARTED)..]).collect();
    arms.sort_by_key(|runs| {
        let is_accepted = runs.iter().any(|run| run.accepted);
        (runs.len() < 2 && !is_accepted, std::cmp::Reverse(runs[runs.len() - 1].started_at))
    });
    let mark = |run: &&SuiteRun| {
        let (tone, word) = ending(run);
        Mark {
            value: run.rate.unwrap_or_default(),
            tip: format!("{}: {word}\n{}", percent(run.rate), site.minute(run.started_at)),
            tone,
            href: None,
        }
    };
    html! {
        div.grid.few {
            @for runs in arms.iter().take(MAX_CHARTS) {
                @let (first, last) = (runs[0], runs[runs.len() - 1]);
                figure.card.chart {
                    figcaption { h3 { (clean(&last.arm)) small { " " (clean(&last.suite)) } } (badge(ending(last).0, ending(last).1)) p { strong { (percent(last.rate)) } } }
                    (small::rates(&runs.iter().map(mark).collect::<Vec<_>>(), &[first, last].map(|run| site.day(run.started_at))))
                }
            }
        }
        @if arms.len() > MAX_CHARTS { p { "These are " (MAX_CHARTS) " of " (arms.len()) " arms. The list below has them all." } }
    }
}

fn listed(site: &Site, mut runs: Vec<SuiteRun>) -> Markup {
    let ((column, is_ascending), page) =
        (site.sort("-started"), site.page_within("page", RUNS, runs.len()));
    match column {
        "arm" => runs.sort_by(|a, b| (&a.arm, &a.suite).cmp(&(&b.arm, &b.suite))),
        "rate" => runs.sort_by(|a, b| a.rate.unwrap_or(-1.0).total_cmp(&b.rate.unwrap_or(-1.0))),
        "verdict" => runs.sort_by_key(|run| ending(run).0),
        _ => {}
    }
    if !is_ascending {
        runs.reverse();
    }
    let sortable = |key, name, class| parts::sortable(site, "-started", key, name, class);
    let head = html! { (sortable("-started", "Started", "")) (sortable("arm", "Arm", "")) th.wide { "Suite" } (sortable("rate", "Rate", "number")) (sortable("verdict", "Verdict", "")) };
    let rows = html! {
        @for run in runs.iter().skip(page * RUNS).take(RUNS) {
            tr {
                td.tight { (site.minute(run.started_at)) } td.rule { (clean(&run.arm)) @if let Some(other) = partner(run, &runs) { small { " in turn with " (clean(other)) } } } td.wide.tight { (clean(&run.suite)) }
                td.number { (percent(run.rate)) } td.text {
                    @let ending = badge(ending(run).0, ending(run).1);
                    @if run.faults.is_empty() { (ending) } @else {
                        details { summary { (ending) " Why" } @for fault in &run.faults { p { (parts::prose(fault)) } } }
                    }
                }
            }
        }
    };
    html! { (parts::table("Suite runs", head, rows)) (parts::pager(site, ("page", "list"), page, RUNS, runs.len(), ["Previous", "Next"])) }
}

fn side_by_side(comparison: &Comparison) -> Markup {
    let (tone, word) = match comparison.verdict {
        Verdict::Keep => (Tone::Good, "Keep"),
        Verdict::Revert => (Tone::Bad, "Revert"),
        Verdict::Indistinguishable => (Tone::Quiet, "Indistinguishable"),
    };
    let items = |what: &str, items: &[String]| html! { @if !items.is_empty() { p { b { (what) " " (items.len()) ": " } (text::list(items.iter().map(String::as_str), 12)) } } };
    let cases = html! {
        @for [case, base, candidate, points] in comparison.by_case.iter().map(view::case_row) {
            tr { th.rule scope="row" { (clean(&case)) } td.number { (base) } td.number { (candidate) } td.number.wide { (points) } }
        }
    };
    let moved = html! {
        @for row in view::metric_rows(&comparison.metrics) {
            tr {
                th scope="row" { (metrics::named(row.metric).map(parts::title).unwrap_or_default()) }
                td.number { (row.base) } td.number { (row.candidate) }
                td.number.wide { (row.change) } td.number.wide { (row.interval) }
                td { @match row.movement {
                    Movement::Worse => (badge(Tone::Bad, "Worse")),
                    Movement::Better => (badge(Tone::Good, "Better")),
                    Movement::Changed => (badge(Tone::Quiet, "Changed")),
                    Movement::Unclear => {}
                } }
            }
        }
    };
    html! {
        div.columns { @for (role, name) in [("Base", &comparison.base), ("Candidate", &comparison.candidate)] { (arm(role, name, &comparison.arms[name])) } }
        div.card.pad.verdict {
            h3 {
                @if comparison.by_case.is_empty() { "Difference in the metrics" } @else { "Difference in the pass rate" }
                @if let Some(suite) = &comparison.suite { " on " (clean(suite)) }
                (badge(tone, word))
            }
            @if let Some((difference, interval)) = comparison.difference.zip(comparison.interval) {
                @let words = view::difference(comparison).unwrap_or_default();
                @let reach = (interval.lower95.abs().max(interval.upper95.abs()) * 10.0).floor().min(9.0) / 10.0 + 0.1;
                p { (words) "." }
                (small::interval([interval.lower95, difference, interval.upper95], &[-reach, 0.0, reach].map(|at| (at, if at == 0.0 { "No difference".to_owned() } else { points(at).replace(".0", "") })), tone, &words))
            }
            @if let Some(progress) = &comparison.sequential { p { (view::stop(progress)) } } @else {
                (items("Gained", &comparison.gained_items))
                (items("Lost", &comparison.lost_items))
            }
            @if let Some(p) = comparison.p_value.filter(|_| comparison.gained > Some(0)) { p { "That the candidate gains more than it loses has " (view::p_value(p)) " by the sign test." } }
            @for warning in &comparison.warnings { p.notice { (parts::prose(warning)) } }
        }
        @if !comparison.by_case.is_empty() {
            h3 { "Cases, worst first" }
            (parts::table("Cases of the two arms", html! { th { "Case" } th.number { "Base" } th.number { "Candidate" } th.number.wide { "Points" } }, cases))
        }
        @if !comparison.metrics.is_empty() {
            (parts::table("Metrics of the two arms", html! { th { "Metric" } th.number { "Base" } th.number { "Candidate" } th.number.wide { "Change" } th.number.wide { "Interval" } th { "Reading" } }, moved))
        }
    }
}

fn arm(role: &str, name: &str, arm: &Arm) -> Markup {
    html! {
        figure.card.pad.arm {
            figcaption { h3 { small { (role) } (clean(name)) } strong { (percent(arm.rate)) } }
            @if let Some((rate, [worst, best])) = arm.rate.zip(arm.extremes) {
                @let words = format!("{}, from {} to {}", count(arm.repeats, "repeat"), percent(Some(worst)), percent(Some(best)));
                (small::interval([worst, rate, best], &[0.0, 0.5, 1.0].map(|at| (at, percent(Some(at)))), Tone::Live, &words))
                p { (words) ": a band of " (format!("{:.0}", 100.0 * (best - worst))) " points." }
                p { (arm.passed_once) " of " (count(arm.items, "item")) " passed once, and " (arm.passed_always) " always." }
            }
            @if !arm.funnel.is_empty() { p { @for (at, stage) in arm.funnel.iter().enumerate() { @if at > 0 { " → " } (clean(&stage.stage)) " " (percent(stage.rate)) } } }
            @if arm.precision.is_some() { p { "Its precision is " (percent(arm.precision)) "." } }
            @if let Some(cost) = arm.cost_usd {
                // The last repeat of a sequential comparison may be cut short.
                @let repeats = if arm.band.is_some() { arm.repeats } else { 1 };
                p { "It cost " (Unit::Usd.format(cost / repeats as f64)) @if repeats > 1 { " a repeat" } "." }
            }
            @if !arm.ungraded.is_empty() { p { b { (arm.ungraded.len()) " ungraded: " } (text::list(arm.ungraded.iter().map(String::as_str), 4)) } }
        }
    }
}
