//! A move that a difference in the work explains only warns, while a real decline still blocks.

use driftgate_model::finding::{Factor, Severity};
use driftgate_model::{Basis, Digest, Measure, Session, Time, WorkKind};

use super::{a_day_apart, judge, per_call, ratio, scored, settings, spans};

/// Fifty coding sessions by one user, then one for each cost z-score in `then`, with `change` applied to those.
fn after(then: &[f64], change: impl Fn(&mut Session)) -> Vec<Session> {
    let mut history = a_day_apart(scored(50, then, |_, z| per_call(z)));
    for (at, session) in history.iter_mut().enumerate() {
        session.labels.insert("user".to_owned(), "one".to_owned());
        session.work.kind = Some(WorkKind::Code);
        session.work.opening_tokens = Some(20_000);
        session.work.conversation = Some(Digest(at as u64));
    }
    history[50..].iter_mut().for_each(change);
    history
}

/// The one finding's severity, and what explains it.
fn outcome(history: &[Session]) -> (Severity, Option<Factor>) {
    let findings = judge(history, &settings("")).findings;
    assert_eq!(findings.len(), 1, "{findings:#?}");
    (findings[0].severity, findings[0].evidence[0].explained_by)
}

const BLOCKS: (Severity, Option<Factor>) = (Severity::Block, None);

fn as_docs(session: &mut Session) {
    session.work.kind = Some(WorkKind::Docs);
}

#[test]
fn just_over_two_sigma_blocks_on_like_work() {
    assert_eq!(outcome(&after(&[2.1; 3], |_| {})), BLOCKS);
}

#[test]
fn each_difference_in_the_work_is_named() {
    type Change = fn(&mut Session);
    let cases: [(Factor, Change); 5] = [
        (Factor::Kind, as_docs),
        (Factor::Context, |it| it.work.opening_tokens = Some(300_000)),
        (Factor::User, |it| _ = it.labels.insert("user".to_owned(), "two".to_owned())),
        (Factor::Forks, |it| it.work.conversation = Some(Digest::of("one conversation"))),
        (Factor::Sitting, |it| it.started_at = Time(100 * 86_400_000)),
    ];
    for (factor, change) in cases {
        assert_eq!(outcome(&after(&[2.3; 3], change)), (Severity::Warn, Some(factor)));
        assert_eq!(outcome(&after(&[9.0; 3], change)), BLOCKS, "{factor:?}");
    }
}

#[test]
fn a_large_move_blocks_on_other_work_though_its_detector_caps_each_score() {
    let findings = judge(&after(&[12.0; 4], as_docs), &settings("sigma.threshold = 99")).findings;
    assert!(findings.iter().any(|it| it.blocks() && it.detector == "shift"), "{findings:#?}");
}

#[test]
fn a_large_move_blocks_on_other_work_however_steady_the_baseline() {
    let thinking = |_, z: f64| ratio("thinking_depth", 5000.0 * (-0.1 * z).exp(), 50.0);
    let mut history = a_day_apart(scored(50, &[8.0; 3], thinking));
    history.iter_mut().for_each(|session| session.work.kind = Some(WorkKind::Code));
    history[50..].iter_mut().for_each(as_docs);
    assert_eq!(outcome(&history), BLOCKS);
}

#[test]
fn a_decline_that_began_on_other_work_blocks_once_the_usual_work_shows_it() {
    let mut history = after(&[3.0; 9], |_| {});
    history[50..53].iter_mut().for_each(as_docs);
    assert_eq!(outcome(&history[..53]), (Severity::Warn, Some(Factor::Kind)));
    assert_eq!(outcome(&history), BLOCKS);
}

#[test]
fn bigger_jobs_explain_a_higher_cost_but_jobs_of_the_same_size_do_not() {
    let with_calls = |calls: u64| {
        let cost = |_, z: f64| vec![("cost_usd", Measure::total(2.0 * (0.3 * z).exp()))];
        let mut history = a_day_apart(scored(50, &[5.4; 3], cost));
        for (at, session) in history.iter_mut().enumerate() {
            session.work.useful_calls = Some(if at < 50 { 50 } else { calls });
        }
        outcome(&history)
    };
    assert_eq!(with_calls(250), (Severity::Warn, Some(Factor::Size)));
    assert_eq!(with_calls(50), BLOCKS);
}

#[test]
fn a_run_on_the_dearer_of_two_usual_models_only_warns() {
    let is_dear = |at: usize| at >= 50 || at.is_multiple_of(4);
    let cost = |at, z: f64| per_call(z / 4.0 + if is_dear(at) { 3.0 } else { 0.0 });
    let mut history = a_day_apart(scored(50, &[0.0; 14], cost));
    for (at, session) in history.iter_mut().enumerate() {
        session.model = Some(if is_dear(at) { "large" } else { "small" }.to_owned());
    }
    assert_eq!(outcome(&history), (Severity::Warn, Some(Factor::ModelMix)));
}

#[test]
fn a_rate_over_part_of_the_calls_never_blocks() {
    let reads = |_, z: f64| {
        let measure = Measure::ratio(20.0 * (-0.3 * z).exp(), 50.0);
        vec![("read_rate", measure.on(Some(Basis::Partial)))]
    };
    assert_eq!(outcome(&scored(50, &[9.0; 3], reads)), (Severity::Warn, Some(Factor::PartialLog)));
}

#[test]
fn an_explained_warning_ends_once_the_baseline_has_learnt_the_work() {
    let findings = judge(&after(&[2.3; 60], as_docs), &settings("")).findings;
    assert!(findings.iter().all(|finding| finding.severity == Severity::Warn));
    assert!(spans(&findings).iter().all(|span| span.ends_with("superseded")), "{findings:#?}");
}

#[test]
fn one_absurd_session_blinds_nothing() {
    let free = |at, z| if at == 10 { ratio("cost_per_call", 0.0, 50.0) } else { per_call(z) };
    assert_eq!(outcome(&scored(30, &[3.0; 3], free)), BLOCKS);
}

#[test]
fn one_slip_a_session_is_no_decline_though_the_baseline_has_none() {
    let seen = |at, _| ratio("read_before_edit", if at < 40 { 8.0 } else { 7.0 }, 8.0);
    assert_eq!(judge(&scored(40, &[0.0; 3], seen), &settings("")).findings, []);
}

#[test]
fn an_agent_that_never_reads_does_not_read_less_in_larger_sessions() {
    let reads = |at, _| ratio("read_rate", 0.0, if at < 50 { 10.0 } else { 80.0 });
    assert_eq!(judge(&scored(50, &[0.0; 10], reads), &settings("")).findings, []);
}
