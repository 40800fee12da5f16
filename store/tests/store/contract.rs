//! What any store must do with facts, trees, forks and gate state.

use driftgate_model::batch::{
    Batch, FileOffset, FileProgress, Lineage, Part, Source, SourceActivity, UserAttributes,
};
use driftgate_model::gate::{Action, Entry, GateState, Halt};
use driftgate_model::{Digest, SessionKey, Time};
use driftgate_store::{Lookup, Pruning, Selection, Store};

use crate::support::*;

#[test]
fn a_batch_written_again_adds_nothing() {
    let mut store = store_with([part("a", 1)]);
    store.write(&[batch(part("a", 1))]).unwrap();
    assert_eq!(fact_ids(&*store, "a"), [1]);
}

#[test]
fn a_write_a_label_or_another_analysis_version_makes_a_summary_stale() {
    let mut store = store_with([part("a", 1), part("b", 1), part("c", 1)]);
    assert_eq!(store.find(Lookup::Stale(Digest(8))).unwrap().len(), 3);
    store.write(&[batch(part("a", 2))]).unwrap();
    annotate(&mut *store, "b", &[("k", "v")]);
    assert_eq!(stale(&*store), ["a", "b"]);
}

#[test]
fn a_summary_made_before_a_write_stays_stale_and_never_replaces_a_newer_one() {
    let mut store = store_with([part("a", 1)]);
    let old = [summary(&*store, "a", 1)];
    store.write(&[batch(part("a", 2))]).unwrap();
    store.save_summaries(ANALYSIS_VERSION, &old).unwrap();
    assert_eq!(store.find(Lookup::Stale(ANALYSIS_VERSION)).unwrap(), [key("a")]);
    store.save_summaries(ANALYSIS_VERSION, &[summary(&*store, "a", 2)]).unwrap();
    store.save_summaries(ANALYSIS_VERSION, &old).unwrap();
    assert_eq!(store.summary(&key("a")).unwrap().unwrap().ended_at, Time(2));
}

#[test]
fn a_file_offset_moves_only_from_where_it_is() {
    let mut store = store_with([]);
    store.write(&[from_file(part("a", 1), None, 1), from_file(part("a", 2), Some(1), 2)]).unwrap();
    store.write(&[from_file(part("a", 3), Some(1), 9)]).unwrap();
    assert_eq!(store.file_offsets(&["/log".into()]).unwrap()[0], Some(FileOffset(vec![2])));
    assert_eq!(fact_ids(&*store, "a"), [1, 2, 3]);
}

#[test]
fn a_reread_replaces_only_what_its_file_gave() {
    let mut store = store_with([part("a", 1)]);
    store
        .write(&[
            from_file(part("a", 2), None, 1),
            from_file(Part { replaces: true, ..part("a", 3) }, Some(1), 1),
        ])
        .unwrap();
    assert_eq!(fact_ids(&*store, "a"), [1, 3]);
}

#[test]
fn files_are_listed_by_the_start_of_their_paths() {
    let mut store = store_with([part("a", 1)]);
    store.write(&[from_file(part("a", 2), None, 1), from_file(part("a", 3), Some(1), 2)]).unwrap();
    assert_eq!(store.files("/l").unwrap(), [("/log".to_owned(), FileOffset(vec![2]))]);
    assert_eq!(store.files("other:").unwrap(), []);
}

#[test]
fn subagents_fold_into_their_root_even_when_they_claim_each_other() {
    let store = store_with([child_of("c", "b", 1), child_of("b", "a", 2), child_of("a", "c", 3)]);
    assert_eq!(
        (store.find(Lookup::IdPrefix("")).unwrap(), fact_ids(&*store, "a")),
        (vec![key("a")], vec![1, 2, 3])
    );
}

#[test]
fn a_change_to_a_session_makes_its_forks_stale() {
    let marked = |id| Part { lineage: vec![Lineage::Shared(Digest(5))], ..part(id, 1) };
    let mut store = store_with([marked("a"), marked("b"), part("c", 1)]);
    store.write(&[batch(part("a", 2))]).unwrap();
    assert_eq!(stale(&*store), ["a", "b"]);
}

#[test]
fn forks_are_found_however_many_marks_came_between() {
    let marked = |id, marks: std::ops::Range<u64>| Part {
        lineage: marks.map(|mark| Lineage::Shared(Digest(mark))).collect(),
        ..part(id, 1)
    };
    let mut store = store_with([marked("old", 0..1), marked("long", 10..50_000)]);
    store.write(&[batch(marked("fork", 0..2))]).unwrap();
    assert_eq!(stale(&*store), ["fork", "old"]);
}

#[test]
fn a_finished_session_that_grows_is_running_again() {
    let mut store = store_with([part("a", 1)]);
    store.finish(&[key("a")]).unwrap();
    refresh(&mut *store);
    assert!(oldest_first(&*store, &Selection::default())[0].finished);
    store.save_summaries(ANALYSIS_VERSION, &[summary(&*store, "a", 2)]).unwrap();
    assert!(!oldest_first(&*store, &Selection::default())[0].finished);
}

#[test]
fn a_seeker_finds_a_holder_in_either_order_and_holders_stay_strangers() {
    let marked =
        |id, mark: fn(Digest) -> Lineage| Part { lineage: vec![mark(Digest(5))], ..part(id, 1) };
    let store = store_with([
        marked("early", Lineage::Holding),
        marked("seeker", Lineage::Seeking),
        marked("late", Lineage::Holding),
    ]);
    let forks = |id| {
        store
            .record(&key(id))
            .unwrap()
            .unwrap()
            .forks
            .into_iter()
            .map(|(key, _)| key.id)
            .collect::<Vec<_>>()
    };
    assert_eq!([forks("seeker"), forks("early")], [vec!["early", "late"], vec!["seeker"]]);
}

#[test]
fn gate_state_is_saved_only_over_the_revision_that_was_read() {
    let mut store = store_with([]);
    let entry = Entry {
        way_out: None,
        time: Time(1),
        action: Action::Warn,
        shadow: false,
        reasons: Vec::new(),
    };
    let (_, read) = store.gate_state(&key("a")).unwrap();
    let mut save = |fact| {
        store
            .save_gate_state(
                &key("a"),
                &read,
                Some(&batch(part("a", fact))),
                std::slice::from_ref(&entry),
            )
            .unwrap()
    };
    assert_eq!([save(1), save(2)], [true, false]);
    assert_eq!((fact_ids(&*store, "a"), decisions(&*store, None, usize::MAX).len()), (vec![1], 1));
}

#[test]
fn a_halt_stays_with_a_session_that_turns_out_to_be_part_of_another() {
    let mut store = store_with([]);
    let halt = Some(Halt { way_out: None, reasons: Vec::new(), is_for_loop: false });
    store
        .save_gate_state(
            &key("child"),
            &GateState { halt: halt.clone(), ..GateState::default() },
            None,
            &[],
        )
        .unwrap();
    store.write(&[batch(Part { part_of: Some(key("parent")), ..part("child", 1) })]).unwrap();
    let (root, state) = store.gate_state(&key("child")).unwrap();
    assert_eq!((root, state.halt), (key("parent"), halt));
}

#[test]
fn the_gate_is_given_each_logged_fact_once_and_none_of_its_own() {
    let (mut store, mut cursor) = (store_with([part("a", 1)]), 0);
    let mut news = |store: &dyn Store| {
        store
            .logged_since(&key("a"), &mut cursor)
            .unwrap()
            .iter()
            .map(|fact| fact.id.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(news(&*store), [1]);
    let subagent = Part { part_of: Some(key("a")), ..part("b", 3) };
    store.write(&[Batch { source: Source::Gate, ..batch(part("a", 2)) }, batch(subagent)]).unwrap();
    assert_eq!([news(&*store), news(&*store)], [vec![3], vec![]]);
}

#[test]
fn a_rewritten_file_keeps_what_it_no_longer_holds_even_through_a_reread() {
    let mut store = store_with([]);
    store.write(&[from_file(part("a", 1), None, 1), from_file(part("a", 2), Some(1), 2)]).unwrap();
    let mut again = from_file(
        Part { facts: [part("a", 2).facts, part("a", 3).facts].concat(), ..part("a", 0) },
        Some(2),
        3,
    );
    again.file = again.file.map(|file| FileProgress { was_rewritten: true, ..file });
    store.write(&[again]).unwrap();
    assert_eq!(fact_ids(&*store, "a"), [1, 2, 3]);
    store.write(&[from_file(Part { replaces: true, ..part("a", 4) }, Some(3), 3)]).unwrap();
    assert_eq!(fact_ids(&*store, "a"), [1, 4]);
    assert_eq!(
        store.find(Lookup::Roots { files: &["/log".into()], others: &[] }).unwrap(),
        [key("a")]
    );
}

#[test]
fn a_rewritten_file_that_is_sent_twice_adds_nothing() {
    let mut store = store_with([]);
    let mut rewritten = from_file(part("a", 2), Some(1), 2);
    rewritten.file = rewritten.file.map(|file| FileProgress { was_rewritten: true, ..file });
    store.write(&[from_file(part("a", 1), None, 1), rewritten.clone()]).unwrap();
    refresh(&mut *store);
    store.write(&[rewritten]).unwrap();
    assert_eq!(fact_ids(&*store, "a"), [1, 2]);
}

#[test]
fn a_session_that_becomes_a_subagent_leaves_the_list_and_gives_its_labels() {
    let mut store = store_with([
        Part { user_attributes: labelled(&[("k", "child"), ("own", "1")]), ..part("b", 1) },
        Part { user_attributes: labelled(&[("k", "root")]), ..part("a", 2) },
    ]);
    store.write(&[batch(child_of("b", "a", 3))]).unwrap();
    refresh(&mut *store);
    assert_eq!(
        (store.find(Lookup::IdPrefix("")).unwrap(), store.count(&Selection::default()).unwrap()),
        (vec![key("a")], 1)
    );
    assert_eq!(
        store.record(&key("b")).unwrap().unwrap().user_attributes,
        labelled(&[("k", "root"), ("own", "1")])
    );
    assert!(stale(&*store).is_empty());
    store.write(&[batch(part("b", 4))]).unwrap();
    assert_eq!(stale(&*store), ["a"]);
}

#[test]
fn a_subagent_that_moves_changes_both_roots() {
    let mut store = store_with([part("a", 1), part("b", 2), child_of("c", "a", 3)]);
    store.write(&[batch(child_of("c", "b", 3))]).unwrap();
    assert_eq!(fact_ids(&*store, "b"), [2]);
    refresh(&mut *store);
    store.write(&[batch(Part { moves: true, ..child_of("c", "b", 3) })]).unwrap();
    assert_eq!(stale(&*store), ["a", "b"]);
    assert_eq!([fact_ids(&*store, "a"), fact_ids(&*store, "b")], [vec![1], vec![2, 3]]);
}

#[test]
fn a_label_can_go_back_and_every_role_is_remembered() {
    let mut store = store_with([part("a", 1)]);
    for (role, run) in [("builder", "1"), ("Reviewer", "2"), ("builder", "1")] {
        annotate(&mut *store, "a", &[("task", "t"), ("role", role), ("run_id", run)]);
        assert_eq!(stale(&*store), ["a"]);
        refresh(&mut *store);
    }
    assert_eq!(store.record(&key("a")).unwrap().unwrap().user_attributes.labels["role"], "builder");
    let roles = ["builder", "reviewer"].map(|role| ("t".to_owned(), key("a"), role.to_owned()));
    assert_eq!(
        [store.roles(Some("t")).unwrap(), store.roles(None).unwrap()],
        [roles.to_vec(), roles.to_vec()]
    );
    assert_eq!(
        ["1", "2"].map(|run| store.find(Lookup::Run(run)).unwrap()),
        [vec![key("a")], vec![]]
    );
}

#[test]
fn any_text_can_be_an_id_and_two_agents_can_share_one() {
    let id = "x'); DROP TABLE chunks; -- \\ ? \n é`";
    let activity = |agent: &str| SourceActivity {
        agent: agent.into(),
        route: "file".into(),
        first_seen_at: Time(1000),
        last_seen_at: Time(3000),
        records: 2,
        used: None,
    };
    let other = Part { session: SessionKey::new("codex", id), ..part("", 2) };
    let mut store = store_with([part(id, 1)]);
    store
        .write(&[
            Batch { sighting: Some(activity("pi")), ..batch(part(id, 1)) },
            Batch { sighting: Some(activity("codex")), ..batch(other) },
        ])
        .unwrap();
    assert_eq!(
        (fact_ids(&*store, id), store.find(Lookup::IdPrefix("x')")).unwrap()),
        (vec![1], vec![key(id)])
    );
    assert_eq!(store.find(Lookup::Id(id)).unwrap(), [SessionKey::new("codex", id), key(id)]);
    assert_eq!(store.source_activity().unwrap(), [activity("codex"), activity("pi")]);
    assert_eq!(store.record(&key("x")).unwrap(), None);
}

#[test]
fn a_halt_holds_through_later_saves_until_it_is_lifted() {
    let (mut store, mut cursor) = (store_with([]), 0);
    let halt = Some(Halt { way_out: None, reasons: Vec::new(), is_for_loop: false });
    for (halt, action, memory) in
        [(halt.clone(), Action::Halt, 1), (halt, Action::Refuse, 2), (None, Action::Resume, 3)]
    {
        let state = GateState {
            halt,
            memory: vec![memory],
            resumed_at: Some(Time(5)),
            ..store.gate_state(&key("a")).unwrap().1
        };
        let entry =
            Entry { way_out: None, time: Time(1), action, shadow: false, reasons: Vec::new() };
        assert!(
            store.save_gate_state(&key("a"), &state, None, std::slice::from_ref(&entry)).unwrap()
        );
        assert_eq!(
            GateState { revision: state.revision, ..store.gate_state(&key("a")).unwrap().1 },
            state
        );
        assert_eq!(
            store.decisions_since(&mut cursor).unwrap().pop(),
            Some((key("a"), entry.clone()))
        );
        assert_eq!(decisions(&*store, None, 1), [(key("a"), entry)]);
    }
    assert_eq!(
        [key("a"), key("b")].map(|it| decisions(&*store, Some(&it), usize::MAX).len()),
        [3, 0]
    );
    let (newest, _) = store.decisions(None, None, 1).unwrap()[0];
    let older = store.decisions(None, Some(newest), 1).unwrap();
    assert_eq!(older[0].1.1.action, Action::Refuse);
}

#[test]
fn a_prune_drops_the_facts_of_old_trees_but_not_of_those_with_newer_forks_or_news() {
    let marked = |id, fact| Part { lineage: vec![Lineage::Shared(Digest(5))], ..part(id, fact) };
    let mut store = store_with([
        part("old", 1),
        child_of("sub", "old", 2),
        marked("original", 3),
        marked("fork", 4),
        part("grown", 5),
    ]);
    store.save_summaries(ANALYSIS_VERSION, &[summary(&*store, "fork", 99)]).unwrap();
    store.write(&[batch(part("grown", 6))]).unwrap();
    let mut prune = |dry_run| {
        store
            .prune(Pruning { before: Time(50), analysis_version: ANALYSIS_VERSION, dry_run })
            .unwrap()
    };
    assert_eq!([prune(true), prune(false), prune(false)], [1, 1, 0]);
    assert_eq!(
        ["old", "original", "grown"].map(|id| fact_ids(&*store, id)),
        [vec![], vec![3], vec![5, 6]]
    );
    let kept = store.record(&key("old")).unwrap().unwrap().pruned;
    assert_eq!(kept.map(|session| session.key), Some(key("old")));
    assert_eq!(store.count(&Selection::default()).unwrap(), 4);
    store.write(&[batch(part("old", 1))]).unwrap();
    assert_eq!(fact_ids(&*store, "old"), [1]);
}

#[test]
fn a_placement_is_that_of_the_root() {
    let user_attributes =
        UserAttributes { project: Some("shop".into()), ..labelled(&[("k", "v")]) };
    let store = store_with([
        Part { user_attributes: user_attributes.clone(), ..part("a", 1) },
        child_of("b", "a", 2),
    ]);
    let placed =
        driftgate_store::Placement { user_attributes, summary: store.summary(&key("a")).unwrap() };
    assert!(placed.summary.is_some());
    assert_eq!(store.placements(&[key("none"), key("b")]).unwrap(), [Default::default(), placed]);
}
