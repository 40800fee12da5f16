//! Any text as a command line, a patch and a script, and as what they print.

#![no_main]

use driftgate_fuzz::FactSink;
use driftgate_model::batch::Source;
use driftgate_model::event::{Arguments, EventKind, ToolCall, ToolResult};
use driftgate_model::fact::{Stamped, Status};
use driftgate_model::{Digest, Time};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut sink, call_id, arguments) = (FactSink::default(), Digest(0), Arguments::Text(text));
    let call = |tool| {
        EventKind::Call(ToolCall {
            call_id,
            group: None,
            wrapper: None,
            tool,
            arguments,
            cwd: Some("/home/a"),
        })
    };
    let result =
        ToolResult { call_id, status: Status::Failed, exit_code: Some(1), output: Some(text) };
    let kinds = [
        call("bash"),
        call("apply_patch"),
        call("exec"),
        EventKind::Result(result),
        EventKind::Text(text),
    ];
    for (seq, kind) in (0..).zip(kinds) {
        let (id, time) = (Digest(seq), Time(1));
        sink.take(Stamped {
            id,
            time,
            seq,
            thread: None,
            node: None,
            echo: false,
            kind,
            inside: None,
        });
    }
    sink.measure(Source::File);
});
