//! Agents with no read or edit tool: signs of trouble, small sessions, and the tools that they call.

use driftgate_model::{Measure, Session};

use super::{Values, a_day_apart, found, judge, judge_on, ratio, sessions, settings};
use crate::{Pin, Settings, Terms};

const NONE: [&str; 0] = [];

/// A run of six calls, or one that gave up and made none.
fn run(gave_up: bool) -> (usize, Values) {
    let calls = vec![("tool_calls", Measure::total(if gave_up { 0.0 } else { 6.0 }))];
    let calm = ["ended_on_failure", "late_repeat", "late_failure"].map(|it| ratio(it, 0.0, 1.0));
    (1, [calls, ratio("gave_up", gave_up.into(), 1.0), calm.concat()].concat())
}

fn runs(gives_up: impl Fn(usize) -> bool, count: usize) -> Vec<Session> {
    a_day_apart(sessions(&(0..count).map(|at| run(gives_up(at))).collect::<Vec<_>>()))
}

#[test]
fn runs_that_give_up_block_though_they_are_too_small_for_any_rate() {
    let history = runs(|at| at >= 50 && at % 2 == 0, 64);
    assert_eq!(found(&history), ["trouble block active"]);
    let finding = &judge(&history, &settings("")).findings[0];
    assert_eq!((&*finding.onset_session, &*finding.metrics), ("50", &["gave_up".to_owned()][..]));
    assert_eq!(judge(&history, &settings("trouble.enabled = false")).findings, []);
}

#[test]
fn the_usual_share_of_trouble_is_quiet_and_so_are_two_bad_runs() {
    assert_eq!(found(&runs(|at| at % 4 == 0, 120)), NONE);
    assert_eq!(found(&runs(|at| at >= 50, 52)), NONE);
}

#[test]
fn trouble_recovers_when_the_runs_are_calm_again() {
    assert_eq!(found(&runs(|at| (50..56).contains(&at), 70)), ["trouble block recovered"]);
}

#[test]
fn small_sessions_are_held_against_a_pin_only_if_it_kept_its_own() {
    let settings = Settings::default();
    let before = runs(|at| at % 4 == 1, 60);
    let (sized, small): (Vec<&Session>, Vec<_>) =
        before.iter().partition(|it| it.tool_calls() > 0.0);
    let pin = Pin::of(settings.cohort.cohort_of(sized[0]), &sized, &small, &settings);
    let blocks = |pin: &Pin, gives_up: fn(usize) -> bool| {
        let mut later = runs(gives_up, 30);
        later.iter_mut().for_each(|session| session.key.id.push('b'));
        later.iter_mut().for_each(|session| session.started_at.0 += pin.until.0);
        let terms = Terms { pins: vec![pin.clone()], ..Terms::default() };
        judge_on(&later, &settings, &terms).findings.iter().any(|finding| finding.blocks())
    };
    assert!(!blocks(&pin, |at| at % 4 == 1));
    assert!(blocks(&pin, |at| at >= 18));
    assert!(!blocks(&Pin { small: None, ..pin }, |at| at % 4 == 1));
}

#[test]
fn a_tool_that_is_no_longer_called_is_a_warning_that_names_it() {
    let without_search = |missing: std::ops::Range<usize>| {
        let mut history = runs(|_| false, 50);
        for (at, session) in history.iter_mut().enumerate() {
            session.work.tools = vec!["fetch".to_owned()];
            session.work.tools.extend((!missing.contains(&at)).then(|| "search".to_owned()));
        }
        history
    };
    assert_eq!(found(&without_search(48..50)), NONE);
    assert_eq!(found(&without_search(44..50)), ["tool-mix warn active"]);
    assert_eq!(found(&without_search(40..46)), ["tool-mix warn recovered"]);
    let message = &judge(&without_search(44..50), &settings("")).findings[0].message;
    assert_eq!(message, "tool_use.search fell from 100% to 0%");
}
