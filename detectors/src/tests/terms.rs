//! Pinned baselines and accepted levels.

use driftgate_model::{Session, Time};

use super::{judge_on, noise, per_call, scored, spans};
use crate::{Acceptance, Pin, Settings, Terms};

fn under(history: &[Session], terms: &Terms) -> Vec<String> {
    spans(&judge_on(history, &Settings::default(), terms).findings)
}

#[test]
fn a_pinned_baseline_sees_a_creep_that_a_moving_one_follows() {
    let history = scored(600, &[], |at, z| per_call(z + at as f64 / 150.0));
    assert!(under(&history, &Terms::default()).is_empty());
    let settings = Settings::default();
    let first: Vec<&Session> = history[..50].iter().collect();
    let pin = Pin::of(settings.cohort.cohort_of(first[0]), &first, &[], &settings);
    let terms = Terms { pins: vec![pin], ..Terms::default() };
    assert!(under(&history, &terms).last().unwrap().ends_with("599 active"));
    // A pinned baseline works without any earlier sessions in the history.
    assert_eq!(under(&history[597..], &terms), ["597 599 599 active"]);
}

#[test]
fn accepting_moves_the_centre_and_keeps_sigma() {
    let cohort = Settings::default().cohort.cohort_of(&scored(1, &[], |_, z| per_call(z))[0]);
    let acceptance = Acceptance { cohort, through: Time(52), accepted_at: Time(53), reason: None };
    let terms = Terms { acceptances: vec![acceptance], ..Terms::default() };
    let after =
        |then: &[f64]| under(&scored(50, &[&[6.0; 3], then].concat(), |_, z| per_call(z)), &terms);
    assert_eq!(after(&[]), ["50 52 52 accepted"]);
    assert_eq!(after(&(0..80).map(|at| 6.0 + noise(at, 0)).collect::<Vec<_>>()).len(), 1);
    assert_eq!(after(&[7.8; 3]).len(), 1);
    assert_eq!(after(&[8.3; 3])[1], "53 55 55 active");
}

#[test]
fn a_level_accepted_on_three_lucky_sessions_is_learnt_further() {
    let cohort = Settings::default().cohort.cohort_of(&scored(1, &[], |_, z| per_call(z))[0]);
    let acceptance = Acceptance { cohort, through: Time(52), accepted_at: Time(53), reason: None };
    let terms = Terms { acceptances: vec![acceptance], ..Terms::default() };
    let then: Vec<f64> = (0..40).map(|at| if at < 3 { 4.4 } else { 6.0 + noise(at, 0) }).collect();
    let findings =
        judge_on(&scored(50, &then, |_, z| per_call(z)), &Settings::default(), &terms).findings;
    assert_eq!(
        findings
            .iter()
            .filter(|finding| finding.severity == driftgate_model::finding::Severity::Block)
            .count(),
        1
    );
}
