//! Any bytes as each agent's hook payload, and as a request to the gate.

#![no_main]

use driftgate_collector::gate;
use driftgate_fuzz::FactSink;
use driftgate_model::Agent;
use driftgate_model::batch::Source;
use jiff::Timestamp;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut sink, now) = (FactSink::default(), Timestamp::now());
    let _ = gate::read_request(bytes, now, &mut |event| sink.take(event));
    // A payload may name a transcript to open, and the fuzzer must not roam the disk.
    if !bytes.windows(5).any(|key| key == b"ript_") {
        for agent in Agent::ALL {
            let _ = gate::read_hook(agent, bytes, now, &mut |event| sink.take(event));
        }
    }
    sink.measure(Source::Gate);
});
