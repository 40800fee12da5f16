//! A change is tested from a known switch, and its cause is named.

use driftgate_model::Session;
use driftgate_model::finding::Finding;

use super::{a_day_apart, judge, per_call, scored, settings, spans};

/// Fifty usual sessions, then one for each cost z-score in `then`. `set_up` gets each session with its index.
fn history(then: &[f64], set_up: impl Fn(usize, &mut Session)) -> Vec<Session> {
    let mut history = a_day_apart(scored(50, then, |_, z| per_call(z)));
    for (at, session) in history.iter_mut().enumerate() {
        session.model = Some("a".to_owned());
        set_up(at, session);
    }
    history
}

fn on_b_from(first: usize) -> impl Fn(usize, &mut Session) {
    move |at, session| session.model = Some(if at < first { "a" } else { "b" }.to_owned())
}

fn findings(history: &[Session]) -> Vec<Finding> {
    judge(history, &settings("")).findings
}

fn told(history: &[Session]) -> Vec<String> {
    let tell = |finding: &Finding| {
        let causes: Vec<String> = finding.causes.iter().map(ToString::to_string).collect();
        format!("{} {}: {}", finding.detector, finding.severity, causes.join(", "))
    };
    findings(history).iter().map(tell).collect()
}

#[test]
fn a_new_model_needs_less_evidence_than_a_silent_change() {
    assert_eq!(findings(&history(&[1.7; 5], |_, _| {})), []);
    let switched = history(&[1.7; 5], on_b_from(50));
    assert_eq!(told(&switched), ["switch block: model a → b"]);
    assert_eq!(findings(&switched)[0].onset_session, "50");
    assert_eq!(judge(&switched, &settings("switch.enabled = false")).findings, []);
}

#[test]
fn a_new_model_that_is_as_good_better_or_only_a_little_worse_is_no_finding() {
    for then in [[0.0; 25], [-3.0; 25], [0.8; 25]] {
        assert_eq!(findings(&history(&then, on_b_from(50))), []);
    }
}

#[test]
fn two_sessions_on_a_new_model_never_block() {
    assert_eq!(findings(&history(&[9.0; 2], on_b_from(50))), []);
}

#[test]
fn an_effort_that_is_no_longer_set_is_a_switch() {
    let effort = |at, session: &mut Session| session.effort = (at < 50).then(|| "high".to_owned());
    assert_eq!(told(&history(&[1.7; 5], effort)), ["switch block: effort high → unset"]);
}

#[test]
fn a_new_version_needs_a_larger_change_than_a_new_model() {
    let version = |at, session: &mut Session| {
        session.agent_version = Some(if at < 50 { "1" } else { "2" }.to_owned());
    };
    assert_eq!(findings(&history(&[1.3; 8], version)), []);
    assert_eq!(told(&history(&[1.9; 5], version)), ["switch block: agent version 1 → 2"]);
}

#[test]
fn one_of_a_team_of_three_who_moves_is_seen_among_the_others() {
    let has_moved = |at: usize| at >= 50 && at % 3 == 2;
    let then: Vec<f64> = (50..66).map(|at| if has_moved(at) { 2.5 } else { 0.0 }).collect();
    let team = history(&then, |at, session| {
        session.labels.insert("user".to_owned(), (at % 3).to_string());
        session.model = Some(if has_moved(at) { "b" } else { "a" }.to_owned());
    });
    assert_eq!(told(&team), ["switch block: model a → b"]);
}

#[test]
fn a_dear_model_that_one_user_takes_now_and_then_is_no_switch() {
    let is_dear = |at: usize| at >= 50 && at.is_multiple_of(5);
    let then: Vec<f64> = (50..80).map(|at| if is_dear(at) { 4.0 } else { 0.0 }).collect();
    let sometimes = |at, session: &mut Session| {
        session.model = Some(if is_dear(at) { "b" } else { "a" }.to_owned());
    };
    assert_eq!(findings(&history(&then, sometimes)), []);
}

#[test]
fn all_detectors_that_see_an_incident_make_one_finding() {
    let found = findings(&history(&[4.0; 10], on_b_from(50)));
    assert_eq!(spans(&found), ["50 52 59 active"]);
    assert_eq!(found[0].detectors, ["sigma", "switch"]);
}

#[test]
fn a_model_that_makes_an_incident_worse_is_an_incident_of_its_own() {
    let during = |level: f64| history(&[[3.0; 12].as_slice(), &[level; 4]].concat(), on_b_from(62));
    assert_eq!(told(&during(3.0)), ["sigma block: "]);
    assert_eq!(told(&during(7.0)), ["sigma block: ", "switch block: model a → b"]);
}

#[test]
fn a_return_to_a_model_that_was_usual_once_is_a_switch() {
    let is_on_b = |at: usize| !(15..45).contains(&at);
    let cost = |at, z: f64| per_call(z / 3.0 + if is_on_b(at) { 2.5 } else { 0.0 });
    let mut history = a_day_apart(scored(50, &[], cost));
    for (at, session) in history.iter_mut().enumerate() {
        session.model = Some(if is_on_b(at) { "b" } else { "a" }.to_owned());
    }
    assert_eq!(told(&history), ["switch block: model a → b"]);
}

#[test]
fn a_few_good_sessions_end_a_finding_only_if_the_model_is_rolled_back() {
    let then = [[1.7; 5].as_slice(), &[-1.0; 4]].concat();
    assert_eq!(spans(&findings(&history(&then, on_b_from(50)))), ["50 53 58 active"]);
    let rolled_back = |at, session: &mut Session| {
        session.model = Some(if (50..55).contains(&at) { "b" } else { "a" }.to_owned());
    };
    let finding = &findings(&history(&then, rolled_back))[0];
    assert_eq!(finding.ended_session.as_deref(), Some("57"));
}

#[test]
fn a_finding_gives_the_level_of_all_its_sessions() {
    let then = [[6.0; 3].as_slice(), &[3.0; 8]].concat();
    let evidence = &findings(&history(&then, on_b_from(50)))[0].evidence[0];
    assert!((evidence.observed - 0.1 * 0.9_f64.exp()).abs() < 1e-9, "{evidence:?}");
}
