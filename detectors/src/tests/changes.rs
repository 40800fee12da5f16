//! Change points and their causes.

use driftgate_model::finding::{CauseKind, coincidence};
use driftgate_model::{Basis, Digest, Gap, Measure, Readings, Session};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{found, judge, noise, per_call, scored};
use crate::changes::{Change, Kind};
use crate::{Rules, Settings};

fn changes(sessions: &[Session]) -> Vec<Change> {
    let settings = Settings::default();
    let (cohort, all) =
        (settings.cohort.cohort_of(&sessions[0]), sessions.iter().collect::<Vec<_>>());
    crate::changes::changes(
        &cohort,
        &all,
        &judge(sessions, &settings).findings,
        &Rules::new(&settings),
    )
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
    assert!(up.is_worse && up.lower95 < factor && factor < up.upper95 && up.upper95 < 1.2 * factor);
    assert!(!down.is_worse && (down.estimate * factor - 1.0).abs() < 0.01);
    assert!(coincidence(&found[0].causes).contains("coincides with no change"));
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
