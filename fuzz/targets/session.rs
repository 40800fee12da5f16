//! Any bytes as a session file.

#![no_main]

use std::io::Cursor;

use driftgate_collector::SessionFile;
use driftgate_fuzz::FactSink;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut file) = SessionFile::stream(Box::new(Cursor::new(bytes.to_vec()))) else { return };
    let mut sink = FactSink::default();
    if let Ok(piece) = file.read_piece(&mut sink) {
        sink.measure(piece.source);
    }
});
