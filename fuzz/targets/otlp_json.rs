//! Any bytes as an OTLP request in JSON.

#![no_main]

use driftgate_collector::otlp::{self, Encoding};
use driftgate_fuzz::FactSink;
use driftgate_model::Time;
use driftgate_model::batch::{Signal, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for signal in Signal::ALL {
        let mut sink = FactSink::default();
        if otlp::read(signal, Encoding::Json, bytes, Time(1), &mut sink).is_ok() {
            sink.measure(Source::Otlp);
        }
    }
});
