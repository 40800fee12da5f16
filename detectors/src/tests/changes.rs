//! Change points and their causes.

use driftgate_model::finding::{CauseKind, coincidence};
use driftgate_model::{Basis, Digest, Gap, Measure, Readings, Session};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{found, judge, noise, per_call, scored};
use crate::changes::search::{MARGIN, WINDOW};
use crate::changes::{Change, Kind, Search};
use crate::compare::Movement;
use crate::{Rules, Settings};

fn changes(sessions: &[Session]) -> Vec<Change> {
    let settings = Settings::default();
    let (cohort, rules) = (settings.cohort.cohort_of(&sessions[0]), Rules::new(&settings));
    let mut search = Search::new(cohort, judge(sessions, &settings).findings, &rules);
    sessions.iter().for_each(|session| search.push(session.clone()));
    search.finish()
}

/// Thirty noisy sessions at each level.
fn levels(levels: &[f64]) -> Vec<Session> {
    scored(30 * levels.len(), &[], |at, z| per_call(z + levels[at / 30]))
}

fn set(history: &mut [Session], from: usize, pick: fn(&mut Session) -> &mut Option<String>) {
    for (at, session) in history.iter_mut().enumerate() {
        *pick(session) = Some(if at < from { "old" } else { "new" }.to_owned());
    }
}

#[test]
fn steps_in_both_directions_are_found_with_their_size() {
    let found = changes(&levels(&[0.0, 6.0, 0.0]));
    assert_eq!(found.iter().map(|change| &change.onset_session).collect::<Vec<_>>(), ["30", "60"]);
    let [up, down] = [0, 1].map(|at| found[at].effects[0].size.unwrap());
    let factor = (6.0_f64 * 0.3).exp();
    assert!(up.is_worse && up.lower95 < factor && factor < up.upper95 && up.upper95 < 1.5 * factor);
    assert!(!down.is_worse && (down.estimate * factor - 1.0).abs() < 0.01);
    assert!(coincidence(&found[0].causes).contains("coincides with no change"));
}

#[test]
fn a_long_history_gives_each_change_once_even_at_the_border_of_two_windows() {
    let border = WINDOW - MARGIN;
    let onsets = [100, border - 200, border, WINDOW + 10, 2 * border - MARGIN - 1];
    let level = |at: usize| 6.0 * (onsets.partition_point(|onset| *onset <= at) % 2) as f64;
    let found = changes(&scored(2 * WINDOW, &[], |at, z| per_call(z + level(at))));
    let found =
        Vec::from_iter(found.iter().map(|change| change.onset_session.parse::<usize>().unwrap()));
    assert_eq!(found, onsets);
}

#[test]
fn noise_and_lone_outliers_are_rarely_a_change() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut history = || {
        let mut normal = |_| (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        scored(0, &(0..100).map(&mut normal).collect::<Vec<_>>(), |at, z| {
            per_call(if at == 40 { 9.0 } else { z })
        })
    };
    let with_changes = (0..200).filter(|_| !changes(&history()).is_empty()).count();
    assert!(with_changes <= 4, "{with_changes} of 200");
}

#[test]
fn causes_come_in_order_and_those_that_came_together_are_marked() {
    let mut history = levels(&[0.0, 6.0]);
    set(&mut history, 30, |session| &mut session.effort);
    set(&mut history, 10, |session| &mut session.agent_version);
    let causes = &changes(&history)[0].causes;
    assert_eq!(coincidence(causes), "It coincides with effort old → new.");

    set(&mut history, 30, |session| &mut session.model);
    for (at, session) in history.iter_mut().enumerate() {
        session.instructions = Some(Digest::default().and_number((at / 30) as u64));
        session.labels.insert("prompt".to_owned(), (at / 30).to_string());
        session.labels.insert("ticket".to_owned(), at.to_string());
    }
    let change = &changes(&history)[0];
    let kinds: Vec<CauseKind> = change.causes.iter().map(|cause| cause.kind).collect();
    assert_eq!(
        kinds,
        [CauseKind::Model, CauseKind::Effort, CauseKind::Instructions, CauseKind::Label]
    );
    assert!(coincidence(&change.causes).ends_with("cannot be told apart."));

    let finding = &judge(&history, &Settings::default()).findings[0];
    assert_eq!((&finding.onset_session, &finding.causes), (&change.onset_session, &change.causes));
}

#[test]
fn a_change_in_the_log_is_reported_as_such_and_is_no_finding() {
    let depth = |at: usize, _| {
        let (tokens, basis) =
            if at < 30 { (9000.0, Basis::Text) } else { (500.0, Basis::Signature("m".to_owned())) };
        vec![(
            "thinking_depth",
            Measure::ratio(tokens * (0.3 * noise(at, 0)).exp(), 10.0).on(Some(basis)),
        )]
    };
    let history = scored(60, &[], depth);
    let [change] = <[Change; 1]>::try_from(changes(&history)).unwrap();
    assert_eq!((change.kind, &*change.onset_session), (Kind::Logging, "30"));
    assert!(found(&history).is_empty());
}

#[test]
fn a_metric_that_stays_unknown_for_another_reason_is_no_change() {
    let mut history = scored(60, &[], |_, z| per_call(z));
    for (at, session) in history.iter_mut().enumerate().skip(30) {
        let gap = if at < 45 { Gap::NoUsage } else { Gap::UsageDropped };
        session.readings = Readings(vec![("cost_per_call".to_owned(), Err(gap))]);
    }
    let [change] = <[Change; 1]>::try_from(changes(&history)).unwrap();
    assert_eq!((change.kind, &*change.onset_session), (Kind::Logging, "30"));
}

#[test]
fn on_noisy_histories_every_blocking_finding_is_a_change_with_its_onset() {
    let (mut rng, mut compared) = (ChaCha8Rng::seed_from_u64(2), 0);
    for _ in 0..100 {
        let mut normal = |at| {
            (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - if at < 40 { 6.0 } else { 4.0 }
        };
        let history = scored(0, &(0..55).map(&mut normal).collect::<Vec<_>>(), |_, z| per_call(z));
        let changes = changes(&history);
        for finding in
            judge(&history, &Settings::default()).findings.iter().filter(|it| it.blocks())
        {
            assert!(changes.iter().any(|change| change.onset_session == finding.onset_session));
            compared += 1;
        }
    }
    assert!(compared > 80, "{compared}");
}

#[test]
fn a_model_that_comes_back_for_most_sessions_is_a_cause() {
    let mut history = levels(&[0.0, 6.0]);
    set(&mut history, 30, |session| &mut session.model);
    history[32..34].iter_mut().for_each(|session| session.model = Some("old".to_owned()));
    assert_eq!(coincidence(&changes(&history)[0].causes), "It coincides with model old → new.");
}

#[test]
fn the_ratio_is_that_of_the_two_values_whatever_one_session_cost() {
    let history = scored(60, &[], |at, z| match at {
        10 => per_call(-8.0),
        _ => per_call(if at < 30 { z } else { z - 6.0 }),
    });
    let effect = &changes(&history)[0].effects[0];
    let (size, factor) = (effect.size.unwrap(), (-6.0_f64 * 0.3).exp());
    assert!((effect.before.unwrap() - 0.1).abs() < 1e-9);
    assert!((effect.after.unwrap() - 0.1 * factor).abs() < 1e-9);
    assert!((size.estimate - factor).abs() < 1e-9);
    // The 10th and 21st of 30 values lie 0.21 on either side of the median, where z is 2.026 and t is 2.002.
    let reach = 2.002 * 2_f64.sqrt() * 0.21 / 2.026;
    assert!(((size.upper95 / factor).ln() - reach).abs() < 1e-3, "{size:?}");
    assert!(((factor / size.lower95).ln() - reach).abs() < 1e-3, "{size:?}");
    assert_eq!((size.movement, size.is_worse), (Movement::Better, false));
}

#[test]
fn a_finding_that_did_not_last_is_no_clear_change() {
    let history = scored(80, &[], |at, z| per_call(if (40..43).contains(&at) { 3.0 } else { z }));
    let change = &changes(&history)[0];
    let size = change.effects[0].size.unwrap();
    assert_eq!(change.onset_session, "40");
    assert!(size.lower95 < 1.0 && 1.0 < size.upper95, "{size:?}");
    assert_eq!((size.movement, size.is_worse), (Movement::Unclear, false));
}

#[test]
fn an_effort_that_is_no_longer_set_is_a_cause() {
    let mut history = levels(&[0.0, -6.0]);
    set(&mut history, 0, |session| &mut session.model);
    history[..30].iter_mut().for_each(|session| session.effort = Some("high".to_owned()));
    assert_eq!(coincidence(&changes(&history)[0].causes), "It coincides with effort high → unset.");
}

/// Four people take turns. The first moves to the new model at session 30, and another every 12 sessions.
fn team(z_of_new_model: f64, z_from_session_12: f64) -> Vec<Session> {
    let has_moved = |at: usize| at >= 30 + 12 * (at % 4);
    let mut history = scored(100, &[], |at, z| {
        per_call(
            z + f64::from(has_moved(at)) * z_of_new_model + f64::from(at >= 12) * z_from_session_12,
        )
    });
    for (at, session) in history.iter_mut().enumerate() {
        session.model = Some(if has_moved(at) { "new" } else { "old" }.to_owned());
    }
    history
}

#[test]
fn a_team_that_moves_to_a_model_one_by_one_is_listed() {
    // A rollout with the smaller difference is too gradual to be detected as a step.
    for z in [-4.0, -1.0] {
        let found = changes(&team(z, 0.0));
        let named = |it: &&Change| coincidence(&it.causes) == "It coincides with model old → new.";
        let size = found.iter().find(named).unwrap().effects[0].size.unwrap();
        assert_eq!(size.movement, Movement::Better, "{z}");
    }
}

#[test]
fn a_harmless_move_is_not_blamed_for_an_earlier_step() {
    let [change] = <[Change; 1]>::try_from(changes(&team(0.0, -6.0))).unwrap();
    assert_eq!((&*change.onset_session, change.causes.len()), ("12", 0));
}
