//! Measures the detectors on a cohort's own sessions.
//!
//! Shuffling the sessions keeps their spread and removes any drift, so every alarm on a shuffle is
//! false. [`RealOrder`] reports on the sessions in the order in which they ran.

mod decline;
mod real_order;

use driftgate_analysis::metrics::{Scale, Shape};
use driftgate_model::finding::{Cohort, Direction, Severity};
use driftgate_model::{Session, Time, float};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::decline::Decline;
pub use self::real_order::RealOrder;
use crate::baseline::{self, SETTLED_SESSIONS};
use crate::metric_key::{self, MetricKey};
use crate::monitor::Monitor;
use crate::rules::Rules;
use crate::settings::Settings;
use crate::stats;
use crate::watch::{Point, Watch};

/// How many sessions at the end of each shuffle get the simulated decline.
const DECLINE_SESSIONS: usize = 10;
/// A change counts as visible if it is caught this often by the tenth session.
const MIN_CATCH_RATE: f64 = 0.8;
/// How many shuffles are used at each step of the search for the smallest visible change.
const SHUFFLES_PER_STEP: usize = 50;
/// The most sessions in one shuffle.
const MAX_SHUFFLE_SESSIONS: usize = 120;

/// What a backtest is to try.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BacktestPlan")]
pub struct Plan {
    /// The seed of the shuffles. The same seed gives the same result.
    pub seed: u64,
    /// How many times to shuffle the sessions.
    pub shuffles: usize,
    /// The declines to simulate, all together.
    #[serde(with = "decline::exact")]
    #[schemars(with = "Vec<decline::Exact>")]
    pub declines: Vec<Decline>,
    /// The rate of false alarms, per 1,000 sessions, to suggest settings for.
    #[serde(with = "float::exact")]
    #[schemars(with = "float::Exact")]
    pub wanted: f64,
}

/// How the detectors do on a cohort's shuffled sessions.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    /// How often they block on healthy sessions.
    pub false_alarms: FalseAlarms,
    /// The declines that were simulated.
    pub declines: Vec<Decline>,
    /// How often they catch those declines.
    pub caught: Caught,
    /// The spread of each watched metric, and the least change in it that is caught.
    pub metrics: Vec<Spread>,
    /// The most sensitive thresholds that are quiet enough. It is absent if none that was tried is.
    pub suggestion: Option<Suggestion>,
}

/// How often the detectors block on healthy sessions.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct FalseAlarms {
    /// False alarms per 1,000 judged sessions.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub per_1000: f64,
    /// The number of false alarms.
    pub count: usize,
    /// The number of sessions judged, over all shuffles.
    pub sessions: usize,
}

/// The share of shuffles, from 0 to 1, in which a simulated decline is caught.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Caught {
    /// The share caught by the third declined session.
    pub by_third: f64,
    /// The share caught by the tenth declined session.
    pub by_tenth: f64,
    /// The lower end of the 95% interval of `by_third`. It allows for the number of shuffles, but
    /// not for the history being itself a sample.
    pub lower95: f64,
    /// The upper end of that interval.
    pub upper95: f64,
}

/// How much one metric varies between healthy sessions.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MetricSpread")]
pub struct Spread {
    /// The metric's name.
    #[serde(deserialize_with = "metric_key::one")]
    pub metric: MetricKey,
    /// How many sessions give a value.
    pub sessions: usize,
    /// The typical value.
    pub usual: f64,
    /// The 5th percentile.
    pub low: f64,
    /// The 95th percentile.
    pub high: f64,
    /// The typical value after the smallest change in this metric alone that is caught 8 times in
    /// 10. It is absent if no change is.
    pub visible: Option<f64>,
}

/// Thresholds that keep false alarms to the wanted rate, and how they do.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    /// The rate of false alarms that was asked for.
    #[serde(deserialize_with = "float::null_as_nan")]
    pub wanted_per_1000: f64,
    /// The value for `sigma.threshold`.
    pub sigma_threshold: f64,
    /// The value for `joint.threshold`, unless that detector is off.
    pub joint_threshold: Option<f64>,
    /// The value for `switch.threshold`, unless that detector is off.
    pub switch_threshold: Option<f64>,
    /// The value for `trouble.threshold`, unless that detector is off.
    pub trouble_threshold: Option<f64>,
    /// The value for `shift.threshold`, unless that detector is off.
    pub shift_threshold: Option<f64>,
    /// The false alarms under these thresholds.
    pub false_alarms: FalseAlarms,
    /// How often the declines are caught under these thresholds.
    pub caught: Caught,
}

/// How many healthy sessions a backtest needs.
pub fn least_sessions(settings: &Settings) -> usize {
    settings.baseline.least().max(SETTLED_SESSIONS) + DECLINE_SESSIONS
}

/// Runs a backtest on healthy sessions, of which there must be at least [`least_sessions`].
pub fn backtest(
    cohort: &Cohort,
    sessions: &[&Session],
    settings: &Settings,
    plan: &Plan,
) -> Backtest {
    let mut rng = ChaCha8Rng::seed_from_u64(plan.seed);
    // Times are removed, as sessions that ran close together are no longer neighbours once shuffled.
    let mut pool: Vec<Session> = sessions
        .iter()
        .map(|session| Session {
            started_at: Time::UNKNOWN,
            ended_at: Time::UNKNOWN,
            ..(*session).clone()
        })
        .collect();
    for session in &mut pool {
        session.labels.retain(|key, _| ["task", "user", "mode"].contains(&key.as_str()));
    }
    let shuffle = |_| {
        let mut order: Vec<&Session> = pool.iter().collect();
        order.partial_shuffle(&mut rng, MAX_SHUFFLE_SESSIONS).0.to_vec()
    };
    let shuffles: Vec<Vec<&Session>> = (0..plan.shuffles).map(shuffle).collect();
    let trial = |settings| Trial::new(cohort, &shuffles, settings, plan.seed);

    let current = trial(settings);
    let spread = |watch: &Watch| spread(watch, sessions, &current);
    let suggest = |factor: f64| {
        let settings = settings.scaled(factor);
        let trial = Trial::new(cohort, &shuffles, &settings, plan.seed);
        (trial.false_alarms.per_1000 <= plan.wanted).then(|| Suggestion {
            wanted_per_1000: plan.wanted,
            sigma_threshold: settings.sigma.threshold.0,
            joint_threshold: settings.joint_threshold(),
            switch_threshold: settings.switch_threshold(),
            trouble_threshold: settings.trouble_threshold(),
            shift_threshold: settings.shift_threshold(),
            false_alarms: trial.false_alarms,
            caught: trial.caught(&plan.declines, plan.shuffles),
        })
    };
    // Try scaling the thresholds by each factor in turn. Factors up to 1 are skipped if false
    // alarms are already too many.
    let loosest = if current.false_alarms.per_1000 <= plan.wanted { 0.7 } else { 1.1 };
    let factors = [0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0]
        .into_iter()
        .filter(|factor| *factor >= loosest);
    Backtest {
        false_alarms: current.false_alarms,
        declines: plan.declines.clone(),
        caught: current.caught(&plan.declines, plan.shuffles),
        metrics: current.rules.watched().filter_map(spread).collect(),
        suggestion: factors.into_iter().find_map(suggest),
    }
}

/// The result of running the detectors over the shuffles with one set of settings.
struct Trial<'a> {
    rules: Rules<'a>,
    seed: u64,
    false_alarms: FalseAlarms,
    /// For each shuffle that was not blocked just before its last `DECLINE_SESSIONS` sessions: the
    /// monitor at that point, and those sessions.
    quiet: Vec<(Monitor, &'a [&'a Session])>,
}

impl<'a> Trial<'a> {
    fn new(
        cohort: &Cohort,
        shuffles: &'a [Vec<&'a Session>],
        settings: &'a Settings,
        seed: u64,
    ) -> Self {
        let rules = Rules::new(settings);
        let mut quiet = Vec::new();
        let mut count = 0;
        let mut sessions = 0;
        for shuffle in shuffles {
            let mut monitor = Monitor::new(cohort.clone(), &rules);
            for (at, session) in shuffle.iter().enumerate() {
                let was_blocked = monitor.is_blocked();
                if at + DECLINE_SESSIONS == shuffle.len() && !was_blocked {
                    quiet.push((monitor.clone(), &shuffle[at..]));
                }
                monitor.push(session, &rules);
                count += usize::from(monitor.is_blocked() && !was_blocked);
                sessions += usize::from(at >= settings.baseline.least());
            }
        }
        Self {
            rules,
            seed,
            quiet,
            false_alarms: FalseAlarms {
                per_1000: 1000.0 * count as f64 / sessions as f64,
                count,
                sessions,
            },
        }
    }

    fn caught(&self, declines: &[Decline], most: usize) -> Caught {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let caught_at = |(monitor, sessions): &(Monitor, &[&Session])| {
            let mut monitor = monitor.clone();
            sessions.iter().position(|session| {
                monitor.push(&decline::harm(session, declines, &mut rng), &self.rules);
                monitor.is_blocked()
            })
        };
        let places: Vec<Option<usize>> = self.quiet.iter().take(most).map(caught_at).collect();
        let by = |limit| places.iter().flatten().filter(|place| **place < limit).count();
        let share = |count| count as f64 / places.len().max(1) as f64;
        let (lower95, upper95) = stats::proportion_interval(by(3), places.len());
        Caught { by_third: share(by(3)), by_tenth: share(by(DECLINE_SESSIONS)), lower95, upper95 }
    }
}

fn spread(watch: &Watch, sessions: &[&Session], trial: &Trial<'_>) -> Option<Spread> {
    let mut own: Vec<Point> =
        sessions.iter().filter_map(|session| Some(watch.point(0, session)?.0)).collect();
    if own.is_empty() {
        return None;
    }
    own.sort_by(|a, b| a.value.total_cmp(&b.value));
    let usual = baseline::centre(&own, watch);
    let tail = own.len() / 20;

    // `harm` runs from 0 (no change) to 1 (twentyfold for a size, or 100% bad for a rate).
    let falls = watch.direction == Direction::Fall
        || (watch.direction == Direction::Both && watch.metric.bad == Direction::Fall);
    let decline = |harm: f64| match (watch.metric.scale(), watch.metric.shape) {
        (Scale::Log, _) => {
            Decline::times(watch.metric, 20_f64.powf(if falls { -harm } else { harm }))
        }
        (_, Shape::Mean) => {
            Decline::times(watch.metric, if falls { 1.0 - harm } else { 1.0 + harm })
        }
        _ if falls => Decline::times(watch.metric, 1.0 - harm),
        _ => Decline::plus(watch.metric, harm),
    };
    let is_visible =
        |harm| trial.caught(&[decline(harm)], SHUFFLES_PER_STEP).by_tenth >= MIN_CATCH_RATE;
    let visible = (watch.severity == Severity::Block && is_visible(1.0)).then(|| {
        let (mut low, mut high) = (0.0_f64, 1.0);
        for _ in 0..7 {
            let middle = low.midpoint(high);
            if is_visible(middle) {
                high = middle;
            } else {
                low = middle;
            }
        }
        decline(high).applied_to(usual)
    });
    Some(Spread {
        metric: watch.metric.name,
        sessions: own.len(),
        usual,
        low: own[tail].value,
        high: own[own.len() - 1 - tail].value,
        visible,
    })
}
