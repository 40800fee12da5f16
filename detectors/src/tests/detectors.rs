//! `joint`, `shift` and `trend`, and how evidence is weighed.

use driftgate_model::{Measure, Session};

use super::{Values, found, judge, noise, per_call, ratio, scored, sessions, settings, spans};

const NONE: [&str; 0] = [];

/// Fifty healthy sessions, then one for each entry of `then`: its z-scores for cost, thinking and reading.
fn careless(then: &[[f64; 3]]) -> Vec<Session> {
    let healthy = (0..50).map(|at| [0, 1, 2].map(|stream| noise(at, stream)));
    let values = |[cost, thinking, reading]: [f64; 3]| {
        let less = |metric, usual: f64, z: f64| ratio(metric, usual * (-0.3 * z).exp(), 50.0);
        (
            1,
            [
                per_call(cost),
                less("thinking_depth", 9000.0, thinking),
                less("read_rate", 30.0, reading),
            ]
            .concat(),
        )
    };
    sessions(&healthy.chain(then.iter().copied()).map(values).collect::<Vec<_>>())
}

fn costs(then: &[f64]) -> Vec<Session> {
    scored(50, then, |_, z| per_call(z))
}

#[test]
fn joint_fires_on_the_third_session_though_no_metric_crosses_two_sigma() {
    assert_eq!(found(&careless(&[[1.7; 3]; 2])), NONE);
    let findings = judge(&careless(&[[1.7; 3]; 3]), &settings("")).findings;
    assert_eq!(
        (spans(&findings), &*findings[0].detector),
        (vec!["50 52 52 active".to_owned()], "joint")
    );
    assert_eq!(findings[0].metrics, ["read_rate", "thinking_depth", "cost_per_call"]);
}

#[test]
fn joint_is_quiet_on_one_metric_on_one_outlier_and_when_it_is_off() {
    assert_eq!(found(&careless(&[[9.0, 0.0, 0.0]; 3])), ["sigma block active"]);
    assert_eq!(found(&careless(&[[0.0; 3], [9.0; 3], [0.0; 3]])), NONE);
    assert_eq!(found(&careless(&[[0.6; 3], [9.0; 3], [9.0; 3]])), NONE);
    assert!(
        judge(&careless(&[[1.7; 3]; 3]), &settings("joint.enabled = false")).findings.is_empty()
    );
}

#[test]
fn joint_stays_one_finding_until_the_sessions_are_back() {
    let then = |last: [f64; 3]| careless(&[[[1.7; 3]; 9].as_slice(), &[last; 3]].concat());
    assert_eq!(found(&then([1.2; 3])), ["joint block active"]);
    assert_eq!(found(&then([0.0; 3])), ["joint block recovered"]);
}

#[test]
fn shift_finds_a_lasting_change_under_two_sigma_and_its_start() {
    assert_eq!(found(&costs(&[1.8; 4])), NONE);
    assert_eq!(found(&costs(&[-1.8; 20])), NONE);
    let findings = judge(&costs(&[1.8; 12]), &settings("")).findings;
    assert_eq!([&findings[0].detector, &findings[0].onset_session], ["shift", "50"]);
    assert!(findings.len() == 1 && findings[0].blocks());
    assert_eq!(found(&costs(&[[1.8; 12], [0.0; 12]].concat())), ["shift block recovered"]);
}

#[test]
fn shift_does_not_repeat_what_sigma_has_found() {
    assert_eq!(found(&costs(&[4.0; 12])), ["sigma block active"]);
}

#[test]
fn one_unread_edit_of_three_is_not_thirty_of_ninety() {
    let ending = |read, edits| {
        let seen = |read, edits| ratio("read_before_edit", read, edits);
        found(&sessions(&[(50, seen(19.0, 20.0)), (4, seen(read, edits))]))
    };
    assert_eq!(ending(2.0, 3.0), NONE);
    assert_eq!(ending(60.0, 90.0), ["sigma block active"]);
}

#[test]
fn a_shift_takes_more_small_sessions_than_large_ones() {
    let with_calls = |calls: f64| {
        let size = |at| vec![("tool_calls", Measure::total(if at < 50 { 50.0 } else { calls }))];
        found(&scored(50, &[1.8; 8], |at, z| [per_call(z), size(at)].concat()))
    };
    assert_eq!(with_calls(10.0), NONE);
    assert_eq!(with_calls(200.0), ["shift block active"]);
}

#[test]
fn trend_only_warns_and_only_of_a_material_fall() {
    assert_eq!(found(&costs(&[0.0, 1.0, 1.9, 3.5])), ["trend warn active"]);
    assert_eq!(found(&costs(&[0.0, 1.0, 1.9, 3.5, 0.0])), ["trend warn recovered"]);
    assert_eq!(found(&costs(&[0.0, 0.2, 0.4, 0.6])), NONE);
    assert_eq!(found(&costs(&[0.0, 0.2, 0.4, 9.0])), NONE);
    assert_eq!(found(&costs(&[0.0, 1.0, 0.9, 3.5])), NONE);
}

/// Fifty sessions, one in ten of a task that costs twenty times as much, then one for each (task, z-score) in `then`.
fn tasks(then: &[(&str, f64)], is_labelled: bool) -> Vec<Session> {
    let task = |at: usize| {
        at.checked_sub(50)
            .map_or(if at.is_multiple_of(11) { "hard" } else { "easy" }, |at| then[at].0)
    };
    let values =
        |at, z: f64| -> Values { per_call(z + if task(at) == "easy" { 0.0 } else { 10.0 }) };
    let mut history = scored(50, &then.iter().map(|(_, z)| *z).collect::<Vec<_>>(), values);
    for (at, session) in history.iter_mut().enumerate().filter(|_| is_labelled) {
        session.labels.insert("task".to_owned(), task(at).to_owned());
    }
    history
}

#[test]
fn a_new_mix_of_tasks_is_not_drift_but_a_worse_task_is() {
    assert_eq!(found(&tasks(&[("hard", 0.0); 8], false)).pop().unwrap(), "sigma block active");
    assert_eq!(found(&tasks(&[("hard", 0.0); 8], true)), NONE);
    assert_eq!(found(&tasks(&[("new", 0.0); 8], true)), NONE);
    // Without task labels, the costlier easy sessions are lost in the spread between tasks.
    assert!(!found(&tasks(&[("easy", 4.0); 3], false)).concat().contains("block"));
    assert_eq!(found(&tasks(&[("easy", 4.0); 3], true)), ["sigma block active"]);
}

#[test]
fn a_suite_of_forty_tasks_is_compared_like_with_like() {
    let suite = |then: &[(usize, f64)]| {
        let task = |at: usize| at.checked_sub(120).map_or(at % 40, |at| then[at].0);
        let scores: Vec<f64> = then.iter().map(|(_, z)| *z).collect();
        let mut history = scored(120, &scores, |at, z| {
            per_call(
                (task(at) * 7 % 40) as f64 / 4.0 + if at < 120 { noise(at, 1) / 3.0 } else { z },
            )
        });
        for (at, session) in history.iter_mut().enumerate() {
            session.labels.insert("task".to_owned(), task(at).to_string());
        }
        found(&history).into_iter().filter(|finding| finding.contains("block")).collect::<Vec<_>>()
    };
    assert_eq!(suite(&[(0, 1.6), (1, 1.6), (2, 1.6)]), ["sigma block active"]);
    assert_eq!(suite(&[(17, 0.0), (34, 0.0), (11, 0.0)].repeat(5)), NONE);
}

#[test]
fn sessions_with_no_task_are_held_against_all_tasks() {
    let mut history = tasks(&[("hard", 10.0); 6], true);
    history[50..].iter_mut().for_each(|session| session.labels.clear());
    assert_eq!(found(&history), ["sigma block active"]);
}

#[test]
fn one_very_bad_session_does_not_carry_two_ordinary_ones() {
    assert!(!found(&careless(&[[0.5; 3], [0.6; 3], [9.0; 3]])).concat().contains("block"));
}

#[test]
fn a_pass_rate_is_judged_as_a_proportion() {
    let after = |then: &[u8]| {
        let outcomes = (0..50).map(|at| u8::from(at % 10 != 0)).chain(then.iter().copied());
        found(&sessions(
            &outcomes.map(|passed| (1, ratio("pass", passed.into(), 1.0))).collect::<Vec<_>>(),
        ))
    };
    assert_eq!(after(&[0, 0, 1, 1, 0, 1, 1, 1, 0, 1]), NONE);
    assert_eq!(after(&[0, 0, 1].repeat(5)), ["trouble block active"]);
    assert_eq!(after(&[[0, 0, 1].repeat(5), vec![1; 3]].concat()), ["trouble block active"]);
    assert_eq!(after(&[[0, 0, 1].repeat(5), vec![1; 6]].concat()), ["trouble block recovered"]);
}
