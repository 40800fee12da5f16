//! Decides which of a session's calls are the same call, for the counts of retries and repeats.
//!
//! Only eight bits of a secret's hash are stored, so of thirty calls that differ only in a secret, two probably
//! collide. Where the secret takes many values, a call is therefore compared only with its neighbours, not with all
//! earlier calls.

use driftgate_model::Digest;
use driftgate_model::fact::Call;
use foldhash::{HashMap, HashSet};

/// If otherwise equal calls have at most this many different secrets, equal bits are taken to mean an equal secret.
const MAX_VARIANTS: usize = 4;
/// Past [`MAX_VARIANTS`], calls with a known secret count as the same only if this many in a row have equal bits. Three
/// different secrets do so one time in 65,536.
const MIN_STREAK: usize = 3;

/// For each pair of thread and call, a digest that only the same call in that thread has. `None` if that is unsure.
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

/// Groups the indexes of the calls that may differ only in a secret, keyed by a digest of what they share.
fn lookalikes(calls: &[(Digest, &Call)]) -> HashMap<Digest, Vec<usize>> {
    let mut groups: HashMap<Digest, Vec<usize>> = HashMap::default();
    for (at, (thread, call)) in calls.iter().enumerate() {
        let Some(signature) = call.signature else { continue };
        let shape = if call.secret_hint.is_some() {
            thread.and_digest(signature)
        } else if call.arguments.iter().any(|argument| !argument.coverage.is_whole()) {
            // A value that is only likely to be a secret puts its eight bits in the signature, so leave that out.
            thread.and(&call.tool).and(call.detail.as_deref().unwrap_or_default())
        } else {
            continue;
        };
        groups.entry(shape).or_default().push(at);
    }
    groups
}
