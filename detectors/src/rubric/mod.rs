//! Rubrics: the fingerprints of the built-in rules as they are configured.
//!
//! A finding's id is made from its rubric, and rulings are stored under that id. The text that is
//! hashed here is therefore a stored format. Every name in it is spelled out, so that renaming a
//! type or a field changes nothing. Write a new setting only when it differs from its default.

mod definitions;
mod text;

use driftgate_model::ledger;

use self::text::{Text, list, option, record};
use crate::live::{BudgetSettings, DAILY_BUDGETS, LOOP_RULES, LoopSettings};
use crate::settings::{DetectorSettings, MetricSettings, Settings};

/// Raise this only when a change makes the drift detectors flag different sessions. Their precision
/// is then counted afresh.
const DRIFT_REVISION: u64 = 2;
/// The revision of the gate's drift rule. The ids of findings about halts are derived from it, so
/// raising it would detach their rulings.
const HALT_REVISION: u64 = 1;

/// The rubric of a drift detector.
pub fn of_drift(detector: &str, settings: &Settings) -> String {
    let Settings {
        cohort,
        baseline,
        sigma,
        joint,
        switch,
        trouble,
        shift,
        trend,
        tool_mix,
        metrics,
    } = settings;
    let own = [
        ("joint", joint),
        ("switch", switch),
        ("trouble", trouble),
        ("shift", shift),
        ("trend", trend),
        ("tool-mix", tool_mix),
    ]
    .into_iter()
    .find(|(name, _)| *name == detector)
    .map(|(name, own)| format!("({}, {})", name.text(), own.text()));
    let metrics = metrics.iter().map(|(name, own)| format!("{}: {}", name.text(), own.text()));
    let is_detector = crate::drift::DETECTORS.iter().any(|it| it.name == detector);
    let parts = [
        definitions::of(detector).text(),
        option(own),
        record(
            "CohortSettings",
            &[
                ("labels", &cohort.labels),
                ("idle_minutes", &cohort.idle_minutes),
                ("min_tool_calls", &cohort.min_tool_calls),
            ],
        ),
        record(
            "BaselineSettings",
            &[("sessions", &baseline.sessions), ("min_sessions", &baseline.min_sessions)],
        ),
        record(
            "SigmaSettings",
            &[
                ("threshold", &sigma.threshold),
                ("run_length", &sigma.run_length),
                ("metrics", &sigma.metrics),
            ],
        ),
        format!("{{{}}}", list(metrics)),
        if is_detector { DRIFT_REVISION } else { HALT_REVISION }.to_string(),
    ];
    ledger::rubric([format!("({})", list(parts))])
}

/// The rubric of a loop rule or a daily budget. Every other gate rule gets the rubric of the per-session budgets.
pub fn of_live_rule(name: &str, loops: &LoopSettings, budget: &BudgetSettings) -> String {
    let text = match LOOP_RULES.iter().find(|rule| rule.name == name) {
        Some(rule) => {
            format!("{} {}", definitions::of(name).unwrap_or(name), (rule.limit)(loops).text())
        }
        None if DAILY_BUDGETS.iter().any(|(rule, ..)| *rule == name) => record(
            "DailyBudgets",
            &[
                ("daily_cost_usd", &budget.daily_cost_usd),
                ("project_daily_cost_usd", &budget.project_daily_cost_usd),
            ],
        ),
        None => record(
            "BudgetSettings",
            &[
                ("cost_usd", &budget.cost_usd),
                ("tokens", &budget.tokens),
                ("tool_calls", &budget.tool_calls),
                ("minutes", &budget.minutes),
                ("unread_edits", &budget.unread_edits),
            ],
        ),
    };
    ledger::rubric([text])
}

/// The rubric of a rule of review hygiene.
pub(crate) fn of_hygiene_rule(name: &str, settings: &str) -> String {
    ledger::rubric([definitions::of(name).unwrap_or(name), settings])
}

impl Text for DetectorSettings {
    fn text(&self) -> String {
        record("DetectorSettings", &[("enabled", &self.enabled), ("threshold", &self.threshold)])
    }
}

impl Text for MetricSettings {
    fn text(&self) -> String {
        record(
            "MetricSettings",
            &[
                ("watch", &self.watch),
                ("severity", &self.severity),
                ("direction", &self.direction),
                ("scale", &self.scale),
                ("threshold", &self.threshold),
                ("floor", &self.floor),
            ],
        )
    }
}
