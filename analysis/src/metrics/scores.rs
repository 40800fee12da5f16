//! Scores that evaluators give. Each name is a metric of its own, `score.NAME`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use driftgate_model::finding::Direction;
use driftgate_model::{Measure, Reading};

use super::{Metric, Shape, Unit};
use crate::trajectory::Trajectory;

const PREFIX: &str = "score.";
const MAX_NAME_BYTES: usize = 200;
const MAX_PER_SESSION: usize = 32;
/// How many scores a list of all metrics holds.
pub(super) const MAX_LISTED: usize = 64;
/// How many score metrics a process may define. Each is leaked, as a [`Metric`] is `'static`; this many take under 2
/// MiB.
const MAX_DEFINED: usize = 4096;

/// Counts the scores dropped for passing `MAX_PER_SESSION` or `MAX_NAME_BYTES`. A session with none lacks this metric.
pub(super) static LEFT_OUT: Metric = Metric {
    name: "scores_left_out",
    summary: "Scores that count in no metric",
    explanation: "A session has metrics for the first 32 names of scores that it is given, each of up to 200 bytes. This counts its other scores.",
    ..Metric::TOTAL
};

/// Whether this is the name of a score's metric.
pub(super) fn is_score(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(fits)
}

fn fits(own_name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&own_name.len())
}

/// The mean of each score in a session, and how many scores are past the limits, if any are.
pub(crate) fn readings(trajectory: &Trajectory) -> impl Iterator<Item = (String, Reading)> {
    let mut sums: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    let mut left_out = 0.0;
    for score in &trajectory.scores {
        let has_room = sums.len() < MAX_PER_SESSION || sums.contains_key(&*score.name);
        if !has_room || !fits(&score.name) {
            left_out += 1.0;
            continue;
        }
        let (sum, count) = sums.entry(&score.name).or_default();
        *sum += score.value;
        *count += 1.0;
    }
    sums.into_iter()
        .map(|(name, (sum, count))| (format!("{PREFIX}{name}"), Ok(Measure::ratio(sum, count))))
        .chain((left_out > 0.0).then(|| (LEFT_OUT.name.to_owned(), Ok(Measure::total(left_out)))))
}

/// The metric of a score's name. `None` once [`MAX_DEFINED`] other names have been asked for.
pub(super) fn named(name: &str) -> Option<&'static Metric> {
    static DEFINED: Mutex<BTreeMap<&str, &Metric>> = Mutex::new(BTreeMap::new());
    let mut defined = DEFINED.lock().ok()?;
    if !defined.contains_key(name) && defined.len() < MAX_DEFINED {
        let name: &'static str = name.to_owned().leak();
        let metric = Metric {
            name,
            summary: "The mean of an evaluator's scores of that name",
            explanation: "It comes from the OTLP event gen_ai.evaluation.result. A label such as pass or fail counts as 1 or 0.",
            unit: Unit::Ratio,
            shape: Shape::Mean,
            bad: Direction::Fall,
            per: "scores",
            ..Metric::TOTAL
        };
        defined.insert(name, Box::leak(Box::new(metric)));
    }
    defined.get(name).copied()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use driftgate_model::fact::Score;

    use super::*;
    use crate::metrics::{ALL, unlisted_scores, with_scores};

    #[test]
    fn a_session_keeps_its_first_scores_and_counts_the_rest() {
        let names = ["x".repeat(201), "quality".to_owned()].into_iter();
        let names = names.chain((0..4500).map(|at| format!("case{at}"))).chain(["quality".into()]);
        let scores = names.map(|name| Score { name, value: 1.0, response: None }).collect();
        let readings = BTreeMap::from_iter(readings(&Trajectory { scores, ..Default::default() }));
        assert_eq!(readings.len(), 33);
        assert_eq!(readings["score.quality"], Ok(Measure::ratio(2.0, 2.0)));
        assert_eq!(readings["scores_left_out"], Ok(Measure::total(4470.0)));
    }

    #[test]
    fn a_list_of_all_metrics_has_the_first_scores_by_name() {
        let names: Vec<String> = (0..4500).map(|at| format!("score.{at:04}")).collect();
        let names: BTreeSet<&str> =
            names.iter().map(String::as_str).chain(["reads", "scores_left_out"]).collect();
        let message = unlisted_scores(&names).unwrap();
        assert!(message.starts_with("only the first 64 scores"), "{message}");
        let listed: Vec<&str> = with_scores(names)[ALL.len()..].iter().map(|it| it.name).collect();
        assert_eq!((listed.len(), &listed[63..]), (65, &["score.0063", "scores_left_out"][..]));
        assert!(crate::metrics::named("score.4499").is_ok());
    }
}
