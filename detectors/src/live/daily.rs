//! The optional limits on what all of a person's or a project's sessions may cost in a day.

use std::time::Duration;

use driftgate_analysis::metrics::Unit;
use driftgate_model::Time;
use driftgate_model::gate::Reason;
use serde::{Deserialize, Serialize};

use super::budget::{EPSILON, WARNING_SHARE};
use super::objection::Objection;
use super::settings::BudgetSettings;

/// How long a run may go without looking up what other runs have spent.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);
/// The share of a budget that a run may spend before it must look up the day's total again.
const REFRESH_SHARE: f64 = 0.05;

/// Each daily budget's rule name, its key under `[gate.budget]`, and a summary of when it halts a run.
pub static DAILY_BUDGETS: [(&str, &str, &str); 2] = [
    (
        "daily-budget",
        "daily_cost_usd",
        "A person's sessions have cost more today than their budget",
    ),
    (
        "project-daily-budget",
        "project_daily_cost_usd",
        "A project's sessions have cost more today than their budget",
    ),
];

/// What has been spent today, including by the run that is being judged.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Today {
    /// The next midnight.
    pub ends_at: Time,
    /// What the run's user has spent, in US dollars.
    pub person_usd: f64,
    /// What has been spent in the run's project, in US dollars.
    pub project_usd: f64,
}

/// One run's view of the day's spend. Between lookups in the store, it adds only its own cost to the last total.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct DailyBudgets {
    today: Today,
    checked_at: Time,
    /// What the run itself had cost at `checked_at`.
    own_usd: f64,
    /// Each budget's stage, in the order of [`DAILY_BUDGETS`].
    stages: [Stage; 2],
}

/// Whether a daily budget has warned this run today, or has been waived for it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    #[default]
    Quiet,
    Warned,
    /// A person has resumed the run after this budget halted it.
    Waived,
}

impl DailyBudgets {
    /// Whether the day's spend must be looked up, now that the run has cost up to `own_usd`.
    pub fn is_due(&self, own_usd: f64, settings: &BudgetSettings, now: Time) -> bool {
        if self.is_new_day(now) {
            return settings.has_daily_limit();
        }
        let further = own_usd - self.own_usd;
        let is_old = now.since(self.checked_at) >= REFRESH_INTERVAL;
        self.in_force(settings).any(|(at, used, limit)| {
            let share = if self.stages[at] == Stage::Warned { 1.0 } else { WARNING_SHARE };
            is_old || further >= REFRESH_SHARE * limit || used + further + EPSILON >= share * limit
        })
    }

    /// Warns once a day for a budget that is nearly used, and halts for one that is exceeded. The halt
    /// needs no warning before it, as other runs may have spent the money.
    pub fn judge(
        &mut self,
        today: Today,
        own_usd: f64,
        settings: &BudgetSettings,
        now: Time,
    ) -> Vec<Objection> {
        let stages = if self.is_new_day(now) { Default::default() } else { self.stages };
        *self = Self { today, checked_at: now, own_usd, stages };
        let mut objections = Vec::new();
        for (at, used, limit) in Vec::from_iter(self.in_force(settings)) {
            let (rule, ..) = DAILY_BUDGETS[at];
            let whose = ["This person's", "This project's"][at];
            let what = format!(
                "{whose} sessions have cost {} today, and the daily budget is {}.",
                Unit::Usd.format(used),
                Unit::Usd.format(limit)
            );
            if used > limit + EPSILON {
                let message = format!("{what} The halt ends at midnight.");
                objections.push(Objection { reason: Reason::new(rule, message), halts: true });
            } else if used + EPSILON >= WARNING_SHARE * limit && self.stages[at] == Stage::Quiet {
                let message = format!("{what} Past that the run will be halted.");
                objections.push(Objection { reason: Reason::new(rule, message), halts: false });
                self.stages[at] = Stage::Warned;
            }
        }
        objections
    }

    /// Whether a halt has expired: all its `reasons` are daily budgets, and midnight has passed.
    pub fn has_expired(&self, reasons: &[Reason], now: Time) -> bool {
        let is_daily =
            |reason: &Reason| DAILY_BUDGETS.iter().any(|(rule, ..)| *rule == reason.rule);
        self.is_new_day(now) && !reasons.is_empty() && reasons.iter().all(is_daily)
    }

    /// Lifts a halt, by waiving until midnight each daily budget that is named in its `reasons`.
    pub fn resume(&mut self, reasons: &[Reason]) {
        for ((rule, ..), stage) in DAILY_BUDGETS.iter().zip(&mut self.stages) {
            if reasons.iter().any(|reason| reason.rule == *rule) {
                *stage = Stage::Waived;
            }
        }
        // After a resume, the run's own cost is counted from zero again.
        self.own_usd = 0.0;
    }

    fn is_new_day(&self, now: Time) -> bool {
        now >= self.today.ends_at
    }

    /// For each budget that is set and not waived: its index in `DAILY_BUDGETS`, the amount used, and its limit.
    fn in_force(&self, settings: &BudgetSettings) -> impl Iterator<Item = (usize, f64, f64)> {
        let used = [self.today.person_usd, self.today.project_usd];
        let limits = settings.daily_limits().into_iter().enumerate();
        limits
            .filter(|(at, _)| self.stages[*at] != Stage::Waived)
            .filter_map(move |(at, limit)| Some((at, used[at], limit?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIDNIGHT: Time = Time(86_400_000);

    fn settings() -> BudgetSettings {
        serde_json::from_str(r#"{"daily_cost_usd": 10}"#).unwrap()
    }

    /// Whether each objection halts.
    fn judge(daily: &mut DailyBudgets, person_usd: f64, now: Time) -> Vec<bool> {
        let ends_at = if now < MIDNIGHT { MIDNIGHT } else { Time(2 * MIDNIGHT.0) };
        let today = Today { ends_at, person_usd, project_usd: 0.0 };
        daily.judge(today, 1.0, &settings(), now).iter().map(|it| it.halts).collect()
    }

    #[test]
    fn the_store_is_asked_only_now_and_then_or_near_a_limit() {
        let mut daily = DailyBudgets::default();
        assert!(!daily.is_due(0.0, &BudgetSettings::default(), Time(1)));
        assert!(daily.is_due(0.0, &settings(), Time(1)));
        assert_eq!(judge(&mut daily, 5.0, Time(1)), [false; 0]);
        assert!(!daily.is_due(1.4, &settings(), Time(29_000)));
        assert!(daily.is_due(1.5, &settings(), Time(2)));
        assert!(daily.is_due(1.0, &settings(), Time(31_000)));
        assert_eq!(judge(&mut daily, 7.9, Time(2)), [false; 0]);
        assert!(daily.is_due(1.1, &settings(), Time(3)));
        daily.resume(&[]);
        assert!(daily.is_due(0.1, &settings(), Time(3)));
        assert_eq!(judge(&mut daily, 28.0, Time(3)), [true]);
    }

    #[test]
    fn a_halt_and_a_waiver_end_with_their_day() {
        let mut daily = DailyBudgets::default();
        assert_eq!(judge(&mut daily, 8.0, Time(1)), [false]);
        assert_eq!(judge(&mut daily, 10.0, Time(2)), [false; 0]);
        assert_eq!(judge(&mut daily, 10.1, Time(3)), [true]);
        let halted = [Reason::new("daily-budget", ""), Reason::new("cycle", "")];
        assert!(!daily.has_expired(&halted[..1], Time(4)));
        assert!(daily.has_expired(&halted[..1], MIDNIGHT));
        assert!(!daily.has_expired(&halted, MIDNIGHT));

        daily.resume(&[Reason::new("project-daily-budget", "")]);
        assert!(daily.is_due(1.0, &settings(), Time(5)));
        daily.resume(&halted);
        assert!(!daily.is_due(99.0, &settings(), Time(99_000)));
        assert!(daily.is_due(0.0, &settings(), MIDNIGHT));
        assert_eq!(judge(&mut daily, 8.0, MIDNIGHT), [false]);
    }
}
