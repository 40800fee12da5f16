//! Decides which of several sessions owns the history that they share.

use driftgate_model::fact::{Fact, FactKind};
use driftgate_model::{Digest, SessionKey, Time};
use foldhash::{HashMap, HashSet};

/// A session that may share history or scores with another.
#[derive(Debug, Clone, Copy)]
pub struct Relative<'a> {
    /// Which session it is.
    pub key: &'a SessionKey,
    /// Its facts, merged and in order.
    pub facts: &'a [Fact],
}

/// The ids of the facts that `session` only copies from one of the `related` sessions.
///
/// While the original is not in the store, the fork keeps them, so that they still count once.
pub fn inherited(session: Relative<'_>, related: &[Relative<'_>]) -> HashSet<Digest> {
    if related.is_empty() {
        return HashSet::default();
    }
    let own_rank = ownership_rank(session);
    let originals = related.iter().filter(|relative| ownership_rank(**relative) < own_rank);
    let is_file_context =
        |fact: &Fact| matches!(&fact.kind, FactKind::Context(context) if context.dialect.is_none());
    if !session.facts.iter().any(is_file_context) {
        return if own_rank.is_fork {
            repeated_spans(session, originals)
        } else {
            HashSet::default()
        };
    }
    let theirs: HashSet<Digest> =
        originals.flat_map(|original| original.facts).map(|fact| fact.id).collect();

    // A copy may give prompts new ids. Whatever precedes a shared response was copied with it.
    let mut copied_until: HashMap<Option<&str>, usize> = HashMap::default();
    for (index, fact) in session.facts.iter().enumerate() {
        if matches!(fact.kind, FactKind::Response(_)) && theirs.contains(&fact.id) {
            copied_until.insert(fact.thread.as_deref(), index);
        }
    }
    let is_copied = |index: usize, fact: &Fact| match fact.kind {
        FactKind::Context(_) => false,
        _ => {
            theirs.contains(&fact.id)
                || copied_until.get(&fact.thread.as_deref()).is_some_and(|end| index < *end)
        }
    };
    let copied = session.facts.iter().enumerate().filter(|(index, fact)| is_copied(*index, fact));
    copied.map(|(_, fact)| fact.id).collect()
}

/// The ids of the facts in `originals` that `lone`, a span alone in its trace, repeats. Ids must match and times must
/// be close, because proxies reuse ids.
fn repeated_spans<'a>(
    lone: Relative<'_>,
    originals: impl Iterator<Item = &'a Relative<'a>>,
) -> HashSet<Digest> {
    const NEAR_MS: u64 = 60_000;
    let is_repeated = |theirs: &&Fact| {
        lone.facts
            .iter()
            .any(|own| own.id == theirs.id && own.time.0.abs_diff(theirs.time.0) < NEAR_MS)
    };
    originals.flat_map(|original| original.facts).filter(is_repeated).map(|fact| fact.id).collect()
}

/// Orders sessions by their claim to shared history: the lowest owns it, whichever was read first.
///
/// Fields are compared in order. If the logs do not say which is the fork, the session that continued first is the
/// original.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OwnershipRank<'a> {
    is_fork: bool,
    opened_at: Option<Time>,
    response_times: Vec<Time>,
    key: &'a SessionKey,
}

fn ownership_rank(session: Relative<'_>) -> OwnershipRank<'_> {
    let main = || session.facts.iter().filter(|fact| fact.thread.is_none());
    let opening = main().find_map(|fact| match &fact.kind {
        FactKind::Context(context) => Some((context.forked, fact.time)),
        _ => None,
    });
    let responses =
        main().filter(|fact| matches!(fact.kind, FactKind::Response(_))).map(|fact| fact.time);
    OwnershipRank {
        is_fork: opening.is_some_and(|(forked, _)| forked),
        opened_at: opening.map(|(_, time)| time),
        response_times: responses.collect(),
        key: session.key,
    }
}
