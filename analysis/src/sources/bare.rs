//! Chooses between the gate's records and a bare log: one whose calls have no ids, times or results, such as Cursor's.
//!
//! Such calls cannot be matched with the gate's, so only one of the two may supply them.

use driftgate_model::fact::{Fact, FactKind, ToolClass};

/// Keeps the calls of whichever source has more of them, or the gate's in a tie. Does nothing unless the log is bare.
pub(super) fn choose(logged: &mut Vec<Fact>, gate_facts: &mut Vec<Fact>) {
    if !is_bare(logged) {
        return;
    }
    if working_calls(gate_facts) >= working_calls(logged) {
        logged.clear();
    } else {
        gate_facts.retain(|fact| !matches!(fact.kind, FactKind::Call(_) | FactKind::Result(_)));
    }
}

fn is_bare(logged: &[Fact]) -> bool {
    logged.iter().any(|fact| match &fact.kind {
        FactKind::Context(context) => context.records.undated && !context.records.messages,
        _ => false,
    })
}

/// Hooks may not fire for an agent's bookkeeping, so only the calls that work on the project are compared.
fn working_calls(facts: &[Fact]) -> usize {
    use ToolClass::{Edit, Read, Shell, Write};
    let is_working = |fact: &&Fact| matches!(&fact.kind, FactKind::Call(call) if matches!(call.class, Read | Edit | Write | Shell));
    facts.iter().filter(is_working).count()
}
