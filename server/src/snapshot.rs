//! The cohorts' present state as gauges, which Prometheus scrapes and the exporter sends alike.

use driftgate_api::Api;
use driftgate_api::check::{CheckRequest, CohortReport};
use driftgate_model::finding::{Cohort, Finding, Severity, Verdict};

use crate::refusal::Refusal;

pub(crate) type Labels = Vec<(&'static str, String)>;

pub(crate) struct Gauge {
    /// The name in OpenTelemetry's dotted style, without the `driftgate` prefix, such as `cohort.state`.
    pub name: &'static str,
    pub help: &'static str,
    pub points: Vec<(Labels, f64)>,
}

/// A gauge's series for one cohort. Each has a value, and may have one label besides the cohort's.
type Points = Vec<(Option<(&'static str, String)>, f64)>;

pub(crate) fn gauges(api: &mut dyn Api) -> Result<Vec<Gauge>, Refusal> {
    let report = api.check(CheckRequest::default())?;
    let gauge = |name, help, of: &dyn Fn(&CohortReport) -> Points| {
        let labelled = |cohort: &CohortReport| {
            let with_labels = |(own, value): (Option<_>, f64)| {
                (labels(&cohort.cohort).into_iter().chain(own).collect(), value)
            };
            of(cohort).into_iter().map(with_labels).collect::<Vec<_>>()
        };
        Gauge { name, help, points: report.cohorts.iter().flat_map(labelled).collect() }
    };
    let by_metric =
        |metric: &str, value: Option<f64>| Some((Some(("metric", metric.to_owned())), value?));
    Ok(vec![
        gauge(
            "cohort.state",
            "1 for the verdict that the cohort has, and 0 for the others.",
            &|cohort| {
                let point = |verdict: Verdict| {
                    (Some(("state", verdict.to_string())), f64::from(cohort.verdict == verdict))
                };
                [Verdict::Pass, Verdict::Degraded, Verdict::Undecided].map(point).to_vec()
            },
        ),
        gauge("cohort.findings", "Active findings.", &|cohort| {
            let point = |severity: Severity| {
                let is_counted = |finding: &&Finding| {
                    finding.cohort == cohort.cohort
                        && finding.is_grave() == (severity == Severity::Block)
                };
                (
                    Some(("severity", severity.to_string())),
                    report.findings.iter().filter(is_counted).count() as f64,
                )
            };
            [Severity::Block, Severity::Warn].map(point).to_vec()
        }),
        gauge(
            "cohort.judged_sessions",
            "Sessions that are large and quiet enough to be judged.",
            &|cohort| vec![(None, cohort.judged_sessions as f64)],
        ),
        gauge("cohort.age_seconds", "Time since the cohort was last active.", &|cohort| {
            vec![(None, cohort.age_s as f64)]
        }),
        gauge(
            "cohort.latest",
            "A metric in the newest judged session. An unknown one is left out.",
            &|cohort| {
                let readings = cohort.latest.iter().flat_map(|session| &session.readings.0);
                readings
                    .filter_map(|(metric, reading)| {
                        by_metric(metric, reading.as_ref().ok()?.value())
                    })
                    .collect()
            },
        ),
        gauge(
            "cohort.baseline",
            "A watched metric's usual value. That of a count is per tool call.",
            &|cohort| {
                cohort
                    .metrics
                    .iter()
                    .filter_map(|standing| by_metric(standing.metric, standing.baseline))
                    .collect()
            },
        ),
        gauge(
            "cohort.sigmas",
            "How far a watched metric's newest value is from its baseline, in its bad direction.",
            &|cohort| {
                let known = cohort.metrics.iter().filter(|standing| standing.unknown.is_none());
                known
                    .filter_map(|standing| {
                        by_metric(standing.metric, standing.latest.last().map(|seen| seen.sigmas))
                    })
                    .collect()
            },
        ),
    ])
}

pub(crate) fn labels(cohort: &Cohort) -> Labels {
    let pairs: Vec<String> =
        cohort.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    vec![
        ("agent", cohort.agent.clone()),
        ("project", cohort.project.clone().unwrap_or_default()),
        ("labels", pairs.join(",")),
    ]
}
