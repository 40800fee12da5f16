use driftgate_model::outcome::Outcome;
use driftgate_model::{Measure, Readings, Session};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::Settings;

/// Builds outcomes from text: a word per repeat, and a character per case (`1` passed, `0` failed, `?` ungraded).
fn outcomes(repeats: &str) -> Vec<Outcome> {
    let repeat = |(repeat, cases): (usize, &str)| {
        let outcome = |(case, result): (usize, char)| Outcome {
            repeat: repeat.to_string(),
            case: case.to_string(),
            passed: result.to_digit(2).map(|bit| bit == 1),
            ..Outcome::default()
        };
        cases.chars().enumerate().map(outcome).collect::<Vec<_>>()
    };
    repeats.split(' ').enumerate().flat_map(repeat).collect()
}

fn arm(repeats: &str) -> Arm {
    Arm::of(&outcomes(repeats), &[], None)
}

fn against(base: &str, candidate: &str) -> Contrast {
    contrast(&arm(base), &arm(candidate), 1).unwrap()
}

#[test]
fn the_sign_test_gives_the_published_figures() {
    for (gained, lost, p) in [
        (10, 5, "0.151"),
        (3, 0, "0.125"),
        (7, 0, "0.008"),
        (9, 0, "0.002"),
        (0, 0, "1.000"),
        (0, 4, "1.000"),
    ] {
        let side = |first: &str, second: &str| {
            format!("{}{}1100", first.repeat(gained), second.repeat(lost))
        };
        let contrast = against(&side("0", "1"), &side("1", "0"));
        assert_eq!(
            (contrast.gained, contrast.lost, &*format!("{:.3}", contrast.p_value)),
            (gained, lost, p)
        );
    }
}

#[test]
fn repeats_of_43_and_14_give_29_on_a_band_of_29() {
    let arm = arm("1110000 1000000");
    assert_eq!([arm.rate, arm.band].map(|it| (100.0 * it.unwrap()).round()), [29.0, 29.0]);
    assert_eq!((arm.passed_once, arm.passed_always), (3, 1));
}

#[test]
fn an_ungraded_outcome_is_named_and_is_no_failure() {
    let arm = arm("1?1 111");
    assert_eq!(
        (arm.rate, arm.passed_always, arm.ungraded),
        (Some(1.0), 3, vec!["1 (repeat 0)".to_owned()])
    );
    assert_eq!(against("1?", "10").lost, 0);
}

#[test]
fn the_two_verdicts() {
    use Verdict::{Indistinguishable, Keep, Revert};
    let (low, high) = ("100000000000 110000000000", "111111111110 111111111100");
    for (base, candidate, expected) in [
        (low, high, [Keep, Keep]),
        (high, low, [Revert, Revert]),
        (low, low, [Indistinguishable; 2]),
        (low, "111111111110", [Keep, Indistinguishable]),
        (low, "111000000000 110000000000", [Indistinguishable; 2]),
        (low, "111100000000 111100000000", [Indistinguishable, Keep]),
        ("000", "111", [Indistinguishable; 2]),
    ] {
        let contrast = against(base, candidate);
        assert_eq!([contrast.verdict, contrast.band_verdict], expected, "{base} | {candidate}");
    }
}

#[test]
fn items_of_one_case_are_resampled_together() {
    let grouped = |repeats| {
        let mut all = outcomes(repeats);
        all[..10]
            .iter_mut()
            .for_each(|it| it.item = Some(std::mem::replace(&mut it.case, "one".to_owned())));
        Arm::of(&all, &[], None)
    };
    let (base, candidate) = ("00000000000000000000", "11111111110000000000");
    assert_eq!(against(base, candidate).verdict, Verdict::Keep);
    assert_eq!(
        contrast(&grouped(base), &grouped(candidate), 1).unwrap().verdict,
        Verdict::Indistinguishable
    );
}

#[test]
fn for_two_equal_arms_the_interval_excludes_zero_about_one_time_in_twenty() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut differs = |_: &usize| {
        let chances: Vec<f64> = (0..20).map(|_| rng.random()).collect();
        let mut repeat = |_| {
            chances
                .iter()
                .map(|chance| if rng.random::<f64>() < *chance { '1' } else { '0' })
                .collect::<String>()
        };
        let [base, candidate] = [0, 1].map(|_| [0, 1, 2].map(&mut repeat).join(" "));
        against(&base, &candidate).verdict != Verdict::Indistinguishable
    };
    let count = (0..500).filter(&mut differs).count();
    assert!((13..=35).contains(&count), "{count} of 500");
}

fn costs(costs: [f64; 5], has_tasks: bool) -> Vec<Session> {
    let session = |(task, cost): (usize, f64)| Session {
        labels: has_tasks.then(|| ("task".to_owned(), task.to_string())).into_iter().collect(),
        readings: Readings(vec![("cost_usd".to_owned(), Ok(Measure::total(cost)))]),
        ..Session::default()
    };
    costs.into_iter().enumerate().map(session).collect()
}

/// The expected values come from `fisher_exact`, `ttest_ind` and `ttest_rel` in SciPy 1.17.1.
#[test]
fn the_tests_agree_with_scipy() {
    // With one case there is one stratum: 45 of 50 against 12 of 20.
    let of_one_case = |results: String| arm(&results.replace('1', "1 ").replace('0', "0 "));
    let [earlier, later] = ["1111111110".repeat(5), "1111110000".repeat(2)].map(of_one_case);
    assert!((chance_of_fall(&earlier, &later) - 0.006518682956).abs() < 1e-9);
    for (has_tasks, expected) in
        [(false, [1.4547134, 5.01842638]), (true, [1.46598786, 4.97983122])]
    {
        let sides = [
            costs([1.0, 2.0, 1.5, 3.0, 2.5], has_tasks),
            costs([4.0, 3.0, 6.0, 5.0, 9.0], has_tasks),
        ];
        let change = &metric_changes([&sides[0], &sides[1]], &Settings::default(), 0.05)[0];
        assert!(
            (change.lower - expected[0]).abs() < 1e-3 && (change.upper - expected[1]).abs() < 1e-3,
            "{change:?}"
        );
        assert_eq!(change.movement, Movement::Worse);
    }
}

#[test]
fn an_interval_widens_with_the_number_of_metrics() {
    let upper = |extra: &[&str]| {
        let mut sides =
            [costs([1.0, 2.0, 1.5, 3.0, 2.5], false), costs([4.0, 3.0, 6.0, 5.0, 9.0], false)];
        for session in sides.iter_mut().flatten() {
            session
                .readings
                .0
                .extend(extra.iter().map(|name| ((*name).to_owned(), Ok(Measure::total(9.0)))));
        }
        let changes = metric_changes([&sides[0], &sides[1]], &Settings::default(), 0.05);
        changes.iter().find(|change| change.metric == "cost_usd").unwrap().upper
    };
    assert!(upper(&["input_tokens", "output_tokens", "model_calls"]) > 1.2 * upper(&[]));
}

#[test]
fn a_change_is_given_in_the_metrics_own_units() {
    let change = |before: f64, after: f64| {
        let sides = [before, after].map(|cost| costs([cost; 5], false));
        let change = &metric_changes([&sides[0], &sides[1]], &Settings::default(), 0.05)[0];
        format!("{:?} {:.3}", change.scale, change.estimate)
    };
    assert_eq!(
        [change(0.0003, 0.0001), change(0.0, 2.0), change(2.0, 0.0)],
        ["Log 0.333", "Raw 2.000", "Raw -2.000"]
    );
}

#[test]
fn an_arm_of_one_repeat_that_passed_everything_is_no_better_for_it() {
    let week = (0..7)
        .map(|miss| format!("{}0{}", "1".repeat(miss), "1".repeat(19 - miss)))
        .collect::<Vec<_>>()
        .join(" ");
    assert_eq!(against(&week, &"1".repeat(20)).verdict, Verdict::Indistinguishable);
}

#[test]
fn an_item_that_was_never_found_was_not_posted() {
    let at = |stage: &str, results| {
        outcomes(results)
            .into_iter()
            .map(|it| Outcome { stage: Some(stage.to_owned()), ..it })
            .collect::<Vec<_>>()
    };
    let all = [at("posted", "1"), at("found", "1000")].concat();
    let stages = stages(all.iter());
    assert_eq!((&*stages[1], Arm::of(&all, &stages, Some("posted")).rate), ("posted", Some(0.25)));
}

#[test]
fn each_case_is_held_against_itself() {
    // Only the second case differs, and its two failures land on the later arm in 1 of the 10 ways.
    let (earlier, later) = (arm("110 110 110"), arm("100?1 100?0"));
    assert!((chance_of_fall(&earlier, &later) - 0.1).abs() < 1e-9);
    let listed: Vec<_> =
        by_case(&earlier, &later).into_iter().map(|it| (it.case, it.difference)).collect();
    let expected =
        [("1", Some(-1.0)), ("2", Some(0.0)), ("0", Some(0.0)), ("4", None), ("3", None)];
    assert_eq!(listed, expected.map(|(case, difference)| (case.to_owned(), difference)));
}
