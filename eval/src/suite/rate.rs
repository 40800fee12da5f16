//! Judges a run's pass rate: against the suite's history, or against a floor.

use std::collections::BTreeMap;

use driftgate_detectors::compare::{self, Arm, CaseChange};
use driftgate_model::finding::Verdict;
use driftgate_model::outcome::Outcome;
use driftgate_model::text;

use super::history::{History, MIN_RUNS};
use super::reason::Reason;
use super::run::SuiteRun;

/// The floor while a suite has no history and the user has set none.
const DEFAULT_FLOOR: f64 = 0.95;
/// The false-alarm rate of the pass-rate test: the chance that it fails a run of an unchanged agent.
const RISK: f64 = 0.03;
const DECLINES: usize = 3;
/// Rates closer than this are treated as equal, to allow for rounding error.
const EPSILON: f64 = 1e-9;
const MAX_NAMED: usize = 8;

/// The result of judging a run's pass rate.
pub(super) struct Judged {
    pub reasons: Vec<Reason>,
    /// The minimum pass rate that applied, or 0 if none did.
    pub floor: f64,
    /// Whether the run fails only the default floor, which no other arm has met either. Such a run
    /// still joins the history.
    pub starts_history: bool,
    pub by_case: Vec<CaseChange>,
    pub flaky: Vec<String>,
}

fn percent(rate: f64) -> String {
    format!("{}%", (1e3 * rate).round() / 10.0)
}

/// Judges the outcomes `now` of `run`, given the comparable outcomes `before` of its history.
pub(super) fn judge(
    run: &SuiteRun,
    history: &History,
    [before, now]: [&[Outcome]; 2],
    own_floor: Option<f64>,
) -> Judged {
    let [earlier, figures] = [before, now].map(|outcomes| Arm::of(outcomes, &[], None));
    let by_case = compare::by_case(&earlier, &figures);
    // The default floor does not apply to a changed suite, whose run is undecided, or to an
    // accepted run, which becomes the history.
    let lack = (own_floor.is_none() && !run.accepted && history.open_changes().is_none())
        .then(|| lack_of_history(history, &earlier, now))
        .flatten();
    let floor = own_floor.or(lack.as_ref().map(|_| DEFAULT_FLOOR)).unwrap_or(0.0);

    let mut reasons = Vec::new();
    if let Some(rate) = figures.rate.filter(|rate| *rate < floor - EPSILON) {
        let why = lack.as_deref().unwrap_or_default();
        let message =
            format!("The pass rate, {}, is below {}.{why}", percent(rate), percent(floor));
        reasons.push(Reason::new("pass-rate", Verdict::Degraded, message));
    }
    let has_fallen = compare::chance_of_fall(&earlier, &figures) < RISK;
    let is_met_elsewhere = history
        .earlier
        .iter()
        .any(|other| other.arm != run.arm && other.rate >= Some(DEFAULT_FLOOR));
    let starts_history = !reasons.is_empty() && lack.is_some() && !has_fallen && !is_met_elsewhere;
    if has_fallen {
        reasons.push(Reason::new("drift", Verdict::Degraded, fall(&by_case)));
    }
    if floor == 0.0
        && own_floor.is_none()
        && !history.earlier.is_empty()
        && history.earlier.iter().all(|it| it.starts_history)
    {
        let message = format!(
            "From here on, its history is the norm: {} below {} that nobody has accepted. If an earlier history was lost, see that the rate is as it was.",
            text::count(history.earlier.len(), "run"),
            percent(DEFAULT_FLOOR)
        );
        reasons.push(Reason::new("no-history", Verdict::Pass, message));
    }
    reasons.extend(trend(run, history, figures.rate));
    // If the rate has fallen, leave this run out, so that a task that has just broken is not called flaky.
    let flaky = flaky(history, before, if has_fallen { &[] } else { now });
    if !flaky.is_empty() {
        let names = text::list(flaky.iter().map(String::as_str), MAX_NAMED);
        let message = format!("Flaky, as they pass in some attempts and fail in others: {names}.");
        reasons.push(Reason::new("flaky", Verdict::Pass, message));
    }
    Judged { reasons, floor, starts_history, by_case, flaky }
}

/// Why the history cannot judge this run, if it cannot.
fn lack_of_history(history: &History, earlier: &Arm, now: &[Outcome]) -> Option<String> {
    if !history.is_long_enough() {
        return Some(format!(
            " That floor holds until the suite has a history of {MIN_RUNS} runs, or one run with --accept."
        ));
    }
    let failed = |outcome: &Outcome| Outcome { passed: Some(false), ..outcome.clone() };
    let total_failure = Arm::of(&now.iter().map(failed).collect::<Vec<_>>(), &[], None);
    (compare::chance_of_fall(earlier, &total_failure) >= RISK).then(|| {
        " That floor holds because the history has too few passes to show a fall; add tasks or repeats, or set `min_pass_rate`.".to_owned()
    })
}

/// Says how far the rate fell, on the tasks that the history has too.
fn fall(by_case: &[CaseChange]) -> String {
    let shared: Vec<(f64, f64)> =
        by_case.iter().filter_map(|it| it.base.zip(it.candidate)).collect();
    let mean = |pick: fn(&(f64, f64)) -> f64| {
        percent(shared.iter().map(pick).sum::<f64>() / shared.len() as f64)
    };
    let worse = by_case.iter().filter(|it| it.difference.is_some_and(|it| it < -EPSILON));
    format!(
        "The pass rate fell from {} to {} against earlier runs. Worse: {}.",
        mean(|rates| rates.0),
        mean(|rates| rates.1),
        text::list(worse.map(|it| &*it.case), MAX_NAMED)
    )
}

fn trend(run: &SuiteRun, history: &History, rate: Option<f64>) -> Option<Reason> {
    let own = history.past.iter().filter(|other| other.arm == run.arm);
    let rates: Vec<f64> = own.filter_map(|other| other.rate).chain([rate?]).collect();
    let last = rates.last_chunk::<{ DECLINES + 1 }>()?;
    let message = format!(
        "The pass rate has declined in three runs in a row: {}.",
        last.map(percent).join(", ")
    );
    last.is_sorted_by(|a, b| *a > b + EPSILON).then(|| Reason::new("trend", Verdict::Pass, message))
}

/// The tasks that both passed and failed within one run, or whose result flipped more than once
/// across runs. Those nearest a 50% pass rate come first.
fn flaky(history: &History, before: &[Outcome], now: &[Outcome]) -> Vec<String> {
    let of_run = |run: &&SuiteRun| before.iter().filter(|it| run.has(it)).collect::<Vec<_>>();
    let runs = history.earlier.iter().map(of_run).chain([now.iter().collect()]);
    let mut tasks = BTreeMap::<&String, Vec<(usize, bool)>>::new();
    for (number, outcomes) in runs.enumerate() {
        for outcome in outcomes {
            tasks.entry(&outcome.case).or_default().extend(outcome.passed.map(|it| (number, it)));
        }
    }
    tasks.retain(|_, results| {
        let flips: Vec<_> = results.windows(2).filter(|pair| pair[0].1 != pair[1].1).collect();
        flips.len() > 1 || flips.iter().any(|pair| pair[0].0 == pair[1].0)
    });
    let mut tasks = Vec::from_iter(tasks);
    tasks.sort_by_key(|(_, results)| {
        let passes = results.iter().filter(|(_, passed)| *passed).count();
        1000 * passes.abs_diff(results.len() - passes) / results.len()
    });
    tasks.into_iter().map(|(name, _)| name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::super::reason::worst;
    use super::*;

    /// A suite's runs and outcomes, with each run judged and kept as `suite run` would.
    #[derive(Default, Clone)]
    struct Nights(Vec<SuiteRun>, Vec<Outcome>);

    impl Nights {
        /// Runs each task twice, with its chance of passing, and says whether the run failed.
        fn fails(&mut self, rng: &mut ChaCha8Rng, chances: &[f64]) -> bool {
            let mut run = SuiteRun { id: self.0.len().to_string(), ..SuiteRun::default() };
            let attempts =
                (1..=2).flat_map(|repeat| (0..chances.len()).map(move |it| (repeat, it)));
            let attempt = |(repeat, task): (usize, usize)| Outcome {
                repeat: run.repeat(repeat),
                case: task.to_string(),
                passed: Some(rng.random_bool(chances[task])),
                ..Outcome::default()
            };
            let now: Vec<Outcome> = attempts.map(attempt).collect();
            let history = History::of(&run, &self.0, None);
            self.1 = history.comparable(std::mem::take(&mut self.1));
            let judged = judge(&run, &history, [&self.1, &now], None);
            run.verdict = Some(worst(&judged.reasons));
            run.starts_history = judged.starts_history;
            run.rate = Arm::of(&now, &[], None).rate;
            self.0.push(run);
            self.1.extend(now);
            worst(&judged.reasons) == Verdict::Degraded
        }
    }

    /// Two suites of thirty tasks with this mean pass rate: one of equally hard tasks, and one in
    /// which only ten ever fail.
    fn suites(rate: f64) -> [Vec<f64>; 2] {
        [vec![rate; 30], [vec![1.0; 20], vec![3.0 * rate - 2.0; 10]].concat()]
    }

    #[test]
    fn an_unchanged_agent_seldom_fails_and_a_fall_of_25_points_is_caught() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for (rate, chances) in
            [0.7, 0.9, 0.98].into_iter().flat_map(|it| suites(it).map(|all| (it, all)))
        {
            let fallen: Vec<f64> = chances.iter().map(|it| it * (rate - 0.25) / rate).collect();
            let (mut false_alarms, mut caught) = (0, 0);
            for _ in 0..100 {
                let mut nights = Nights::default();
                while !History::of(&SuiteRun::default(), &nights.0, None).is_long_enough() {
                    nights.fails(rng, &chances);
                    assert!(nights.0.len() < 12, "no history at {rate}");
                }
                caught += usize::from(nights.clone().fails(rng, &fallen));
                false_alarms += (0..10).filter(|_| nights.fails(rng, &chances)).count();
            }
            assert!(false_alarms <= 50 && caught >= 80, "at {rate}: {false_alarms}, {caught}");
        }
    }

    #[test]
    fn a_history_that_could_show_no_fall_never_lifts_the_floor() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let mut nights = Nights::default();
        assert!((0..15).all(|_| nights.fails(rng, &[0.0; 30])));
    }
}
