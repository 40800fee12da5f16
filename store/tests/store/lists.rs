//! What any store must do with summaries, checkpoints, collections and outcomes.

use driftgate_model::outcome::Outcome;
use driftgate_model::slice::Position;
use driftgate_model::{Digest, Gap, Measure, Readings, Session, Time};
use driftgate_store::{Collection, Grain, Group, Order, Selection, Slice, Store};

use crate::support::*;

fn session(id: &str, project: Option<&str>, start: i64, cost: Option<f64>) -> Session {
    let readings = vec![
        ("tool_calls".to_owned(), Ok(Measure::total(start as f64))),
        ("cost_usd".to_owned(), cost.map(Measure::total).ok_or(Gap::NoUsage)),
    ];
    Session {
        key: key(id),
        project: project.map(str::to_owned),
        model: cost.map(|_| format!("m_{id}")),
        started_at: Time(start),
        ended_at: Time(start + 10),
        labels: labelled(&[("team", id)][..usize::from(cost.is_some())]).labels,
        readings: Readings(readings),
        ..Session::default()
    }
}

fn four() -> Box<dyn Store> {
    let mut store = store_with([]);
    for (id, project, start, cost) in [
        ("a", Some("x"), 1, Some(3.0)),
        ("b", Some("x"), 2, None),
        ("c", None, 3, Some(1.0)),
        ("d", Some("w'"), 4, Some(2.0)),
    ] {
        list(&mut *store, session(id, project, start, cost));
    }
    store
}

fn ids(sessions: Vec<Session>) -> String {
    sessions.into_iter().map(|session| session.key.id).collect()
}

#[test]
fn a_selection_takes_what_fits_all_of_it() {
    let (store, all) = (four(), Selection::default);
    for (selection, expected) in [
        (all(), "abcd"),
        (Selection::of(Some("pi"), Some("w'")), "d"),
        (Selection::of(Some("codex"), None), ""),
        (Selection { project: Some(None), ..all() }, "c"),
        (Selection { model: Some("*".into()), ..all() }, "acd"),
        (Selection { model: Some("m?c".into()), ..all() }, "c"),
        (Selection { model: Some("m__".into()), ..all() }, ""),
        (Selection { labels: labelled(&[("team", "a")]).labels, ..all() }, "a"),
        (Selection { without: vec!["team".into()], ..all() }, "b"),
        (Selection { since: Some(Time(2)), until: Some(Time(4)), ..all() }, "bc"),
        (Selection { active_since: Some(Time(13)), min_tool_calls: 3.5, ..all() }, "d"),
    ] {
        assert_eq!(ids(oldest_first(&*store, &selection)), expected, "{selection:?}");
        assert_eq!(store.count(&selection).unwrap(), expected.len(), "{selection:?}");
    }
}

#[test]
fn a_page_is_sorted_with_the_unknown_last() {
    let store = four();
    for (order, is_ascending, skip, take, expected) in [
        (Order::Start, false, 1, 2, "cb"),
        (Order::Start, true, 0, usize::MAX, "abcd"),
        (Order::Cost, false, 0, 9, "adcb"),
        (Order::Cost, true, 0, 9, "cdab"),
        (Order::Model, false, 0, 9, "dcab"),
        (Order::Project, true, 0, 9, "dbac"),
        (Order::Duration, true, 0, 9, "dcba"),
        (Order::ToolCalls, false, 3, 9, "a"),
        (Order::ErrorRate, true, 0, 1, "d"),
    ] {
        let page = store.select(&Selection::default(), Slice { order, is_ascending, skip, take });
        assert_eq!(ids(page.unwrap()), expected, "{order:?}");
    }
}

#[test]
fn sessions_that_started_together_are_paged_by_their_keys() {
    let mut store = four();
    for id in ["f", "e", "g"] {
        list(&mut *store, session(id, Some(id), 3, None));
    }
    let at = |id| Some(Position { started_ms: 3, key: key(id) });
    let between = |after, before| {
        ids(oldest_first(&*store, &Selection { after, before, ..Selection::default() }))
    };
    assert_eq!(
        [between(None, None), between(at("e"), None), between(at("c"), at("g"))],
        ["abcefgd", "fgd", "ef"]
    );
    let newest = store.select(&Selection::default(), Slice { take: 3, ..Slice::default() });
    assert_eq!(ids(newest.unwrap()), "dgf");
}

#[test]
fn only_the_group_that_changes_gets_another_revision() {
    let mut store = four();
    let before = store.groups(None, None).unwrap();
    list(&mut *store, session("a", Some("x"), 1, Some(9.0)));
    let after = store.groups(None, None).unwrap();
    assert_eq!(Vec::from_iter(before.iter().zip(&after).map(|(a, b)| a == b)), [true, true, false]);
}

#[test]
fn sums_count_each_session_once_wherever_it_has_moved() {
    let mut store = four();
    list(&mut *store, session("a", Some("y"), 5, Some(4.0)));
    list(&mut *store, session("b", Some("y"), 2, None));
    let projects: Vec<_> =
        store.groups(None, None).unwrap().into_iter().map(|(it, _)| it.project).collect();
    assert_eq!(projects, [None, Some("w'".into()), Some("y".into())]);
    assert_eq!(store.count(&Selection::of_project(Some("y"))).unwrap(), 2);
    let costs = store.costs(&Selection::default()).unwrap();
    let sums = costs
        .iter()
        .fold((0.0, 0, 0), |all, it| (all.0 + it.usd, all.1 + it.sessions, all.2 + it.unpriced));
    assert_eq!(sums, (7.0, 4, 1));
    assert_eq!(store.models().unwrap(), ["m_a", "m_c", "m_d"]);
    for grain in [
        Grain::Time,
        Grain::Agent,
        Grain::Model,
        Grain::Version,
        Grain::Project,
        Grain::Label("team".into()),
    ] {
        let Some(tallies) = store.tally(&Selection::default(), &grain).unwrap() else { continue };
        let costs = tallies.iter().filter(|tally| tally.metric == "cost_usd");
        let sums = costs.fold((0.0, 0, 0.0), |all, it| {
            (all.0 + it.terms[0], all.1 + it.sessions, all.2 + it.terms[2])
        });
        assert_eq!(sums, (7.0, 4, 3.0), "{grain:?}");
    }
}

#[test]
fn a_checkpoint_lasts_until_a_session_in_it_changes() {
    let (mut store, rules) = (four(), Digest(1));
    let group = Group { agent: "pi".into(), project: Some("x".into()) };
    let state = |store: &dyn Store, rules| {
        let backlog = store.backlog(&group, Some(rules)).unwrap();
        (backlog.checkpoint.map(|(_, state)| state[0]), ids(backlog.sessions.unwrap()))
    };
    for saved in [1, 2] {
        let backlog = store.backlog(&group, Some(rules)).unwrap();
        store.save_checkpoint(&group, rules, &backlog, 1, &[saved]).unwrap();
    }
    list(&mut *store, session("e", Some("x"), 7, None));
    assert_eq!(
        [state(&*store, rules), state(&*store, Digest(17))],
        [(Some(2), "e".into()), (None, "abe".into())]
    );

    let outdated = store.backlog(&group, None).unwrap();
    list(&mut *store, session("a", Some("x"), 1, Some(9.0)));
    assert_eq!(state(&*store, rules), (None, "abe".into()));
    store.save_checkpoint(&group, rules, &outdated, 2, &[3]).unwrap();
    assert_eq!(state(&*store, rules), (None, "abe".into()));
}

#[test]
fn a_collection_keeps_the_order_of_puts() {
    let mut store = store_with([]);
    let mut file = |collection, key: &str, text: Option<&str>| {
        store.change_documents(&[(collection, key.into(), text.map(Into::into))]).unwrap()
    };
    for (key, text) in [
        ("f/2", Some("1")),
        ("f/1", Some("2")),
        ("g'", Some("3")),
        ("f/3", Some("4")),
        ("f/2", Some("5")),
        ("f/3", None),
    ] {
        file(Collection("remarks"), key, text);
    }
    file(Collection("pins"), "f/1", Some("6"));
    let texts =
        |found: Vec<(String, String)>| found.into_iter().map(|(_, text)| text).collect::<String>();
    assert_eq!(texts(store.documents(Collection("remarks"), "").unwrap()), "235");
    assert_eq!(texts(store.documents(Collection("remarks"), "f/").unwrap()), "25");
}

#[test]
fn an_outcome_keeps_its_place_and_changes_the_sessions_that_it_names_or_named() {
    let mut store = store_with([]);
    let seen = driftgate_model::batch::SourceActivity {
        agent: "pi".into(),
        route: "file".into(),
        first_seen_at: Time(0),
        last_seen_at: Time(0),
        records: 1,
        used: None,
    };
    store
        .write(&["a", "b"].map(|id| driftgate_model::batch::Batch {
            sighting: Some(seen.clone()),
            ..batch(part(id, 1))
        }))
        .unwrap();
    let outcome = |arm: &str, id: &str, passed| Outcome {
        arm: arm.into(),
        session_id: Some(id.into()),
        passed,
        ..Outcome::default()
    };
    let passed =
        |store: &dyn Store| ["a", "b"].map(|id| store.record(&key(id)).unwrap().unwrap().passed);
    store
        .save_outcomes(&[
            outcome("x", "a", Some(false)),
            outcome("y", "a", Some(true)),
            outcome("z", "b", None),
        ])
        .unwrap();
    assert_eq!(passed(&*store), [Some(false), None]);
    refresh(&mut *store);
    store.save_outcomes(&[outcome("x", "b", Some(true))]).unwrap();
    assert_eq!((stale(&*store), passed(&*store)), (vec!["a".into(), "b".into()], [Some(true); 2]));
    assert_eq!(store.outcomes(None).unwrap()[0], outcome("x", "b", Some(true)));
    assert_eq!(
        (store.arms().unwrap().concat(), store.outcomes(Some("y")).unwrap().len()),
        ("zyx".into(), 1)
    );
}
