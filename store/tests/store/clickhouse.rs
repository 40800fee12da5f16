//! What only a store in ClickHouse must do. These need `TEST_CLICKHOUSE`, and run with `--include-ignored`.

use driftgate_model::batch::{Lineage, Part};
use driftgate_model::gate::{GateState, Halt};
use driftgate_model::{Digest, Time};
use driftgate_store::{
    ClickHouseStore, Collection, Found, GateStore, JudgingStore, Lookup, Pruning, SqliteStore,
    Store,
};

use crate::support::*;

#[test]
#[ignore = "needs ClickHouse"]
fn many_can_create_a_store_at_once_and_to_look_creates_none() {
    let address = new_address().unwrap();
    assert!(matches!(ClickHouseStore::find(&address.parse().unwrap(), &MASKS), Ok(Found::Nothing)));
    std::thread::scope(|scope| {
        for id in ["a", "b", "c", "d"] {
            scope.spawn(|| {
                open(&address).unwrap().write(&[batch(child_of(id, "root", 1))]).unwrap()
            });
        }
    });
    assert_eq!(fact_ids(&open(&address).unwrap(), "root"), [1; 4]);
}

#[test]
#[ignore = "needs ClickHouse"]
fn another_program_s_database_is_refused() {
    let address = new_address().unwrap();
    let (start, rest) = address.split_once("/test_").unwrap();
    let options = rest.find('?').map_or("", |at| &rest[at..]);
    let message = open(&format!("{start}/system{options}")).err().unwrap().to_string();
    assert!(message.contains("is not a driftgate store"), "{message}");
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_copy_holds_all_of_it_and_to_repeat_it_undoes_nothing() {
    let marked = |id, fact| Part { lineage: vec![Lineage::Shared(Digest(5))], ..part(id, fact) };
    let (mut source, mut copy) =
        (SqliteStore::in_memory().unwrap(), open(&new_address().unwrap()).unwrap());
    source.write(&[from_file(part("old", 9), None, 1)]).unwrap();
    refresh(&mut source);
    source
        .prune(Pruning { before: Time(5), analysis_version: ANALYSIS_VERSION, dry_run: false })
        .unwrap();
    let labelled = Part { user_attributes: labelled(&[("run_id", "r")]), ..marked("a", 2) };
    source.write(&[batch(child_of("b", "a", 1)), from_file(labelled, Some(1), 2)]).unwrap();
    let halted = GateState {
        halt: Some(Halt { way_out: None, reasons: Vec::new(), is_for_loop: false }),
        ..GateState::default()
    };
    source.save_gate_state(&key("a"), &halted, None, &[]).unwrap();
    source.change_documents(&[(Collection("pins"), "k".into(), Some("1".into()))]).unwrap();

    copy.import(&source, "here:").unwrap();
    for id in ["a", "old"] {
        let [mut one, other] =
            [&source as &dyn Store, &copy].map(|it| it.record(&key(id)).unwrap().unwrap());
        one.revision = other.revision;
        assert_eq!(one, other);
    }
    assert_eq!(
        copy.find(Lookup::Roots { files: &["here:/log".into()], others: &[] }).unwrap(),
        [key("a"), key("old")]
    );
    let (root, state) = copy.gate_state(&key("b")).unwrap();
    assert_eq!((root, state.halt), (key("a"), halted.halt));
    assert_eq!(copy.find(Lookup::Run("r")).unwrap(), [key("a")]);

    let resumed = GateState { halt: None, ..copy.gate_state(&key("a")).unwrap().1 };
    assert!(copy.save_gate_state(&key("a"), &resumed, None, &[]).unwrap());
    copy.change_documents(&[(Collection("pins"), "k".into(), None)]).unwrap();
    copy.write(&[batch(marked("fork", 3))]).unwrap();
    copy.import(&source, "here:").unwrap();
    assert_eq!(
        (
            copy.gate_state(&key("a")).unwrap().1.halt,
            copy.documents(Collection("pins"), "").unwrap()
        ),
        (None, vec![])
    );
    assert_eq!(fact_ids(&copy, "a"), [1, 2]);
    assert_eq!(copy.record(&key("fork")).unwrap().unwrap().forks[0].0, key("a"));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_copied_root_with_no_facts_of_its_own_follows_its_subagents() {
    let (mut source, mut copy) =
        (SqliteStore::in_memory().unwrap(), open(&new_address().unwrap()).unwrap());
    for fact in [1, 2] {
        source.write(&[batch(child_of("b", "a", fact))]).unwrap();
        copy.import(&source, "").unwrap();
        assert_eq!(stale(&copy), ["a"]);
        refresh(&mut copy);
    }
    assert_eq!(
        copy.prune(Pruning { before: Time(5), analysis_version: ANALYSIS_VERSION, dry_run: true })
            .unwrap(),
        1
    );
}
