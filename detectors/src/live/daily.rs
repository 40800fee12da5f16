//! The optional limits on what all of a person's or a project's sessions may cost in a day.

use std::time::Duration;

use driftgate_analysis::metrics::Unit;
use driftgate_model::Time;
use driftgate_model::gate::Reason;
use serde::{Deserialize, Serialize};

use super::budget::{EPSILON, WARNING_SHARE};
use super::objection::Objection;
use super::settings::BudgetSettings;

/// How long a run may go without learning what other runs have spent.
const REFRESH_INTERVAL: Duration = Duration::from_secs(30);

/// Each daily budget's rule, its key under `[gate.budget]`, and what it halts.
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

/// What has been spent today, with the run that asks included.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Today {
    /// The next midnight.
    pub ends_at: Time,
    /// By the run's person, in US dollars.
    pub person_usd: f64,
    /// In the run's project, in US dollars.
    pub project_usd: f64,
}

/// What one run knows of the day's spend. Between two looks at the store, it adds only its own.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct DailyBudgets {
    today: Today,
    checked_at: Time,
    /// What the run itself had cost at `checked_at`.
    own_usd: f64,
    /// In the order of [`DAILY_BUDGETS`].
    has_warned: [bool; 2],
    /// A person has resumed the run after a daily budget halted it.
    is_waived: bool,
}

impl DailyBudgets {
    /// Whether the day's spend must be looked up, now that the run has cost up to `own_usd`.
    pub fn is_due(&self, own_usd: f64, settings: &BudgetSettings, now: Time) -> bool {
        if !settings.has_daily_limit() {
            return false;
        }
        if self.is_new_day(now) {
            return true;
        }
        let further = own_usd - self.own_usd;
        let may_object = |(used, limit, has_warned): (f64, Option<f64>, bool)| {
            let share = if has_warned { 1.0 } else { WARNING_SHARE };
            limit.is_some_and(|limit| used + further + EPSILON >= share * limit)
        };
        let is_old = now.since(self.checked_at) >= REFRESH_INTERVAL;
        !self.is_waived && (is_old || self.lines(settings).into_iter().any(may_object))
    }

    /// Warns once a day for a budget that is nearly used, and after that halts if it is exceeded. A
    /// run that begins its day over a budget is halted at once, or each new run could spend more.
    pub fn judge(
        &mut self,
        today: Today,
        own_usd: f64,
        settings: &BudgetSettings,
        now: Time,
    ) -> Vec<Objection> {
        let is_first = self.is_new_day(now);
        let has_warned = if is_first { [false; 2] } else { self.has_warned };
        *self = Self { today, checked_at: now, own_usd, has_warned, is_waived: false };
        let mut objections = Vec::new();
        for (at, (used, limit, has_warned)) in self.lines(settings).into_iter().enumerate() {
            let Some(limit) = limit.filter(|limit| used + EPSILON >= WARNING_SHARE * limit) else {
                continue;
            };
            let (rule, ..) = DAILY_BUDGETS[at];
            let whose = ["This person's", "This project's"][at];
            let what = format!(
                "{whose} sessions have cost {} today, and the daily budget is {}.",
                Unit::Usd.format(used),
                Unit::Usd.format(limit)
            );
            if used > limit + EPSILON && (has_warned || is_first) {
                let message = format!("{what} The halt ends at midnight.");
                objections.push(Objection { reason: Reason::new(rule, message), halts: true });
            } else if !has_warned {
                let message = format!("{what} Past that the run will be halted.");
                objections.push(Objection { reason: Reason::new(rule, message), halts: false });
                self.has_warned[at] = true;
            }
        }
        objections
    }

    /// Whether these reasons for a halt are all of daily budgets, and their day is over.
    pub fn has_expired(&self, reasons: &[Reason], now: Time) -> bool {
        self.is_new_day(now) && !reasons.is_empty() && reasons.iter().all(is_daily)
    }

    /// Lets the run go on until midnight, if a daily budget was among the reasons for its halt.
    pub fn resume(&mut self, reasons: &[Reason]) {
        self.is_waived |= reasons.iter().any(is_daily);
    }

    fn is_new_day(&self, now: Time) -> bool {
        now >= self.today.ends_at
    }

    /// For each budget: what is used, its limit, and whether it has warned.
    fn lines(&self, settings: &BudgetSettings) -> [(f64, Option<f64>, bool); 2] {
        let [person, project] = settings.daily_limits();
        [
            (self.today.person_usd, person, self.has_warned[0]),
            (self.today.project_usd, project, self.has_warned[1]),
        ]
    }
}

fn is_daily(reason: &Reason) -> bool {
    DAILY_BUDGETS.iter().any(|(rule, ..)| *rule == reason.rule)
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
        assert!(!daily.is_due(3.9, &settings(), Time(29_000)));
        assert!(daily.is_due(4.0, &settings(), Time(2)));
        assert!(daily.is_due(1.0, &settings(), Time(31_000)));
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

        daily.resume(&halted[1..]);
        assert!(daily.is_due(1.0, &settings(), Time(5)));
        daily.resume(&halted);
        assert!(!daily.is_due(99.0, &settings(), Time(99_000)));
        assert!(daily.is_due(0.0, &settings(), MIDNIGHT));
        assert_eq!(judge(&mut daily, 8.0, MIDNIGHT), [false]);
    }
}
