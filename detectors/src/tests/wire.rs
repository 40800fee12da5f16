//! The types that travel through the API come back from JSON unchanged.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::*;
use crate::assertions::{Answer, Assertion, PortableAssertion, promptfoo};
use crate::backtest::{Backtest, Plan, RealOrder, backtest};
use crate::changes::{Change, changes};
use crate::compare::{Arm, Contrast, MetricChange, metric_changes};
use crate::{Pin, Standing};

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned + Debug>(value: &T) {
    let back: T = serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap();
    assert_eq!(format!("{back:?}"), format!("{value:?}"));
}

#[test]
fn settings_survive() {
    assert_round_trip(&Settings::default());
    assert_round_trip(&settings(
        "sigma = { threshold = 2.5, run_length = 4, metrics = ['read_rate'] }
         joint.enabled = false
         metrics.'score.tone' = { scale = 'raw', floor = 0.1, severity = 'warn' }",
    ));
}

#[test]
fn assertions_survive() {
    let config = json!({ "tests": [
        { "threshold": 0.5, "assert": [
            { "type": "trajectory:tool-sequence", "value": ["a", "b"] },
            { "type": "not-trajectory:tool-args-match", "value": { "name": "a", "args": { "b": [1] } } },
            { "type": "contains", "value": "a" },
        ] },
        { "assert": [{ "type": "trajectory:goal-success", "value": "It works" }] },
    ] });
    let mut all = promptfoo::read(&config).unwrap().assertions;
    assert_eq!(all.len(), 3);
    all.push(toml::from_str("type = 'metric'\nmetric = 'cost_usd'\nmin = 0\nmax = inf").unwrap());
    all.push(toml::from_str("type = 'read-before-edit'\nhalt = true").unwrap());
    for assertion in all {
        assert_round_trip(&PortableAssertion(assertion));
    }
}

#[test]
fn a_portable_sequence_needs_a_step() {
    let assertion = toml::from_str("type = 'sequence'\ntools = ['a']").unwrap();
    let mut json = serde_json::to_value(PortableAssertion(assertion)).unwrap();
    json["rule"]["sequence"]["steps"] = json!([]);
    let error = serde_json::from_value::<PortableAssertion>(json).unwrap_err();
    assert_eq!(error.to_string(), "a sequence needs at least one step");
}

#[test]
fn reports_survive() {
    let (settings, sessions) = (Settings::default(), scored(30, &[6.0; 8], |_, z| per_call(z)));
    let all: Vec<&Session> = sessions.iter().collect();
    let cohort = settings.cohort.cohort_of(all[0]);
    let Judgement { findings, standings, .. } = judge(&sessions, &settings);
    let changes = changes(&cohort, &all, &findings, &Rules::new(&settings));
    let compared = metric_changes([&sessions[..30], &sessions[30..]], &settings, 0.05);
    assert!(!changes.is_empty() && compared.iter().any(|change| change.blocks));
    assert_round_trip(&(findings, standings, changes, compared));
    assert_round_trip(&Pin::of(cohort.clone(), &all, &[], &settings));

    let plan = |decline: &str| Plan {
        seed: u64::MAX,
        shuffles: 1,
        declines: vec![decline.parse().unwrap()],
        wanted: 1.0,
    };
    assert_round_trip(&plan("cost_per_call=+33.33333%"));
    assert_round_trip(&backtest(&cohort, &all[..30], &settings, &plan("cost_per_call=+100%")));
}

#[test]
fn no_schema_name_is_used_twice() {
    type All = (
        (Settings, crate::live::LoopSettings, Assertion, PortableAssertion, Answer, Session),
        (Standing, Terms, Change, Backtest, Plan, RealOrder, Arm, Contrast, MetricChange),
        (Finding, driftgate_model::batch::Batch),
    );
    let schema = schemars::schema_for!(All);
    let names = schema.as_value()["$defs"].as_object().unwrap().keys();
    // schemars adds a number to a name that two types share, so a trailing digit means a clash.
    assert_eq!(names.filter(|name| name.ends_with(char::is_numeric)).count(), 0);
}
