//! Ties each response to the calls that it answers and the calls that it makes.

use foldhash::HashMap;

use crate::trajectory::{ModelCall, StepKind, ToolCall, Trajectory};

/// One model response, with the failed tool calls before it and the tool calls that it makes, in one thread.
pub(super) struct Exchange<'a> {
    pub call: &'a ModelCall,
    pub thread: Option<&'a str>,
    /// The thread's previous response.
    pub previous: Option<&'a ModelCall>,
    /// The calls that failed since the previous response, which this response has to deal with.
    pub failures: Vec<&'a ToolCall>,
    /// The calls that it makes.
    pub calls: Vec<&'a ToolCall>,
}

/// Every response of a session, in order.
pub(super) fn responses(trajectory: &Trajectory) -> Vec<Exchange<'_>> {
    #[derive(Default)]
    struct Thread<'a> {
        last: Option<usize>,
        failures: Vec<&'a ToolCall>,
    }
    let mut threads: HashMap<Option<&str>, Thread<'_>> = HashMap::default();
    let mut all: Vec<Exchange<'_>> = Vec::new();
    for step in &trajectory.steps {
        let name = step.thread.as_deref();
        let thread = threads.entry(name).or_default();
        match &step.kind {
            StepKind::ModelCall(call) => {
                let mut exchange = Exchange {
                    call,
                    thread: name,
                    previous: None,
                    failures: Vec::new(),
                    calls: Vec::new(),
                };
                if !call.response.upkeep {
                    exchange.previous = thread.last.replace(all.len()).map(|last| all[last].call);
                    exchange.failures = std::mem::take(&mut thread.failures);
                }
                all.push(exchange);
            }
            StepKind::ToolCall(tool) => {
                if let Some(last) = thread.last {
                    all[last].calls.push(tool);
                }
                thread.failures.extend(tool.failure().map(|_| &**tool));
            }
            // After a prompt, the next response answers the person, so it is not recovering from these failures.
            StepKind::Prompt => thread.failures.clear(),
            _ => {}
        }
    }
    all
}
