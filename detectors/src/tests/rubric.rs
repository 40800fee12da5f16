//! Changing a rubric gives its findings new ids. The gate's rubrics must never change, so that
//! halts keep their rulings.

use super::settings;
use crate::live::{BudgetSettings, LoopSettings};
use crate::rubric::{of_drift, of_hygiene_rule, of_live_rule};

#[test]
fn those_of_drift_change_only_with_their_revision() {
    let rubrics =
        |settings| ["sigma", "joint", "drift"].map(|detector| of_drift(detector, &settings));
    assert_eq!(rubrics(settings("")), ["80e18803", "84889308", "8d3b2f13"]);

    let mut tuned = settings(
        "sigma = { threshold = 2.5, metrics = ['read_edit_ratio', 'cost_per_call', 'read_rate'] }
         joint.enabled = true
         [metrics.read_rate]
         watch = true
         severity = 'warn'
         direction = 'both'
         scale = 'raw'
         threshold = 3
         floor = 0.00001",
    );
    tuned.cohort.labels = vec!["it's \"x\"".to_owned()];
    tuned.baseline = toml::from_str("min_sessions = 21").unwrap();
    assert_eq!(rubrics(tuned), ["90c11f65", "553dacaa", "801aefd8"]);
}

#[test]
fn those_of_the_other_rules_are_as_released() {
    let budget: BudgetSettings = toml::from_str("cost_usd = 0.5\nunread_edits = 30").unwrap();
    let rubric = |rule| of_live_rule(rule, &LoopSettings::default(), &budget);
    assert_eq!(["repeated-failure", "cost-budget"].map(rubric), ["219ed315", "3bb3275b"]);
    assert_eq!(of_hygiene_rule("self-review", ""), "0efbcfd4");
}
