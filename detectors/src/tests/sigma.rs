//! The 2σ rule alone, and what findings are made of.

use driftgate_model::finding::{Finding, Severity, State};
use driftgate_model::{Basis, Measure};

use super::{Values, judge, ratio, sessions, settings, spans};
use crate::Judgement;

fn run(stretches: &[(usize, Values)], config: &str) -> Judgement {
    let alone = "joint.enabled = false\nshift.enabled = false\ntrend.enabled = false";
    judge(&sessions(stretches), &settings(&format!("{alone}\n{config}")))
}

fn findings(stretches: &[(usize, Values)]) -> Vec<Finding> {
    run(stretches, "").findings
}

fn cost(usd: f64) -> Values {
    vec![("cost_usd", Measure::total(usd))]
}

fn depth(tokens: f64, basis: Basis) -> Values {
    vec![("thinking_depth", Measure::ratio(tokens * 10.0, 10.0).on(Some(basis)))]
}

#[test]
fn fires_on_the_third_session_and_not_before() {
    assert!(findings(&[(20, cost(2.0)), (2, cost(9.0))]).is_empty());
    let found = findings(&[(20, cost(2.0)), (3, cost(9.0))]);
    assert_eq!(spans(&found), ["20 22 22 active"]);
    assert_eq!(found[0].message, "cost_usd rose from $2.00 to $9.00");
}

#[test]
fn stays_quiet_on_a_change_for_the_better_a_broken_streak_or_a_short_history() {
    assert!(findings(&[(30, cost(2.0)), (9, cost(0.2))]).is_empty());
    assert!(
        findings(&[(30, cost(2.0)), (2, cost(9.0)), (1, cost(2.0)), (2, cost(9.0))]).is_empty()
    );
    let short = run(&[(7, cost(2.0)), (3, cost(9.0))], "");
    assert_eq!((short.findings.len(), short.standings[0].sessions_needed), (0, 1));
}

#[test]
fn sigma_is_the_sample_deviation_on_the_log_scale() {
    // Ten each of ln 1 and ln 4: the mean is ln 2, and the deviation ln 2 × √(20/19).
    let limit = 2.0 * (2.0 * 2_f64.ln() * (20.0_f64 / 19.0).sqrt()).exp();
    let ending_at = |usd| findings(&[(10, cost(4.0)), (10, cost(1.0)), (3, cost(usd))]);
    assert!(ending_at(limit - 0.01).is_empty());
    assert!((ending_at(limit + 0.01)[0].evidence[0].limit.unwrap() - limit).abs() < 1e-4);
}

#[test]
fn a_short_baseline_gives_a_verdict_with_wider_limits() {
    let limit = |each| {
        let standings = run(&[(each, cost(4.0)), (each, cost(1.0)), (3, cost(2.0))], "").standings;
        standings[0].limit.unwrap()
    };
    // The deviation is ln 2 × √(8/7), and it is widened by 1 + 3.3 × (1/5 − 1/17).
    let sigma = 2_f64.ln() * (8.0_f64 / 7.0).sqrt() * 1.465_882;
    assert!((limit(4) - 2.0 * (2.0 * sigma).exp()).abs() < 0.01);
}

#[test]
fn a_few_sessions_whose_logs_lack_a_part_do_not_end_a_finding() {
    let short = || vec![("cost_usd", Measure::total(9.0).on(Some(Basis::LowerBound)))];
    let after = |count| findings(&[(30, cost(2.0)), (3, cost(9.0)), (count, short())])[0].state;
    assert_eq!([after(5), after(12)], [State::Active, State::Superseded]);
}

#[test]
fn the_floor_keeps_a_tiny_change_of_a_constant_quiet() {
    assert!(findings(&[(30, cost(2.0)), (3, cost(2.3))]).is_empty());
}

#[test]
fn a_long_incident_never_becomes_the_baseline() {
    let stretches = [(30, cost(2.0)), (80, cost(9.0)), (3, cost(2.0)), (3, cost(9.0))];
    assert_eq!(spans(&findings(&stretches)), ["30 32 109 recovered", "113 115 115 active"]);
}

#[test]
fn recovery_takes_three_sessions_well_inside_the_threshold() {
    let after =
        |usd, count| findings(&[(30, cost(2.0)), (3, cost(9.0)), (count, cost(usd))])[0].state;
    assert_eq!(
        [after(2.0, 2), after(2.35, 5), after(2.0, 3)],
        [State::Active, State::Active, State::Recovered]
    );
}

#[test]
fn a_session_too_small_for_a_metric_neither_counts_nor_breaks_a_streak() {
    let seen = |amount, per| ratio("read_before_edit", amount, per);
    assert!(findings(&[(30, seen(9.0, 9.0)), (5, seen(0.0, 2.0))]).is_empty());
    let stretches =
        [(30, seen(9.0, 9.0)), (2, seen(2.0, 9.0)), (1, seen(2.0, 2.0)), (1, seen(2.0, 9.0))];
    assert_eq!(spans(&findings(&stretches)), ["30 33 33 active"]);
}

#[test]
fn the_same_rate_weighs_less_in_a_small_session() {
    let ending_with = |errors, calls| {
        findings(&[(30, ratio("error_rate", 3.0, 100.0)), (3, ratio("error_rate", errors, calls))])
    };
    assert_eq!((ending_with(1.0, 10.0).len(), ending_with(10.0, 100.0).len()), (0, 1));
}

#[test]
fn a_change_of_basis_is_not_drift() {
    let signature = || Basis::Signature("m".to_owned());
    assert!(
        findings(&[(30, depth(500.0, Basis::Text)), (10, depth(50.0, signature()))]).is_empty()
    );
    let stretches = [
        (30, depth(500.0, Basis::Text)),
        (3, depth(50.0, Basis::Text)),
        (3, depth(50.0, signature())),
    ];
    assert_eq!(spans(&findings(&stretches)), ["30 32 32 superseded"]);
}

#[test]
fn metrics_that_move_together_are_one_finding() {
    let both = |usd, retries| [cost(usd), ratio("retry_rate", retries, 50.0)].concat();
    let found = findings(&[(30, both(2.0, 0.0)), (2, both(9.0, 0.0)), (4, both(9.0, 9.0))]);
    assert_eq!(spans(&found), ["30 32 35 active"]);
    assert_eq!(found[0].metrics, ["cost_usd", "retry_rate"]);
}

#[test]
fn a_warning_does_not_keep_a_blocking_finding_open() {
    let both = |usd, thinking| [cost(usd), ratio("thinking_share", thinking, 50.0)].concat();
    let found = findings(&[(30, both(2.0, 50.0)), (3, both(9.0, 5.0)), (3, both(2.0, 5.0))]);
    assert_eq!(spans(&found), ["30 32 32 recovered", "30 32 35 active"]);
    assert!(!found.iter().any(Finding::blocks));
    assert_ne!(found[0].id, found[1].id);
}

#[test]
fn a_flag_is_judged_as_a_proportion() {
    let flag = |value| ratio("unverified_pass", value, 1.0);
    let with_history =
        |bad| findings(&[(bad, flag(1.0)), (50 - bad, flag(0.0)), (3, flag(1.0))]).len();
    assert_eq!((with_history(1), with_history(5)), (1, 0));
}

#[test]
fn the_raw_scale_cannot_see_a_noisy_ratio_collapse() {
    let reads = |amount| ratio("read_edit_ratio", amount, 10.0);
    let stretches = [(10, reads(20.0)), (10, reads(100.0)), (3, reads(3.0))];
    assert_eq!(findings(&stretches).len(), 1);
    assert!(run(&stretches, "metrics.read_edit_ratio.scale = 'raw'").findings.is_empty());
}

#[test]
fn settings_change_what_fires() {
    let count = |usd, config| run(&[(30, cost(2.0)), (3, cost(usd))], config).findings.len();
    assert_eq!(count(3.0, ""), 1);
    assert_eq!(count(3.0, "sigma.threshold = 5"), 0);
    assert_eq!(count(3.0, "sigma.run_length = 4"), 0);
    assert_eq!(count(3.0, "sigma.metrics = ['retry_rate']"), 0);
    assert_eq!(count(3.0, "metrics.cost_usd.watch = false"), 0);
    assert_eq!(count(3.0, "metrics.cost_usd.floor = 0.5"), 0);
    assert_eq!(count(3.0, "metrics.cost_usd.scale = 'raw'"), 1);
    assert_eq!(count(1.0, "metrics.cost_usd.direction = 'fall'"), 1);
    assert_eq!(count(1.0, "metrics.cost_usd.direction = 'both'"), 1);
}

#[test]
fn an_unwatched_count_can_be_watched_as_a_rate() {
    let stops = |count| vec![("early_stops", Measure::total(count))];
    let found =
        run(&[(30, stops(0.0)), (3, stops(5.0))], "metrics.early_stops.watch = true").findings;
    assert_eq!(found[0].message, "early_stops rose from 0/100 calls to 10/100 calls");
}

#[test]
fn fewer_than_three_sessions_only_warn() {
    let found = run(&[(30, cost(2.0)), (2, cost(9.0))], "sigma.run_length = 2").findings;
    assert_eq!(found[0].severity, Severity::Warn);
}
