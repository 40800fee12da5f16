//! Decides which of a session's calls are the same call, for the counts of retries and repeats.
//!
//! Only eight bits of a secret are stored, so among thirty calls that differ in one, two probably look alike. Where the
//! secret varies much, a call is therefore held only against its neighbours, and not against all that came before.

use driftgate_model::Digest;
use driftgate_model::fact::Call;
use foldhash::{HashMap, HashSet};

/// Among up to this many different secrets, equal bits are taken for an equal secret.
const MAX_VARIANTS: usize = 4;
/// Among more, this many calls in a row must agree on a known secret. Three that differ do so one time in 65,536.
const MIN_STREAK: usize = 3;

/// For each call and its thread, a digest that only the same call in that thread has. `None` if that cannot be told.
pub(super) fn of_calls(calls: &[(Digest, &Call)]) -> Vec<Option<Digest>> {
    let mut identities: Vec<Option<Digest>> = calls
        .iter()
        .map(|(thread, call)| Some(thread.and_digest(call.hinted_signature()?)))
        .collect();
    let signature = |at: &usize| calls[*at].1.hinted_signature();
    for (shape, places) in lookalikes(calls) {
        if places.iter().map(signature).collect::<HashSet<_>>().len() <= MAX_VARIANTS {
            continue;
        }
        for streak in places.chunk_by(|a, b| signature(a) == signature(b)) {
            let is_sure = streak.len() >= MIN_STREAK || calls[streak[0]].1.secret_hint.is_none();
            let identity = is_sure.then(|| shape.and_number(streak[0] as u64));
            streak.iter().for_each(|at| identities[*at] = identity);
        }
    }
    identities
}

/// The places of the calls that may differ from each other in nothing but a secret, by what they share.
fn lookalikes(calls: &[(Digest, &Call)]) -> HashMap<Digest, Vec<usize>> {
    let mut groups: HashMap<Digest, Vec<usize>> = HashMap::default();
    for (at, (thread, call)) in calls.iter().enumerate() {
        let Some(signature) = call.signature else { continue };
        let shape = if call.secret_hint.is_some() {
            thread.and_digest(signature)
        } else if call.arguments.iter().any(|argument| !argument.coverage.is_whole()) {
            // The signature itself has the eight bits of a value that is only likely to be a secret.
            thread.and(&call.tool).and(call.detail.as_deref().unwrap_or_default())
        } else {
            continue;
        };
        groups.entry(shape).or_default().push(at);
    }
    groups
}
