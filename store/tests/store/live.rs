//! What a daemon's buffered gate must do on ClickHouse. These need `TEST_CLICKHOUSE`.

use std::time::Duration;

use driftgate_model::batch::{Batch, FileOffset, Part, Source};
use driftgate_model::gate::{GateState, Halt};
use driftgate_store::{ClickHouseStore, GateBuffer, GateStore, Store};

use crate::support::*;

/// A gate's store, and a store that shares nothing with it but the database, as another process's would.
fn gate_and_other() -> (ClickHouseStore, GateBuffer, ClickHouseStore) {
    let address = new_address().unwrap();
    let gate = open(&address).unwrap().for_gate();
    let buffer = gate.start_buffer(None, || {}).unwrap();
    (gate, buffer, open(&address.replace("//", "//default@")).unwrap())
}

fn save(store: &mut dyn Store, memory: u8, halts: bool, part: Option<Part>) {
    let halt = halts.then_some(Halt { way_out: None, reasons: Vec::new(), is_for_loop: false });
    let batch = part.map(|part| Batch { source: Source::Gate, ..batch(part) });
    let state = GateState { halt, memory: vec![memory], ..state(store) };
    assert!(store.save_gate_state(&key("a"), &state, batch.as_ref(), &[]).unwrap());
}

fn state(store: &dyn Store) -> GateState {
    store.gate_state(&key("a")).unwrap().1
}

#[test]
#[ignore = "needs ClickHouse"]
fn it_sees_its_own_events_at_once_and_stores_them_and_its_memory_when_it_stops() {
    let (mut gate, buffer, other) = gate_and_other();
    save(
        &mut gate,
        1,
        false,
        Some(Part { user_attributes: labelled(&[("k", "v")]), ..part("a", 1) }),
    );
    assert_eq!(fact_ids(&gate, "a")[0], 1);
    assert_eq!(gate.file_offsets(&["/log".into()]).unwrap(), [None]);
    gate.write(&[from_file(child_of("b", "a", 2), None, 7)]).unwrap();
    assert_eq!(gate.file_offsets(&["/log".into()]).unwrap(), [Some(FileOffset(vec![7]))]);
    assert_eq!(fact_ids(&gate, "b").last(), Some(&2));
    assert_eq!(gate.placements(&[key("b")]).unwrap()[0].user_attributes, labelled(&[("k", "v")]));
    let mut cursor = 0;
    let logged = [(); 2].map(|()| gate.logged_since(&key("a"), &mut cursor).unwrap().len());
    assert_eq!(logged, [1, 0]);
    drop(buffer);
    assert_eq!((fact_ids(&other, "a"), state(&other).memory), (vec![1, 2], vec![1]));
}

#[test]
#[ignore = "needs ClickHouse"]
fn its_halt_is_stored_at_once_and_another_s_resume_and_facts_are_seen_within_a_second() {
    let (mut gate, _buffer, mut other) = gate_and_other();
    save(&mut gate, 1, true, None);
    assert!(state(&other).halt.is_some());
    assert!(gate.logged_since(&key("a"), &mut 0).unwrap().is_empty());
    other.write(&[batch(part("a", 5))]).unwrap();
    save(&mut other, 9, false, None);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!((state(&gate).halt, state(&gate).memory), (None, vec![9]));
    assert_eq!(gate.logged_since(&key("a"), &mut 0).unwrap().len(), 1);

    // The run is now known to reach two processes, so each save goes to the database.
    save(&mut gate, 10, false, None);
    assert_eq!(state(&other).memory, [10]);
}
