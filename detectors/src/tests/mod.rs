//! Made-up histories, in which the right answer is known.

mod changes;
mod detectors;
mod likeness;
mod rubric;
mod sigma;
mod switch;
mod terms;
mod trouble;
mod wire;

use std::collections::BTreeMap;

use driftgate_model::finding::Finding;
use driftgate_model::{Measure, Readings, Session, SessionKey, Time};

use crate::{
    DetectorSettings, History, Judgement, MetricName, MetricSettings, Rules, Settings,
    SigmaSettings, Terms,
};

type Values = Vec<(&'static str, Measure)>;

fn settings(config: &str) -> Settings {
    #[derive(serde::Deserialize, Default)]
    #[serde(default)]
    struct Config {
        sigma: SigmaSettings,
        joint: DetectorSettings,
        switch: DetectorSettings,
        trouble: DetectorSettings,
        shift: DetectorSettings,
        trend: DetectorSettings,
        metrics: BTreeMap<MetricName, MetricSettings>,
    }
    let Config { sigma, joint, switch, trouble, shift, trend, metrics } =
        toml::from_str(config).unwrap();
    Settings { sigma, joint, switch, trouble, shift, trend, metrics, ..Settings::default() }
}

/// Builds sessions from (count, values) stretches. Each has 50 calls, and its index as its id and start time.
fn sessions(stretches: &[(usize, Values)]) -> Vec<Session> {
    let each = stretches.iter().flat_map(|(count, values)| std::iter::repeat_n(values, *count));
    let session = |(index, values): (usize, &Values)| {
        let readings = values.iter().cloned().chain([("tool_calls", Measure::total(50.0))]);
        Session {
            key: SessionKey::new("pi", index.to_string()),
            started_at: Time(index as i64),
            ended_at: Time(index.max(1) as i64),
            finished: true,
            readings: Readings(
                readings.map(|(name, measure)| (name.to_owned(), Ok(measure))).collect(),
            ),
            ..Session::default()
        }
    };
    each.enumerate().map(session).collect()
}

/// Spaces the sessions a day apart, so that no two count as one sitting.
fn a_day_apart(mut sessions: Vec<Session>) -> Vec<Session> {
    for (day, session) in (1..).zip(&mut sessions) {
        session.started_at = Time(day * 86_400_000);
        session.ended_at = session.started_at;
    }
    sessions
}

/// `healthy` sessions whose z-scores have a mean of 0 and a deviation near 1, then one for each z-score in `then`.
fn scored(healthy: usize, then: &[f64], values: impl Fn(usize, f64) -> Values) -> Vec<Session> {
    let scores = (0..healthy).map(|at| noise(at, 0)).chain(then.iter().copied());
    sessions(&scores.enumerate().map(|(at, z)| (1, values(at, z))).collect::<Vec<_>>())
}

/// Deterministic noise for the session `at`. Different values of `stream` give nearly uncorrelated sequences.
fn noise(at: usize, stream: usize) -> f64 {
    [0.0, 1.4, -0.7, 0.7, -1.4][(at + stream * (at / 5)) % 5]
}

/// A cost per call that is `z` times 0.3 above the usual one on the log scale.
fn per_call(z: f64) -> Values {
    ratio("cost_per_call", 5.0 * (0.3 * z).exp(), 50.0)
}

fn ratio(metric: &'static str, amount: f64, per: f64) -> Values {
    vec![(metric, Measure::ratio(amount, per))]
}

fn judge(sessions: &[Session], settings: &Settings) -> Judgement {
    judge_on(sessions, settings, &Terms::default())
}

fn judge_on(sessions: &[Session], settings: &Settings, terms: &Terms) -> Judgement {
    let (rules, all) = (Rules::new(settings), sessions.iter().collect::<Vec<_>>());
    let cohort = settings.cohort.cohort_of(all[0]);
    let outline = crate::Outline::of(&all, &rules, terms.pin(&cohort), Time(0));
    let mut history = History::begin(cohort, &outline, &[], &rules, terms);
    history.extend(&all, &rules, terms, Time(0));
    history.judgement(&rules, terms)
}

/// The first, flagged and last session of each finding, and its state.
fn spans(findings: &[Finding]) -> Vec<String> {
    let span = |f: &Finding| {
        format!(
            "{} {} {} {}",
            f.sessions[0],
            f.flagged_session,
            f.sessions.last().unwrap(),
            f.state
        )
    };
    findings.iter().map(span).collect()
}

/// At the default settings, each finding's detector, severity and state.
fn found(sessions: &[Session]) -> Vec<String> {
    let findings = judge(sessions, &Settings::default()).findings;
    findings.iter().map(|f| format!("{} {} {}", f.detector, f.severity, f.state)).collect()
}
